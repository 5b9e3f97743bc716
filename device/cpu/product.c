/* A tensor core does not add floats one by one. It multiplies exactly, lines the products and the
 * addend up at the largest of their exponents, cuts each to `kept_bits` after the point, and adds
 * them as integers. The sum is cut to an f32, or rounded to an f16. */
#include "device/cpu/product.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#define FOR_EACH_COLUMN(j) for (size_t j = 0; j < STRIP; j++)

enum {
    EXPONENT_OF_ZERO = -1000,
    LEAST_EXPONENT = -133, /* at which terms are lined up */
    TF32_UNUSED_BITS = 13,
    MODERATE_EXPONENT = 50,
};

static const struct float_format *format_of(enum type type) {
    return scalar_of(type).format;
}

static double real(enum type type, uint64_t bits) {
    return float_value(format_of(type), type == TYPE_TF32 ? bits >> TF32_UNUSED_BITS : bits);
}

/* A subnormal keeps the least exponent of its format. */
static void split_floats(const struct float_format *format, uint32_t count,
                         const uint64_t *restrict bits, struct factor *restrict factor) {
    const int32_t fraction = format->fraction_bits, bias = float_bias(format);
    const int32_t unused = format == &FORMAT_TF32 ? TF32_UNUSED_BITS : 0;
    const int32_t sign_at = format->exponent_bits + fraction;
    const int32_t magnitudes = (int32_t)((1U << sign_at) - 1);
    const int32_t largest = magnitudes - (format->finite ? 1 : 1 << fraction);
    /* Moved into an f32, a number is right but for the difference of the biases. */
    const float rebias = (float)power_of_two(127 - bias);
    int32_t special = 0, extreme = 0;
    for (size_t i = 0; i < (count & ~(STRIP - 1U)); i++) {
        const uint32_t word = (uint32_t)bits[i] >> unused;
        const int32_t whole = (int32_t)word & magnitudes;
        const int32_t magnitude = whole & -(whole <= largest), field = magnitude >> fraction;
        const int32_t exponent = (field > 1 ? field : 1) - bias, is_zero = -(magnitude == 0);
        special |= whole ^ magnitude;
        extreme |= ((MODERATE_EXPONENT - exponent) | (MODERATE_EXPONENT + exponent)) & ~is_zero;
        factor->values[i] =
            f32_of(word >> sign_at << 31 | (uint32_t)magnitude << (23 - fraction)) * rebias;
        factor->exponents[i] = exponent + (EXPONENT_OF_ZERO & is_zero);
    }
    factor->has_special = special != 0;
    factor->has_extreme = extreme < 0;
}

void factor_read(struct factor *factor, enum type type, const uint64_t *bits, uint32_t count) {
    factor->bits = bits;
    if (type_class(type) != CLASS_FLOAT) {
        const uint64_t sign = type_class(type) == CLASS_SIGNED ? top_bit(type_bits(type)) : 0;
        for (uint32_t i = 0; i < count; i++)
            factor->exponents[i] = (int32_t)((bits[i] ^ sign) - sign);
    } else if (type != TYPE_F64) {
        split_floats(format_of(type), count, bits, factor);
    }
}

/* One row of a strip. */
struct row_sum {
    const struct instruction *instruction;
    const struct product_plan *plan;
    const struct factor *a, *b;
    size_t start;                      /* of the row in A */
    const struct float_format *format; /* of the running sum */
    uint64_t *sums;
};

/* ---- Fused sums ---- */

/* The strip's columns. Compilers turn the operators on these into vector instructions. */
typedef float strip_floats __attribute__((vector_size(4 * STRIP), aligned(4), may_alias));
typedef int32_t strip_integers __attribute__((vector_size(4 * STRIP), aligned(4), may_alias));

static ALWAYS_INLINE void raise_to(strip_integers *values, const strip_integers *least) {
#ifdef __AVX2__
    *values = (strip_integers)_mm256_max_epi32((__m256i)*values, (__m256i)*least);
#else
    *values ^= (*values ^ *least) & (*values < *least);
#endif
}

/* Declares `k`, for `depth` values, which is a multiple of 4. */
#define FOR_EACH_DEPTH(k, depth)                                                                   \
    for (size_t k##_first = 0; k##_first < (depth); k##_first += 4)                                \
    UNROLLED for (size_t k##_next = 0, k = k##_first; k##_next < 4; k##_next++, k++)

/* Raises `top` to the largest exponent of the products from k = `first` on. */
static ALWAYS_INLINE void raise_exponents(const struct row_sum *row, size_t first, size_t depth,
                                          int32_t least, int32_t *top) {
    const int32_t *own = row->a->exponents + row->start + first;
    const strip_integers *others = (const strip_integers *)row->b->exponents + first;
    strip_integers largest = *(strip_integers *)top, exponents = least + (strip_integers){0};
    raise_to(&largest, &exponents);
    FOR_EACH_DEPTH(k, depth) {
        exponents = own[k] + others[k];
        raise_to(&largest, &exponents);
    }
    *(strip_integers *)top = largest;
}

/* Each product is exact, and its conversion to an integer cuts it. In units of the last bit that
 * is kept, this gives the sum of the products and the addend. */
static void add_as_doubles(const struct row_sum *row, size_t first, const float *addends,
                           const int32_t *top, double *restrict totals) {
    FOR_EACH_COLUMN(j) {
        const double scale = power_of_two((int32_t)row->plan->kept_bits - top[j]);
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): split_floats set it */
        totals[j] = (int32_t)(addends[j] * scale);
        for (size_t k = first; k < first + row->plan->depth; k++)
            totals[j] += (int32_t)((double)row->a->values[row->start + k] *
                                   row->b->values[k * STRIP + j] * scale);
    }
}

/* The same, where an f32 holds the products. */
static ALWAYS_INLINE void add_as_floats(const struct row_sum *row, size_t first, size_t depth,
                                        const float *addends, const int32_t *top,
                                        double *restrict totals) {
    const float *own = row->a->values + row->start + first;
    const strip_floats *others = (const strip_floats *)row->b->values + first;
    const strip_floats scales =
        (strip_floats)((127 + (int32_t)row->plan->kept_bits - *(const strip_integers *)top) << 23);
    const strip_integers addend =
        __builtin_convertvector(*(const strip_floats *)addends * scales, strip_integers);
    strip_integers sums = {0};
    FOR_EACH_DEPTH(k, depth) {
        sums += __builtin_convertvector(own[k] * others[k] * scales, strip_integers);
    }
    FOR_EACH_COLUMN(j) {
        totals[j] = (double)sums[j] + addend[j];
    }
}

/* An f32 is cut toward zero, though what is too large still becomes an infinity. Adding 0 turns -0
 * into +0, as no result is -0. */
static void store_totals(const struct row_sum *row, size_t count, const double *restrict totals,
                         bool may_be_subnormal) {
    const int32_t fraction = row->plan->kept_bits < 23 ? (int32_t)row->plan->kept_bits : 23;
    const double unit = power_of_two(-126 - fraction);
    uint64_t *sums = row->sums;
    if (row->format != &FORMAT_F32) {
        const struct float_format format = *row->format;
        for (size_t i = 0; i < count; i++) {
            const uint32_t bits = narrow_bits(&format, totals[i]);
            sums[i] = bits == top_bit(16) ? 0 : bits;
        }
        return;
    }
    for (size_t i = 0; i < count; i++)
        sums[i] = f32_bits((float)f64_of(f64_bits(totals[i]) & UINT64_MAX << (52 - fraction)));
    for (size_t i = 0; may_be_subnormal && i < count; i++)
        if (fabs(totals[i]) < FLT_MIN)
            sums[i] = f32_bits((float)(trunc(totals[i] / unit) * unit + 0.0));
}

/* Sums in plain doubles, which tells where the result is an infinity or a NaN. */
static void find_specials(const struct row_sum *row, size_t rows, size_t first, double *specials) {
    const struct matrix_product *shape = &row->plan->shape;
    for (size_t i = 0; i < rows * STRIP; i++)
        specials[i] = float_value(row->format, row->sums[i]);
    for (size_t k = first; k < first + row->plan->depth; k++) {
        double others[STRIP];
        FOR_EACH_COLUMN(j) {
            others[j] = real(shape->types[MATRIX_B], row->b->bits[k * STRIP + j]);
        }
        for (size_t i = 0; i < rows; i++) {
            const size_t at = i * shape->k + k;
            const double own = row->a->has_special ? real(shape->types[MATRIX_A], row->a->bits[at])
                                                   : row->a->values[at];
            FOR_EACH_COLUMN(j) {
                specials[i * STRIP + j] += own * others[j];
            }
        }
    }
}

/* Adds the products of `depth` values of k, from `first` on, to all the rows. */
static void fused_step(const struct row_sum *top_row, size_t rows, size_t first) {
    const size_t count = rows * STRIP, depth = top_row->plan->depth;
    double totals[MOST_ROWS * STRIP], specials[MOST_ROWS * STRIP];
    struct factor sums;
    split_floats(top_row->format, (uint32_t)count, top_row->sums, &sums);
    const bool has_special = sums.has_special || top_row->a->has_special || top_row->b->has_special;
    const bool has_extreme = sums.has_extreme || top_row->a->has_extreme || top_row->b->has_extreme;
    if (has_special)
        find_specials(top_row, rows, first, specials);
    const int32_t least = has_extreme ? LEAST_EXPONENT : -2 * MODERATE_EXPONENT;
    struct row_sum row = *top_row;
    for (size_t at = 0; at < count; at += STRIP, row.start += row.plan->shape.k) {
        raise_exponents(&row, first, depth, least, sums.exponents + at);
        if (has_extreme)
            add_as_doubles(&row, first, sums.values + at, sums.exponents + at, totals + at);
        else
            add_as_floats(&row, first, depth, sums.values + at, sums.exponents + at, totals + at);
    }
    const int32_t kept_bits = (int32_t)top_row->plan->kept_bits;
    for (size_t i = 0; i < count; i++)
        totals[i] *= power_of_two(sums.exponents[i] - kept_bits);
    store_totals(top_row, count, totals, has_extreme);
    for (size_t i = 0; has_special && i < count; i++)
        if (!isfinite(specials[i]))
            top_row->sums[i] = float_bits(top_row->format, specials[i]);
}

static void convert_sums(uint64_t *sums, size_t count, enum type from, enum type to) {
    for (size_t i = 0; from != to && i < count; i++)
        sums[i] = float_bits(format_of(to), real(from, sums[i]));
}

static void fused_sum(const struct row_sum *row, size_t rows) {
    const struct product_plan *plan = row->plan;
    const size_t count = rows * STRIP;
    uint64_t addends[MOST_ROWS * STRIP];
    convert_sums(row->sums, count, plan->shape.types[MATRIX_C], plan->sum_type);
    if (plan->adds_last) {
        memcpy(addends, row->sums, count * sizeof *addends);
        memset(row->sums, 0, count * sizeof *addends);
    }
    for (uint32_t k = 0; k < plan->shape.k; k += plan->depth)
        fused_step(row, rows, k);
    for (size_t i = 0; plan->adds_last && i < count; i++)
        row->sums[i] = float_bits(row->format, float_value(row->format, row->sums[i]) +
                                                   float_value(row->format, addends[i]));
    convert_sums(row->sums, count, plan->sum_type, plan->shape.types[MATRIX_D]);
}

/* ---- The other methods ---- */

static void float_chain(const struct row_sum *row) {
    const struct matrix_product *shape = &row->plan->shape;
    FOR_EACH_COLUMN(j) {
        float sum = shape->types[MATRIX_D] == TYPE_F16 ? -0.0F : 0;
        for (uint32_t k = 0; k < shape->k; k++)
            sum += (float)(real(shape->types[MATRIX_A], row->a->bits[row->start + k]) *
                           real(shape->types[MATRIX_B], row->b->bits[k * STRIP + j]));
        sum += (float)real(shape->types[MATRIX_C], row->sums[j]);
        row->sums[j] = float_bits(format_of(shape->types[MATRIX_D]), sum);
    }
}

static void double_chain(const struct row_sum *row) {
    fesetround(row->instruction->rounding);
    FOR_EACH_COLUMN(j) {
        for (size_t k = 0; k < row->plan->shape.k; k++)
            row->sums[j] =
                float_bits(&FORMAT_F64, fma(float_value(&FORMAT_F64, row->a->bits[row->start + k]),
                                            float_value(&FORMAT_F64, row->b->bits[k * STRIP + j]),
                                            float_value(&FORMAT_F64, row->sums[j])));
    }
    fesetround(FE_TONEAREST);
}

static void integer_sum(const struct row_sum *row) {
    int32_t sums[STRIP] = {0};
    for (size_t k = 0; k < row->plan->shape.k; k++) {
        const int32_t own = row->a->exponents[row->start + k];
        const int32_t *others = row->b->exponents + k * STRIP;
        FOR_EACH_COLUMN(j) {
            sums[j] += own * others[j];
        }
    }
    const bool saturates = row->instruction->modifiers & MOD_SATFINITE;
    FOR_EACH_COLUMN(j) {
        const int64_t sum = (int64_t)(int32_t)row->sums[j] + sums[j];
        const int64_t limit = sum < 0 ? INT32_MIN : INT32_MAX;
        row->sums[j] = (uint32_t)(saturates && sum != (int32_t)sum ? limit : sum);
    }
}

static void bit_count(const struct row_sum *row) {
    const bool is_xor = row->instruction->truth_table & 2;
    FOR_EACH_COLUMN(j) {
        for (size_t k = 0; k < row->plan->shape.k; k++) {
            const uint64_t a = row->a->bits[row->start + k], b = row->b->bits[k * STRIP + j];
            row->sums[j] =
                (uint32_t)row->sums[j] + (uint32_t)__builtin_popcountll(is_xor ? a ^ b : a & b);
        }
    }
}

void product_accumulate(const struct instruction *instruction, const struct product_plan *plan,
                        const struct factor *a, const struct factor *b, uint32_t rows,
                        uint64_t *strip) {
    static void (*const METHODS[])(const struct row_sum *) = {
        [FLOAT_CHAIN] = float_chain,
        [DOUBLE_CHAIN] = double_chain,
        [INTEGER_SUM] = integer_sum,
        [BIT_COUNT] = bit_count,
    };
    struct row_sum row = {instruction, plan, a, b, .format = format_of(plan->sum_type), strip};
    if (plan->method == FUSED_SUM) {
        fused_sum(&row, rows);
        return;
    }
    for (size_t i = 0; i < rows; i++) {
        row.start = i * plan->shape.k;
        row.sums = strip + i * STRIP;
        METHODS[plan->method](&row);
    }
}
