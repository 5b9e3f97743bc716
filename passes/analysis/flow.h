/* Pointer flow: what each register may hold, across calls and through memory. */
#ifndef PASSES_ANALYSIS_FLOW_H
#define PASSES_ANALYSIS_FLOW_H

#include "passes/analysis/values.h"
#include "support/job.h"

/* What kind of address a value may be. A value is provably one of a set of kinds if its kinds are
 * not empty and lie within the set. */
enum address_kind {
    ADDRESS_GLOBAL = 1 << 0, /* in global or generic form, which are the same number */
    ADDRESS_SHARED = 1 << 1, /* these four are offsets within their space */
    ADDRESS_LOCAL = 1 << 2,
    ADDRESS_CONST = 1 << 3,
    ADDRESS_PARAM = 1 << 4,
    ADDRESS_GENERIC_SHARED = 1 << 5,
    ADDRESS_GENERIC_LOCAL = 1 << 6,
    ADDRESS_GENERIC_CONST = 1 << 7,
    ADDRESS_UNKNOWN = 1 << 8, /* an integer, or an address that we did not see being made */
    ADDRESS_MIXED = 1 << 9,   /* made from addresses in a way that we do not follow */
};

struct flow;

/* Analyses the whole module, in the job's arena. */
const struct flow *flow_of_module(struct job *job, const struct module *module);
/* The enum address_kind bits of an operand that `function` reads: a register, a symbol, a sum or
 * an address. */
uint32_t flow_kinds(const struct flow *flow, const struct function *function,
                    const struct operand *operand);
/* Adds notes that show how the operand came by its kinds. */
void flow_note_origin(struct job *job, const struct flow *flow, const struct function *function,
                      const struct operand *operand);

#endif
