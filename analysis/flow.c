#include "analysis/builder.h"
#include "parser/load.h"

/* No allocation lies this near to address 0. */
#define LARGEST_NUMBER (UINT64_C(1) << 16)
/* The copies of small functions may add this many operands, and some for each that a group has. */
#define FREE_COPIES 4096
#define COPIES_PER_OPERAND 2

static uint64_t facts_of_constant(const struct body *body, const struct operand *constant) {
    const uint64_t bits = operand_constant(body, constant);
    if (bits + LARGEST_NUMBER <= 2 * LARGEST_NUMBER)
        return FACTS_OF_NUMBER;
    const bool is_narrow = constant->kind == OPERAND_F32 || bits + UINT32_MAX < UINT64_C(2) << 32;
    return is_narrow && body->module->header.address_size == 64 ? FACTS_OF_INDEX : FACTS_OF_UNKNOWN;
}

uint64_t flow_facts_of_name(const struct flow_plan *plan, const struct body *body,
                            const struct operand *name) {
    if (operand_is_constant(name))
        return facts_of_constant(body, name);
    if (name->kind == OPERAND_SPECIAL)
        return special_facts(name->value)->type == TYPE_U32 ? FACTS_OF_NUMBER : FACTS_OF_UNKNOWN;
    const struct variable *variable = symbol_variable(operand_symbol(body, name));
    if (!variable || type_class(variable->type) == CLASS_OPAQUE)
        return FACTS_OF_UNKNOWN;
    const enum space space = variable->space;
    const uint64_t kind =
        kinds_in_space[space].offset ? kinds_in_space[space].offset : ADDRESS_UNKNOWN;
    if (name->kind != OPERAND_MODULE_SYMBOL || !plan->tracked || !plan->tracked[name->value])
        return FACT_INDEPENDENT | kind;
    return space == SPACE_GLOBAL ? FACT_ARRAY | ADDRESS_GENERIC_SHARED
                                 : FACT_ARRAY | FACT_RAW | kind;
}

struct flow_plan flow_plan(struct arena *arena, const struct module *module, const bool *tracked) {
    struct function_flow *functions =
        NEW_ARRAY(arena, struct function_flow, module->function_count);
    for (uint32_t i = 0; i < module->function_count; i++)
        functions[i].function = module->functions[i];
    return (struct flow_plan){groups_find(arena, module), tracked, .functions = functions};
}

struct members flow_load_group(const struct flow_plan *plan, uint32_t group, struct parser *parser,
                               struct arena *arena) {
    const struct members members = group_members(&plan->groups, group);
    for (uint32_t i = 0; i < members.count; i++) {
        struct function_flow *flow = &plan->functions[members.indices[i]];
        flow->function = function_load(parser, arena, flow->function);
    }
    return members;
}

void flow_start_function(struct flow_builder *builder, struct function_flow *flow) {
    struct arena *arena = builder->graph->arena;
    const struct body *body = &flow->function->body;
    flow->first_node = graph_add_many(builder->graph, RULE_COPY, flow->values->count);
    flow->objects = NEW_ARRAY(arena, struct object *, body->symbol_count);
    for (uint32_t i = 0; i < flow->values->count; i++) {
        const struct value *value = &flow->values->items[i];
        if (value->kind != VALUE_WRITE)
            continue;
        const struct statement *writer = &body->statements[value->statement];
        graph_node(builder->graph, flow->first_node + i)->span = writer->span;
        if (statement_is(writer, OP_ISSPACEP))
            builder->tested_spaces |= 1U << writer->opcode->spaces[0];
    }
    VECTOR_PUSH(arena, &builder->worklist, flow);
}

static void add_function_flow(struct flow_builder *builder, struct function_flow *flow) {
    const struct body *body = builder->body = &flow->function->body;
    builder->flow = flow;
    builder->statement = NULL;
    flow_add_frame(builder);
    flow_add_boundary(builder);
    for (uint32_t i = 0; i < body->statement_count; i++) {
        builder->statement = &body->statements[i];
        if (builder->statement->kind == STATEMENT_INSTRUCTION &&
            !statement_is(builder->statement, OP_CALL))
            flow_add_instruction(builder);
    }
    /* Calls come last, when the slots of their arguments and results are all known. */
    for (uint32_t i = 0; body->call_count && i < body->statement_count; i++) {
        builder->statement = &body->statements[i];
        if (statement_is(builder->statement, OP_CALL))
            flow_add_call(builder);
    }
}

static void add_fixed_nodes(struct graph *graph, uint64_t initializer_facts) {
    graph_add_many(graph, RULE_MEMORY, FIXED_NODE_COUNT);
    graph_node(graph, NODE_NUMBER)->facts = FACTS_OF_NUMBER;
    graph_node(graph, NODE_INDEX)->facts = FACTS_OF_INDEX;
    graph_node(graph, NODE_UNKNOWN)->facts = FACTS_OF_UNKNOWN;
    graph_node(graph, NODE_CONSTANTS)->facts = FACTS_OF_UNKNOWN | initializer_facts;
    graph_link(graph, NODE_CONSTANTS, NODE_STORED);
    graph_link(graph, NODE_STORED, NODE_LOADED);
}

static const struct flow *analyse(struct arena *arena, const struct flow_plan *plan,
                                  const uint32_t *members, uint32_t count) {
    struct flow *flow = NEW(arena, struct flow);
    *flow = (struct flow){
        .plan = plan,
        .members = members,
        .member_count = count,
        .graph = {.arena = arena, .domain = plan->tracked ? &dependence_domain : &kind_domain}};
    uint64_t size = 0;
    for (uint32_t i = 0; i < count; i++)
        size += plan->functions[members[i]].function->body.operand_count;
    VECTOR_RESERVE(arena, &flow->graph.nodes, size / 2);
    VECTOR_RESERVE(arena, &flow->graph.uses, size);
    add_fixed_nodes(&flow->graph, plan->initializer_facts);

    struct flow_builder builder = {.plan = plan,
                                   .graph = &flow->graph,
                                   .address_bytes = plan->groups.module->header.address_size / 8,
                                   .frames = {.arena = arena},
                                   .copy_budget = FREE_COPIES + COPIES_PER_OPERAND * size};
    for (uint32_t i = 0; i < count; i++) {
        struct function_flow *own = &plan->functions[members[i]];
        struct values *values = NEW(arena, struct values);
        own->values = values;
        *values = values_build(arena, own->function);
        own->offsets = offsets_build(arena, values, 0);
        flow_start_function(&builder, own);
    }
    for (uint32_t i = 0; i < builder.worklist.count; i++)
        add_function_flow(&builder, builder.worklist.items[i]);
    flow->tested_spaces = builder.tested_spaces;
    graph_solve(&flow->graph);
    return flow;
}

const struct flow *flow_of_group(struct arena *arena, const struct flow_plan *plan,
                                 uint32_t group) {
    const struct members members = group_members(&plan->groups, group);
    return analyse(arena, plan, members.indices, members.count);
}

const struct flow *flow_of_module(struct arena *arena, const struct flow_plan *plan) {
    const struct adjacency members = plan->groups.members;
    return analyse(arena, plan, members.nodes, members.first[plan->groups.count]);
}

uint32_t flow_node(const struct flow *flow, const struct function *function,
                   const struct operand *operand) {
    const struct function_flow *own = &flow->plan->functions[function->index];
    const uint32_t value = value_read(own->values, operand_location(&function->body, operand).base);
    return value == NO_INDEX ? NO_INDEX : own->first_node + value;
}

uint64_t flow_facts(const struct flow *flow, const struct function *function,
                    const struct operand *operand) {
    const struct location location = operand_location(&function->body, operand);
    const uint32_t node = flow_node(flow, function, operand);
    const uint64_t facts = node != NO_INDEX
                               ? graph_node(&flow->graph, node)->facts
                               : flow_facts_of_name(flow->plan, &function->body, location.base);
    const uint32_t index = location.index ? flow_node(flow, function, location.index) : NO_INDEX;
    const uint64_t of_index = index == NO_INDEX ? 0 : graph_node(&flow->graph, index)->facts;
    return depends_on_array(of_index) ? facts | FACT_NONLINEAR : facts;
}

struct trail flow_trail(const struct flow *flow, const struct function *function,
                        const struct operand *operand) {
    const uint32_t node = flow_node(flow, function, operand);
    return node == NO_INDEX ? (struct trail){0} : graph_trail(&flow->graph, node);
}

void flow_note_trail(struct job *job, const struct module *module, const struct trail *trail) {
    for (uint32_t i = 0; i < trail->count; i++)
        report_note(job, place_in(module, trail->steps[i]), "%s",
                    i == 0                     ? "the address comes from here"
                    : i == 1 && trail->has_gap ? "and, after more steps, through here"
                                               : "through here");
}

index_vector flow_argument(struct arena *arena, const struct flow *flow,
                           const struct function *function, const struct operand *argument) {
    index_vector nodes = {0};
    const struct object *object =
        argument->kind == OPERAND_LOCAL_SYMBOL
            ? flow->plan->functions[function->index].objects[argument->value]
            : NULL;
    for (uint32_t i = 0; object && i < object->slots.count; i++)
        VECTOR_PUSH(arena, &nodes, object->slots.items[i].stored);
    const uint32_t rest = object ? object->any_store : flow_node(flow, function, argument);
    if (rest != NO_INDEX)
        VECTOR_PUSH(arena, &nodes, rest);
    return nodes;
}
