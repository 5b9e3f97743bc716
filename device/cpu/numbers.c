#include "device/cpu/numbers.h"

#define FOR_EACH_VALUE(lane) for (uint32_t lane = 0; lane < WARP_SIZE; lane++)

/* In a conversion, .ftz is about the f32 side alone, and does nothing on the way to f16. */
static bool flushes(const struct instruction *instruction, const struct float_format *format) {
    if (!(instruction->modifiers & MOD_FTZ))
        return false;
    return instruction->statement->opcode->mnemonic != OP_CVT ||
           (format == &FORMAT_F32 && instruction->type.format != &FORMAT_F16);
}

static void read_narrow(const struct float_format *format, const uint32_t *words, uint32_t shift,
                        double *restrict values) {
#ifdef __F16C__
    for (uint32_t i = 0; format == &FORMAT_F16 && i < WARP_SIZE / 8; i++) {
        const __m256i halves = (__m256i)(((const octet *)words)[i] >> shift & UINT16_MAX);
        const __m256 floats = _mm256_cvtph_ps(
            _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
        _mm256_storeu_pd(values + 8 * i, _mm256_cvtps_pd(_mm256_castps256_ps128(floats)));
        _mm256_storeu_pd(values + 8 * i + 4, _mm256_cvtps_pd(_mm256_extractf128_ps(floats, 1)));
    }
    if (format == &FORMAT_F16)
        return;
#endif
    if (format == &FORMAT_BF16) {
        FOR_ALL_LANES(lane) {
            values[lane] = f32_of(words[lane] >> shift << 16);
        }
        return;
    }
    const struct float_format own = *format;
    FOR_EACH_VALUE(lane) {
        values[lane] = narrow_value(&own, words[lane] >> shift);
    }
}

void numbers_read(const struct instruction *instruction, const struct scalar *type,
                  const struct row *row, uint32_t element, double *restrict values) {
    if (type->format == &FORMAT_F64) {
        FOR_EACH_VALUE(lane) {
            values[lane] = F64(row);
        }
    } else if (type->format == &FORMAT_F32) {
        const uint32_t *words = element ? row->high : row->low;
        FOR_ALL_LANES(lane) {
            values[lane] = f32_of(words[lane]);
        }
    } else {
        read_narrow(type->format, row->low, element * type->bits, values);
    }
    if (!flushes(instruction, type->format))
        return;
    const double least = power_of_two(1 - float_bias(type->format));
    FOR_EACH_VALUE(lane) {
        values[lane] = fabs(values[lane]) < least ? copysign(0, values[lane]) : values[lane];
    }
}

static void limit(uint32_t modifiers, const struct float_format *format, double *values) {
    const double largest = modifiers & MOD_SATFINITE ? float_largest(format) : INFINITY;
    const double high = modifiers & MOD_SAT ? 1 : largest;
    const double low = modifiers & (MOD_SAT | MOD_RELU) ? 0 : -largest;
    const double instead_of_nan = modifiers & MOD_SAT ? 0 : NAN;
    FOR_EACH_VALUE(lane) {
        const double value = values[lane] <= low ? low : values[lane] > high ? high : values[lane];
        values[lane] = isnan(value) ? instead_of_nan : value;
    }
}

/* A result is flushed if it is below the normal range after rounding at full precision, which
 * adding and subtracting `large` does. */
static void flush(const struct float_format *format, double *values) {
    const double least = power_of_two(1 - float_bias(format));
    const double large =
        format == &FORMAT_F64 ? 0 : power_of_two(52 - format->fraction_bits - float_bias(format));
    FOR_EACH_VALUE(lane) {
        const double value = values[lane], shift = copysign(large, value);
        values[lane] = fabs(value + shift - shift) < least ? copysign(0, value) : value;
    }
}

static void write_narrow(const struct float_format *format, const double *values,
                         uint32_t *restrict words) {
#ifdef __F16C__
    if (format == &FORMAT_F16) {
        /* The bits that an f32 cannot hold are folded into one, so that only one step rounds. */
        const uint64_t lost = (UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG)) - 1;
        float floats[WARP_SIZE];
        FOR_ALL_LANES(lane) {
            const uint64_t bits = f64_bits(values[lane]);
            floats[lane] = (float)f64_of((bits | ((bits & lost) + lost)) & ~lost);
        }
        FOR_EACH_OCTET(i) {
            const octet value = (octet)_mm256_loadu_ps(floats + 8 * i);
            const octet nan = (octet)_mm256_cmp_ps((__m256)value, (__m256)value, _CMP_UNORD_Q);
            const __m128i halves =
                _mm256_cvtps_ph((__m256)((value & ~nan) | nan >> 1), _MM_FROUND_CUR_DIRECTION);
            ((octet *)words)[i] = (octet)_mm256_cvtepu16_epi32(halves);
        }
        return;
    }
#endif
    const struct float_format own = *format;
    FOR_EACH_VALUE(lane) {
        words[lane] = narrow_bits(&own, values[lane]);
    }
}

void numbers_write(const struct instruction *instruction, const struct scalar *type,
                   double *restrict values, uint32_t element, struct row *restrict row) {
    if (instruction->modifiers & (MOD_SAT | MOD_RELU | MOD_SATFINITE))
        limit(instruction->modifiers, type->format, values);
    if (flushes(instruction, type->format))
        flush(type->format, values);
    uint32_t *words = element ? row->high : row->low;
    if (type->format == &FORMAT_F64) {
        FOR_EACH_VALUE(lane) {
            row_set(row, lane, f64_bits(values[lane]));
        }
    } else if (type->format == &FORMAT_F32) {
        FOR_ALL_LANES(lane) {
            words[lane] = f32_result((float)values[lane]);
        }
    } else {
        write_narrow(type->format, values, words);
    }
    const uint32_t shift = type->bits;
    if (element && shift < 32) {
        FOR_ALL_LANES(lane) {
            row->low[lane] |= row->high[lane] << shift;
        }
    }
}

/* In add.f32.f16 and its kin, every source but the last is of the second type. */
HANDLER(floats_by_elements) {
    const struct row *const rows[] = {a, b, c};
    const uint32_t count = instruction->source_count < 3 ? instruction->source_count : 3;
    _Alignas(32) double in[3][WARP_SIZE], out[2][WARP_SIZE];
    for (uint32_t element = 0; element <= instruction->type.is_packed; element++) {
        for (uint32_t i = 0; i < count; i++)
            numbers_read(instruction,
                         i + 1 < count ? &instruction->source_type : &instruction->type, rows[i],
                         element, in[i]);
        instruction->handlers->on_doubles(out[element], in[0], in[count > 1], in[count - 1],
                                          instruction);
    }
    for (uint32_t element = 0; element <= instruction->type.is_packed; element++)
        numbers_write(instruction, &instruction->type, out[element], element, result);
}
