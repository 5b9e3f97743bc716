/* --shared. Each group of functions is analysed and edited by itself, on any thread. Changes that
 * need a diagnostic are reported afterwards, in the order of the text. */
#ifndef PASSES_MEMORY_SHARED_CHANGES_H
#define PASSES_MEMORY_SHARED_CHANGES_H

#include "analysis/flow.h"
#include "passes/memory/accesses.h"
#include "passes/passes.h"

enum change_kind {
    CHANGE_NONE,
    /* Of an access. */
    CHANGE_TO_GENERIC,
    CHANGE_TO_SHARED,
    CHANGE_TO_SHARED_WITH_CVTA, /* its register holds a generic address */
    CHANGE_COPY_FALLBACK,
    /* Of a mov or a cvta. */
    CHANGE_TAKE_GENERIC,
    CHANGE_TO_MOVE,
    /* Only reported. */
    CHANGE_REFUSED,
    CHANGE_HANDED_OUT,
    CHANGE_IN_DOUBT,
};

struct change {
    enum change_kind kind;
    const struct function *function;
    const struct statement *statement;
    const struct operand *operand; /* that may hold the array's address */
    const char *refusal;
    const char *reason;        /* for --explain, once it is made; NULL if the text needed no edit */
    const struct trail *trail; /* how the address got there; NULL if no message will show it */
};

typedef VECTOR(struct change) change_vector;

/* ---- decide.c ---- */

struct decider {
    struct arena *arena, *scratch; /* for the trails, and for all else */
    struct known_forms *forms;
    const struct flow *flow;
    bool explains;
    uint32_t *webs;                  /* disjoint sets of nodes: see find_webs */
    bool *is_generic;                /* by web */
    const struct function *function; /* the one being visited */
    change_vector changes;
    bool loads; /* from the arrays, even by an instruction that needs no change */
};

void changes_decide(struct decider *decider);
/* In place of that, for the uses that sweep_finds_only_sums listed in decider->function. False if
 * one of them has no '.shared' form. */
bool changes_decide_for_sums(struct decider *decider, index_vector uses);
void changes_add(struct decider *decider, struct change change);

/* ---- half_patched.c ---- */

/* For a group whose arrays are all declared shared already: whether it uses one as global. */
bool shared_is_half_patched(struct decider *decider);

/* ---- changes.c ---- */

/* `temporaries` names a 32-bit and a 64-bit register that no function has. Returns whether any
 * change is left for changes_report. */
bool changes_apply(struct editor *editor, const char *const temporaries[2], change_vector changes);
/* Reports, explains, and writes the fallbacks of copies. `groups` has `count` lists. */
void changes_report(struct job *job, const struct module *module, struct editor *editor,
                    const change_vector *groups, uint32_t count);

#endif
