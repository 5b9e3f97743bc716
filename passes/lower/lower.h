/* --lower: replaces what a header lacks, by the rules in passes/lower/rules/ (docs/lowering.md). */
#ifndef PASSES_LOWER_LOWER_H
#define PASSES_LOWER_LOWER_H

#include "analysis/header_faults.h"
#include "analysis/values.h"
#include "passes/rules/rules.h"

#define FIRST_SM_WITH_CLUSTERS 90 /* and with tensor copies */

/* Instructions that share an opaque format, such as an mbarrier's. */
struct family {
    enum mnemonic mnemonic;
    const char *other_members; /* modifiers, as in cp.async.mbarrier.arrive; or NULL */
    const char *causes;        /* those of members that cannot keep the hardware's format */
    uint32_t first_sm, last_sm;
    uint32_t lowered_to; /* a target that has no member */
    const char *reason;
};

/* What copies.c has found out. */
struct copy_facts {
    struct arena *arena;
    struct table table;          /* by a copy's offset, and the name of the fact */
    const struct source *source; /* the text that those offsets are in */
};

/* What a module is lowered to. */
struct aim {
    struct header_choice header;
    const struct family *family; /* one that goes further than the header, or NULL */
    struct span cause;
    struct copy_facts copy_facts;
    bool spills; /* part of shared memory will be global, so lower what works only on the chip */
    bool spills_mbarriers; /* that part may hold one, so they must become counters */
};

/* One application of the rules. Its module is what the round before it wrote. */
struct round {
    const struct module *module;
    struct editor *editor;
    rule_match_vector matches;
};

/* An instruction of the input that cannot reach the target. */
struct obstacle {
    const struct function *function;
    const struct statement *statement;
    const char *reason; /* NULL if no rule matches it */
    uint32_t rule;      /* the one that refused it or that led nowhere; else NO_INDEX */
};

struct lowering {
    VECTOR(struct round) rounds; /* nothing is lacking after the last, unless there are obstacles */
    VECTOR(struct obstacle) obstacles;
};

/* chain.c */
/* What the instruction needs that the header lacks; its name is empty if there is nothing. */
struct feature lacking_feature(struct header_choice header, const struct function *function,
                               const struct statement *statement);
/* The aim's own header if that lacks the instruction, and else its family's. */
struct header_choice lacking_header(const struct aim *aim, const struct function *function,
                                    const struct statement *statement);
/* The first `own_count` rules are the user's. Reports only the faults of rules. */
struct lowering lower_instructions(struct job *job, struct rules *rules, uint32_t own_count,
                                   const struct module *module, struct aim aim);

/* families.c */
/* The module's first opcode with this mnemonic and modifier, or NULL. */
const struct opcode *lower_find_opcode(const struct module *module, enum mnemonic mnemonic,
                                       const char *modifier);
struct aim aim_for(const struct module *module, struct header_choice header);
/* The header that instructions of this opcode are lowered to. */
struct header_choice aim_header(const struct aim *aim, const struct opcode *opcode);

typedef bool aim_test(const struct aim *aim, const struct function *function,
                      const struct statement *statement);
/* The module's first instruction that passes the test, or NULL. */
const struct statement *aim_find(const struct aim *aim, const struct module *module,
                                 aim_test *test);
/* Whether the statement is an instruction that has to be lowered. */
aim_test aim_lacks;
/* Loads all such instructions into a module of outlines. */
const struct module *aim_load(const struct job *job, struct arena *arena,
                              const struct module *module, struct aim aim);
/* Refuses a module whose lowered objects could meet the hardware's format: those of the family in
 * another module, or a tensor map that the host made. */
void aim_validate(struct job *job, const struct module *module, const struct aim *aim);

/* scaled_mbarriers.c */
/* How many arrivals a real one must count as, for the hardware's mbarriers to count the module's
 * bytes after all. 0 if no number serves. */
uint32_t lower_arrival_weight(const struct job *job, const struct module *module,
                              const struct aim *aim);
/* Returns the module in which they do; NULL after an error. */
const struct module *lower_scale_mbarriers(struct job *job, const struct module *module,
                                           uint32_t weight);

/* copies.c */
/* The map of a tensor copy that is to be lowered, or NULL. */
const struct operand *aim_lowered_map(const struct aim *aim, const struct statement *statement);
/* Returns the edited module, and puts the facts about its copies in the aim. NULL after an error.
 */
const struct module *lower_prepare_copies(struct job *job, const struct module *module,
                                          struct aim *aim);
/* NO_INDEX if it is not known. The copy is in `source`, which was rewritten from that module. */
uint32_t copy_fact(const struct copy_facts *facts, const struct source *source,
                   const struct statement *copy, struct text name);

/* operands.c */
void lower_simplify_operands(struct job *job, const struct module *module, struct editor *editor,
                             const struct aim *aim);

/* prelude.c */
/* Reads the built-in rules and their macros. False after an error. */
bool lower_read_rules(struct job *job, struct rules *rules);

/* prepare.c */
/* Tells ptxas to save no registers for a second block, unless the kernel sets its own limit. */
void lower_allow_all_registers(struct editor *editor, const struct function *function);
void lower_prepare_wide_products(const struct module *module, struct editor *editor,
                                 const struct aim *aim);
/* Whether the module is for sm_1x, which flushes subnormals unasked, and the target does not. */
bool lower_loses_flush_to_zero(const struct module *module, struct target target);

/* pass.c */
/* The module with the editor's edits; NULL after an error. */
const struct module *lower_parse_edits(struct job *job, const struct module *module,
                                       struct editor *editor);
/* Returns the lowered module, or as much of it as could be; NULL if a rule is at fault. `editor` is
 * the pass's, and takes over the result. */
const struct module *lower_module(struct job *job, const struct module *module,
                                  struct editor *editor, struct aim aim);
/* The target that the options ask for, and the newest version that they allow. */
struct header_choice lowering_goal(struct job *job, const struct module *module);

/* bounds.c */
/* Dynamic shared memory starts at an address up to `last_start`. The result is NULL, which proves
 * nothing, if the function's bounds do not settle. */
const struct bounds *bounds_find(struct arena *arena, struct values values, uint32_t last_start);
/* The bytes that an access may touch, counted from the start of dynamic shared memory. Those before
 * it are static. It is empty if the access keeps to a static variable or to another space. */
struct extent {
    int64_t first, end;
};
struct extent bounds_extent(const struct bounds *bounds, const struct statement *access);
bool bounds_at_most(const struct bounds *bounds, const struct operand *number, uint64_t most);

/* spill.c */
/* The dynamic shared bytes to launch with: `requested`, unless --shared-bytes changed that. */
uint32_t spill_launch_bytes(const struct function *kernel, uint32_t requested);

#endif
