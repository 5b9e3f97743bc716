/* --shared. Every value that may be the array is held in one of two forms: a shared offset, which
 * is what native code uses, or a generic address, which is right whatever the program does with it.
 * Values that meet must agree, so the form is chosen for each web of them. Other pointers need no
 * change, because a global address is its own generic address. */
#ifndef PASSES_SHARED_REPAIR_H
#define PASSES_SHARED_REPAIR_H

#include "analysis/flow.h"
#include "passes/passes.h"

/* The repair of one group of functions. */
struct repair {
    struct job *job;
    struct editor *editor;
    const struct module *module;
    const struct flow *flow;
    uint32_t *webs;   /* disjoint sets of nodes */
    bool *is_generic; /* by web */
    const struct function *function;
    const char *temporaries[2]; /* the 32-bit and the 64-bit register for conversions, or NULL */
    uint32_t temporary_sizes;   /* in bytes, ORed: those that this function has declared */
};

/* An address operand, seen through the analysis. */
struct access {
    const struct statement *statement;
    const struct operand *address;
    enum space space;
    uint32_t facts;
    uint32_t node; /* NO_INDEX if the brackets name the variable itself */
};

enum verdict { VERDICT_UNTOUCHED, VERDICT_SHARED, VERDICT_GENERIC, VERDICT_REFUSED };

/* forms.c */
void forms_start(struct repair *repair, struct arena *arena);
void forms_require_generic(struct repair *repair, uint32_t node);
bool forms_is_generic(const struct repair *repair, uint32_t node);
/* Declares, if need be, a register of that size for use within one instruction's repair. */
const char *forms_temporary(struct repair *repair, uint32_t bytes);

/* accesses.c */
/* Whether it would go wrong with the array in shared memory, as the text stands. */
bool access_is_broken(const struct access *access);
/* `refusal` is set with VERDICT_REFUSED. */
enum verdict access_verdict(const struct access *access, const char **refusal);
void access_repair(struct repair *repair, const struct access *access, enum verdict verdict);

/* pointers.c: the instructions that make, convert or hand on an address. */
bool pointer_is_broken(const struct repair *repair, const struct statement *statement);
void pointer_judge(struct repair *repair, const struct statement *statement);
void pointer_repair(struct repair *repair, const struct statement *statement);

/* repair.c */
void repair_group(struct repair *repair, struct arena *arena, bool changes_space);
void repair_refuse(const struct repair *repair, const struct statement *statement,
                   const struct operand *operand, const char *why);
void repair_explain(const struct repair *repair, const struct statement *statement,
                    const struct operand *operand, const char *what);

/* overlap.c */
void warn_of_overlap(struct job *job, const struct flow_plan *plan);

#endif
