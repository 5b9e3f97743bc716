/* Follows how an integer depends on %tid.x: see struct lane_form. */
#include "analysis/threads/trace.h"

struct lane_form lane_form_of_constant(uint64_t number) {
    return (struct lane_form){0, ~(uint32_t)number};
}

/* The bits under the lowest one that is set; all of them for 0. */
static uint32_t bits_below(uint32_t bits) {
    return (bits & -bits) - 1;
}

/* A carry can start at any bit that both may have set. */
struct lane_form lane_form_sum(struct lane_form a, struct lane_form b) {
    return (struct lane_form){a.stride + b.stride,
                              a.clear & b.clear & bits_below(~(a.clear | b.clear))};
}

static struct lane_form product(struct lane_form form, uint32_t factor) {
    const bool is_shift = !(factor & (factor - 1));
    return (struct lane_form){form.stride * factor,
                              is_shift ? ~(~form.clear * factor) : bits_below(factor)};
}

struct lane_form lane_form_of_result(const struct opcode *opcode, const struct traced_value in[3]) {
    const struct lane_form a = in[0].term.form, unknown = {0};
    const uint32_t number = (uint32_t)in[1].term.offset, clear = a.stride ? 0 : a.clear;
    const bool has_number = in[1].term.root == CONSTANT_ROOT && !(opcode->traits & TRAIT_HI);
    const bool is_shift = has_number && number < 32;
    switch (opcode->mnemonic) {
    case OP_MOV:
    case OP_CVTA:
        return in[1].term.root ? unknown : a;
    case OP_CVT:
        return type_class(opcode->types[0]) == CLASS_FLOAT ? unknown : a;
    case OP_ADD:
        return lane_form_sum(a, in[1].term.form);
    case OP_SHL:
        return is_shift ? product(a, 1U << number) : unknown;
    case OP_MUL:
        return has_number ? product(a, number) : unknown;
    case OP_MAD:
        return lane_form_sum(has_number ? product(a, number) : unknown, in[2].term.form);
    case OP_AND:
        return (struct lane_form){0, clear | (has_number ? ~number : 0)};
    case OP_SHR: /* higher bits come in, unless it has 32 and no sign */
        return is_shift ? (struct lane_form){0, opcode->types[0] == TYPE_U32 ? ~(~clear >> number)
                                                                             : clear >> number}
                        : unknown;
    default:
        return unknown;
    }
}
