/* Most registers of compiled code are written once, and need no search. Each of the others is
 * resolved by itself: its merges lie on the iterated dominance frontier of its writes, and a read
 * sees the nearest write or merge that dominates it. */
#include "analysis/values.h"

#include <stdlib.h>

/* Thousands of registers that are all live across thousands of joins need their product in merges.
 * Past this many steps, the remaining registers get one merge each, which is less exact. */
#define FREE_STEPS (1U << 20)
#define STEPS_PER_OPERAND 16

enum event_kind {
    EVENT_READ,  /* `subject` is an operand, or past those a result at the exit */
    EVENT_INPUT, /* a read by the merge after a guarded write; `subject` indexes the inputs */
    EVENT_WRITE, /* `subject` is the value */
};

struct event {
    enum event_kind kind;
    uint32_t subject, block;
};

/* What a block does with the register being resolved; stale unless `reg` is that register. */
struct block_state {
    uint32_t reg;
    uint32_t last_write, merge;
    bool has_merge;
};

/* From `position` on in the dominator tree's order, `block` is the nearest marked dominator. */
struct interval {
    uint32_t position, block;
};

struct ssa_builder {
    struct arena *arena;
    const struct body *body;
    struct cfg cfg;
    struct dominance dominance;
    VECTOR(struct value) values;
    index_vector inputs;
    uint32_t *read, *written;
    uint8_t *write_counts; /* by register, up to 2 */
    uint32_t *sole_values; /* of a register that is written once; of any other, on entry */
    VECTOR(struct event) events;
    edge_vector events_of_registers;

    uint64_t steps;
    uint32_t reg;
    struct block_state *blocks;
    VECTOR(struct interval) marked, intervals; /* the blocks with a write or merge */
    index_vector enclosing, unfilled;
};

static uint32_t add_value(struct ssa_builder *ssa, struct value value) {
    VECTOR_PUSH(ssa->arena, &ssa->values, value);
    return ssa->values.count - 1;
}

static void add_write(struct ssa_builder *ssa, const struct operand *operand, uint32_t statement) {
    const uint32_t reg = operand->value;
    const uint32_t value =
        add_value(ssa, (struct value){.kind = VALUE_WRITE, .reg = reg, .statement = statement});
    ssa->written[operand - ssa->body->operands] = value;
    ssa->sole_values[reg] = value;
    ssa->write_counts[reg] = ssa->write_counts[reg] ? 2 : 1;
}

/* `result` is a register, or a vector, a list or a pair that holds registers. */
static void add_writes(struct ssa_builder *ssa, const struct operand *result, uint32_t statement) {
    if (result->kind == OPERAND_REGISTER)
        add_write(ssa, result, statement);
    for (uint32_t i = 0; result->kind >= OPERAND_VECTOR && i < operand_count(result); i++)
        add_writes(ssa, &operand_items(result)[i], statement);
}

static bool writes_operand(const struct statement *statement, uint32_t position) {
    const struct opcode *opcode = statement->opcode;
    for (uint32_t i = 0; i < opcode->form_count; i++)
        if (opcode->forms[i].role_count == statement->operand_count)
            return opcode->forms[i].roles[position].flags & ROLE_OUT;
    return true;
}

static void find_writes(struct ssa_builder *ssa) {
    for (uint32_t i = 0; i < ssa->body->statement_count; i++) {
        const struct statement *statement = &ssa->body->statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        if (statement_is(statement, OP_UNKNOWN) ||
            (statement->opcode->effects & EFFECT_MORE_RESULTS)) {
            for (uint32_t j = 0; j < statement->operand_count; j++)
                if (writes_operand(statement, j))
                    add_writes(ssa, &statement->operands[j], i);
        } else if (statement_result(statement)) {
            add_writes(ssa, statement->operands, i);
        }
    }
}

static uint32_t sole_value(struct ssa_builder *ssa, uint32_t reg) {
    if (ssa->sole_values[reg] == NO_INDEX)
        ssa->sole_values[reg] = add_value(ssa, (struct value){.kind = VALUE_ENTRY, .reg = reg});
    return ssa->sole_values[reg];
}

static void add_event(struct ssa_builder *ssa, uint32_t reg, struct event event) {
    VECTOR_PUSH(ssa->arena, &ssa->events_of_registers, (struct edge){reg, ssa->events.count});
    VECTOR_PUSH(ssa->arena, &ssa->events, event);
}

static void deliver(struct ssa_builder *ssa, struct event read, uint32_t value) {
    (read.kind == EVENT_READ ? ssa->read : ssa->inputs.items)[read.subject] = value;
}

static void note_read(struct ssa_builder *ssa, uint32_t reg, struct event read) {
    if (ssa->write_counts[reg] < 2)
        deliver(ssa, read, sole_value(ssa, reg));
    else
        add_event(ssa, reg, read);
}

static void note_write(struct ssa_builder *ssa, uint32_t value, bool keeps_old) {
    const struct value write = ssa->values.items[value];
    const uint32_t block = ssa->cfg.block_of[write.statement], first = ssa->inputs.count;
    if (keeps_old) {
        VECTOR_PUSH(ssa->arena, &ssa->inputs, value);
        VECTOR_PUSH(ssa->arena, &ssa->inputs, NO_INDEX);
        add_event(ssa, write.reg, (struct event){EVENT_INPUT, first + 1, block});
        value = add_value(ssa,
                          (struct value){VALUE_MERGE, write.reg, write.statement, false, first, 2});
    }
    add_event(ssa, write.reg, (struct event){EVENT_WRITE, value, block});
}

static void note_instruction(struct ssa_builder *ssa, const struct statement *statement,
                             uint32_t block) {
    const struct operand *operands = ssa->body->operands;
    const uint32_t first = (uint32_t)(statement->operands - operands) - statement->nested_count;
    const uint32_t end = first + statement->nested_count + statement->operand_count;
    const bool updates = statement->opcode->effects & EFFECT_UPDATES;
    bool rewrites = false;
    for (uint32_t i = first; i < end; i++) {
        if (operands[i].kind != OPERAND_REGISTER)
            continue;
        if (updates || ssa->written[i] == NO_INDEX)
            note_read(ssa, operands[i].value, (struct event){EVENT_READ, i, block});
        rewrites |= ssa->written[i] != NO_INDEX && ssa->write_counts[operands[i].value] > 1;
    }
    for (uint32_t i = first; rewrites && i < end; i++)
        if (ssa->written[i] != NO_INDEX && ssa->write_counts[operands[i].value] > 1)
            note_write(ssa, ssa->written[i],
                       statement->guarded || (operands[i].flags & OPERAND_SUFFIX));
}

static struct block_state *mark(struct ssa_builder *ssa, uint32_t block) {
    struct block_state *state = &ssa->blocks[block];
    if (state->reg != ssa->reg) {
        *state = (struct block_state){ssa->reg, NO_INDEX, NO_INDEX, false};
        VECTOR_PUSH(ssa->arena, &ssa->marked,
                    (struct interval){ssa->dominance.enter[block], block});
    }
    return state;
}

static int by_position(const void *left, const void *right) {
    const uint32_t a = ((const struct interval *)left)->position;
    const uint32_t b = ((const struct interval *)right)->position;
    return (a > b) - (a < b);
}

static void leave_until(struct ssa_builder *ssa, uint32_t position) {
    index_vector *stack = &ssa->enclosing;
    while (stack->count && ssa->dominance.leave[stack->items[stack->count - 1]] <= position) {
        const uint32_t end = ssa->dominance.leave[stack->items[--stack->count]];
        VECTOR_PUSH(
            ssa->arena, &ssa->intervals,
            (struct interval){end, stack->count ? stack->items[stack->count - 1] : NO_INDEX});
    }
}

static void place_merges(struct ssa_builder *ssa) {
    const struct adjacency frontier = ssa->dominance.frontier;
    for (uint32_t i = 0; i < ssa->marked.count; i++) {
        const uint32_t block = ssa->marked.items[i].block;
        ssa->steps += 1 + frontier.first[block + 1] - frontier.first[block];
        for (uint32_t j = frontier.first[block]; j < frontier.first[block + 1]; j++)
            mark(ssa, frontier.nodes[j])->has_merge = true;
    }
    if (ssa->marked.count > 1)
        qsort(ssa->marked.items, ssa->marked.count, sizeof(struct interval), by_position);
    ssa->intervals.count = 0;
    VECTOR_PUSH(ssa->arena, &ssa->intervals, (struct interval){0, NO_INDEX});
    for (uint32_t i = 0; i < ssa->marked.count; i++) {
        leave_until(ssa, ssa->marked.items[i].position);
        VECTOR_PUSH(ssa->arena, &ssa->intervals, ssa->marked.items[i]);
        VECTOR_PUSH(ssa->arena, &ssa->enclosing, ssa->marked.items[i].block);
    }
    leave_until(ssa, NO_INDEX);
}

/* Made when it is first needed; its inputs are filled in later. */
static uint32_t merge_at(struct ssa_builder *ssa, uint32_t block) {
    struct block_state *state = &ssa->blocks[block];
    if (state->merge == NO_INDEX) {
        state->merge = add_value(
            ssa, (struct value){VALUE_MERGE, ssa->reg, ssa->cfg.starts[block], true, 0, 0});
        VECTOR_PUSH(ssa->arena, &ssa->unfilled, block);
    }
    return state->merge;
}

static uint32_t value_after(struct ssa_builder *ssa, uint32_t block) {
    const struct interval *intervals = ssa->intervals.items;
    uint32_t low = 0, high = ssa->intervals.count;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        *(intervals[middle].position <= ssa->dominance.enter[block] ? &low : &high) = middle;
    }
    const uint32_t nearest = intervals[low].block;
    if (nearest == NO_INDEX)
        return sole_value(ssa, ssa->reg);
    const uint32_t write = ssa->blocks[nearest].last_write;
    return write != NO_INDEX ? write : merge_at(ssa, nearest);
}

static uint32_t value_before(struct ssa_builder *ssa, uint32_t block) {
    const struct block_state *state = &ssa->blocks[block];
    return state->reg == ssa->reg && state->has_merge
               ? merge_at(ssa, block)
               : value_after(ssa, ssa->dominance.parent[block]);
}

static void fill_merges(struct ssa_builder *ssa) {
    const struct adjacency predecessors = ssa->cfg.predecessors;
    while (ssa->unfilled.count) {
        const uint32_t block = ssa->unfilled.items[--ssa->unfilled.count];
        const uint32_t first = ssa->inputs.count;
        ssa->steps += predecessors.first[block + 1] - predecessors.first[block];
        for (uint32_t i = predecessors.first[block]; i < predecessors.first[block + 1]; i++) {
            const uint32_t input = value_after(ssa, predecessors.nodes[i]);
            if (ssa->inputs.count == first || ssa->inputs.items[ssa->inputs.count - 1] != input)
                VECTOR_PUSH(ssa->arena, &ssa->inputs, input);
        }
        struct value *merge = &ssa->values.items[ssa->blocks[block].merge];
        merge->first_input = first;
        merge->input_count = ssa->inputs.count - first;
    }
}

/* Whatever the register holds on entry, or at the end of a block that writes it. */
static uint32_t merge_of_all(struct ssa_builder *ssa, uint32_t block) {
    const uint32_t first = ssa->inputs.count, entry = sole_value(ssa, ssa->reg);
    VECTOR_PUSH(ssa->arena, &ssa->inputs, entry);
    for (uint32_t i = 0; i < ssa->marked.count; i++)
        VECTOR_PUSH(ssa->arena, &ssa->inputs, ssa->blocks[ssa->marked.items[i].block].last_write);
    return add_value(ssa, (struct value){VALUE_MERGE, ssa->reg, ssa->cfg.starts[block], true, first,
                                         ssa->inputs.count - first});
}

/* `order` lists the register's events in the order of the text, and is overwritten. */
static void resolve_register(struct ssa_builder *ssa, uint32_t *order, uint32_t count) {
    uint32_t exposed = 0;
    ssa->marked.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct event event = ssa->events.items[order[i]];
        if (event.kind == EVENT_WRITE)
            mark(ssa, event.block)->last_write = event.subject;
        else if (ssa->blocks[event.block].reg == ssa->reg)
            deliver(ssa, event, ssa->blocks[event.block].last_write);
        else
            order[exposed++] = order[i];
    }
    if (!exposed)
        return;
    if (ssa->steps > FREE_STEPS + (uint64_t)STEPS_PER_OPERAND * ssa->body->operand_count) {
        const uint32_t merge = merge_of_all(ssa, ssa->events.items[order[0]].block);
        for (uint32_t i = 0; i < exposed; i++)
            deliver(ssa, ssa->events.items[order[i]], merge);
        return;
    }
    place_merges(ssa);
    for (uint32_t i = 0; i < exposed; i++) {
        const struct event event = ssa->events.items[order[i]];
        deliver(ssa, event, value_before(ssa, event.block));
    }
    fill_merges(ssa);
}

static void resolve_registers(struct ssa_builder *ssa) {
    const struct cfg *cfg = &ssa->cfg;
    const struct adjacency events =
        adjacency_build(ssa->arena, ssa->body->register_count, &ssa->events_of_registers, false);
    ssa->dominance = dominance_build(ssa->arena, cfg->block_count, CFG_ENTRY, cfg->successors,
                                     cfg->predecessors);
    ssa->blocks = NEW_ARRAY(ssa->arena, struct block_state, cfg->block_count);
    for (uint32_t block = 0; block < cfg->block_count; block++)
        ssa->blocks[block].reg = NO_INDEX;
    for (uint32_t reg = 0; reg < ssa->body->register_count; reg++) {
        ssa->reg = reg;
        if (events.first[reg] < events.first[reg + 1])
            resolve_register(ssa, (uint32_t *)events.nodes + events.first[reg],
                             events.first[reg + 1] - events.first[reg]);
    }
}

struct values values_build(struct arena *arena, const struct function *function) {
    const struct body *body = &function->body;
    struct ssa_builder ssa = {
        .arena = arena,
        .body = body,
        .cfg = cfg_build(arena, body),
        .read = no_indices(arena, (size_t)body->operand_count + function->result_count),
        .written = no_indices(arena, body->operand_count),
        .write_counts = NEW_ARRAY(arena, uint8_t, body->register_count),
        .sole_values = no_indices(arena, body->register_count)};
    VECTOR_RESERVE(arena, &ssa.values, body->statement_count + body->statement_count / 4);
    find_writes(&ssa);
    for (uint32_t reg = 0; reg < body->register_count; reg++) {
        /* The caller's write of a parameter counts too. */
        const uint32_t symbol = register_declaration(body, reg);
        if (symbol - function->result_count < function->parameter_count && ssa.write_counts[reg])
            ssa.write_counts[reg] = 2;
        if (ssa.write_counts[reg] > 1)
            ssa.sole_values[reg] = NO_INDEX;
    }
    for (uint32_t i = 0; i < body->statement_count; i++)
        if (body->statements[i].kind == STATEMENT_INSTRUCTION)
            note_instruction(&ssa, &body->statements[i], ssa.cfg.block_of[i]);
    for (uint32_t reg = 0; function->result_count && reg < body->register_count; reg++)
        if (register_declaration(body, reg) < function->result_count)
            note_read(&ssa, reg,
                      (struct event){EVENT_READ,
                                     body->operand_count + register_declaration(body, reg),
                                     ssa.cfg.exit});
    if (ssa.events.count)
        resolve_registers(&ssa);
    return (struct values){
        function,         ssa.cfg,  ssa.values.items, ssa.values.count,
        ssa.inputs.items, ssa.read, ssa.written,      ssa.read + body->operand_count};
}

void values_link_merges(const struct values *values, struct graph *graph, uint32_t first_node) {
    for (uint32_t i = 0; i < values->count; i++)
        for (uint32_t j = 0; j < values->items[i].input_count; j++)
            graph_link(graph, first_node + values->inputs[values->items[i].first_input + j],
                       first_node + i);
}
