/* Integer arithmetic. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

/* .sat exists for up to 32 bits, so the exact result fits. */
static ALWAYS_INLINE int64_t limited(const struct instruction *instruction, int64_t value) {
    if (!(instruction->modifiers & (MOD_SAT | MOD_RELU)))
        return value;
    return saturated_to(value < 0 && (instruction->modifiers & MOD_RELU) ? 0 : value,
                        instruction->type.bits, instruction->type.is_signed);
}

HANDLER(integers_by_elements) {
    const uint32_t bits = instruction->type.bits;
    const bool is_signed = instruction->type.is_signed;
    struct row first, second, out;
    uint32_t packed[WARP_SIZE] = {0};
    for (uint32_t shift = 0; shift < 32; shift += bits) {
        FOR_ALL_LANES(lane) {
            row_set(&first, lane, extended(WORD(a) >> shift, bits, is_signed));
            row_set(&second, lane, extended(WORD(b) >> shift, bits, is_signed));
        }
        instruction->handlers->by_type[AS_S64](&out, &first, &second, c, lanes, instruction);
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
            const int64_t element = limited(instruction, (int64_t)LONG(&out));
            packed[lane] |= (uint32_t)((uint64_t)element & low_bits(bits)) << shift;
        }
    }
    words_copy(result->low, packed);
}

HALVES_OF(add, WORD(a) + WORD(b) < WORD(a), A + B)
HALVES_OF(subtract, -(uint32_t)(WORD(a) < WORD(b)), A - B)
HALVES_OF(negate, -(uint32_t)(WORD(a) != 0), -A)
static const struct handlers add = {BY_SIZE(add), integers_by_elements};
static const struct handlers subtract = {BY_SIZE(subtract), integers_by_elements};
static const struct handlers negate = {BY_SIZE(negate), integers_by_elements};

/* Without the overflow that C leaves undefined for signed types. */
#define MINUS(x, y) ((uint64_t)(x) - (uint64_t)(y))

INTEGERS(minimum, A < B ? A : B)
INTEGERS(maximum, A < B ? B : A)
INTEGERS(absolute, IS_SIGNED &&A < 1 ? MINUS(0, A) : (uint64_t)A)
INTEGERS(sum_of_difference, (uint64_t)C + (A < B ? MINUS(B, A) : MINUS(A, B)))

/* ---- Products. An absent third source is 0, so mul can be mad. ---- */

#define WIDE(x, y) ((uint64_t)(x) * (uint64_t)(y))
#define HIGH_128                                                                                   \
    (IS_SIGNED ? (uint64_t)((int128)A * B >> 64) : (uint64_t)((uint128)A * (uint128)B >> 64))
#define HIGH (BITS == 64 ? HIGH_128 : WIDE(A, B) >> instruction->type.bits)
#define LOW_24(x) ((T)((uint32_t)(x) << 8) >> 8)
#define PRODUCT_24 WIDE(LOW_24(A), LOW_24(B))

LANEWISE(multiply_add_u32, uint32_t, WORD, PUT_WORD, A *B + C)

/* Vector units multiply only words, so this goes by halves. */
BY_LANE(multiply_add_u64) {
    const uint32_t product = WORD(a) * WORD(b), low = product + WORD(c);
    result->high[lane] = (uint32_t)(WIDE(WORD(a), WORD(b)) >> 32) + WORD(a) * b->high[lane] +
                         a->high[lane] * WORD(b) + c->high[lane] + (low < product);
    PUT_WORD(low);
}

static const struct handlers multiply_add = {BY_SIZE(multiply_add)};
UNSIGNED(multiply, (A * B)) /* for execute_carry, which adds the third source itself */
SIGNED_WORDS(multiply_wide, PUT_LONG, WIDE(A, B))
SIGNED_WORDS(multiply_add_wide, PUT_LONG, WIDE(A, B) + LONG(c))
INTEGERS(multiply_high, HIGH)
INTEGERS(multiply_add_high, HIGH + (uint64_t)C)
SIGNED_WORDS(saturate_high, PUT_WORD, limited(instruction, (int64_t)(T)(WIDE(A, B) >> 32) + C))
SIGNED_WORDS(multiply24_low, PUT_WORD, PRODUCT_24 + (uint64_t)C)
SIGNED_WORDS(multiply24_high, PUT_WORD, limited(instruction, (int64_t)(T)(PRODUCT_24 >> 16) + C))

/* Most wide products turn an index into bytes, and so are by a power of two. */
BY_LANE(scale_u32) {
    result->high[lane] = WORD(a) >> (32 - instruction->constant);
    PUT_WORD(WORD(a) << instruction->constant);
}

BY_LANE(scale_s32) {
    result->high[lane] = (uint32_t)((int32_t)WORD(a) >> (32 - instruction->constant));
    PUT_WORD(WORD(a) << instruction->constant);
}

static PREPARER(prepare_wide_product) {
    const uint64_t factor = instruction->sources[1].mask ? 0 : instruction->sources[1].addend;
    if (factor < 2 || factor > INT32_MAX || (factor & (factor - 1)))
        return;
    instruction->constant = (uint8_t)__builtin_ctzll(factor);
    instruction->handle = instruction->type.is_signed ? scale_s32 : scale_u32;
}

static ALWAYS_INLINE uint32_t dot_product(const struct instruction *instruction, uint32_t a,
                                          uint32_t b, uint32_t count) {
    const uint32_t bits = 32 / count, mask = UINT32_MAX >> (32 - bits);
    const uint32_t a_sign = (uint32_t)instruction->type.is_signed << (bits - 1);
    const uint32_t b_sign = (uint32_t)instruction->source_type.is_signed << 7;
    uint32_t sum = 0;
    UNROLLED for (uint32_t i = 0; i < count; i++) sum +=
        (((a >> bits * i & mask) ^ a_sign) - a_sign) * (((b >> 8 * i & 0xff) ^ b_sign) - b_sign);
    return sum;
}

WORDS(dot4, C + dot_product(instruction, A, B, 4))
WORDS(dot2_low, C + dot_product(instruction, A, B, 2))
WORDS(dot2_high, C + dot_product(instruction, A, B >> 16, 2))

/* ---- Division. The ISA leaves a zero divisor to the machine, which gives all ones. ---- */

/* Processors divide vectors only of floats. A double is precise enough for 32 bits. The host traps
 * on the least number divided by -1. */
#define IS_MINUS_ONE (IS_SIGNED && B == (T)-1)
#define DIVISOR (T)(((B == 0) | IS_MINUS_ONE) ? 1 : B)
#define QUOTIENT (BITS == 64 ? A / DIVISOR : (T)((double)A / (double)DIVISOR))
#define OR_ONES(x) ((T)(x) | (T)(B == 0 ? -1 : 0))

INTEGERS(divide, OR_ONES(IS_MINUS_ONE ? (T)MINUS(0, A) : QUOTIENT))
INTEGERS(modulo, OR_ONES(BITS == 64 ? (uint64_t)(A % DIVISOR) : MINUS(A, WIDE(QUOTIENT, DIVISOR))))

/* ---- Carry chains ---- */

/* Adds the last source to what the handler makes of the others. The machine subtracts by adding the
 * complement, so after a subtraction the flag means "no borrow". */
static void execute_carry(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    const enum mnemonic mnemonic = instruction->statement->opcode->mnemonic;
    const uint32_t subtracts = mnemonic == OP_SUB || mnemonic == OP_SUBC;
    const bool continues = mnemonic == OP_ADDC || mnemonic == OP_SUBC || mnemonic == OP_MADC;
    struct sources in;
    struct row sum;
    uint32_t carries[WARP_SIZE], *flags = warp->banks[BANK_WARP][ROW_CARRY].low;
    sources_read(warp, instruction, lanes, &in);
    instruction->handle(&sum, in.rows[0], in.rows[1], in.rows[2], lanes, instruction);
    words_fill(carries, subtracts);
    if (continues)
        words_copy(carries, flags);
    const struct row *last = in.rows[instruction->source_count - 1];
    for (uint32_t shift = 0; shift < instruction->type.bits; shift += 32) {
        const uint32_t *addends = shift ? last->high : last->low;
        uint32_t *words = shift ? sum.high : sum.low;
        INDEPENDENT FOR_ALL_LANES(lane) {
            const uint32_t first = words[lane], partial = first + (addends[lane] ^ -subtracts);
            words[lane] = partial + carries[lane];
            carries[lane] = (partial < first) | (words[lane] < partial);
        }
    }
    slot_write_row(warp, instruction->results, lanes, &sum);
    if (instruction->modifiers & MOD_CC)
        words_merge(flags, lanes, carries);
}

#define ANY SET_INT "|u16x2|s16x2|u8x4|s8x4"
#define WORDS2 SET_INT32 " " SET_INT32

const struct semantics INTEGER_SEMANTICS[] = {
    {"add", "[sat] " ANY, .handlers = &add},
    {"sub", "[sat] " ANY, .handlers = &subtract},
    {"neg", ANY, .handlers = &negate},
    {"abs", SET_INT, .handlers = &absolute},
    {"min", "[relu] " ANY, .handlers = &minimum},
    {"max", "[relu] " ANY, .handlers = &maximum},
    {"sad", SET_INT, .handlers = &sum_of_difference},
    {"mul|mad", "lo " SET_INT, .handlers = &multiply_add},
    {"mul|mad", "wide u16|s16", .handlers = &multiply_add},
    {"mul", "wide " SET_INT32, .handlers = &multiply_wide, .prepare = prepare_wide_product},
    {"mad", "wide " SET_INT32, .handlers = &multiply_add_wide},
    {"mul", "hi " SET_INT, .handlers = &multiply_high},
    {"mad", "hi " SET_INT, .handlers = &multiply_add_high},
    {"mad", "hi sat s32", .handlers = &saturate_high},
    {"mul24|mad24", "lo " SET_INT32, .handlers = &multiply24_low},
    {"mul24|mad24", "hi [sat] " SET_INT32, .handlers = &multiply24_high},
    {"dp4a", WORDS2, .handlers = &dot4},
    {"dp2a", "lo " WORDS2, .handlers = &dot2_low},
    {"dp2a", "hi " WORDS2, .handlers = &dot2_high},
    {"div", SET_INT, .handlers = &divide},
    {"rem", SET_INT, .handlers = &modulo},
    {"add|sub|addc|subc", "[cc] " SET_INT, .handlers = &COPY, .execute = execute_carry},
    {"mad|madc", "lo [cc] " SET_INT, .handlers = &multiply, .execute = execute_carry},
    {"mad|madc", "hi [cc] " SET_INT, .handlers = &multiply_high, .execute = execute_carry},
    {0},
};
