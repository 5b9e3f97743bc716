/* The flow through instructions that work on registers. Every register that an instruction reads
 * gets an edge, unless it is a guard or the base of an address: --shared relies on that to see each
 * use of a pointer. Whatever has no rule of its own is opaque, which is always right. */
#include "analysis/builder.h"

/* A shared window starts at a multiple of more than this, so these bits of a generic address are
 * those of the offset. */
#define LOW_BITS 0xffff
#define LARGEST_SCALE 0x1000 /* a larger factor may be placing part of an address */
#define MOST_STEPS 4         /* of a search for an operand's bound */

static uint32_t new_node(struct flow_builder *builder, enum flow_rule rule) {
    return graph_add(builder->graph, rule,
                     builder->statement ? builder->statement->span : (struct span){0});
}

uint32_t flow_derive(struct flow_builder *builder, enum flow_rule rule, uint32_t input) {
    const uint32_t node = new_node(builder, rule);
    graph_link(builder->graph, input, node);
    return node;
}

static uint32_t derive_binary(struct flow_builder *builder, enum flow_rule rule, uint32_t left,
                              uint32_t right) {
    const uint32_t node = new_node(builder, rule);
    graph_combine(builder->graph, node, rule, left, right);
    return node;
}

static uint32_t width(const struct flow_builder *builder) {
    return type_size(builder->statement->opcode->types[0]);
}

static uint32_t name_node(struct flow_builder *builder, const struct operand *name) {
    const uint32_t value = value_read(builder->flow->values, name);
    if (value != NO_INDEX)
        return builder->flow->first_node + value;
    uint64_t facts = flow_facts_of_name(builder->plan, builder->body, name);
    for (uint32_t fixed = NODE_NUMBER; fixed <= NODE_UNKNOWN; fixed++)
        if (facts == graph_node(builder->graph, fixed)->facts)
            return fixed;
    /* Too narrow for any address but an offset. */
    if (depends_on_array(facts) && statement_is(builder->statement, OP_MOV) &&
        width(builder) < builder->address_bytes)
        facts = FACT_OFFSET | ADDRESS_SHARED;
    const uint32_t node = new_node(builder, RULE_COPY);
    graph_node(builder->graph, node)->facts = facts;
    return node;
}

uint32_t flow_input_node(struct flow_builder *builder, const struct operand *operand) {
    if (!operand_is_compound(operand))
        return name_node(builder, operand);
    if (operand->kind >= OPERAND_TUPLE)
        return flow_derive_from_data(builder, RULE_ASSEMBLE);
    const struct location location = operand_location(builder->body, operand);
    const uint32_t base = name_node(builder, location.base);
    return derive_binary(builder, RULE_ADD, base,
                         location.index
                             ? flow_derive(builder, RULE_OPAQUE, name_node(builder, location.index))
                             : NODE_NUMBER);
}

/* The node that a register operand is written to, or a new one if it is no register. */
static uint32_t output_node(struct flow_builder *builder, const struct operand *operand,
                            enum flow_rule rule) {
    const uint32_t value = value_written(builder->flow->values, operand);
    if (value == NO_INDEX)
        return new_node(builder, rule);
    graph_node(builder->graph, builder->flow->first_node + value)->rule = (uint8_t)rule;
    return builder->flow->first_node + value;
}

void flow_write_result(struct flow_builder *builder, const struct operand *operand,
                       enum flow_rule rule, uint32_t node) {
    graph_link(builder->graph, node, output_node(builder, operand, rule));
}

static void link_data(struct flow_builder *builder, uint32_t node) {
    const struct statement *statement = builder->statement;
    const struct values *values = builder->flow->values;
    graph_link(builder->graph, NODE_INDEX, node);
    /* Items come before what holds them, so going backwards meets an address before its base. */
    const struct operand *first =
        statement->operands - statement->nested_count + statement->guarded;
    const struct operand *next_address = statement->operands + statement->operand_count;
    const struct operand *base = NULL;
    for (const struct operand *operand = next_address; operand-- > first;) {
        while ((!base || base > operand) && next_address > statement->operands) {
            next_address--;
            if (next_address->kind == OPERAND_ADDRESS || next_address->kind == OPERAND_ELEMENT)
                base = operand_items(next_address);
        }
        const bool is_read = operand->kind == OPERAND_REGISTER
                                 ? value_read(values, operand) != NO_INDEX
                                 : operand->kind <= OPERAND_LOCAL_SYMBOL;
        if (is_read && operand != base)
            graph_link(builder->graph, name_node(builder, operand), node);
    }
}

uint32_t flow_derive_from_data(struct flow_builder *builder, enum flow_rule rule) {
    const uint32_t node = new_node(builder, rule);
    link_data(builder, node);
    return node;
}

void flow_write_results(struct flow_builder *builder, uint32_t node) {
    const struct statement *statement = builder->statement;
    for (const struct operand *operand = statement->operands - statement->nested_count;
         operand < statement->operands + statement->operand_count; operand++)
        if (value_written(builder->flow->values, operand) != NO_INDEX)
            flow_write_result(builder, operand, RULE_MOVE, node);
}

/* ---- Instructions with one result. Each returns false if it has no rule for this form. ---- */

static uint32_t source(struct flow_builder *builder, uint32_t position) {
    return flow_input_node(builder, &builder->statement->operands[position]);
}

static bool constant_at(const struct flow_builder *builder, uint32_t position, uint64_t *value) {
    return offsets_constant(builder->flow->values, &builder->statement->operands[position], value);
}

static bool add_unary(struct flow_builder *builder, enum flow_rule rule, uint32_t input) {
    flow_write_result(builder, builder->statement->operands, rule, input);
    return true;
}

static bool add_binary(struct flow_builder *builder, enum flow_rule rule, uint32_t left,
                       uint32_t right) {
    graph_combine(builder->graph, output_node(builder, builder->statement->operands, rule), rule,
                  left, right);
    return true;
}

static bool add_of_both(struct flow_builder *builder, enum flow_rule rule) {
    const uint32_t left = source(builder, 1);
    return add_binary(builder, rule, left, source(builder, 2));
}

static bool add_of_either(struct flow_builder *builder, enum flow_rule rule) {
    return add_unary(builder, rule, source(builder, 1)) &&
           add_unary(builder, rule, source(builder, 2));
}

static bool add_move(struct flow_builder *builder) {
    const struct lanes to = lanes_of(&builder->statement->operands[0]);
    const struct lanes from = lanes_of(&builder->statement->operands[1]);
    if (to.count == from.count) {
        for (uint32_t i = 0; i < to.count; i++)
            flow_write_result(builder, &to.items[i], RULE_COPY,
                              flow_input_node(builder, &from.items[i]));
        return true;
    }
    if (to.count + from.count != 3 || width(builder) != 8 ||
        builder->statement->opcode->vector_length > 1)
        return false;
    const uint32_t first = flow_input_node(builder, from.items);
    if (from.count == 2) {
        const uint32_t low = flow_derive(builder, RULE_WIDEN, first);
        return add_binary(
            builder, RULE_OR, low,
            flow_derive(builder, RULE_TOP_HALF, flow_input_node(builder, &from.items[1])));
    }
    flow_write_result(builder, &to.items[0], RULE_TRUNCATE, first);
    flow_write_result(builder, &to.items[1], RULE_HIGH_HALF, first);
    return true;
}

/* The registers of a cvt may be wider than its types. */
static bool add_conversion(struct flow_builder *builder) {
    const struct operand *operands = builder->statement->operands;
    const enum type from = builder->statement->opcode->types[1];
    if (type_class(from) == CLASS_FLOAT || type_size(from) < 4)
        return false;
    uint32_t node = source(builder, 1);
    if (width(builder) == 8 && type_size(from) == 8)
        return add_unary(builder, RULE_COPY, node);
    if (width(builder) == 4 && register_bytes(builder->body, operands) != 8)
        return add_unary(builder, RULE_TRUNCATE, node);
    if (register_bytes(builder->body, &operands[1]) == 8)
        node = flow_derive(builder, RULE_TRUNCATE, node);
    return add_unary(builder, RULE_WIDEN, node);
}

static bool add_space_conversion(struct flow_builder *builder) {
    const struct opcode *opcode = builder->statement->opcode;
    const enum space space = opcode->spaces[0];
    const enum flow_rule first = opcode->traits & TRAIT_TO ? RULE_TO_SHARED : RULE_FROM_SHARED;
    const enum flow_rule rule =
        space == SPACE_GLOBAL ? RULE_GLOBAL : first + (uint32_t)(space - SPACE_SHARED);
    /* An isspacep may guard the conversion, so a wrong kind of input proves nothing then. */
    return kinds_in_space[space].offset && add_unary(builder, rule, source(builder, 1)) &&
           (!builder->tested_spaces || builder->plan->tracked ||
            add_unary(builder, rule, NODE_UNKNOWN));
}

/* Whether an operand is at most LOW_BITS, as `(x & 3) << 2` is. */
static bool is_small(const struct values *values, const struct operand *operand) {
    uint64_t scale = 1, constant;
    for (uint32_t steps = 0; steps < MOST_STEPS && scale <= LOW_BITS; steps++) {
        if (offsets_constant(values, operand, &constant))
            return constant <= LOW_BITS / scale;
        const struct statement *writer = value_writer(values, operand);
        if (!writer || writer->operand_count < 2 ||
            type_class(writer->opcode->types[0]) == CLASS_FLOAT)
            return false;
        if (writer->operand_count != 3 ||
            !offsets_constant(values, &writer->operands[2], &constant))
            constant = UINT64_MAX;
        operand = &writer->operands[statement_is(writer, OP_AND) ? writer->operand_count - 1 : 1];
        if (statement_is(writer, OP_SHL) && constant < 16)
            scale <<= constant;
        else if (statement_is(writer, OP_MUL) && constant - 1 < LOW_BITS)
            scale *= constant;
        else if (!statement_is(writer, OP_AND) &&
                 !(statement_is(writer, OP_CVT) && type_size(writer->opcode->types[1]) >= 4))
            return false;
    }
    return false;
}

/* For `p | x` with a small x. The low bits of x still flow on: they may come from an address. */
static bool add_with_small(struct flow_builder *builder, enum flow_rule rule, uint32_t position) {
    const uint32_t changed = flow_derive(builder, rule, source(builder, position));
    const uint32_t small = flow_derive(builder, RULE_LOW_BITS, source(builder, 3 - position));
    return add_binary(builder, RULE_ADD, changed, small);
}

static bool add_or(struct flow_builder *builder) {
    for (uint32_t position = 1; position <= 2; position++)
        if (is_small(builder->flow->values, &builder->statement->operands[3 - position]))
            return add_with_small(builder, RULE_ALIGN, position);
    return add_of_both(builder, RULE_OR);
}

static bool add_mask(struct flow_builder *builder) {
    uint64_t mask;
    const uint32_t position = constant_at(builder, 2, &mask)   ? 1
                              : constant_at(builder, 1, &mask) ? 2
                                                               : 0;
    if (!position)
        return add_of_both(builder, RULE_AND);
    const uint64_t all = width(builder) == 4 ? UINT32_MAX : UINT64_MAX;
    const uint32_t input = source(builder, position);
    if ((mask & all) <= LOW_BITS)
        return add_unary(builder, RULE_LOW_BITS, input);
    if ((~mask & all) <= LOW_BITS)
        return add_unary(builder, RULE_ALIGN, input);
    if (mask == UINT32_MAX)
        return add_unary(builder, RULE_WIDEN, flow_derive(builder, RULE_TRUNCATE, input));
    if (~mask == UINT32_MAX && width(builder) == 8)
        return add_unary(builder, RULE_TOP_HALF, flow_derive(builder, RULE_HIGH_HALF, input));
    return add_of_both(builder, RULE_AND);
}

static bool add_remainder(struct flow_builder *builder) {
    uint64_t divisor;
    if (constant_at(builder, 2, &divisor) && divisor - 1 <= LOW_BITS &&
        !(divisor & (divisor - 1)) &&
        type_class(builder->statement->opcode->types[0]) == CLASS_UNSIGNED)
        return add_unary(builder, RULE_LOW_BITS, source(builder, 1));
    return add_of_both(builder, RULE_REMAINDER);
}

static bool add_shift(struct flow_builder *builder) {
    const bool left = statement_is(builder->statement, OP_SHL);
    uint64_t distance;
    if (!constant_at(builder, 2, &distance))
        return false;
    if (distance == 32 && width(builder) == 8)
        return add_unary(builder, left ? RULE_TOP_HALF : RULE_HIGH_HALF, source(builder, 1));
    return (!left || width(builder) < builder->address_bytes ||
            (distance < 32 && UINT64_C(1) << distance <= LARGEST_SCALE)) &&
           add_unary(builder, RULE_OPAQUE, source(builder, 1));
}

static enum flow_rule rule_of_product(const struct flow_builder *builder) {
    const uint32_t bytes = width(builder)
                           << ((builder->statement->opcode->traits & TRAIT_WIDE) != 0);
    uint64_t factor;
    return bytes < builder->address_bytes ||
                   (constant_at(builder, 2, &factor) && factor + LARGEST_SCALE <= 2 * LARGEST_SCALE)
               ? RULE_OPAQUE
               : RULE_ASSEMBLE;
}

static bool add_product_sum(struct flow_builder *builder) {
    const uint32_t product = flow_derive(builder, rule_of_product(builder), source(builder, 1));
    graph_link(builder->graph, source(builder, 2), product);
    return add_binary(builder, RULE_ADD, source(builder, 3), product);
}

static bool add_arithmetic(struct flow_builder *builder) {
    const enum mnemonic mnemonic = builder->statement->opcode->mnemonic;
    if (builder->statement->operand_count == 2)
        return mnemonic == OP_CVT    ? add_conversion(builder)
               : mnemonic == OP_CVTA ? add_space_conversion(builder)
                                     : (mnemonic == OP_NEG || mnemonic == OP_NOT) &&
                                           add_unary(builder, RULE_NEGATE, source(builder, 1));
    if (builder->statement->operand_count != 3)
        return mnemonic == OP_MAD && add_product_sum(builder);
    switch (mnemonic) {
    case OP_ADD:
        return add_of_both(builder, RULE_ADD);
    case OP_SUB:
        return add_of_both(builder, RULE_SUBTRACT);
    case OP_OR:
    case OP_XOR:
        return add_or(builder);
    case OP_AND:
        return add_mask(builder);
    case OP_REM:
        return add_remainder(builder);
    case OP_SHL:
    case OP_SHR:
        return add_shift(builder);
    case OP_MUL:
        return add_of_either(builder, rule_of_product(builder));
    case OP_MIN:
    case OP_MAX:
        return add_of_either(builder, RULE_MOVE);
    default:
        return false;
    }
}

static bool add_comparison(struct flow_builder *builder) {
    const struct statement *statement = builder->statement;
    if (builder->plan->tracked && statement_is(statement, OP_SETP) &&
        (statement->opcode->traits & TRAIT_EQUALITY) && statement->operand_count >= 3 &&
        opcode_is_address_arithmetic(statement->opcode)) {
        const uint32_t left = source(builder, 1);
        derive_binary(builder, RULE_EQUAL, left, source(builder, 2));
    } else if (builder->plan->tracked) {
        flow_derive_from_data(builder, RULE_DISCARD);
    }
    flow_write_results(builder, NODE_NUMBER);
    return true;
}

static bool add_shuffle(struct flow_builder *builder) {
    const struct operand *result = builder->statement->operands;
    flow_derive_from_data(builder, RULE_DISCARD);
    if (result->kind == OPERAND_PAIR) {
        result = operand_items(result);
        flow_write_result(builder, result + 1, RULE_MOVE, NODE_NUMBER);
    }
    flow_write_result(builder, result, RULE_MOVE, source(builder, 1));
    return true;
}

static bool add_by_rule(struct flow_builder *builder) {
    const struct statement *statement = builder->statement;
    if (statement->operand_count < 2 || !statement_result(statement))
        return false;
    switch (statement->opcode->mnemonic) {
    case OP_MOV:
        return add_move(builder);
    case OP_SHFL:
        return add_shuffle(builder);
    case OP_SELP:
        return statement->operand_count == 4 && add_of_either(builder, RULE_COPY);
    case OP_SLCT:
        flow_derive_from_data(builder, RULE_DISCARD);
        return statement->operand_count == 4 && add_of_either(builder, RULE_COPY);
    case OP_SETP:
    case OP_SET:
    case OP_ISSPACEP:
    case OP_GETCTARANK:
        return add_comparison(builder);
    default:
        return statement->operands[0].kind == OPERAND_REGISTER &&
               opcode_is_address_arithmetic(statement->opcode) && add_arithmetic(builder);
    }
}

static void add_opaque(struct flow_builder *builder) {
    const struct statement *statement = builder->statement;
    const uint32_t bytes = statement_result(statement) && !statement_is(statement, OP_UNKNOWN) &&
                                   !(statement->opcode->effects & EFFECT_MORE_RESULTS)
                               ? register_bytes(builder->body, statement->operands)
                               : 0;
    const enum flow_rule rule =
        bytes && bytes < builder->address_bytes ? RULE_OPAQUE : RULE_ASSEMBLE;
    if (bytes && !statement_is(statement, OP_ALLOCA) && !statement_is(statement, OP_STACKSAVE)) {
        link_data(builder, output_node(builder, statement->operands, rule));
        return;
    }
    const uint32_t node = flow_derive_from_data(builder, rule);
    if (bytes)
        graph_node(builder->graph, node)->facts |= FACT_INDEPENDENT | ADDRESS_MIXED;
    flow_write_results(builder, node);
}

void flow_add_instruction(struct flow_builder *builder) {
    if (builder->statement->opcode->effects & (EFFECT_LOADS | EFFECT_STORES))
        flow_add_memory(builder);
    else if (!add_by_rule(builder))
        add_opaque(builder);
}
