/* Calls to kernels. Either remedy leaves a call a call, and sends it to a private function that
 * stands in for the kernel: a copy of its body, or a stub that launches it. So guards, recursion
 * and calls from functions need no care of their own. */
#ifndef PASSES_CALLS_ENTRY_CALLS_PLAN_H
#define PASSES_CALLS_ENTRY_CALLS_PLAN_H

#include "analysis/flow.h"
#include "analysis/names.h"
#include "passes/passes.h"

/* In the order of the option's words. */
enum remedy { REMEDY_NONE, REMEDY_CLONE, REMEDY_LAUNCH };

/* Why a remedy does not apply; `why` is NULL if it does. */
struct call_obstacle {
    struct span span;
    const char *why;
};

/* What an argument needs before ptxas takes it for the stand-in's parameter. */
enum passing {
    PASS_AS_WRITTEN,
    PASS_REDECLARED, /* its .param variable is declared anew */
    PASS_STAGED,     /* it is stored to a new .param variable */
};

struct entry_call {
    const struct function *caller;
    const struct statement *statement;
    struct call call;
    enum passing *passing; /* by argument */
    struct call_obstacle mismatch;
    const struct symbol *mismatch_parameter; /* NULL if the call as a whole is at fault */
};

/* An .alias of a kernel. */
struct entry_alias {
    const struct statement *statement;
    const struct symbol *symbol;
    const struct function *kernel;
};

struct function_plan {
    uint32_t first_call, call_count; /* the calls that it makes, in plan->calls */
    /* The rest concerns kernels. */
    const struct function *first_caller;
    const char *stand_in;
    const char **hoisted; /* by symbol: the name of a variable that moved to module scope */
};

struct entry_plan {
    struct job *job;
    const struct module *module;
    struct known_forms *forms;
    struct editor *editor;
    VECTOR(struct entry_call) calls;
    VECTOR(struct entry_alias) aliases;
    struct function_plan *functions;  /* by index */
    const struct flow *flow;          /* NULL until plan_flow is called */
    struct table debug_names;         /* what debug data names inside functions */
    struct renaming hoisted;          /* the variables that moved to module scope */
    struct table *with_local_atomics; /* the functions whose atomics may now be on the stack */
};

/* ---- plan.c ---- */

/* False if the module neither calls nor aliases a kernel. */
bool plan_find(struct entry_plan *plan, struct job *job, const struct module *module);
/* The module-level statement that declares a function. */
const struct statement *plan_declaration(const struct function *function);

/* ---- arguments.c ---- */

/* Fills in how each call of one function passes its arguments, or why it cannot. */
void arguments_match(struct entry_plan *plan, const struct function *caller);
/* Sends the calls that `caller` makes to the stand-ins, in its own text or in a copy. */
void arguments_redirect_calls(struct entry_plan *plan, struct editor *editor,
                              const struct function *caller);
/* ".func NAME(PARAMETERS)" for a kernel's stand-in. With a `prefix`, the parameters are numbered
 * after it; otherwise they keep their names. */
const char *arguments_stand_in_header(struct entry_plan *plan, const struct function *kernel,
                                      const char *prefix);

/* Appends the lines that copy the .param variable `from` to `[to+offset]`, through the 64-bit
 * register `word`, with accesses as wide as the alignment allows. */
struct parameter_copy {
    const char *line_start, *word, *from, *store, *to;
    uint64_t offset, size;
    uint32_t alignment;
};
void arguments_copy(struct builder *out, struct parameter_copy copy);

/* ---- obstacles.c ---- */

/* By function index: why each kernel that is called cannot take the remedy. */
const struct call_obstacle *obstacles_find(struct entry_plan *plan, enum remedy remedy);
/* The option applies to the whole module, so one obstacle is enough to refuse it. */
struct call_obstacle obstacles_first_for_clone(struct entry_plan *plan);
/* Warns of an `exit` that may run. LLVM puts one that cannot after each trap and failure handler.
 */
void obstacles_warn_of_exit(const struct entry_plan *plan, const struct function *kernel);

/* ---- pass.c ---- */

/* Reports each call and alias, with the remedies. True if a clone would serve. */
bool entry_calls_reject(struct entry_plan *plan);

/* ---- spaces.c ---- */

const struct flow *plan_flow(struct entry_plan *plan);
/* By function index: a cloned kernel that is this function or may call it, or else NO_INDEX. The
 * two functions below need this to have run. */
const uint32_t *spaces_cloned_callers(struct entry_plan *plan);
/* An access that may get an address which is not global, and has no other form. */
struct call_obstacle spaces_find_obstacle(const struct entry_plan *plan,
                                          const struct function *function);
/* Makes global accesses generic where a caller may now pass a shared or local address, and turns
 * read-only loads into ordinary ones. */
void spaces_generalize(const struct entry_plan *plan, struct editor *editor,
                       const struct function *function);

/* ---- copy.c ---- */

/* Inserts after the kernel a .func with its body. */
void copy_as_function(struct entry_plan *plan, const struct function *kernel);
/* Inserts after the kernel a private twin with the portable layout, and returns its name. */
const char *copy_as_portable_kernel(struct entry_plan *plan, const struct function *kernel);
void copy_for_aliases(struct entry_plan *plan);
/* Makes debug data follow the variables that the functions above moved. */
void copy_rename_in_debug_data(struct entry_plan *plan);

/* ---- launch.c ---- */

/* Reports what forbids the launches, or else inserts a stub after each kernel that is called. */
void launch_insert_stubs(struct entry_plan *plan);

#endif
