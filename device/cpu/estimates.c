/* Each function is a Taylor series that is good to 2^-44 or better. A lane goes to libm if that is
 * too close to a tie to tell how it rounds. So does a lane whose estimate is 0. */
#include "device/cpu/numbers.h"
#include "device/cpu/semantics.h"

/* Adding this rounds a double to an integer, which is then in its low bits. */
#define TO_INTEGER 0x1.8p52
#define WHOLLY_UNROLLED _Pragma("GCC unroll 16")

static ALWAYS_INLINE double exp2_estimate(double x) {
    const double beyond = 200.25; /* the range of f32, and no integer, which would go to libm */
    x = x < -beyond ? -beyond : x > beyond ? beyond : x;
    const double whole = x + TO_INTEGER, rest = (x - (whole - TO_INTEGER)) * M_LN2;
    double sum = 1;
    WHOLLY_UNROLLED for (int n = 11; n > 0; n--) sum = 1 + sum * (rest * (1.0 / n));
    return sum * f64_of((f64_bits(whole) + 1023) << 52);
}

static ALWAYS_INLINE double log2_estimate(double x) {
    const uint64_t field = f64_bits(x * M_SQRT2) >> 52;
    const double near_one = x * f64_of((2046 - field) << 52), s = (near_one - 1) / (near_one + 1);
    double sum = 0;
    WHOLLY_UNROLLED for (int n = 17; n > 0; n -= 2) sum = sum * (s * s) + 2 / (M_LN2 * n);
    const double exponent = f64_of(f64_bits(TO_INTEGER) + field) - (TO_INTEGER + 1023);
    return ((x > 0) & (x < INFINITY)) ? exponent + sum * s : 0;
}

/* sin(x + turns * pi). Pi comes in two parts, of which the first has exact multiples. */
static ALWAYS_INLINE double shifted_sine(double x, double turns) {
    const double whole = x * M_1_PI + turns + TO_INTEGER, count = whole - TO_INTEGER - turns;
    const double rest = x - count * 0x1.921fb544p1 - count * 0x1.0b4611a626331p-33;
    double sum = 1;
    WHOLLY_UNROLLED for (int n = 18; n > 0; n -= 2) sum =
        1 - sum * (rest * rest * (1.0 / (n * (n + 1))));
    return fabs(x) < 0x1p14 ? f64_of(f64_bits(rest * sum) ^ f64_bits(whole) << 63) : 0;
}

static ALWAYS_INLINE double tanh_estimate(double x) {
    const double power = exp2_estimate(x * (2 / M_LN2));
    return fabs(x) > 0x1p-8 ? (power - 1) / (power + 1) : 0;
}

/* A tie of f32, or of a narrower format, has 28 zeros at the end of its double. */
static ALWAYS_INLINE void settle(double *result, const double *x, double (*exact)(double)) {
    enum { TIE_BITS = 28, MARGIN = 1 << 11 };
    uint32_t doubtful[WARP_SIZE];
    FOR_ALL_LANES(lane) {
        doubtful[lane] =
            ((uint32_t)f64_bits(result[lane]) + MARGIN) % (1U << TIE_BITS) < 2 * MARGIN;
    }
    FOR_EACH_LANE(lane, words_ballot(doubtful)) {
        result[lane] = exact(x[lane]);
    }
}

#define ESTIMATE(name, exact, estimate)                                                            \
    ON_DOUBLES(exact##_roughly, estimate)                                                          \
    static void exact##_doubles(double *restrict result, const double *a, const double *b,         \
                                const double *c, const struct instruction *instruction) {          \
        exact##_roughly(result, a, b, c, instruction);                                             \
        settle(result, a, exact);                                                                  \
    }                                                                                              \
    const struct handlers name = {.general = floats_by_elements, .on_doubles = exact##_doubles};

ESTIMATE(ESTIMATE_EXP2, exp2, exp2_estimate(A))
ESTIMATE(ESTIMATE_LOG2, log2, log2_estimate(A))
ESTIMATE(ESTIMATE_SIN, sin, shifted_sine(A, 0))
ESTIMATE(ESTIMATE_COS, cos, shifted_sine(A, 0.5))
ESTIMATE(ESTIMATE_TANH, tanh, tanh_estimate(A))
