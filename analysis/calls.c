/* The flow through arguments and results. A function has one set of facts for all of its callers.
 * Calls through pointers and to other modules pass their values through unplaced memory, where the
 * functions that they could reach pick them up. */
#include "analysis/builder.h"
#include "analysis/frame.h"

/* One side of an argument or a result. */
struct end {
    struct frame *frame; /* NULL for code that we cannot see */
    uint32_t symbol;
};

static bool is_parameter_variable(const struct site *site, const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(site->body, operand);
    return operand->kind == OPERAND_LOCAL_SYMBOL && symbol->kind == SYMBOL_VARIABLE &&
           symbol->variable->space == SPACE_PARAM;
}

static uint32_t all_of(const struct site *site, struct end end, bool written) {
    if (!end.frame)
        return written ? NODE_STORED : NODE_LOADED;
    const struct object *object = frame_object(site->graph, end.frame, end.symbol);
    return written ? object->any_store : object->any_load;
}

static void pass(const struct site *site, uint32_t from, uint32_t to) {
    graph_link(site->graph, derive(site, RULE_CELL, from), to);
}

/* A variable that is handed on as it came may get more cells later, so it is passed as a whole. */
static bool is_relayed(const struct site *site, uint32_t symbol, const struct object *object) {
    return (object->is_argument && object->is_result) ||
           symbol < site->function->result_count + site->function->parameter_count;
}

static void link_variable(const struct site *site, uint32_t symbol, struct end callee,
                          bool is_argument) {
    const struct object *own = frame_object(site->graph, site->flow->frame, symbol);
    if (!callee.frame || is_relayed(site, symbol, own)) {
        const uint32_t other = all_of(site, callee, is_argument);
        pass(site, is_argument ? own->any_load : other, is_argument ? other : own->any_store);
        return;
    }
    if (is_argument)
        pass(site, own->any_store, all_of(site, callee, true));
    else
        pass(site, all_of(site, callee, false), own->any_load);
    for (uint32_t i = 0; i < own->cells.count; i++) {
        const struct cell cell = own->cells.items[i];
        const uint32_t other = frame_cell(site->graph, callee.frame, callee.symbol, cell.number);
        pass(site, is_argument ? cell.node : other, is_argument ? other : cell.node);
    }
}

static bool is_narrow(const struct site *site, const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(site->body, operand);
    return operand->kind == OPERAND_REGISTER && symbol->kind == SYMBOL_VARIABLE &&
           symbol->variable->size < site->address_bytes;
}

static void link_operand(const struct site *site, const struct operand *operand, struct end callee,
                         bool is_argument) {
    if (is_parameter_variable(site, operand)) {
        link_variable(site, operand->value, callee, is_argument);
    } else if (is_argument) {
        const enum rule rule = is_narrow(site, operand) ? RULE_REBUILD : RULE_CELL;
        const uint32_t node = derive(site, rule, input_node(site, operand));
        graph_link(site->graph, node, all_of(site, callee, true));
    } else {
        const uint32_t from = all_of(site, callee, false);
        graph_link(site->graph, from,
                   output_node(site, operand, is_narrow(site, operand) ? RULE_PART : RULE_CELL));
    }
}

void mark_call_variables(const struct site *site) {
    const struct call call = statement_call(site->body, site->statement);
    for (uint32_t i = 0; i < call.result_count + call.argument_count; i++) {
        const bool is_result = i < call.result_count;
        const struct operand *operand =
            is_result ? &call.results[i] : &call.arguments[i - call.result_count];
        if (!is_parameter_variable(site, operand))
            continue;
        struct object *object = frame_object(site->graph, site->flow->frame, operand->value);
        *(is_result ? &object->is_result : &object->is_argument) = true;
    }
}

/* The driver's functions keep nothing, and return nothing that they were given. */
static void add_driver_call(const struct site *site, const struct call *call) {
    link_data_reads(site, graph_add(site->graph, RULE_DISCARD, site->statement->span));
    link_writes(site, NODE_INTEGER, RULE_CELL);
    for (uint32_t i = 0; i < call->result_count; i++)
        if (is_parameter_variable(site, &call->results[i]))
            graph_link(site->graph, NODE_INTEGER,
                       all_of(site, (struct end){site->flow->frame, call->results[i].value}, true));
}

void add_call_flow(const struct site *site) {
    const struct call call = statement_call(site->body, site->statement);
    const bool leaves = call_leaves_module(&call);
    if (!leaves && !call.callee->is_defined) {
        add_driver_call(site, &call);
        return;
    }
    /* Unseen code may copy whatever it can reach. */
    if (leaves)
        graph_link(site->graph, NODE_LOADED, NODE_STORED);
    struct frame *frame = leaves ? NULL : site->plan->functions[call.callee->index].frame;
    const uint32_t results = leaves ? 0 : call.callee->result_count;
    const uint32_t parameters = leaves ? 0 : call.callee->parameter_count;
    for (uint32_t i = 0; i < call.result_count; i++)
        link_operand(site, &call.results[i], (struct end){i < results ? frame : NULL, i}, false);
    for (uint32_t i = 0; i < call.argument_count; i++)
        link_operand(site, &call.arguments[i],
                     (struct end){i < parameters ? frame : NULL, results + i}, true);
}

void add_boundary_flow(const struct site *site) {
    const struct function *function = site->function;
    const struct values *values = &site->flow->values;
    const uint32_t formals = function->result_count + function->parameter_count;
    const bool exposed = site->plan->groups.exposed[function->index];
    for (uint32_t i = 0; i < formals; i++) {
        const struct end end = {site->flow->frame, i};
        if (i >= function->result_count && (exposed || function->is_kernel))
            graph_link(site->graph, exposed ? NODE_LOADED : NODE_INTEGER, all_of(site, end, true));
        if (i < function->result_count && exposed)
            graph_link(site->graph, all_of(site, end, false), NODE_STORED);
        if (i < function->result_count && values->returned[i] != NO_INDEX)
            graph_link(site->graph, site->flow->first_node + values->returned[i],
                       all_of(site, end, true));
    }
    for (uint32_t i = 0; i < values->count; i++) {
        const struct value *value = &values->items[i];
        const uint32_t node = site->flow->first_node + i;
        for (uint32_t j = 0; j < value->input_count; j++)
            graph_link(site->graph, site->flow->first_node + values->inputs[value->first_input + j],
                       node);
        if (value->kind != VALUE_ENTRY)
            continue;
        const uint32_t symbol = site->body->registers[value->reg];
        site->graph->nodes.items[node].may_be_unwritten = true;
        if (symbol < function->result_count || symbol >= formals)
            continue;
        const bool narrow = site->body->symbols[symbol].variable->size < site->address_bytes;
        site->graph->nodes.items[node].rule = narrow ? RULE_PART : RULE_CELL;
        graph_link(site->graph, all_of(site, (struct end){site->flow->frame, symbol}, false), node);
    }
}
