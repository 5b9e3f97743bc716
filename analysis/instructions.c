/* The flow through instructions that work on registers. Every register that an instruction reads
 * gets an edge, unless it is a guard or the base of an address: the repair relies on that to see
 * each use of a pointer. */
#include "analysis/builder.h"

/* A mask up to this keeps only an offset within a page, and its complement only aligns. */
#define SMALL_MASK 0xffff
/* An index is scaled by less, and a fragment of an address is moved into place by more. */
#define REBUILDING_SHIFT 8
#define REBUILDING_FACTOR 0x10000

uint32_t derive(const struct site *site, enum rule rule, uint32_t input) {
    const uint32_t node = graph_add(site->graph, rule, site->statement->span);
    graph_link(site->graph, input, node);
    return node;
}

static uint32_t name_node(const struct site *site, const struct operand *name) {
    const uint32_t value = value_read(&site->flow->values, name);
    if (value != NO_INDEX)
        return site->flow->first_node + value;
    uint32_t facts = facts_of_name(site->plan, site->function, name);
    if (facts == FACT_NULL || facts == FACTS_OF_INTEGER)
        return facts == FACT_NULL ? NODE_NULL : NODE_INTEGER;
    /* Too narrow for any address but a shared offset. */
    if (may_be_array(facts) && statement_is(site->statement, OP_MOV) &&
        type_size(site->statement->opcode->types[0]) < site->address_bytes)
        facts = FACT_PLAIN | FACT_CONVERTED | ADDRESS_SHARED;
    const uint32_t node = graph_add(site->graph, RULE_COPY, site->statement->span);
    site->graph->nodes.items[node].facts = facts;
    return node;
}

uint32_t input_node(const struct site *site, const struct operand *operand) {
    if (!operand_is_compound(operand))
        return name_node(site, operand);
    if (operand->kind >= OPERAND_TUPLE) {
        const uint32_t node = graph_add(site->graph, RULE_REBUILD, site->statement->span);
        link_data_reads(site, node);
        return node;
    }
    const struct location location = operand_location(site->body, operand);
    const uint32_t base = name_node(site, location.base);
    const uint32_t offset =
        location.index ? derive(site, RULE_OPAQUE, name_node(site, location.index)) : NODE_INTEGER;
    const uint32_t sum = graph_add(site->graph, RULE_ADD, site->statement->span);
    graph_combine(site->graph, sum, RULE_ADD, base, offset);
    return sum;
}

uint32_t output_node(const struct site *site, const struct operand *operand, enum rule rule) {
    const uint32_t value = value_written(&site->flow->values, operand);
    if (value == NO_INDEX)
        return graph_add(site->graph, rule, site->statement->span);
    site->graph->nodes.items[site->flow->first_node + value].rule = (uint8_t)rule;
    return site->flow->first_node + value;
}

void link_data_reads(const struct site *site, uint32_t node) {
    const struct statement *statement = site->statement;
    graph_link(site->graph, NODE_INTEGER, node);
    if (!site->graph->tracks_arrays)
        return;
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
                                 ? value_read(&site->flow->values, operand) != NO_INDEX
                                 : operand->kind == OPERAND_MODULE_SYMBOL;
        if (is_read && operand != base)
            graph_link(site->graph, name_node(site, operand), node);
    }
}

void link_writes(const struct site *site, uint32_t node, enum rule rule) {
    const struct statement *statement = site->statement;
    for (const struct operand *operand = statement->operands - statement->nested_count;
         operand < statement->operands + statement->operand_count; operand++)
        if (value_written(&site->flow->values, operand) != NO_INDEX)
            graph_link(site->graph, node, output_node(site, operand, rule));
}

static void add_opaque(const struct site *site, enum rule rule) {
    uint32_t node = NODE_INTEGER;
    if (site->graph->tracks_arrays) {
        node = graph_add(site->graph, rule, site->statement->span);
        link_data_reads(site, node);
    }
    link_writes(site, node, RULE_CELL);
}

/* For operands whose bits matter, but do not reach the result. */
static void discard_reads(const struct site *site) {
    if (site->graph->tracks_arrays)
        link_data_reads(site, graph_add(site->graph, RULE_DISCARD, site->statement->span));
}

static uint32_t source(const struct site *site, uint32_t position) {
    return input_node(site, &site->statement->operands[position]);
}

static bool add_unary(const struct site *site, enum rule rule, uint32_t input) {
    graph_link(site->graph, input, output_node(site, site->statement->operands, rule));
    return true;
}

static bool add_binary(const struct site *site, enum rule rule, uint32_t left, uint32_t right) {
    graph_combine(site->graph, output_node(site, site->statement->operands, rule), rule, left,
                  right);
    return true;
}

static uint32_t width(const struct site *site) {
    return type_size(site->statement->opcode->types[0]);
}

static bool constant_at(const struct site *site, uint32_t position, uint64_t *value) {
    const struct operand *operand = &site->statement->operands[position];
    *value = operand->kind == OPERAND_INTEGER ? operand_constant(site->body, operand) : 0;
    return operand->kind == OPERAND_INTEGER;
}

static bool add_move(const struct site *site) {
    const struct lanes to = lanes_of(&site->statement->operands[0]);
    const struct lanes from = lanes_of(&site->statement->operands[1]);
    if (to.count == from.count) {
        for (uint32_t i = 0; i < to.count; i++)
            graph_link(site->graph, input_node(site, &from.items[i]),
                       output_node(site, &to.items[i], RULE_COPY));
        return true;
    }
    if (to.count + from.count != 3 || width(site) != 8 ||
        site->statement->opcode->vector_length > 1)
        return false;
    if (from.count == 2) {
        const uint32_t low = input_node(site, &from.items[0]);
        return add_binary(site, RULE_PACK, low, input_node(site, &from.items[1]));
    }
    const uint32_t whole = input_node(site, from.items);
    graph_link(site->graph, whole, output_node(site, &to.items[0], RULE_TRUNCATE));
    graph_link(site->graph, whole, output_node(site, &to.items[1], RULE_HIGH_HALF));
    return true;
}

static bool add_conversion(const struct site *site) {
    const enum type from = site->statement->opcode->types[1];
    if (type_class(from) == CLASS_FLOAT || type_size(from) < 4)
        return false;
    return add_unary(site,
                     width(site) == type_size(from)  ? RULE_COPY
                     : width(site) < type_size(from) ? RULE_TRUNCATE
                                                     : RULE_WIDEN,
                     source(site, 1));
}

static bool add_space_conversion(const struct site *site) {
    static const struct {
        enum rule to, from;
        uint32_t offset, generic;
    } spaces[SPACE_TEX + 1] = {
        [SPACE_GLOBAL] = {RULE_GLOBAL, RULE_GLOBAL, ADDRESS_GLOBAL, ADDRESS_GLOBAL},
        [SPACE_SHARED] = {RULE_TO_SHARED, RULE_FROM_SHARED, ADDRESS_SHARED, ADDRESS_GENERIC_SHARED},
        [SPACE_LOCAL] = {RULE_TO_LOCAL, RULE_DISCARD, ADDRESS_LOCAL, ADDRESS_GENERIC_LOCAL},
        [SPACE_CONST] = {RULE_TO_CONST, RULE_DISCARD, ADDRESS_CONST, ADDRESS_GENERIC_CONST},
        [SPACE_PARAM] = {RULE_DISCARD, RULE_DISCARD, ADDRESS_PARAM, ADDRESS_MIXED},
    };
    const enum space space = site->statement->opcode->spaces[0];
    const bool to = site->statement->opcode->traits & TRAIT_TO;
    if (!spaces[space].offset)
        return false;
    const enum rule rule = to ? spaces[space].to : spaces[space].from;
    const uint32_t node = output_node(site, site->statement->operands, rule);
    graph_link(site->graph, source(site, 1), node);
    if (rule == RULE_DISCARD || site->tests_spaces)
        site->graph->nodes.items[node].facts |= to ? spaces[space].offset : spaces[space].generic;
    return true;
}

static bool add_mask(const struct site *site) {
    uint64_t mask;
    const uint32_t masked = constant_at(site, 2, &mask) ? 1 : constant_at(site, 1, &mask) ? 2 : 0;
    const uint64_t all = width(site) == 4 ? UINT32_MAX : UINT64_MAX;
    if (!masked && site->graph->tracks_arrays) {
        const uint32_t left = source(site, 1);
        return add_binary(site, RULE_MASK, left, source(site, 2));
    }
    if (masked && (mask & all) <= SMALL_MASK)
        return add_unary(site, RULE_LOW_BITS, source(site, masked));
    return masked && (~mask & all) <= SMALL_MASK &&
           add_unary(site, RULE_COPY, source(site, masked));
}

static enum rule rule_of_product(const struct site *site) {
    const bool is_long = width(site) == 8 || (site->statement->opcode->traits & TRAIT_WIDE);
    for (uint32_t position = 1; is_long && position <= 2; position++) {
        uint64_t factor;
        if (constant_at(site, position, &factor) && factor >= REBUILDING_FACTOR &&
            factor <= INT64_MAX)
            return RULE_REBUILD;
    }
    return RULE_OPAQUE;
}

static uint32_t product(const struct site *site) {
    if (!site->graph->tracks_arrays)
        return NODE_INTEGER;
    const uint32_t node = derive(site, rule_of_product(site), source(site, 1));
    graph_link(site->graph, source(site, 2), node);
    return node;
}

static bool is_small_constant(const struct site *site, const struct operand *operand,
                              uint64_t limit) {
    return operand->kind == OPERAND_INTEGER &&
           operand_constant(site->body, operand) + limit <= 2 * limit;
}

/* The instruction that alone gives a register operand its value, or NULL. */
static const struct statement *writer_of(const struct site *site, const struct operand *operand) {
    const uint32_t read = value_read(&site->flow->values, operand);
    const struct value *value = read == NO_INDEX ? NULL : &site->flow->values.items[read];
    return value && value->kind == VALUE_WRITE ? &site->body->statements[value->statement] : NULL;
}

/* Of a mul or mad: whether it scales a 32-bit index by the size of an element. */
static bool scales_index(const struct site *site, const struct statement *statement) {
    return (statement->opcode->traits & TRAIT_WIDE) && statement->operand_count > 2 &&
           is_small_constant(site, &statement->operands[2], SMALL_MASK);
}

/* Whether a 64-bit operand is a small constant, or a 32-bit integer that is at most scaled. */
static bool is_index(const struct site *site, const struct operand *operand) {
    const struct statement *writer = writer_of(site, operand);
    if (writer && statement_is(writer, OP_SHL) && writer->operand_count == 3 &&
        is_small_constant(site, &writer->operands[2], REBUILDING_SHIFT))
        writer = writer_of(site, &writer->operands[1]);
    if (!writer)
        return is_small_constant(site, operand, SMALL_MASK);
    return statement_is(writer, OP_CVT)
               ? type_size(writer->opcode->types[1]) <= 4
               : statement_is(writer, OP_MUL) && scales_index(site, writer);
}

static bool add_sum(const struct site *site) {
    const struct operand *operands = site->statement->operands;
    const uint32_t left = source(site, 1), right = source(site, 2);
    const bool looks = site->graph->tracks_arrays && width(site) == 8 && site->address_bytes == 8;
    if (looks && is_index(site, &operands[2]))
        return add_binary(site, RULE_INDEX, left, right);
    return looks && is_index(site, &operands[1]) ? add_binary(site, RULE_INDEX, right, left)
                                                 : add_binary(site, RULE_ADD, left, right);
}

static bool add_choice(const struct site *site, enum rule rule) {
    if (statement_is(site->statement, OP_SLCT))
        derive(site, RULE_DISCARD, source(site, 3));
    return add_unary(site, rule, source(site, 1)) && add_unary(site, rule, source(site, 2));
}

static bool add_shuffle(const struct site *site) {
    const struct operand *result = site->statement->operands;
    discard_reads(site);
    if (result->kind == OPERAND_PAIR) {
        result = operand_items(result);
        graph_link(site->graph, NODE_INTEGER, output_node(site, result + 1, RULE_CELL));
    }
    graph_link(site->graph, source(site, 1), output_node(site, result, RULE_CELL));
    return true;
}

static bool add_arithmetic(const struct site *site) {
    const uint32_t count = site->statement->operand_count;
    switch (site->statement->opcode->mnemonic) {
    case OP_CVT:
        return count == 2 && add_conversion(site);
    case OP_CVTA:
        return count == 2 && add_space_conversion(site);
    case OP_NEG:
    case OP_NOT:
        return count == 2 && add_unary(site, RULE_NEGATE, source(site, 1));
    case OP_ADD:
        return count == 3 && add_sum(site);
    case OP_SUB:
    case OP_OR:
    case OP_XOR: {
        const enum rule rule = statement_is(site->statement, OP_SUB) ? RULE_SUBTRACT : RULE_COMBINE;
        const uint32_t left = source(site, 1);
        return count == 3 && add_binary(site, rule, left, source(site, 2));
    }
    case OP_AND:
        return count == 3 && add_mask(site);
    case OP_MUL:
        return count == 3 && add_unary(site, RULE_CELL, product(site));
    case OP_MAD: {
        const uint32_t scaled = count == 4 ? product(site) : NO_INDEX;
        const bool indexes = site->graph->tracks_arrays && site->address_bytes == 8 &&
                             scales_index(site, site->statement);
        return count == 4 &&
               add_binary(site, indexes ? RULE_INDEX : RULE_ADD, source(site, 3), scaled);
    }
    case OP_MIN:
    case OP_MAX:
        return count == 3 && add_choice(site, RULE_CELL);
    default:
        return false;
    }
}

/* Whether the instruction treats its operands as whole integers that could hold an address. */
static bool is_address_arithmetic(const struct opcode *opcode) {
    const enum type type = opcode->types[0];
    return type_class(type) != CLASS_FLOAT && type != TYPE_U16X2 && type != TYPE_S16X2 &&
           (type_size(type) == 4 || type_size(type) == 8) &&
           !(opcode->traits & (TRAIT_CC | TRAIT_HI | TRAIT_SAT));
}

static bool add_comparison(const struct site *site) {
    const struct statement *statement = site->statement;
    if (!site->graph->tracks_arrays || !(statement->opcode->traits & TRAIT_EQUALITY) ||
        statement->operand_count < 3 || !is_address_arithmetic(statement->opcode))
        return false;
    const uint32_t left = source(site, 1), right = source(site, 2);
    graph_combine(site->graph, graph_add(site->graph, RULE_EQUAL, statement->span), RULE_EQUAL,
                  left, right);
    return true;
}

static enum rule opaque_rule(const struct site *site) {
    uint64_t shift;
    if (statement_is(site->statement, OP_SHL) && site->statement->operand_count == 3)
        return width(site) >= site->address_bytes &&
                       (!constant_at(site, 2, &shift) || shift >= REBUILDING_SHIFT)
                   ? RULE_REBUILD
                   : RULE_OPAQUE;
    if (statement_is(site->statement, OP_REM))
        return RULE_PART;
    const bool places_bits =
        statement_is(site->statement, OP_MOV) || statement_is(site->statement, OP_BFI) ||
        statement_is(site->statement, OP_PRMT) || statement_is(site->statement, OP_SHF);
    return places_bits && width(site) >= site->address_bytes ? RULE_REBUILD : RULE_OPAQUE;
}

/* False if the result is only known to depend on the operands somehow. */
static bool add_exact(const struct site *site) {
    const struct statement *statement = site->statement;
    if (statement->operand_count < 2 || !statement_result(statement))
        return false;
    switch (statement->opcode->mnemonic) {
    case OP_MOV:
        return add_move(site);
    case OP_SHFL:
        return add_shuffle(site);
    case OP_SELP:
    case OP_SLCT:
        return statement->operand_count == 4 && add_choice(site, RULE_COPY);
    case OP_SETP:
    case OP_SET:
    case OP_ISSPACEP:
    case OP_GETCTARANK:
        if (!statement_is(statement, OP_SETP) || !add_comparison(site))
            discard_reads(site);
        link_writes(site, NODE_INTEGER, RULE_CELL);
        return true;
    default:
        return statement->operands[0].kind == OPERAND_REGISTER &&
               is_address_arithmetic(statement->opcode) && add_arithmetic(site);
    }
}

void add_instruction_flow(const struct site *site) {
    if (site->statement->opcode->effects & (EFFECT_LOADS | EFFECT_STORES))
        add_memory_flow(site);
    else if (!add_exact(site))
        add_opaque(site, opaque_rule(site));
}
