/* Walks a kernel in the order of its text, stepping into calls, and records what decides whether
 * each statement runs. A value written under a condition takes on the condition's taints, which
 * also covers the merges after a branch. */
#include "analysis/threads/trace.h"

/* Following calls can multiply the code without end, so it has a budget, in statements. */
#define KERNEL_BUDGET (UINT64_C(1) << 19)
#define MODULE_BUDGET (UINT64_C(1) << 19)
#define BUDGET_PER_STATEMENT 16

static void analyse_function(struct arena *arena, struct function_analysis *facts,
                             const struct function *function) {
    if (facts->values.function)
        return;
    facts->values = values_build(arena, function);
    const struct cfg *cfg = &facts->values.cfg;
    facts->post_dominance =
        dominance_build(arena, cfg->block_count, cfg->exit, cfg->predecessors, cfg->successors);
}

/* ---- Points ---- */

static const struct trace_point no_point = {
    NULL, NO_INDEX, {.node = NO_INDEX}, {.node = NO_INDEX}, NO_INDEX, NO_INDEX, 0, 0};

static void add_step(struct trace *trace, uint32_t from, uint32_t to, uint64_t bound) {
    VECTOR_PUSH(trace->graph.arena, &trace->steps, (struct edge){from, to});
    VECTOR_PUSH(trace->graph.arena, &trace->step_bounds, bound);
}

static void add_block_points(struct trace *trace, struct activation *activation) {
    const struct values *values = &activation->facts->values;
    activation->point = activation->block_points = trace->points.count;
    for (uint32_t i = 0; i < values->cfg.block_count; i++)
        VECTOR_PUSH(trace->graph.arena, &trace->points, no_point);
    for (uint32_t i = 0; i < values->count; i++) {
        const struct value *value = &values->items[i];
        if (value->joins_paths && value->statement < activation->function->body.statement_count)
            VECTOR_PUSH(
                trace->graph.arena, &trace->merges,
                (struct edge){activation->values + i,
                              activation->block_points + values->cfg.block_of[value->statement]});
    }
}

static void leave_block(struct trace *trace, const struct activation *activation) {
    const struct adjacency after = activation->facts->values.cfg.successors;
    const struct trace_point *last = &trace->points.items[activation->point];
    const bool forks = after.first[activation->block + 1] - after.first[activation->block] == 2 &&
                       last->statement && !statement_is(last->statement, OP_BRX);
    for (uint32_t i = after.first[activation->block]; i < after.first[activation->block + 1]; i++) {
        const bool falls_through = after.nodes[i] == activation->block + 1;
        add_step(trace, activation->point, activation->block_points + after.nodes[i],
                 forks ? last->bound ^ falls_through : 0);
    }
}

/* ---- Control ---- */

/* Makes `decision` depend on what chooses between the block's successors. */
static void link_branch(struct graph *graph, const struct activation *activation, uint32_t block,
                        uint32_t decision) {
    const struct values *values = &activation->facts->values;
    const struct cfg *cfg = &values->cfg;
    graph_link(graph, activation->conditions + block, decision);
    if (cfg->successors.first[block + 1] - cfg->successors.first[block] < 2 ||
        cfg->starts[block] >= cfg->starts[block + 1])
        return;
    const struct statement *last =
        &activation->function->body.statements[cfg->starts[block + 1] - 1];
    const uint32_t lock = taint_node(graph, 0, FILTER_LOCK);
    graph_link(graph, lock, activation->early_exits + block);
    for (const struct operand *operand = last->operands - last->nested_count;
         operand < last->operands + last->operand_count; operand++) {
        const uint32_t value = value_read(values, operand);
        if (value == NO_INDEX)
            continue;
        graph_link(graph, activation->values + value, decision);
        graph_link(graph, activation->values + value, lock);
    }
}

static void link_blocks(struct graph *graph, const struct activation *activation) {
    const struct function_analysis *facts = activation->facts;
    const struct cfg *cfg = &facts->values.cfg;
    const struct adjacency deciders = facts->post_dominance.frontier;
    const uint32_t decisions = graph_add_many(graph, FILTER_CONDITION, cfg->block_count);
    for (uint32_t block = 0; block < cfg->block_count; block++) {
        const uint32_t early_exit = activation->early_exits + block;
        link_branch(graph, activation, block, decisions + block);
        graph_link(graph, activation->condition, activation->conditions + block);
        for (uint32_t i = deciders.first[block]; i < deciders.first[block + 1]; i++)
            graph_link(graph, decisions + deciders.nodes[i], activation->conditions + block);
        for (uint32_t i = cfg->successors.first[block]; i < cfg->successors.first[block + 1]; i++) {
            const uint32_t next = cfg->successors.nodes[i];
            graph_link(graph, early_exit, activation->early_exits + next);
            graph_link(graph, early_exit, activation->conditions + next);
            /* Post-dominance does not see a branch to code that never returns. */
            if (next != cfg->exit && facts->post_dominance.parent[next] == NO_INDEX)
                graph_link(graph, decisions + block, early_exit);
        }
    }
    graph_link(graph, activation->early_exits + cfg->exit, activation->early_exit);
}

static void define_merge(struct arena *arena, struct activation *activation, uint32_t index) {
    const struct values *values = &activation->facts->values;
    const uint32_t *inputs = values->inputs + values->items[index].first_input;
    struct definition *merge = NEW(arena, struct definition);
    *merge = (struct definition){
        .activation = activation, .merged = inputs, .count = values->items[index].input_count};
    for (uint32_t i = 0; i < merge->count; i++)
        if (values->items[inputs[i]].statement < values->items[inputs[merge->earliest]].statement)
            merge->earliest = i;
    activation->terms[index] = trace_register_value(activation, index).term;
    activation->terms[index].definition = merge;
}

static void link_values(struct trace *trace, struct activation *activation) {
    struct graph *graph = &trace->graph;
    const struct function *function = activation->function;
    const struct values *values = &activation->facts->values;
    values_link_merges(values, graph, activation->values);
    for (uint32_t i = 0; i < values->count; i++) {
        const struct value *value = &values->items[i];
        const uint32_t node = activation->values + i;
        if (value->input_count && trace->tracer->keeps_definitions)
            define_merge(graph->arena, activation, i);
        if (value->kind != VALUE_ENTRY)
            continue;
        const uint32_t symbol = register_declaration(&function->body, value->reg);
        if (activation->caller && symbol >= function->result_count &&
            symbol < function->result_count + function->parameter_count) {
            graph_link(graph, activation->formals[symbol].node, node);
            activation->terms[i] = activation->formals[symbol].term;
        } else {
            graph->nodes.items[node].facts = TAINT_UNKNOWN;
        }
    }
}

static struct activation *push(struct trace *trace, const struct function *function,
                               uint32_t condition) {
    struct graph *graph = &trace->graph;
    struct function_analysis *facts = &trace->tracer->facts[function->index];
    struct activation *activation = NEW(graph->arena, struct activation);
    const uint32_t formal_count = function->result_count + function->parameter_count;
    facts->active = true;
    activation->function = function;
    activation->facts = facts;
    activation->caller = trace->top;
    activation->identity = trace->activation_count++;
    activation->formals = NEW_ARRAY(graph->arena, struct traced_value, formal_count);
    activation->terms = NEW_ARRAY(graph->arena, struct term, facts->values.count);
    activation->values = graph_add_many(graph, FILTER_NONE, facts->values.count);
    activation->conditions = graph_add_many(graph, FILTER_CONDITION, facts->values.cfg.block_count);
    activation->early_exits =
        graph_add_many(graph, FILTER_CONDITION, facts->values.cfg.block_count);
    activation->early_exit = taint_node(graph, 0, FILTER_CONDITION);
    activation->condition = condition;
    activation->block = CFG_ENTRY;
    link_blocks(graph, activation);
    add_block_points(trace, activation);
    trace->top = activation;
    return activation;
}

/* ---- Calls ---- */

static struct frame_access scalar_access(struct term address, const struct symbol *formal,
                                         uint32_t run) {
    const uint64_t size = formal->variable->size;
    return (struct frame_access){address, size < LARGEST_SLOT ? (uint32_t)size : LARGEST_SLOT, run};
}

static struct traced_value load_scalar(struct trace *trace, const struct activation *activation,
                                       struct term address, const struct symbol *formal) {
    return thread_memory_load(&trace->memory, activation,
                              scalar_access(address, formal, activation->run));
}

/* A .param formal is the caller's own variable, if it passes one. */
static void bind_formal(struct trace *trace, struct activation *callee, uint32_t index,
                        const struct operand *actual) {
    const struct symbol *formal = &callee->function->body.symbols[index];
    const bool is_result = index < callee->function->result_count;
    const bool in_register = formal->variable->space == SPACE_REG;
    const bool is_staged = actual->kind == OPERAND_LOCAL_SYMBOL;
    const struct traced_value given = operand_value(trace, callee->caller, actual);
    if (in_register) {
        callee->formals[index] =
            is_staged && !is_result ? load_scalar(trace, callee, given.term, formal) : given;
    } else if (is_staged) {
        callee->formals[index] = given;
    } else {
        callee->formals[index] = symbol_value(trace, callee, formal);
        if (!is_result)
            thread_memory_store(&trace->memory,
                                scalar_access(callee->formals[index].term, formal, callee->run),
                                given);
    }
}

static void return_result(struct trace *trace, const struct activation *callee, uint32_t index,
                          const struct operand *actual) {
    const struct symbol *formal = &callee->function->body.symbols[index];
    const uint32_t returned = callee->facts->values.returned[index];
    const struct term address = callee->formals[index].term;
    if (actual->kind == OPERAND_REGISTER)
        trace_write_register(trace, callee->caller, actual,
                             returned == NO_INDEX ? load_scalar(trace, callee, address, formal)
                                                  : trace_register_value(callee, returned));
    else if (returned != NO_INDEX)
        thread_memory_store(&trace->memory, scalar_access(address, formal, NO_INDEX),
                            trace_register_value(callee, returned));
}

static void pop(struct trace *trace) {
    struct graph *graph = &trace->graph;
    const struct activation *callee = trace->top;
    struct activation *caller = callee->caller;
    trace->tracer->facts[callee->function->index].active = false;
    trace->top = caller;
    leave_block(trace, callee);
    trace->exit = callee->block_points + callee->facts->values.cfg.exit;
    if (!caller)
        return;
    if (callee->site->guarded)
        add_step(trace, caller->point, trace->exit, 0);
    caller->point = trace->exit;
    const struct call call = statement_call(&caller->function->body, callee->site);
    for (uint32_t i = 0; i < call.result_count; i++)
        return_result(trace, callee, i, &call.results[i]);
    const uint32_t after = taint_node(graph, 0, FILTER_CONDITION);
    graph_link(graph, caller->condition, after);
    graph_link(graph, callee->early_exit, after);
    graph_link(graph, callee->early_exit, caller->early_exits + caller->block);
    caller->condition = after;
}

static bool can_follow(struct trace *trace, const struct call *call) {
    const struct function *callee = call->callee;
    if (!callee || !callee->is_defined || callee->index == NO_INDEX ||
        trace->tracer->facts[callee->index].active || callee->result_count != call->result_count ||
        callee->parameter_count != call->argument_count)
        return false;
    const uint64_t work = trace->work + callee->body.statement_count + call->argument_count + 1;
    if (work > KERNEL_BUDGET || work > trace->tracer->budget) {
        trace->incomplete = true;
        return false;
    }
    trace->work = work;
    return true;
}

static void enter_call(struct trace *trace, const struct statement *site, const struct call *call,
                       uint32_t condition) {
    analyse_function(trace->tracer->arena, &trace->tracer->facts[call->callee->index],
                     call->callee);
    const struct activation *caller = trace->top;
    struct activation *callee = push(trace, call->callee, condition);
    add_step(trace, caller->point, callee->point, 0);
    callee->site = site;
    callee->entry = caller->entry ? caller->entry : site;
    callee->run = site->guarded ? trace->run_count++ : caller->run;
    for (uint32_t i = 0; i < call->result_count; i++)
        bind_formal(trace, callee, i, &call->results[i]);
    for (uint32_t i = 0; i < call->argument_count; i++)
        bind_formal(trace, callee, call->result_count + i, &call->arguments[i]);
    link_values(trace, callee);
}

/* The callee may write to any stack address that it is given; printf is known not to. */
static void skip_call(struct trace *trace, struct activation *caller, const struct call *call) {
    const bool only_reads = call->callee && text_is(call->callee->name, "vprintf");
    for (uint32_t i = 0; i < call->argument_count && !only_reads; i++) {
        const struct operand *argument = &call->arguments[i];
        const struct symbol *symbol = operand_symbol(&caller->function->body, argument);
        struct traced_value given = operand_value(trace, caller, argument);
        if (given.term.in_frame && argument->kind == OPERAND_LOCAL_SYMBOL)
            given = load_scalar(trace, caller, given.term, symbol);
        graph_link(&trace->graph, given.node, trace->clobber);
    }
    const uint32_t unknown = taint_node(&trace->graph, TAINT_UNKNOWN, FILTER_NONE);
    for (uint32_t i = 0; i < call->result_count; i++)
        trace_write_register(trace, caller, &call->results[i],
                             (struct traced_value){.node = unknown});
}

/* ---- The walk ---- */

static void enter_block(struct trace *trace, struct activation *activation, uint32_t block) {
    const struct adjacency before = activation->facts->values.cfg.predecessors;
    const bool continues_call =
        activation->next == 0 && before.first[block + 1] - before.first[block] == 1;
    if (!continues_call)
        activation->run = trace->run_count++;
    leave_block(trace, activation);
    activation->point = activation->block_points + block;
    activation->block = block;
    activation->condition = activation->conditions + block;
}

static void step(struct trace *trace) {
    struct activation *activation = trace->top;
    const struct body *body = &activation->function->body;
    const uint32_t block = activation->facts->values.cfg.block_of[activation->next];
    if (block != activation->block)
        enter_block(trace, activation, block);
    const struct statement *statement = &body->statements[activation->next++];
    if (statement->kind != STATEMENT_INSTRUCTION)
        return;
    uint32_t condition = activation->condition;
    if (statement->guarded) {
        condition = taint_node(&trace->graph, 0, FILTER_CONDITION);
        graph_link(&trace->graph, activation->condition, condition);
        graph_link(&trace->graph, operand_value(trace, activation, statement_guard(statement)).node,
                   condition);
    }
    if (!statement_is(statement, OP_CALL)) {
        struct trace_point point = no_point;
        point.statement = statement;
        point.condition = condition;
        if (trace_describe_point(trace, activation, statement, &point)) {
            add_step(trace, activation->point, trace->points.count, 0);
            activation->point = trace->points.count;
            VECTOR_PUSH(trace->graph.arena, &trace->points, point);
        }
        trace_instruction(trace, activation, statement, condition);
        return;
    }
    const struct call call = statement_call(body, statement);
    if (can_follow(trace, &call))
        enter_call(trace, statement, &call, condition);
    else
        skip_call(trace, activation, &call);
}

static struct trace *walk_kernel(const struct tracer *tracer, struct arena *scratch,
                                 const struct function *kernel,
                                 const struct thread_memory *first_walk) {
    struct trace *trace = NEW(scratch, struct trace);
    *trace = (struct trace){tracer, kernel, .graph = {.arena = scratch, .domain = &taint_domain},
                            .memory = {&trace->graph, first_walk, .frames.arena = scratch},
                            .run_count = 1};
    trace->clobber = taint_node(&trace->graph, 0, FILTER_CLOBBER);
    struct activation *first = push(trace, kernel, taint_node(&trace->graph, 0, FILTER_CONDITION));
    link_values(trace, first);
    while (trace->top) {
        if (trace->top->next < trace->top->function->body.statement_count)
            step(trace);
        else
            pop(trace);
    }
    trace->top = first;
    return trace;
}

struct tracer tracer_new(struct arena *arena, const struct module *module) {
    uint64_t budget = MODULE_BUDGET;
    for (uint32_t i = 0; i < module->function_count; i++)
        budget += (uint64_t)BUDGET_PER_STATEMENT * module->functions[i]->body.statement_count;
    return (struct tracer){
        arena, NEW_ARRAY(arena, struct function_analysis, module->function_count), budget, false};
}

const struct trace *trace_kernel(struct tracer *tracer, struct arena *scratch,
                                 const struct function *kernel) {
    struct function_analysis *facts = tracer->facts;
    /* Kernels are most of a module, and are seldom called, so their facts are not kept. */
    const struct function_analysis kept = facts[kernel->index];
    analyse_function(scratch, &facts[kernel->index], kernel);
    struct trace *trace = walk_kernel(tracer, scratch, kernel, NULL);
    if (!thread_memory_finish(&trace->memory)) {
        trace = walk_kernel(tracer, scratch, kernel, &trace->memory);
        thread_memory_finish(&trace->memory);
    }
    graph_solve(&trace->graph);
    trace->sources = taint_sources(&trace->graph);
    facts[kernel->index] = kept;
    tracer->budget -= trace->work;
    return trace;
}
