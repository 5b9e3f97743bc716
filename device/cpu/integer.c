/* Integer arithmetic. Sources come extended to 64 bits, and the result's slot cuts it to size. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

static bool is_less(const struct instruction *instruction, uint64_t a, uint64_t b) {
    return instruction->type.is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static bool is_negative(const struct instruction *instruction, uint64_t value) {
    return is_less(instruction, value, 0);
}

/* .sat exists for up to 32 bits, so the exact result fits. */
static uint64_t saturated(const struct instruction *instruction, uint64_t value) {
    const struct scalar *type = &instruction->type;
    if (!(instruction->modifiers & MOD_SAT) ||
        value == extended(value, type->bits, type->is_signed))
        return value;
    const uint64_t largest = low_bits(type->bits - type->is_signed);
    return (int64_t)value < 0 ? ~largest : largest;
}

static uint64_t rectified(const struct instruction *instruction, uint64_t value) {
    return (instruction->modifiers & MOD_RELU) && is_negative(instruction, value) ? 0 : value;
}

SHARED_OPERATION(compute_first) {
    return in[0];
}

SHARED_OPERATION(compute_add) {
    return saturated(instruction, in[0] + in[1]);
}

SHARED_OPERATION(compute_min) {
    return rectified(instruction, is_less(instruction, in[0], in[1]) ? in[0] : in[1]);
}

SHARED_OPERATION(compute_max) {
    return rectified(instruction, is_less(instruction, in[0], in[1]) ? in[1] : in[0]);
}

OPERATION(subtract) {
    return saturated(instruction, in[0] - in[1]);
}

OPERATION(negate) {
    return -in[0];
}

OPERATION(absolute) {
    return is_negative(instruction, in[0]) ? -in[0] : in[0];
}

OPERATION(sum_of_difference) {
    return in[2] + (is_less(instruction, in[0], in[1]) ? in[1] - in[0] : in[0] - in[1]);
}

/* ---- Products. An absent third source is 0, so mul is mad. ---- */

OPERATION(product_low) {
    return in[0] * in[1];
}

OPERATION(product_high) {
    __extension__ typedef unsigned __int128 uint128;
    if (instruction->type.bits < 64)
        return extended(in[0] * in[1] >> instruction->type.bits, instruction->type.bits,
                        instruction->type.is_signed);
    return (uint64_t)((uint128)in[0] * in[1] >> 64) -
           (is_negative(instruction, in[0]) ? in[1] : 0) -
           (is_negative(instruction, in[1]) ? in[0] : 0);
}

OPERATION(multiply_high) {
    return saturated(instruction, product_high(instruction, in) + in[2]);
}

OPERATION(product24) {
    const bool is_signed = instruction->type.is_signed;
    return extended(in[0], 24, is_signed) * extended(in[1], 24, is_signed);
}

OPERATION(multiply24_low) {
    return product24(instruction, in) + in[2];
}

OPERATION(multiply24_high) {
    const uint64_t high = product24(instruction, in) >> 16;
    return saturated(instruction, extended(high, 32, instruction->type.is_signed) + in[2]);
}

static uint64_t dot_product(const struct instruction *instruction, const uint64_t *in,
                            uint32_t count, uint32_t first_byte) {
    const uint32_t bits = 32 / count;
    uint64_t sum = in[2];
    for (uint32_t i = 0; i < count; i++)
        sum += extended(in[0] >> (bits * i), bits, instruction->type.is_signed) *
               extended(in[1] >> (8 * (first_byte + i)), 8, instruction->source_type.is_signed);
    return sum;
}

OPERATION(dot4) {
    return dot_product(instruction, in, 4, 0);
}

OPERATION(dot2_low) {
    return dot_product(instruction, in, 2, 0);
}

OPERATION(dot2_high) {
    return dot_product(instruction, in, 2, 2);
}

/* ---- Division. The ISA leaves a zero divisor to the machine, which gives all ones. ---- */

OPERATION(divide) {
    if (in[1] == 0)
        return UINT64_MAX;
    if (!instruction->type.is_signed)
        return in[0] / in[1];
    return in[1] == UINT64_MAX ? -in[0] : (uint64_t)((int64_t)in[0] / (int64_t)in[1]);
}

OPERATION(modulo) {
    return in[1] == 0 ? UINT64_MAX : in[0] - divide(instruction, in) * in[1];
}

/* ---- Carry chains ---- */

/* Adds the last source to what `compute` makes of the others. The machine subtracts by adding the
 * complement, so after a subtraction the flag means "no borrow". */
static void execute_carry(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    const enum mnemonic mnemonic = instruction->statement->opcode->mnemonic;
    const bool subtracts = mnemonic == OP_SUB || mnemonic == OP_SUBC;
    const bool continues = mnemonic == OP_ADDC || mnemonic == OP_SUBC || mnemonic == OP_MADC;
    const uint64_t mask = low_bits(instruction->type.bits);
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        uint32_t *flag = &warp->fixed[ROW_CARRY].low[lane];
        read_sources(warp, instruction, lane, in);
        const uint64_t last = in[instruction->source_count - 1];
        const uint64_t first = instruction->compute(instruction, in) & mask;
        const uint64_t carry = continues ? *flag : subtracts;
        const uint64_t sum = (first + (subtracts ? ~last : last) + carry) & mask;
        slot_write(warp, instruction->results, lane, sum);
        if (instruction->modifiers & MOD_CC)
            *flag = carry ? sum <= first : sum < first;
    }
}

#define INTEGERS SET_INT "|u16x2|s16x2|u8x4|s8x4"
#define WORDS2 SET_INT32 " " SET_INT32

const struct semantics INTEGER_SEMANTICS[] = {
    {"add", "[sat] " INTEGERS, .compute = compute_add},
    {"sub", "[sat] " INTEGERS, .compute = subtract},
    {"neg", INTEGERS, .compute = negate},
    {"abs", SET_INT, .compute = absolute},
    {"min", "[relu] " INTEGERS, .compute = compute_min},
    {"max", "[relu] " INTEGERS, .compute = compute_max},
    {"sad", SET_INT, .compute = sum_of_difference},
    {"mul|mad", "hi [sat] " SET_INT, .compute = multiply_high},
    {"mul24|mad24", "lo " SET_INT32, .compute = multiply24_low},
    {"mul24|mad24", "hi [sat] " SET_INT32, .compute = multiply24_high},
    {"dp4a", WORDS2, .compute = dot4},
    {"dp2a", "lo " WORDS2, .compute = dot2_low},
    {"dp2a", "hi " WORDS2, .compute = dot2_high},
    {"div", SET_INT, .compute = divide},
    {"rem", SET_INT, .compute = modulo},
    {"add|sub|addc|subc", "[cc] " SET_INT, compute_first, .execute = execute_carry},
    {"mad|madc", "lo [cc] " SET_INT, product_low, .execute = execute_carry},
    {"mad|madc", "hi [cc] " SET_INT, product_high, .execute = execute_carry},
    {0},
};
