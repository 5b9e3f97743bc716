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
    VECTOR_WORDS = 4,
};

static const struct float_format *format_of(enum type type) {
    return scalar_of(type).format;
}

static double real(enum type type, uint64_t bits) {
    return float_value(format_of(type), type == TYPE_TF32 ? bits >> TF32_UNUSED_BITS : bits);
}

/* A subnormal keeps the least exponent of its format. Gives whether any is not finite. */
static bool split_floats(const struct float_format *format, uint32_t count,
                         const uint64_t *restrict bits, double *restrict values,
                         int16_t *restrict exponents) {
    const int32_t fraction = format->fraction_bits, bias = (1 << (format->exponent_bits - 1)) - 1;
    const int32_t unused = format == &FORMAT_TF32 ? TF32_UNUSED_BITS : 0;
    const int32_t sign_at = format->exponent_bits + fraction;
    const int32_t magnitudes = (int32_t)((1U << sign_at) - 1);
    const int32_t largest = magnitudes - (format->finite ? 1 : 1 << fraction);
    /* Moved into an f32, a number is right but for the difference of the biases. */
    const double rebias = power_of_two(127 - bias);
    int32_t special = 0;
    for (; count > 0; count -= STRIP, bits += STRIP, values += STRIP, exponents += STRIP) {
        FOR_EACH_COLUMN(i) {
            const uint32_t word = (uint32_t)bits[i] >> unused;
            const int32_t whole = (int32_t)word & magnitudes;
            const int32_t magnitude = whole & -(whole <= largest), field = magnitude >> fraction;
            const uint32_t moved = word >> sign_at << 31 | (uint32_t)magnitude << (23 - fraction);
            special |= whole ^ magnitude;
            values[i] = (union f32){.bits = moved}.value * rebias;
            exponents[i] =
                (int16_t)(field + (field == 0) - bias + (EXPONENT_OF_ZERO & -(magnitude == 0)));
        }
    }
    return special != 0;
}

void factor_read(struct factor *factor, enum type type, const uint64_t *bits, uint32_t count) {
    factor->bits = bits;
    if (type_class(type) != CLASS_FLOAT) {
        const uint64_t sign = type_class(type) == CLASS_SIGNED ? top_bit(type_bits(type)) : 0;
        for (uint32_t i = 0; i < count; i++)
            factor->integers[i] = (int16_t)((bits[i] ^ sign) - sign);
    } else if (type != TYPE_F64) {
        factor->has_special =
            split_floats(format_of(type), count, bits, factor->values, factor->exponents);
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

/* Toward zero, though what is too large still becomes an infinity. */
static void cut_to_f32(const double *restrict totals, uint32_t kept_bits, uint64_t *restrict sums) {
    const uint32_t fraction = kept_bits < 23 ? kept_bits : 23;
    FOR_EACH_COLUMN(j) {
        const union f64 cut = {.bits = (union f64){totals[j]}.bits & UINT64_MAX << (52 - fraction)};
        sums[j] = (union f32){(float)cut.value}.bits;
    }
}

/* A subnormal result has fewer bits, and none is -0. */
static void cut_subnormals(double *totals, uint32_t kept_bits) {
    const double unit = power_of_two(-126 - (kept_bits < 23 ? (int32_t)kept_bits : 23));
    FOR_EACH_COLUMN(j) {
        if (fabs(totals[j]) < FLT_MIN)
            totals[j] = (int32_t)(totals[j] / unit) * unit;
    }
}

static void round_to_f16(const double *totals, uint64_t *sums) {
    FOR_EACH_COLUMN(j) {
        const uint64_t bits = float_bits(&FORMAT_F16, totals[j]);
        sums[j] = bits == top_bit(16) ? 0 : bits;
    }
}

static double term(const struct row_sum *row, size_t k, size_t column) {
    const enum type *types = row->plan->shape.types;
    return real(types[MATRIX_A], row->a->bits[row->start + k]) *
           real(types[MATRIX_B], row->b->bits[k * STRIP + column]);
}

/* Infinities and NaNs come out as they do anywhere. */
static void find_specials(const struct row_sum *row, const uint8_t *order, double *specials) {
    FOR_EACH_COLUMN(j) {
        specials[j] = float_value(row->format, row->sums[j]);
        for (uint32_t i = 0; i < row->plan->depth; i++)
            specials[j] += term(row, order[i], j);
    }
}

static void raise_exponents(const struct row_sum *row, const uint8_t *order,
                            int16_t *restrict top) {
    FOR_EACH_COLUMN(j) {
        top[j] = (int16_t)(top[j] > LEAST_EXPONENT ? top[j] : LEAST_EXPONENT);
    }
    for (uint32_t i = 0; i < row->plan->depth; i++) {
        const int16_t own = row->a->exponents[row->start + order[i]];
        const int16_t *others = row->b->exponents + (size_t)order[i] * STRIP;
        FOR_EACH_COLUMN(j) {
            const int16_t exponent = (int16_t)(own + others[j]);
            top[j] = (int16_t)(exponent > top[j] ? exponent : top[j]);
        }
    }
}

/* Takes as many columns as one vector register holds sums. A double holds each product exactly, and
 * the conversion to an integer cuts it. */
static void add_products(const struct row_sum *row, const uint8_t *order, size_t first,
                         const int16_t *top, double *restrict totals) {
    double scales[VECTOR_WORDS];
    int32_t sums[VECTOR_WORDS] = {0};
    for (size_t j = 0; j < VECTOR_WORDS; j++)
        scales[j] = power_of_two((int32_t)row->plan->kept_bits - top[first + j]);
    for (uint32_t i = 0; i < row->plan->depth; i++) {
        const double own = row->a->values[row->start + order[i]];
        const double *others = row->b->values + (size_t)order[i] * STRIP + first;
        for (size_t j = 0; j < VECTOR_WORDS; j++)
            sums[j] += (int32_t)(own * others[j] * scales[j]);
    }
    totals += first;
    for (size_t j = 0; j < VECTOR_WORDS; j++)
        totals[j] = ((double)sums[j] + (int32_t)(totals[j] * scales[j])) / scales[j];
}

static void fused_step(const struct row_sum *row, const uint8_t *order) {
    double totals[STRIP], specials[STRIP];
    int16_t top[STRIP];
    const bool has_special = split_floats(row->format, STRIP, row->sums, totals, top) ||
                             row->a->has_special || row->b->has_special;
    if (has_special)
        find_specials(row, order, specials);
    raise_exponents(row, order, top);
    for (size_t first = 0; first < STRIP; first += VECTOR_WORDS)
        add_products(row, order, first, top, totals);
    cut_subnormals(totals, row->plan->kept_bits);
    if (row->format == &FORMAT_F32)
        cut_to_f32(totals, row->plan->kept_bits, row->sums);
    else
        round_to_f16(totals, row->sums);
    for (size_t j = 0; has_special && j < STRIP; j++)
        if (!isfinite(specials[j]))
            row->sums[j] = float_bits(row->format, specials[j]);
}

static void convert_row(uint64_t *sums, enum type from, enum type to) {
    for (size_t j = 0; from != to && j < STRIP; j++)
        sums[j] = float_bits(format_of(to), real(from, sums[j]));
}

static void fused_sum(const struct row_sum *row) {
    const struct product_plan *plan = row->plan;
    uint64_t addends[STRIP];
    convert_row(row->sums, plan->shape.types[MATRIX_C], plan->sum_type);
    if (plan->adds_last) {
        memcpy(addends, row->sums, sizeof addends);
        memset(row->sums, 0, sizeof addends);
    }
    for (uint32_t k = 0; k < plan->shape.k; k += plan->depth)
        fused_step(row, plan->order + k);
    for (size_t j = 0; plan->adds_last && j < STRIP; j++)
        row->sums[j] = float_bits(row->format, float_value(row->format, row->sums[j]) +
                                                   float_value(row->format, addends[j]));
    convert_row(row->sums, plan->sum_type, plan->shape.types[MATRIX_D]);
}

/* ---- The other methods ---- */

static void float_chain(const struct row_sum *row) {
    const struct matrix_product *shape = &row->plan->shape;
    FOR_EACH_COLUMN(j) {
        float sum = shape->types[MATRIX_D] == TYPE_F16 ? -0.0F : 0;
        for (uint32_t k = 0; k < shape->k; k++)
            sum += (float)term(row, k, j);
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
        const int16_t own = row->a->integers[row->start + k];
        const int16_t *others = row->b->integers + k * STRIP;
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
        [FUSED_SUM] = fused_sum,     [FLOAT_CHAIN] = float_chain, [DOUBLE_CHAIN] = double_chain,
        [INTEGER_SUM] = integer_sum, [BIT_COUNT] = bit_count,
    };
    struct row_sum row = {instruction, plan, a, b, .format = format_of(plan->sum_type)};
    for (size_t i = 0; i < rows; i++) {
        row.start = i * plan->shape.k;
        row.sums = strip + i * STRIP;
        METHODS[plan->method](&row);
    }
}
