/* Macros that turn one expression into a handler for each type. The expression is of the sources A,
 * B and C, which have the type T. For example,
 *
 *     INTEGERS(minimum, A < B ? A : B)
 *
 * defines `minimum`: four loops over all lanes, for u32, s32, u64 and s64. Narrower integers come
 * extended to 32 bits. A source that has 32 bits whatever T is, such as a shift's, is WORD(b). */
#ifndef DEVICE_CPU_HANDLERS_H
#define DEVICE_CPU_HANDLERS_H

#include "device/cpu/program.h"

enum handler_type { AS_U32, AS_S32, AS_U64, AS_S64, AS_F32, AS_F32_FTZ, AS_F64, AS_COUNT };

struct handlers {
    handler *by_type[AS_COUNT]; /* a float that is only moved goes by its size */
    handler *general;           /* for all other types, and for .sat and .relu */
    /* What `general` applies to floats of any format, once it has them as doubles. */
    void (*on_doubles)(double *restrict result, const double *a, const double *b, const double *c,
                       const struct instruction *instruction);
};

#define HANDLER(name)                                                                              \
    void name(struct row *result, const struct row *a UNUSED, const struct row *b UNUSED,          \
              const struct row *c UNUSED, uint32_t lanes UNUSED,                                   \
              const struct instruction *restrict instruction UNUSED)

/* The head of a handler that serves every type. */
#define GENERAL(name)                                                                              \
    static handler name##_rows;                                                                    \
    static const struct handlers name = {.general = name##_rows};                                  \
    static HANDLER(name##_rows)

#define WORD(row) ((row)->low[lane])
#define LONG(row) row_get(row, lane)
#define BITS ((uint32_t)sizeof(T) * 8)
#define IS_SIGNED ((T)-1 < 1)

/* The head of a handler whose body computes one `lane`. Mostly that body becomes a vector loop over
 * all 32. A thread that runs alone, as in `if (threadIdx.x == 0)`, pays only for its own lane. */
#define LANE_FUNCTION(name)                                                                        \
    static ALWAYS_INLINE void name(struct row *result, const struct row *a UNUSED,                 \
                                   const struct row *b UNUSED, const struct row *c UNUSED,         \
                                   uint32_t lane,                                                  \
                                   const struct instruction *restrict instruction UNUSED)
#define BY_LANE(name)                                                                              \
    LANE_FUNCTION(name##_lane);                                                                    \
    static HANDLER(name) {                                                                         \
        if (is_one_lane(lanes)) {                                                                  \
            name##_lane(result, a, b, c, lowest_lane(lanes), instruction);                         \
            return;                                                                                \
        }                                                                                          \
        INDEPENDENT FOR_ALL_LANES(lane) {                                                          \
            name##_lane(result, a, b, c, lane, instruction);                                       \
        }                                                                                          \
    }                                                                                              \
    LANE_FUNCTION(name##_lane)

/* A handler for one type. `read` gives a source's value, and `write` stores the result's. */
#define LANEWISE(name, type, read, write, ...)                                                     \
    BY_LANE(name) {                                                                                \
        typedef type T;                                                                            \
        const T A UNUSED = (T)read(a), B UNUSED = (T)read(b), C UNUSED = (T)read(c);               \
        write(__VA_ARGS__);                                                                        \
    }
#define PUT_WORD(...) result->low[lane] = (uint32_t)(__VA_ARGS__)
#define PUT_LONG(...) row_set(result, lane, (uint64_t)(__VA_ARGS__))

/* For what has only 32 bits, where the sign does not matter. */
#define WORDS(name, ...)                                                                           \
    LANEWISE(name##_u32, uint32_t, WORD, PUT_WORD, __VA_ARGS__)                                    \
    static const struct handlers name = {.by_type = {name##_u32, name##_u32}};
/* Where the sign does not matter. */
#define UNSIGNED(name, ...)                                                                        \
    LANEWISE(name##_u32, uint32_t, WORD, PUT_WORD, __VA_ARGS__)                                    \
    LANEWISE(name##_u64, uint64_t, LONG, PUT_LONG, __VA_ARGS__)                                    \
    static const struct handlers name = {                                                          \
        .by_type = {name##_u32, name##_u32, name##_u64, name##_u64}};
/* For what has only 32 bits, where it does. `write` says how wide the result is. */
#define SIGNED_WORDS(name, write, ...)                                                             \
    LANEWISE(name##_u32, uint32_t, WORD, write, __VA_ARGS__)                                       \
    LANEWISE(name##_s32, int32_t, WORD, write, __VA_ARGS__)                                        \
    static const struct handlers name = {.by_type = {name##_u32, name##_s32}};
#define INTEGERS(name, ...)                                                                        \
    LANEWISE(name##_u32, uint32_t, WORD, PUT_WORD, __VA_ARGS__)                                    \
    LANEWISE(name##_s32, int32_t, WORD, PUT_WORD, __VA_ARGS__)                                     \
    LANEWISE(name##_u64, uint64_t, LONG, PUT_LONG, __VA_ARGS__)                                    \
    LANEWISE(name##_s64, int64_t, LONG, PUT_LONG, __VA_ARGS__)                                     \
    static const struct handlers name = {{name##_u32, name##_s32, name##_u64, name##_s64},         \
                                         .general = integers_by_elements};

/* A row keeps the halves of 64 bits apart, so it is quickest to apply the expression to each half,
 * where that is possible. `carry` is added to the upper one: for A + B, it says whether the lower
 * halves overflow. BY_SIZE puts the two handlers into a `struct handlers`. */
#define HALVES_OF(name, carry, ...)                                                                \
    LANEWISE(name##_u32, uint32_t, WORD, PUT_WORD, __VA_ARGS__)                                    \
    BY_LANE(name##_u64) {                                                                          \
        uint32_t A UNUSED = a->high[lane], B UNUSED = b->high[lane];                               \
        const uint32_t high = (__VA_ARGS__) + (carry);                                             \
        A = WORD(a), B = WORD(b);                                                                  \
        PUT_WORD(__VA_ARGS__);                                                                     \
        result->high[lane] = high;                                                                 \
    }
#define BY_SIZE(name) .by_type = {name##_u32, name##_u32, name##_u64, name##_u64}
#define BITWISE(name, ...)                                                                         \
    HALVES_OF(name, 0, __VA_ARGS__)                                                                \
    static const struct handlers name = {BY_SIZE(name)};

/* Packed integers, .sat and .relu: each element goes through the handler for s64. */
handler integers_by_elements;

#endif
