/* Triton loads all the fragments of a tile before its first product, and counts on ptxas to put
 * each load off until it is needed. ptxas cannot move a load across the branches of spill.rules,
 * and would run out of registers. So a long burst of ldmatrix is cut into batches here, each before
 * its first use. */
#include "passes/lower/spill.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_LOADS = 24,     /* in a burst that stays as it is; each fills up to four registers */
    BATCH_LOADS = 16,    /* which wait for global memory together */
    LONGEST_BURST = 256, /* keeps the search for a load short */
};

struct matrix_load {
    const struct statement *statement;
    const struct statement *needed_by; /* the first that names a result; NULL until it is found */
};

struct burst {
    struct arena *arena;
    const struct body *body;
    VECTOR(struct matrix_load) loads;
    /* By register: the last ldmatrix that writes it, and the last whose address it is. */
    const struct statement **writers, **readers;
};

static bool is_in_burst(const struct burst *burst, const struct statement *load) {
    return load && burst->loads.count && load >= burst->loads.items[0].statement;
}

/* Whether the burst's loads give the same after the statement as before it. */
static bool can_be_passed(const struct burst *burst, const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION)
        return statement->kind == STATEMENT_LOC;
    if (!statement_is(statement, OP_MMA) && !statement_is(statement, OP_LDMATRIX) &&
        statement->opcode->effects != EFFECT_RESULT)
        return false;
    const struct operand *result = statement_result(statement);
    const uint32_t count = !result ? 0 : operand_is_compound(result) ? operand_count(result) : 1;
    for (uint32_t i = 0; i < count; i++) {
        const struct operand *item =
            operand_is_compound(result) ? &operand_items(result)[i] : result;
        if (item->kind == OPERAND_REGISTER && is_in_burst(burst, burst->readers[item->value]))
            return false;
    }
    return true;
}

/* Returns whether the statement needs any of the loads. */
static bool note_needs(struct burst *burst, const struct statement *statement) {
    bool needs_any = false;
    for (int i = -statement->nested_count; i < (int)statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        const struct statement *writer =
            operand->kind == OPERAND_REGISTER ? burst->writers[operand->value] : NULL;
        if (!is_in_burst(burst, writer))
            continue;
        struct matrix_load *load = burst->loads.items;
        while (load->statement != writer)
            load++;
        load->needed_by = load->needed_by ? load->needed_by : statement;
        needs_any = true;
    }
    return needs_any;
}

static void add_load(struct burst *burst, const struct statement *load) {
    VECTOR_PUSH(burst->arena, &burst->loads, (struct matrix_load){load, NULL});
    const struct operand *base = operand_location(burst->body, statement_address(load)).base;
    if (base->kind == OPERAND_REGISTER)
        burst->readers[base->value] = load;
    for (uint32_t i = 0; i < operand_count(load->operands); i++)
        if (operand_items(load->operands)[i].kind == OPERAND_REGISTER)
            burst->writers[operand_items(load->operands)[i].value] = load;
}

static int by_position(const void *a, const void *b) {
    const struct matrix_load *x = a, *y = b;
    return (x->statement > y->statement) - (x->statement < y->statement);
}

static int by_need(const void *a, const void *b) {
    const struct matrix_load *x = a, *y = b;
    return x->needed_by == y->needed_by ? by_position(a, b) : x->needed_by > y->needed_by ? 1 : -1;
}

/* The first batch stays. No load can go past `end`. */
static void put_off_batches(struct burst *burst, struct editor *editor,
                            const struct statement *end) {
    struct matrix_load *loads = burst->loads.items;
    const uint32_t count = burst->loads.count;
    for (uint32_t i = 0; i < count; i++)
        loads[i].needed_by = loads[i].needed_by ? loads[i].needed_by : end;
    qsort(loads, count, sizeof *loads, by_need);
    for (uint32_t first = BATCH_LOADS; first < count; first += BATCH_LOADS) {
        const struct statement *place = loads[first].needed_by;
        const uint32_t size = MIN(count - first, BATCH_LOADS);
        /* In their old order, the loads of one operand stay together, and make one run. */
        qsort(loads + first, size, sizeof *loads, by_position);
        for (uint32_t i = first; i < first + size; i++) {
            const struct span span = loads[i].statement->span;
            edit_remove(editor, span);
            edit_insert_before(editor, place, "%.*s",
                               TEXT_ARGS(module_text(burst->body->module, span)));
        }
    }
}

void spill_order_loads(struct arena *arena, struct editor *editor, const struct body *body) {
    struct burst burst = {
        arena, body, .writers = NEW_ARRAY(arena, const struct statement *, body->register_count),
        .readers = NEW_ARRAY(arena, const struct statement *, body->register_count)};
    bool is_complete = false;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        const bool is_load = statement_is(statement, OP_LDMATRIX) && !statement->guarded &&
                             statement->operand_count == 2 && statement_address(statement) &&
                             statement->operands[0].kind == OPERAND_VECTOR;
        const bool is_passed = can_be_passed(&burst, statement);
        if (is_passed && statement->kind == STATEMENT_INSTRUCTION)
            is_complete |= note_needs(&burst, statement);
        if (!is_passed || (is_load && (is_complete || burst.loads.count == LONGEST_BURST))) {
            if (burst.loads.count > MOST_LOADS)
                put_off_batches(&burst, editor, statement);
            burst.loads.count = 0;
            is_complete = false;
        }
        if (is_load)
            add_load(&burst, statement);
    }
}
