/* What is done for bulk and tensor copies before the rules see them. */
#ifndef PASSES_LOWER_COPIES_H
#define PASSES_LOWER_COPIES_H

#include "analysis/threads/trace.h"
#include "passes/lower/lower.h"

/* A function that has copies to lower. */
struct copier {
    struct arena *arena; /* lasts as long as the work on this function */
    struct editor *editor;
    const struct aim *aim;
    const struct body *body;
    struct values values;
    const struct trace *trace; /* NULL unless it is a kernel with .reqntid and no calls */
    uint32_t threads;          /* of that block */
    const char *prefix;        /* of new registers and labels */
    struct copy_facts *facts;
};

struct statements {
    const struct statement *first, *end;
};

static inline struct statements copier_block(const struct copier *copier, uint32_t block) {
    const uint32_t *starts = copier->values.cfg.starts;
    return (struct statements){copier->body->statements + starts[block],
                               copier->body->statements + starts[block + 1]};
}

static inline uint32_t copier_block_of(const struct copier *copier,
                                       const struct statement *statement) {
    return copier->values.cfg.block_of[statement - copier->body->statements];
}

/* copies.c */
bool copier_has_copy(const struct copier *copier, struct statements code);
const char *copier_spell(const struct copier *copier, const struct operand *operand);
/* Sets what known(.name) gives in the rule for this copy. */
void copier_add_fact(const struct copier *copier, const struct statement *copy, const char *name,
                     uint32_t value);
/* Whether it is proved that all threads of a block reach the statement, or none. */
bool copier_block_reaches(const struct copier *copier, const struct statement *statement);
/* Whether the operand is the same in all of them. This needs the trace. */
bool copier_is_uniform(const struct copier *copier, const struct operand *operand);
/* `bar.sync 0;` */
bool copier_is_block_barrier(const struct copier *copier, const struct statement *statement);

/* hoisted_maps.c */
void copier_hoist_maps(const struct copier *copier);

/* idle_lanes.c */
void copier_recruit_idle_lanes(const struct copier *copier);

#endif
