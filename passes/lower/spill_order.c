/* Triton loads all the fragments of a tile before its first product, and counts on ptxas to put
 * each load off until it is needed. ptxas cannot move a load across the branches of spill.rules,
 * and would run out of registers. So a long burst of ldmatrix is cut into batches here, each before
 * its first use. */
#include "passes/lower/spill.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_LOADS = 24,  /* in a burst that stays as it is; each fills up to four registers */
    BATCH_LOADS = 16, /* which wait for global memory together */
    LONGEST_BURST = 256,
};

struct matrix_load {
    const struct statement *statement;
    const struct statement *needed_by; /* the first that names a result; NULL until it is found */
};

struct burst {
    struct matrix_load loads[LONGEST_BURST];
    uint32_t count;
    bool is_complete; /* a result has been used, so the next load starts another */
};

static bool has_register(const struct operand *operand, uint32_t reg) {
    for (uint32_t i = 0; operand_is_compound(operand) && i < operand_count(operand); i++)
        if (has_register(&operand_items(operand)[i], reg))
            return true;
    return operand->kind == OPERAND_REGISTER && operand->value == reg;
}

/* Notes which loads the statement needs. Returns whether the others give the same after it. */
static bool pass_over(struct burst *burst, const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION)
        return statement->kind == STATEMENT_LOC;
    const bool is_harmless = statement_is(statement, OP_MMA) ||
                             statement_is(statement, OP_LDMATRIX) ||
                             statement->opcode->effects == EFFECT_RESULT;
    if (!is_harmless || !statement->operand_count)
        return false;
    for (int i = -statement->nested_count; i < (int)statement->operand_count; i++) {
        const struct operand *named = &statement->operands[i];
        for (uint32_t j = 0; named->kind == OPERAND_REGISTER && j < burst->count; j++) {
            struct matrix_load *load = &burst->loads[j];
            if (has_register(&load->statement->operands[1], named->value) &&
                has_register(statement->operands, named->value))
                return false;
            if (!load->needed_by && has_register(load->statement->operands, named->value)) {
                load->needed_by = statement;
                burst->is_complete = true;
            }
        }
    }
    return true;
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
static void put_off_batches(struct burst *burst, struct editor *editor, const struct module *module,
                            const struct statement *end) {
    struct matrix_load *loads = burst->loads;
    for (uint32_t i = 0; i < burst->count; i++)
        loads[i].needed_by = loads[i].needed_by ? loads[i].needed_by : end;
    qsort(loads, burst->count, sizeof *loads, by_need);
    for (uint32_t first = BATCH_LOADS; first < burst->count; first += BATCH_LOADS) {
        const struct statement *place = loads[first].needed_by;
        const uint32_t size = MIN(burst->count - first, BATCH_LOADS);
        /* In their old order, the loads of one operand stay together, and make one run. */
        qsort(loads + first, size, sizeof *loads, by_position);
        for (uint32_t i = first; i < first + size; i++) {
            const struct span span = loads[i].statement->span;
            edit_remove(editor, span);
            edit_insert_before(editor, place, "%.*s", TEXT_ARGS(module_text(module, span)));
        }
    }
}

void spill_order_loads(struct editor *editor, const struct body *body) {
    struct burst burst = {0};
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        const bool is_load = statement_is(statement, OP_LDMATRIX) && !statement->guarded &&
                             statement->operand_count == 2;
        if (!pass_over(&burst, statement) ||
            (is_load && (burst.is_complete || burst.count == LONGEST_BURST))) {
            if (burst.count > MOST_LOADS)
                put_off_batches(&burst, editor, body->module, statement);
            burst.count = 0;
            burst.is_complete = false;
        }
        if (is_load)
            burst.loads[burst.count++] = (struct matrix_load){statement, NULL};
    }
}
