/* Logic, shifts and bit fields. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

static uint64_t at_most(uint64_t value, uint64_t limit) {
    return value < limit ? value : limit;
}

SHARED_OPERATION(compute_and) {
    return in[0] & in[1];
}

SHARED_OPERATION(compute_or) {
    return in[0] | in[1];
}

SHARED_OPERATION(compute_xor) {
    return in[0] ^ in[1];
}

OPERATION(complement) {
    return ~in[0];
}

OPERATION(is_zero) {
    return in[0] == 0;
}

OPERATION(lookup3) {
    uint64_t result = 0;
    for (uint32_t row = 0; row < 8; row++)
        if (in[3] >> row & 1)
            result |= (row & 4 ? in[0] : ~in[0]) & (row & 2 ? in[1] : ~in[1]) &
                      (row & 1 ? in[2] : ~in[2]);
    return result;
}

/* ---- Shifts ---- */

/* All ones if the value is negative. */
static uint64_t sign_fill(const struct instruction *instruction, uint64_t value) {
    return instruction->type.is_signed ? -(value >> 63) : 0;
}

/* An amount of up to 32 bits, under .wrap or .clamp. */
static uint64_t amount(const struct instruction *instruction, uint64_t given) {
    return instruction->modifiers & MOD_WRAP ? given % 32 : at_most(given, 32);
}

OPERATION(shift_right) {
    const uint64_t fill = sign_fill(instruction, in[0]);
    return in[1] < 64 ? ((in[0] ^ fill) >> in[1]) ^ fill : fill;
}

OPERATION(funnel_left) {
    return (in[1] << 32 | in[0]) << amount(instruction, in[2]) >> 32;
}

OPERATION(funnel_right) {
    return (in[1] << 32 | in[0]) >> amount(instruction, in[2]);
}

/* ---- Counting and fields ---- */

static uint32_t bit_length(uint64_t value) {
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

OPERATION(count_ones) {
    return (uint64_t)__builtin_popcountll(in[0]);
}

OPERATION(count_leading_zeros) {
    return instruction->type.bits - bit_length(in[0]);
}

OPERATION(find_top) {
    return bit_length(in[0] ^ sign_fill(instruction, in[0])) - 1;
}

OPERATION(find_top_shift) {
    const uint64_t top = find_top(instruction, in);
    return top == UINT32_MAX ? top : instruction->type.bits - 1 - top;
}

OPERATION(find_nth) {
    const int64_t offset = (int64_t)extended(in[2], 32, true);
    if (offset == 0)
        return in[1] < 32 && (in[0] >> in[1] & 1) ? in[1] : UINT32_MAX;
    const int64_t step = offset < 0 ? -1 : 1;
    int64_t left = offset * step;
    for (uint64_t at = in[1]; at < 32; at += (uint64_t)step)
        if ((in[0] >> at & 1) && --left == 0)
            return at;
    return UINT32_MAX;
}

OPERATION(reverse) {
    uint64_t result = 0;
    for (uint32_t i = 0; i < instruction->type.bits; i++)
        result = result << 1 | (in[0] >> i & 1);
    return result;
}

/* The ISA allows a field's start and length up to 255. Beyond, only the 32-bit forms wrap. */
static uint32_t field_number(const struct instruction *instruction, uint64_t given) {
    return (uint32_t)(instruction->type.bits == 32 ? given & 0xff : given);
}

OPERATION(extract_field) {
    const uint64_t shift[] = {in[0], field_number(instruction, in[1])};
    return extended(shift_right(instruction, shift), field_number(instruction, in[2]),
                    instruction->type.is_signed);
}

OPERATION(insert_field) {
    const uint64_t start = field_number(instruction, in[2]);
    if (start >= 64)
        return in[1];
    const uint64_t field = low_bits(field_number(instruction, in[3])) << start;
    return (in[1] & ~field) | (in[0] << start & field);
}

OPERATION(make_mask) {
    return low_bits(amount(instruction, in[1])) << amount(instruction, in[0]);
}

OPERATION(extend_field) {
    return extended(in[0], (uint32_t)amount(instruction, in[1]), instruction->type.is_signed);
}

/* ---- prmt ---- */

/* Each nibble picks one of the eight bytes; its top bit asks for that byte's sign instead. */
static uint64_t pick_bytes(const uint64_t *in, uint64_t selectors) {
    uint64_t result = 0;
    for (uint32_t i = 0; i < 4; i++, selectors >>= 4) {
        const uint64_t byte = (in[1] << 32 | in[0]) >> (8 * (selectors & 7)) & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << (8 * i);
    }
    return result;
}

OPERATION(permute) {
    return pick_bytes(in, in[2]);
}

/* A mode is four fixed sets of selectors, of which the third source picks one. */
#define PERMUTATION(name, ...)                                                                     \
    OPERATION(name) {                                                                              \
        return pick_bytes(in, (const uint16_t[]){__VA_ARGS__}[in[2] & 3]);                         \
    }
PERMUTATION(forward4, 0x3210, 0x4321, 0x5432, 0x6543)
PERMUTATION(backward4, 0x5670, 0x6701, 0x7012, 0x0123)
PERMUTATION(replicate8, 0x0000, 0x1111, 0x2222, 0x3333)
PERMUTATION(clamp_left, 0x3210, 0x3211, 0x3222, 0x3333)
PERMUTATION(clamp_right, 0x0000, 0x1110, 0x2210, 0x3210)
PERMUTATION(replicate16, 0x1010, 0x3232, 0x1010, 0x3232)

/* lop3.or d|p, a, b, c, table, q also sets p to (d != 0) | q. */
static void execute_lookup_and_test(struct warp *warp, const struct instruction *instruction,
                                    uint32_t lanes) {
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        const uint32_t result = (uint32_t)lookup3(instruction, in);
        slot_write(warp, &instruction->results[0], lane, result);
        slot_write(warp, &instruction->results[1], lane,
                   instruction->truth_table >> (result ? 2 + in[4] : in[4]));
    }
}

const struct semantics BIT_SEMANTICS[] = {
    {"not", "b64", .compute = complement},
    {"cnot", SET_BITS, .compute = is_zero},
    {"lop3", "b32", .compute = lookup3},
    {"lop3", "and|or b32", .execute = execute_lookup_and_test},
    {"shr", "s64", .compute = shift_right},
    {"shf", "l clamp|wrap b32", .compute = funnel_left},
    {"shf", "r clamp|wrap b32", .compute = funnel_right},
    {"popc", SET_BITS, .compute = count_ones},
    {"clz", SET_BITS, .compute = count_leading_zeros},
    {"bfind", SET_INT, .compute = find_top},
    {"bfind", "shiftamt " SET_INT, .compute = find_top_shift},
    {"fns", "b32", .compute = find_nth},
    {"brev", SET_BITS, .compute = reverse},
    {"bfe", SET_INT, .compute = extract_field},
    {"bfi", SET_BITS, .compute = insert_field},
    {"bmsk", "clamp|wrap b32", .compute = make_mask},
    {"szext", "clamp|wrap " SET_INT, .compute = extend_field},
    {"prmt", "b32", .compute = permute},
    {"prmt", "f4e b32", .compute = forward4},
    {"prmt", "b4e b32", .compute = backward4},
    {"prmt", "rc8 b32", .compute = replicate8},
    {"prmt", "ecl b32", .compute = clamp_left},
    {"prmt", "ecr b32", .compute = clamp_right},
    {"prmt", "rc16 b32", .compute = replicate16},
    {0},
};
