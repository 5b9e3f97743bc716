/* Most registers of compiled code are written once, and need no search. Each of the others is
 * settled by itself: its merges lie on the iterated dominance frontier of its writes, and a read
 * sees the nearest write or merge that dominates it. */
#include "analysis/values.h"

#include <stdlib.h>

/* Thousands of registers that are all live across thousands of joins need their product in merges.
 * Past this many steps, the remaining registers get one merge each, which is less exact. */
#define FREE_STEPS (1U << 20)
#define STEPS_PER_OPERAND 16

enum event_kind {
    EVENT_READ,   /* `subject` is an operand */
    EVENT_INPUT,  /* a read by the merge after a guarded write; `subject` indexes the inputs */
    EVENT_RETURN, /* `subject` is a result */
    EVENT_WRITE,  /* `subject` is the value */
};

struct event {
    enum event_kind kind;
    uint32_t subject, block;
};

/* What a block does with the register being settled; stale unless `reg` is that register. */
struct block_state {
    uint32_t reg;
    uint32_t last_write, merge;
    bool has_merge;
};

/* From `position` on in the dominator tree's order, `block` is the nearest marked dominator. */
struct stretch {
    uint32_t position, block;
};

struct search {
    struct arena *arena;
    const struct body *body;
    struct cfg cfg;
    struct dominance dominance;
    VECTOR(struct value) values;
    index_vector inputs;
    uint32_t *read, *written, *returned;
    uint8_t *write_counts; /* by register, up to 2 */
    uint32_t *sole_values; /* of a register that is written once; of any other, on entry */
    VECTOR(struct event) events;
    edge_vector events_of_registers;

    uint64_t steps;
    uint32_t reg;
    struct block_state *blocks;
    VECTOR(struct stretch) marked, stretches; /* the blocks with a write or merge */
    index_vector enclosing, unfilled;
};

static uint32_t add_value(struct search *search, struct value value) {
    VECTOR_PUSH(search->arena, &search->values, value);
    return search->values.count - 1;
}

static void add_write(struct search *search, const struct operand *operand, uint32_t statement) {
    const uint32_t reg = operand->value;
    const uint32_t value =
        add_value(search, (struct value){.kind = VALUE_WRITE, .reg = reg, .statement = statement});
    search->written[operand - search->body->operands] = value;
    search->sole_values[reg] = value;
    search->write_counts[reg] = search->write_counts[reg] ? 2 : 1;
}

/* A register, or those of a vector, a list, or a pair that may start with a vector. */
static void add_writes(struct search *search, const struct operand *result, uint32_t statement) {
    if (result->kind == OPERAND_REGISTER)
        add_write(search, result, statement);
    for (uint32_t i = 0; result->kind >= OPERAND_VECTOR && i < operand_count(result); i++) {
        const struct operand *item = &operand_items(result)[i];
        const bool is_vector = item->kind == OPERAND_VECTOR;
        const struct operand *parts = is_vector ? operand_items(item) : item;
        for (uint32_t j = 0; j < (is_vector ? operand_count(item) : 1); j++)
            if (parts[j].kind == OPERAND_REGISTER)
                add_write(search, &parts[j], statement);
    }
}

static void find_writes(struct search *search) {
    for (uint32_t i = 0; i < search->body->statement_count; i++) {
        const struct statement *statement = &search->body->statements[i];
        const struct operand *result = statement_result(statement);
        if (statement_is(statement, OP_UNKNOWN))
            for (uint32_t j = 0; j < statement->operand_count; j++)
                add_writes(search, &statement->operands[j], i);
        else if (result)
            add_writes(search, result, i);
    }
}

static uint32_t sole_value(struct search *search, uint32_t reg) {
    if (search->sole_values[reg] == NO_INDEX)
        search->sole_values[reg] =
            add_value(search, (struct value){.kind = VALUE_ENTRY, .reg = reg});
    return search->sole_values[reg];
}

static void add_event(struct search *search, uint32_t reg, struct event event) {
    VECTOR_PUSH(search->arena, &search->events_of_registers,
                (struct edge){reg, search->events.count});
    VECTOR_PUSH(search->arena, &search->events, event);
}

static void deliver(struct search *search, struct event read, uint32_t value) {
    uint32_t *array = read.kind == EVENT_READ    ? search->read
                      : read.kind == EVENT_INPUT ? search->inputs.items
                                                 : search->returned;
    array[read.subject] = value;
}

static void note_read(struct search *search, uint32_t reg, struct event read) {
    if (search->write_counts[reg] < 2)
        deliver(search, read, sole_value(search, reg));
    else
        add_event(search, reg, read);
}

static void note_write(struct search *search, uint32_t value, bool keeps_old) {
    const struct value write = search->values.items[value];
    const uint32_t block = search->cfg.block_of[write.statement], first = search->inputs.count;
    if (keeps_old) {
        VECTOR_PUSH(search->arena, &search->inputs, value);
        VECTOR_PUSH(search->arena, &search->inputs, NO_INDEX);
        add_event(search, write.reg, (struct event){EVENT_INPUT, first + 1, block});
        value = add_value(search,
                          (struct value){VALUE_MERGE, write.reg, write.statement, false, first, 2});
    }
    add_event(search, write.reg, (struct event){EVENT_WRITE, value, block});
}

static void note_instruction(struct search *search, const struct statement *statement,
                             uint32_t block) {
    const struct operand *operands = search->body->operands;
    const uint32_t first = (uint32_t)(statement->operands - operands) - statement->nested_count;
    const uint32_t end = first + statement->nested_count + statement->operand_count;
    const bool updates = statement->opcode->effects & EFFECT_UPDATES;
    bool rewrites = false;
    for (uint32_t i = first; i < end; i++) {
        if (operands[i].kind != OPERAND_REGISTER)
            continue;
        if (updates || search->written[i] == NO_INDEX)
            note_read(search, operands[i].value, (struct event){EVENT_READ, i, block});
        rewrites |= search->written[i] != NO_INDEX && search->write_counts[operands[i].value] > 1;
    }
    for (uint32_t i = first; rewrites && i < end; i++)
        if (search->written[i] != NO_INDEX && search->write_counts[operands[i].value] > 1)
            note_write(search, search->written[i],
                       statement->guarded || (operands[i].flags & OPERAND_SUFFIX));
}

static struct block_state *mark(struct search *search, uint32_t block) {
    struct block_state *state = &search->blocks[block];
    if (state->reg != search->reg) {
        *state = (struct block_state){search->reg, NO_INDEX, NO_INDEX, false};
        VECTOR_PUSH(search->arena, &search->marked,
                    (struct stretch){search->dominance.enter[block], block});
    }
    return state;
}

static int by_position(const void *left, const void *right) {
    const uint32_t a = ((const struct stretch *)left)->position;
    const uint32_t b = ((const struct stretch *)right)->position;
    return (a > b) - (a < b);
}

static void leave_until(struct search *search, uint32_t position) {
    index_vector *stack = &search->enclosing;
    while (stack->count && search->dominance.leave[stack->items[stack->count - 1]] <= position) {
        const uint32_t end = search->dominance.leave[stack->items[--stack->count]];
        VECTOR_PUSH(
            search->arena, &search->stretches,
            (struct stretch){end, stack->count ? stack->items[stack->count - 1] : NO_INDEX});
    }
}

static void place_merges(struct search *search) {
    const struct adjacency frontier = search->dominance.frontier;
    for (uint32_t i = 0; i < search->marked.count; i++) {
        const uint32_t block = search->marked.items[i].block;
        search->steps += 1 + frontier.first[block + 1] - frontier.first[block];
        for (uint32_t j = frontier.first[block]; j < frontier.first[block + 1]; j++)
            mark(search, frontier.nodes[j])->has_merge = true;
    }
    if (search->marked.count > 1)
        qsort(search->marked.items, search->marked.count, sizeof(struct stretch), by_position);
    search->stretches.count = 0;
    VECTOR_PUSH(search->arena, &search->stretches, (struct stretch){0, NO_INDEX});
    for (uint32_t i = 0; i < search->marked.count; i++) {
        leave_until(search, search->marked.items[i].position);
        VECTOR_PUSH(search->arena, &search->stretches, search->marked.items[i]);
        VECTOR_PUSH(search->arena, &search->enclosing, search->marked.items[i].block);
    }
    leave_until(search, NO_INDEX);
}

/* Made when it is first needed; its inputs are filled in later. */
static uint32_t merge_at(struct search *search, uint32_t block) {
    struct block_state *state = &search->blocks[block];
    if (state->merge == NO_INDEX) {
        state->merge = add_value(search, (struct value){VALUE_MERGE, search->reg,
                                                        search->cfg.starts[block], true, 0, 0});
        VECTOR_PUSH(search->arena, &search->unfilled, block);
    }
    return state->merge;
}

static uint32_t value_after(struct search *search, uint32_t block) {
    const struct stretch *stretches = search->stretches.items;
    uint32_t low = 0, high = search->stretches.count;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        *(stretches[middle].position <= search->dominance.enter[block] ? &low : &high) = middle;
    }
    const uint32_t nearest = stretches[low].block;
    if (nearest == NO_INDEX)
        return sole_value(search, search->reg);
    const uint32_t write = search->blocks[nearest].last_write;
    return write != NO_INDEX ? write : merge_at(search, nearest);
}

static uint32_t value_before(struct search *search, uint32_t block) {
    const struct block_state *state = &search->blocks[block];
    return state->reg == search->reg && state->has_merge
               ? merge_at(search, block)
               : value_after(search, search->dominance.parent[block]);
}

static void fill_merges(struct search *search) {
    const struct adjacency predecessors = search->cfg.predecessors;
    while (search->unfilled.count) {
        const uint32_t block = search->unfilled.items[--search->unfilled.count];
        const uint32_t first = search->inputs.count;
        search->steps += predecessors.first[block + 1] - predecessors.first[block];
        for (uint32_t i = predecessors.first[block]; i < predecessors.first[block + 1]; i++) {
            const uint32_t input = value_after(search, predecessors.nodes[i]);
            if (search->inputs.count == first ||
                search->inputs.items[search->inputs.count - 1] != input)
                VECTOR_PUSH(search->arena, &search->inputs, input);
        }
        struct value *merge = &search->values.items[search->blocks[block].merge];
        merge->first_input = first;
        merge->input_count = search->inputs.count - first;
    }
}

/* Whatever the register holds on entry, or at the end of a block that writes it. */
static uint32_t merge_of_all(struct search *search, uint32_t block) {
    const uint32_t first = search->inputs.count, entry = sole_value(search, search->reg);
    VECTOR_PUSH(search->arena, &search->inputs, entry);
    for (uint32_t i = 0; i < search->marked.count; i++)
        VECTOR_PUSH(search->arena, &search->inputs,
                    search->blocks[search->marked.items[i].block].last_write);
    return add_value(search, (struct value){VALUE_MERGE, search->reg, search->cfg.starts[block],
                                            true, first, search->inputs.count - first});
}

/* `order` lists the register's events as the text has them, and is used up. */
static void settle(struct search *search, uint32_t *order, uint32_t count) {
    uint32_t exposed = 0;
    search->marked.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct event event = search->events.items[order[i]];
        if (event.kind == EVENT_WRITE)
            mark(search, event.block)->last_write = event.subject;
        else if (search->blocks[event.block].reg == search->reg)
            deliver(search, event, search->blocks[event.block].last_write);
        else
            order[exposed++] = order[i];
    }
    if (!exposed)
        return;
    if (search->steps > FREE_STEPS + (uint64_t)STEPS_PER_OPERAND * search->body->operand_count) {
        const uint32_t merge = merge_of_all(search, search->events.items[order[0]].block);
        for (uint32_t i = 0; i < exposed; i++)
            deliver(search, search->events.items[order[i]], merge);
        return;
    }
    place_merges(search);
    for (uint32_t i = 0; i < exposed; i++) {
        const struct event event = search->events.items[order[i]];
        deliver(search, event, value_before(search, event.block));
    }
    fill_merges(search);
}

static void settle_all(struct search *search) {
    const struct cfg *cfg = &search->cfg;
    const struct adjacency events = adjacency_build(search->arena, search->body->register_count,
                                                    &search->events_of_registers, false);
    search->dominance = dominance_build(search->arena, cfg->block_count, CFG_ENTRY, cfg->successors,
                                        cfg->predecessors);
    search->blocks = NEW_ARRAY(search->arena, struct block_state, cfg->block_count);
    for (uint32_t block = 0; block < cfg->block_count; block++)
        search->blocks[block].reg = NO_INDEX;
    for (uint32_t reg = 0; reg < search->body->register_count; reg++) {
        search->reg = reg;
        if (events.first[reg] < events.first[reg + 1])
            settle(search, (uint32_t *)events.nodes + events.first[reg],
                   events.first[reg + 1] - events.first[reg]);
    }
}

struct values values_build(struct arena *arena, const struct function *function) {
    const struct body *body = &function->body;
    struct search search = {.arena = arena,
                            .body = body,
                            .cfg = cfg_build(arena, body),
                            .read = no_indices(arena, body->operand_count),
                            .written = no_indices(arena, body->operand_count),
                            .returned = no_indices(arena, function->result_count),
                            .write_counts = NEW_ARRAY(arena, uint8_t, body->register_count),
                            .sole_values = no_indices(arena, body->register_count)};
    VECTOR_RESERVE(arena, &search.values, body->statement_count + body->statement_count / 4);
    find_writes(&search);
    for (uint32_t reg = 0; reg < body->register_count; reg++) {
        /* The caller's write of a parameter counts too. */
        const uint32_t symbol = body->registers[reg];
        if (symbol - function->result_count < function->parameter_count && search.write_counts[reg])
            search.write_counts[reg] = 2;
        if (search.write_counts[reg] > 1)
            search.sole_values[reg] = NO_INDEX;
    }
    for (uint32_t i = 0; i < body->statement_count; i++)
        if (body->statements[i].kind == STATEMENT_INSTRUCTION)
            note_instruction(&search, &body->statements[i], search.cfg.block_of[i]);
    for (uint32_t reg = 0; function->result_count && reg < body->register_count; reg++)
        if (body->registers[reg] < function->result_count)
            note_read(&search, reg,
                      (struct event){EVENT_RETURN, body->registers[reg], search.cfg.exit});
    if (search.events.count)
        settle_all(&search);
    return (struct values){
        function,    search.cfg,     search.values.items, search.values.count, search.inputs.items,
        search.read, search.written, search.returned};
}
