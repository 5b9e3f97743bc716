/* One application of the rules to one module: what its threads share, and what each has. */
#ifndef PASSES_RULES_APPLICATION_H
#define PASSES_RULES_APPLICATION_H

#include "analysis/header_faults.h"
#include "parser/load.h"
#include "passes/rules/expansion.h"

#include <stdatomic.h>

/* A match, and the text that takes the place of `span`. */
struct hit {
    struct rule_match match;
    struct span span, drafted; /* the second is where the text lies while it is validated */
    const char *text;
    const struct mark *marks; /* these last only until the next function */
    uint32_t mark_count;
    bool is_opcode;
};

typedef VECTOR(struct hit) hit_vector;

struct function_hits {
    const struct hit *hits;
    uint32_t count;
    bool failed;
};

struct application {
    struct rules *rules;
    const struct module *module;
    struct rule_request request;
    bool writes;
    uint32_t generation, barrier_count;
    struct header_choice header;
    struct module context;               /* the module, with the rules' definitions declared too */
    const struct function **heads;       /* by definition; NULL for a variable */
    atomic_uint *first_users;            /* by definition: a function's index, or NO_INDEX */
    atomic_size_t written, excess_tries; /* see LIMIT_RULE_OUTPUT and LIMIT_RULE_TRIES */
    struct function_hits *by_function;   /* by function */
};

/* A rule whose opcode fits, with the captures of that. */
struct candidate {
    uint32_t rule;
    struct opcode_match match;
    const struct rule_value *frame;
    const struct opcode *respelled; /* cached, unless it depends on the guard */
    const struct rule_node *fault;
    const char *problem;
    bool is_over_limit;
};

struct candidates {
    const struct opcode *opcode;
    VECTOR(struct candidate) list;
    /* Positions in `list`. The rules that demand one name or integer are chained by it. */
    index_vector all, unkeyed;
    struct table first_by_key;
    uint32_t *next_by_key;
};

struct matcher {
    struct application *application;
    struct job *job; /* NULL on a worker, which only notes that a function failed */
    struct arena *lasting, *own, *per_function, *per_match;
    struct parser *parser;
    const struct function *function;
    hit_vector hits;
    hit_vector waiting; /* of the later instructions of a run, the last one first */
    bool failed;
    uint32_t fault_count;
    index_vector narrowed;
    struct table known;
    VECTOR(struct candidates *) opcodes;
};

/* apply.c */
struct matcher *matcher_new(struct application *application, struct arena *lasting,
                            struct arena *own);
/* Takes back the memory of the one before. */
struct expansion expansion_new(struct matcher *matcher, const struct statement *statement);
void report_fault(struct matcher *matcher, struct place place, const struct expansion *expansion);

/* candidates.c */
struct candidates *candidates_find(struct matcher *matcher, const struct opcode *opcode);
/* The candidates that the statement's operands may fit, in order. Valid until the next call. */
index_vector candidates_narrow(struct matcher *matcher, const struct candidates *candidates,
                               const struct statement *statement);

/* validate.c. Each sets matcher->failed. */
void validate_opcode(struct matcher *matcher, const struct hit *hit, const struct opcode *opcode);
/* All the other hits of matcher->function. */
void validate_hits(struct matcher *matcher);
/* A function of the rule file. */
void validate_definition(struct matcher *matcher, const struct function *head,
                         const struct expansion *expansion);
/* Refuses what a rule writes at `place`, with the words of header_lack. */
void report_header_lack(struct job *job, struct place place, const char *lack);
/* A text whose every diagnostic points at `place`. */
struct source *source_at(struct arena *arena, struct text text, struct place place);

/* definitions.c */
/* Names them, and makes application->context. False after an error. */
bool definitions_declare(struct matcher *matcher, struct editor *editor);
void definitions_emit(struct matcher *matcher, struct editor *editor);

#endif
