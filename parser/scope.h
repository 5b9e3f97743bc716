/* Name resolution, as ptxas does it: a variable is seen from its declaration to the end of its
 * scope, and a label in the whole of its scope. */
#ifndef PARSER_SCOPE_H
#define PARSER_SCOPE_H

#include "ir/module.h"

struct parser;

#define RECENT_RANGE_BITS 5

/* A cache entry for a declaration such as `.reg .b32 %r<9>`, whose stem is `%r`. It is made only if
 * no other name in scope, such as a separate `%r3`, has that stem. */
struct recent_range {
    uint32_t stem;                      /* as the lexer packs it; 0 if the entry is free */
    uint32_t symbol, range, first_slot; /* all of its slots are in near_slots */
};

struct scope {
    struct recent_range recent[1 << RECENT_RANGE_BITS];
    struct table indices; /* into `names` */
    VECTOR(struct name) names;
    VECTOR(struct visible_name) bindings; /* those in scope, innermost last */
    VECTOR(struct level) levels;          /* the open braces */
    VECTOR(struct forward_use) forward_uses;
    /* Each declared register has a slot, which gets an index in the body at its first use.
     * Slots below near_limit are in an array. The rest are in a hash table, so that `%r<1000000>`
     * in a short function costs nothing. */
    uint32_t slot_count, near_limit;
    index_vector near_slots;
    struct table far_slots;
};

void scope_open(struct parser *parser, struct span brace);
void scope_close(struct parser *parser);
/* Adds the symbol to the draft, and makes it visible in the current scope. */
void scope_declare(struct parser *parser, struct symbol symbol);
/* For a name such as `%r3`, fills in the cache entry, except its stem. False if it cannot be
 * cached. */
bool scope_recall_range(struct parser *parser, struct text name, struct recent_range *recent);
/* Sets the kind and value of an operand, and OPERAND_SUFFIX if the name ends in one. */
void scope_resolve(struct parser *parser, struct text name, struct operand *operand);
/* Records an OPERAND_FORWARD's final index in the draft, for scope_finish to patch. */
void scope_place_forward(struct parser *parser, uint32_t operand);
/* Resolves the forward uses, and the names in data. */
void scope_finish(struct parser *parser);
void scope_resolve_reference(struct parser *parser, struct reference *reference);

#endif
