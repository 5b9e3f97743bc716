/* Reaching definitions, in SSA form: each read of a register sees exactly one value. */
#ifndef ANALYSIS_VALUES_H
#define ANALYSIS_VALUES_H

#include "analysis/cfg.h"
#include "analysis/solver.h"

enum value_kind {
    VALUE_ENTRY, /* what the register held on entry: a .reg parameter, or nothing */
    VALUE_WRITE, /* what an instruction writes, when it runs */
    VALUE_MERGE, /* one of its inputs: where paths join, or after a guarded or partial write */
};

struct value {
    enum value_kind kind;
    uint32_t reg;
    /* The instruction of a write, or of the merge after a guarded or partial one. A merge of
     * paths has the first statement of its block, which is statement_count for the exit. */
    uint32_t statement;
    bool joins_paths;
    uint32_t first_input, input_count; /* in values->inputs */
};

/* A register that only one instruction writes has that value wherever it is read, even where it
 * could still be unwritten. Merges exist only where something reads them. In a function that would
 * need quadratically many, a merge may also list writes that cannot reach it. */
struct values {
    const struct function *function;
    struct cfg cfg;
    const struct value *items;
    uint32_t count;
    const uint32_t *inputs;
    const uint32_t *read, *written; /* by operand: see below */
    const uint32_t *returned; /* by result: the value of a .reg one at the exit, or NO_INDEX */
};

struct values values_build(struct arena *arena, const struct function *function);
/* Links each merge to its inputs, in a graph whose nodes from `first_node` on are the values. */
void values_link_merges(const struct values *values, struct graph *graph, uint32_t first_node);

/* The value that a register operand reads; NO_INDEX if it is no register, or is only written. */
static inline uint32_t value_read(const struct values *values, const struct operand *operand) {
    return values->read[operand - values->function->body.operands];
}

/* The VALUE_WRITE that a register operand receives, or NO_INDEX. */
static inline uint32_t value_written(const struct values *values, const struct operand *operand) {
    return values->written[operand - values->function->body.operands];
}

/* The instruction that alone gives a register operand its value, or NULL. */
static inline const struct statement *value_writer(const struct values *values,
                                                   const struct operand *operand) {
    const uint32_t value = operand->flags ? NO_INDEX : value_read(values, operand);
    return value != NO_INDEX && values->items[value].kind == VALUE_WRITE
               ? &values->function->body.statements[values->items[value].statement]
               : NULL;
}

#endif
