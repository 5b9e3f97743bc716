#include "analysis/variable_addresses.h"

#define OPTIMISTIC_WALKS 4

/* These facts say which watched variable a value may be made from. The high half is the symbol's
 * index and the low half its complement, so the union of two symbols differs from both. */
static uint64_t facts_of_symbol(uint32_t symbol) {
    return (uint64_t)symbol << 32 | ~symbol;
}

static uint64_t unchanged(uint32_t rule, uint64_t left, uint64_t right) {
    (void)rule;
    return left | right;
}

static const struct domain variable_domain = {.transfer = unchanged, .traced = UINT64_MAX};

bool instruction_only_computes(const struct statement *instruction) {
    const uint32_t harmless = EFFECT_RESULT | EFFECT_MORE_RESULTS | EFFECT_UPDATES |
                              EFFECT_COLLECTIVE | EFFECT_CONVERTS_ADDRESS;
    return instruction->kind == STATEMENT_INSTRUCTION &&
           instruction->opcode->mnemonic != OP_UNKNOWN &&
           (instruction->opcode->effects & ~harmless) == 0;
}

static bool is_watched(const struct variable_addresses *addresses, const struct operand *operand) {
    return operand->kind == OPERAND_MODULE_SYMBOL && addresses->watched[operand->value] != NO_INDEX;
}

struct variable_address variable_address_in(const struct variable_addresses *addresses,
                                            uint32_t value) {
    const struct node *node = graph_node(&addresses->graph, value);
    const uint64_t first = graph_node(&addresses->graph, node->origin)->facts;
    return (struct variable_address){!node->facts           ? POINTS_ELSEWHERE
                                     : node->facts == first ? POINTS_PERHAPS
                                                            : POINTS_SEVERAL,
                                     (uint32_t)(first >> 32), 0};
}

struct variable_address variable_address_of(const struct variable_addresses *addresses,
                                            const struct operand *operand) {
    const struct values *values = addresses->offsets.values;
    const struct operand *base = operand_location(&values->function->body, operand).base;
    struct variable_address address = {POINTS_ELSEWHERE, NO_INDEX, 0};
    if (is_watched(addresses, base))
        address = (struct variable_address){POINTS_PERHAPS, base->value, 0};
    else if (value_read(values, base) != NO_INDEX)
        address = variable_address_in(addresses, value_read(values, base));
    const struct pointer pointer = offsets_pointer(&addresses->offsets, operand);
    if (address.certainty == POINTS_PERHAPS && pointer.is_exact)
        return (struct variable_address){POINTS_EXACTLY, address.symbol, pointer.offset};
    return address;
}

static void add_computation(struct variable_addresses *addresses,
                            const struct statement *statement) {
    /* A comparison tells about an address, but cannot give it back. */
    if (!instruction_only_computes(statement) || statement_is(statement, OP_SETP) ||
        statement_is(statement, OP_SET) || statement_is(statement, OP_ISSPACEP))
        return;
    struct graph *graph = &addresses->graph;
    const struct values *values = addresses->offsets.values;
    const uint32_t result = graph_add_many(graph, 0, 1);
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        if (is_watched(addresses, operand)) {
            const uint32_t name = graph_add_many(graph, 0, 1);
            graph_node(graph, name)->facts = facts_of_symbol(operand->value);
            graph_link(graph, name, result);
        }
        if (value_read(values, operand) != NO_INDEX)
            graph_link(graph, value_read(values, operand), result);
        if (value_written(values, operand) != NO_INDEX)
            graph_link(graph, result, value_written(values, operand));
    }
}

struct variable_addresses variable_addresses_build(struct arena *arena,
                                                   const struct function *function,
                                                   const uint32_t *watched) {
    struct values *values = NEW(arena, struct values);
    *values = values_build(arena, function);
    struct variable_addresses addresses = {offsets_build(arena, values, OPTIMISTIC_WALKS),
                                           watched,
                                           {.arena = arena, .domain = &variable_domain}};
    values_link_merges(values, &addresses.graph,
                       graph_add_many(&addresses.graph, 0, values->count));
    for (uint32_t i = 0; i < function->body.statement_count; i++)
        add_computation(&addresses, &function->body.statements[i]);
    graph_solve(&addresses.graph);
    return addresses;
}
