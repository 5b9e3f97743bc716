/* Between rows and doubles, which hold any value of any float format. A double is over twice as
 * precise as the other formats, so for + - * / and sqrt, rounding twice changes nothing. */
#ifndef DEVICE_CPU_NUMBERS_H
#define DEVICE_CPU_NUMBERS_H

#include "device/cpu/handlers.h"

#include <fenv.h>
#include <float.h>

/* A source under .ftz. `element` is 1 for the upper half of a packed type. */
void numbers_read(const struct instruction *instruction, const struct scalar *type,
                  const struct row *row, uint32_t element, double *restrict values);
/* A result under .ftz, .sat and their kin, which change `values`. Element 0 must come first. */
void numbers_write(const struct instruction *instruction, const struct scalar *type,
                   double *restrict values, uint32_t element, struct row *restrict row);

/* Applies the instruction's `on_doubles` to each element. */
handler floats_by_elements;

/* Floats in rows, for LANEWISE. */
#define F32(row) f32_of(WORD(row))
#define F32_FTZ(row) f32_flushed(F32(row))
#define F64(row) f64_of(LONG(row))

static inline float f32_flushed(float value) {
    return fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

#define ON_DOUBLES(name, ...)                                                                      \
    static void name(double *restrict result, const double *a, const double *b, const double *c,   \
                     const struct instruction *restrict instruction UNUSED) {                      \
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {                                        \
            const double A UNUSED = a[lane], B UNUSED = b[lane], C UNUSED = c[lane];               \
            result[lane] = (__VA_ARGS__);                                                          \
        }                                                                                          \
    }

/* Changes the host's direction of rounding, which is `now`. */
static inline void rounding_set(int direction, int now) {
    if (direction == now)
        return;
#ifdef __AVX2__
    /* fesetround also sets the x87's, which is slow, and which this code does not use. */
    _MM_SET_ROUNDING_MODE((unsigned)direction << 3);
#else
    fesetround(direction);
#endif
}

/* The lesser or greater of two floats of one type. -0 is below +0, and a NaN counts only if both
 * are, or if it `spreads`. */
#define FLOAT_EXTREME(a, b, least, spreads)                                                        \
    ((spreads) & (((a) != (a)) | ((b) != (b))) ? NAN                                               \
     : (((a) != (a)) |                                                                             \
        (((a) == (b)) & ((_Generic(a, float                                                        \
                                   : copysignf, default                                            \
                                   : copysign)(1, a) > 0) == (least))) |                           \
        ((least) ? (b) < (a) : (b) > (a)))                                                         \
         ? (b)                                                                                     \
         : (a))

#endif
