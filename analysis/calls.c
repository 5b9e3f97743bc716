/* The flow through arguments and results. A function's nodes join the arguments of all its callers,
 * since a rewrite of its body must suit them all. An indirect or external call stores its arguments
 * to unknown memory, and the functions that it could reach load their parameters from there. */
#include "analysis/builder.h"

/* A function this small is copied for each call, so that `offset(p, n)` gives back the array to a
 * caller that passes the array, and a buffer to one that passes a buffer. */
#define MOST_COPIED_OPERANDS 256
#define DEEPEST_COPY 3

static const uint64_t start_offset = 0;

static bool is_parameter_variable(const struct body *body, const struct operand *operand) {
    return operand->kind == OPERAND_LOCAL_SYMBOL &&
           symbol_space(operand_symbol(body, operand)) == SPACE_PARAM;
}

/* vprintf and the like keep no argument, write no pointer, and return none of their arguments. */
static bool calls_driver(const struct call *call) {
    return !call_leaves_module(call) && !call->callee->is_defined;
}

static void mark_call_variables(struct flow_builder *builder, const struct call *call) {
    for (uint32_t i = 0; i < call->result_count; i++)
        if (is_parameter_variable(builder->body, &call->results[i]))
            flow_object_of(builder, builder->flow, call->results[i].value)->is_result = true;
    for (uint32_t i = 0; i < call->argument_count; i++) {
        if (!is_parameter_variable(builder->body, &call->arguments[i]))
            continue;
        struct object *object = flow_object_of(builder, builder->flow, call->arguments[i].value);
        *(calls_driver(call) ? &object->goes_to_driver : &object->is_argument) = true;
    }
}

/* A .param variable does not escape by being an argument, nor a buffer by going to vprintf. */
static bool is_harmless_use(const struct flow_builder *builder, const struct operand *use) {
    const struct statement *statement = operand_statement(builder->body, use);
    if (statement_is(statement, OP_CALL)) {
        const struct call call = statement_call(builder->body, statement);
        return calls_driver(&call) || is_parameter_variable(builder->body, use);
    }
    if (!statement_is(statement, OP_ST))
        return false;
    const struct operand *base = operand_location(builder->body, statement->operands).base;
    const struct object *staged =
        is_parameter_variable(builder->body, base) ? builder->flow->objects[base->value] : NULL;
    return staged && staged->goes_to_driver && !staged->is_argument;
}

static void visit_escape(void *builder, const struct operand *name, const struct operand *use) {
    if (name->kind == OPERAND_LOCAL_SYMBOL && !(use && is_harmless_use(builder, use)))
        flow_escape(builder, name);
}

void flow_add_frame(struct flow_builder *builder) {
    const struct body *body = builder->body;
    for (uint32_t i = 0; body->call_count && i < body->statement_count; i++) {
        if (statement_is(&body->statements[i], OP_CALL)) {
            const struct call call = statement_call(body, &body->statements[i]);
            mark_call_variables(builder, &call);
        }
    }
    offsets_visit_escapes(&builder->flow->offsets, visit_escape, builder);
}

static void pass(struct flow_builder *builder, uint32_t from, uint32_t to) {
    graph_link(builder->graph, flow_derive(builder, RULE_MOVE, from), to);
}

/* A parameter or result that is forwarded to another call may gain slots later, so it is passed as
 * a whole and not slot by slot. */
static bool is_relayed(const struct flow_builder *builder, uint32_t symbol) {
    const struct function *function = builder->flow->function;
    const struct object *object = builder->flow->objects[symbol];
    return (object->is_argument && object->is_result) ||
           symbol < function->result_count + function->parameter_count;
}

static uint32_t operand_bytes(const struct flow_builder *builder, const struct operand *operand,
                              const struct function_flow *callee, uint32_t formal) {
    const uint32_t bytes = register_bytes(builder->body, operand);
    const uint64_t declared = callee ? callee->function->body.symbols[formal].variable->size : 0;
    return bytes ? bytes : slot_size_is_valid(declared) ? (uint32_t)declared : LARGEST_SLOT;
}

/* In these two, `callee` is NULL for code that we cannot see. */

static void pass_argument(struct flow_builder *builder, const struct operand *argument,
                          struct function_flow *callee, uint32_t formal) {
    struct object *to = callee ? flow_object_of(builder, callee, formal) : NULL;
    if (!is_parameter_variable(builder->body, argument)) {
        flow_store_to(builder, to, &start_offset, operand_bytes(builder, argument, callee, formal),
                      flow_input_node(builder, argument));
        return;
    }
    const struct object *from = builder->flow->objects[argument->value];
    const bool by_slot = to && !is_relayed(builder, argument->value);
    pass(builder, by_slot ? from->any_store : from->any_load, to ? to->any_store : NODE_STORED);
    for (uint32_t i = 0; by_slot && i < from->slots.count; i++) {
        const struct slot_nodes slot = from->slots.items[i];
        pass(builder, slot.stored, flow_slot_of(builder, to, slot.offset, slot.size).stored);
    }
}

static void pass_result(struct flow_builder *builder, const struct operand *result,
                        struct function_flow *callee, uint32_t formal) {
    struct object *from = callee ? flow_object_of(builder, callee, formal) : NULL;
    if (!is_parameter_variable(builder->body, result)) {
        flow_write_result(builder, result, RULE_MOVE,
                          flow_load_from(builder, from, &start_offset,
                                         operand_bytes(builder, result, callee, formal)));
        return;
    }
    const struct object *to = builder->flow->objects[result->value];
    const bool by_slot = from && !is_relayed(builder, result->value);
    pass(builder, from ? from->any_load : NODE_LOADED, by_slot ? to->any_load : to->any_store);
    for (uint32_t i = 0; by_slot && i < to->slots.count; i++) {
        const struct slot_nodes slot = to->slots.items[i];
        pass(builder, flow_slot_of(builder, from, slot.offset, slot.size).loaded, slot.loaded);
    }
}

static void add_driver_call(struct flow_builder *builder, const struct call *call) {
    flow_derive_from_data(builder, RULE_DISCARD);
    flow_write_results(builder, NODE_UNKNOWN);
    for (uint32_t i = 0; i < call->result_count; i++)
        if (is_parameter_variable(builder->body, &call->results[i]))
            graph_link(builder->graph, NODE_UNKNOWN,
                       builder->flow->objects[call->results[i].value]->any_store);
}

/* Code that we cannot see may make any address, and copy whatever it can reach. */
static void add_unseen_code(struct flow_builder *builder) {
    graph_node(builder->graph, NODE_STORED)->facts |= FACT_INDEPENDENT | ADDRESS_MIXED;
    graph_link(builder->graph, NODE_LOADED, NODE_STORED);
}

/* A copy of the callee for this call alone, or else the callee itself. */
static struct function_flow *copy_for_call(struct flow_builder *builder,
                                           struct function_flow *callee) {
    const struct body *body = &callee->function->body;
    const uint64_t cost =
        (uint64_t)body->operand_count + body->statement_count + body->symbol_count;
    if (!callee->function->result_count || !callee->function->parameter_count ||
        body->operand_count > MOST_COPIED_OPERANDS || cost > builder->copy_budget ||
        builder->flow->depth == DEEPEST_COPY)
        return callee;
    builder->copy_budget -= cost;
    struct function_flow *copy = arena_copy(builder->graph->arena, callee, 1, sizeof *callee);
    copy->depth = builder->flow->depth + 1;
    flow_start_function(builder, copy);
    return copy;
}

static void pass_arguments(struct flow_builder *builder, const struct call *call,
                           struct function_flow *callee) {
    for (uint32_t i = 0; i < call->argument_count; i++) {
        const bool has_formal = callee && i < callee->function->parameter_count;
        pass_argument(builder, &call->arguments[i], has_formal ? callee : NULL,
                      has_formal ? callee->function->result_count + i : 0);
    }
}

void flow_add_call(struct flow_builder *builder) {
    const struct call call = statement_call(builder->body, builder->statement);
    if (calls_driver(&call)) {
        add_driver_call(builder, &call);
        return;
    }
    struct function_flow *callee =
        call_leaves_module(&call) ? NULL : &builder->plan->functions[call.callee->index];
    struct function_flow *copy = callee ? copy_for_call(builder, callee) : NULL;
    if (!callee)
        add_unseen_code(builder);
    pass_arguments(builder, &call, callee);
    if (copy != callee)
        pass_arguments(builder, &call, copy);
    for (uint32_t i = 0; i < call.result_count; i++)
        pass_result(builder, &call.results[i],
                    copy && i < copy->function->result_count ? copy : NULL, i);
}

static void add_entry_values(struct flow_builder *builder) {
    struct function_flow *flow = builder->flow;
    const struct values *values = flow->values;
    for (uint32_t i = 0; i < values->count; i++) {
        const struct value *value = &values->items[i];
        const uint32_t node = flow->first_node + i;
        if (value->kind != VALUE_ENTRY)
            continue;
        const uint32_t symbol = register_declaration(builder->body, value->reg);
        graph_node(builder->graph, node)->may_be_undefined = true;
        if (symbol - flow->function->result_count >= flow->function->parameter_count)
            continue;
        const uint32_t given =
            flow_load_from(builder, flow_object_of(builder, flow, symbol), &start_offset,
                           builder->body->symbols[symbol].variable->size);
        graph_node(builder->graph, node)->rule = RULE_MOVE;
        graph_link(builder->graph, given, node);
    }
}

void flow_add_boundary(struct flow_builder *builder) {
    struct function_flow *flow = builder->flow;
    const struct function *function = flow->function;
    const bool exposed = flow->depth == 0 && builder->plan->groups.exposed[function->index];
    if (exposed)
        add_unseen_code(builder);
    for (uint32_t i = 0; i < function->result_count; i++) {
        struct object *result = flow_object_of(builder, flow, i);
        if (exposed)
            graph_link(builder->graph, result->any_load, NODE_STORED);
        if (flow->values->returned[i] != NO_INDEX)
            flow_store_to(builder, result, &start_offset, builder->body->symbols[i].variable->size,
                          flow->first_node + flow->values->returned[i]);
    }
    /* A kernel with calls may hand its own parameter on, without loading it. */
    const bool relays = function->is_kernel && builder->body->call_count;
    for (uint32_t i = 0; (exposed || relays) && i < function->parameter_count; i++)
        graph_link(builder->graph, exposed ? NODE_LOADED : NODE_UNKNOWN,
                   flow_object_of(builder, flow, function->result_count + i)->any_store);
    add_entry_values(builder);
    values_link_merges(flow->values, builder->graph, flow->first_node);
}
