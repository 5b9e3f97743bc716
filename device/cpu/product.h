/* The arithmetic of tensor cores, bit for bit as on sm_90. Matrices are arrays of raw elements: A
 * by rows, and B, C and D in strips of eight columns, each by rows. */
#ifndef DEVICE_CPU_PRODUCT_H
#define DEVICE_CPU_PRODUCT_H

#include "device/cpu/machine.h"
#include "isa/fragments.h"

enum {
    STRIP = 8,
    MOST_ROWS = 64,
    MOST_DEPTH = 64, /* of k */
    MOST_A_ELEMENTS = 2048,
    MOST_LANE_ELEMENTS = 32,
};

/* Where a fragment's elements lie in its array: at the lane's offset plus the element's. */
struct placement {
    uint16_t lanes[WARP_SIZE], elements[MOST_LANE_ELEMENTS];
    uint32_t element_count, bits;
};

struct product_plan {
    struct matrix_product shape; /* where the types are .b1, in bytes as if they were .u8 */
    struct placement placements[MATRIX_COUNT];
    enum { FUSED_SUM, FLOAT_CHAIN, DOUBLE_CHAIN, INTEGER_SUM, BIT_COUNT } method;
    /* Of FUSED_SUM, which takes `depth` values of k at a time. */
    uint32_t depth, kept_bits;
    bool adds_last; /* C is not the first term, but added with rounding at the end */
    enum type sum_type;
};

/* An operand as numbers. */
struct factor {
    const uint64_t *bits;
    _Alignas(32) float values[MOST_A_ELEMENTS];
    int32_t exponents[MOST_A_ELEMENTS]; /* of floats; for integers, the integers themselves */
    bool has_special;                   /* an infinity or a NaN, which `values` holds as 0 */
    bool has_extreme; /* a number so large or so small that an f32 may not hold its products */
};

/* For wgmma the placements are of one warp and one strip. */
struct product_plan product_plan_of(const struct opcode *opcode);
void fragment_gather(const struct warp *warp, const struct placement *placement,
                     const struct row_slot *slots, uint64_t *matrix);
void fragment_scatter(struct warp *warp, const struct placement *placement,
                      const struct row_slot *slots, const uint64_t *matrix);

/* `bits` must outlive the factor, and `count` is a multiple of STRIP. */
void factor_read(struct factor *factor, enum type type, const uint64_t *bits, uint32_t count);
/* Turns `rows` rows of a strip of C into those of D. */
void product_accumulate(const struct instruction *instruction, const struct product_plan *plan,
                        const struct factor *a, const struct factor *b, uint32_t rows,
                        uint64_t *strip);

#endif
