/* The known faults of ptxas, by release. docs/ptxas-faults.md says how each was measured. */
#ifndef PASSES_WORKAROUNDS_FAULTS_H
#define PASSES_WORKAROUNDS_FAULTS_H

#include "passes/passes.h"

/* Those before FAULT_UNIFORM_ARGUMENT have a rule each in faults.rules, in this order. */
enum ptxas_fault {
    FAULT_BULK_NAME,
    FAULT_BULK_SIZE,
    FAULT_SHORT_ABS,
    FAULT_SHORT_NEG,
    FAULT_SHORT_SUB,
    FAULT_PACKED_ADD,
    FAULT_UNIFORM_ARGUMENT, /* see passes/calls/standard_calls.c */
};

/* For a release such as 1300, or 0 if it is not known. */
bool ptxas_has_fault(uint32_t release, enum ptxas_fault fault);
/* The module without what a compiler would miscompile, for ptxfix to compile; NULL after an error.
 * That compiler is the ptxas at hand, or else a driver's, which may have any fault. */
const struct module *workarounds_for_compiler(struct job *job, const struct module *module,
                                              bool is_driver);
/* For `check`: reports the first instruction that meets each fault. */
void check_ptxas_faults(struct job *job, const struct module *module);

#endif
