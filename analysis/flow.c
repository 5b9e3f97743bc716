#include "analysis/builder.h"
#include "analysis/frame.h"

uint32_t facts_of_name(const struct flow_plan *plan, const struct function *function,
                       const struct operand *name) {
    static const uint32_t kinds[SPACE_TEX + 1] = {
        [SPACE_GLOBAL] = ADDRESS_GLOBAL, [SPACE_SHARED] = ADDRESS_SHARED,
        [SPACE_LOCAL] = ADDRESS_LOCAL,   [SPACE_CONST] = ADDRESS_CONST,
        [SPACE_PARAM] = ADDRESS_PARAM,
    };
    if (operand_is_constant(name))
        return operand_constant(&function->body, name) ? FACTS_OF_INTEGER : FACT_NULL;
    const struct symbol *symbol = operand_symbol(&function->body, name);
    if (!symbol || symbol->kind != SYMBOL_VARIABLE || !kinds[symbol->variable->space] ||
        type_class(symbol->variable->type) == CLASS_OPAQUE)
        return FACTS_OF_INTEGER;
    const uint32_t kind = kinds[symbol->variable->space];
    if (name->kind == OPERAND_MODULE_SYMBOL && plan->tracked && plan->tracked[name->value])
        return kind | FACT_ARRAY | (kind == ADDRESS_SHARED ? FACT_BARE : 0);
    return kind | FACT_PLAIN;
}

struct flow_plan flow_plan(struct arena *arena, const struct module *module, const bool *tracked) {
    return (struct flow_plan){groups_find(arena, module), tracked,
                              NEW_ARRAY(arena, struct function_flow, module->function_count)};
}

/* True if the function has an isspacep. */
static bool add_values(struct flow *flow, uint32_t index) {
    const struct function *function = flow->plan->groups.module->functions[index];
    const struct statement *statements = function->body.statements;
    struct function_flow *own = &flow->plan->functions[index];
    own->values = values_build(flow->graph.arena, function);
    own->first_node = flow->graph.nodes.count;
    bool tests_spaces = false;
    for (uint32_t i = 0; i < own->values.count; i++) {
        const struct value *value = &own->values.items[i];
        const struct statement *writer =
            value->kind == VALUE_WRITE ? &statements[value->statement] : NULL;
        graph_add(&flow->graph, RULE_COPY, writer ? writer->span : (struct span){0});
        tests_spaces |= writer && statement_is(writer, OP_ISSPACEP);
    }
    own->frame = frame_build(&flow->graph, &own->values);
    return tests_spaces;
}

static void enter(struct site *site, uint32_t index) {
    site->function = site->plan->groups.module->functions[index];
    site->body = &site->function->body;
    site->flow = &site->plan->functions[index];
}

static const struct flow *analyse(struct arena *arena, const struct flow_plan *plan,
                                  const uint32_t *members, uint32_t count) {
    const struct module *module = plan->groups.module;
    struct flow *flow = NEW(arena, struct flow);
    *flow = (struct flow){.plan = plan, .members = members, .member_count = count};
    uint32_t size = 0;
    for (uint32_t i = 0; i < count; i++)
        size += module->functions[members[i]]->body.statement_count;
    graph_start(&flow->graph, arena, plan->tracked != NULL, size + size / 2);
    struct site site = {
        .plan = plan, .graph = &flow->graph, .address_bytes = module->header.address_size / 8};
    for (uint32_t i = 0; i < count; i++)
        site.tests_spaces |= add_values(flow, members[i]);

    for (uint32_t i = 0; i < count; i++) {
        enter(&site, members[i]);
        for (uint32_t j = 0; j < site.body->statement_count; j++) {
            site.statement = &site.body->statements[j];
            if (site.statement->kind == STATEMENT_INSTRUCTION)
                (statement_is(site.statement, OP_CALL) ? mark_call_variables
                                                       : add_instruction_flow)(&site);
        }
        add_boundary_flow(&site);
        /* Calls come last, when the cells of their arguments and results are all known. */
        for (uint32_t j = 0; site.body->call_count && j < site.body->statement_count; j++) {
            site.statement = &site.body->statements[j];
            if (statement_is(site.statement, OP_CALL))
                add_call_flow(&site);
        }
    }
    graph_solve(&flow->graph);
    return flow;
}

const struct flow *flow_of_group(struct arena *arena, const struct flow_plan *plan,
                                 uint32_t group) {
    const struct adjacency members = plan->groups.members;
    return analyse(arena, plan, members.nodes + members.first[group],
                   members.first[group + 1] - members.first[group]);
}

const struct flow *flow_of_module(struct job *job, const struct module *module) {
    struct flow_plan *plan = NEW(job->arena, struct flow_plan);
    *plan = flow_plan(job->arena, module, NULL);
    const struct adjacency members = plan->groups.members;
    return analyse(job->arena, plan, members.nodes, members.first[plan->groups.count]);
}

uint32_t flow_node(const struct flow *flow, const struct function *function,
                   const struct operand *operand) {
    const struct function_flow *own = &flow->plan->functions[function->index];
    const uint32_t value =
        value_read(&own->values, operand_location(&function->body, operand).base);
    return value == NO_INDEX ? NO_INDEX : own->first_node + value;
}

uint32_t flow_facts(const struct flow *flow, const struct function *function,
                    const struct operand *operand) {
    const uint32_t node = flow_node(flow, function, operand);
    return node != NO_INDEX ? flow->graph.nodes.items[node].facts
                            : facts_of_name(flow->plan, function,
                                            operand_location(&function->body, operand).base);
}

uint32_t flow_kinds(const struct flow *flow, const struct function *function,
                    const struct operand *operand) {
    return flow_facts(flow, function, operand) & ADDRESS_KINDS;
}

void flow_note_trail(struct job *job, const struct module *module, const struct trail *trail) {
    for (uint32_t i = 0; i < trail->count; i++)
        report_note(job, place_in(module, trail->steps[i]), "%s",
                    i == 0                     ? "the address comes from here"
                    : i == 1 && trail->has_gap ? "and, after more steps, through here"
                                               : "through here");
}

void flow_note_origin(struct job *job, const struct flow *flow, const struct function *function,
                      const struct operand *operand) {
    const uint32_t node = flow_node(flow, function, operand);
    if (node == NO_INDEX)
        return;
    const struct trail trail = graph_trail(&flow->graph, node);
    flow_note_trail(job, function->body.module, &trail);
}
