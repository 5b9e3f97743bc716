/* Name resolution, as ptxas does it: a variable is seen from its declaration to the end of its
 * scope, and a label in the whole of its scope. */
#ifndef PARSER_SCOPE_H
#define PARSER_SCOPE_H

#include "ir/module.h"

struct parser;

#define RECENT_RANGE_BITS 5

/* A range of registers that alone has its stem in sight. */
struct recent_range {
    uint32_t stem;                      /* as the lexer packs it; 0 if the entry is free */
    uint32_t symbol, range, first_slot; /* all of its slots are near */
};

struct scope {
    struct recent_range recent[1 << RECENT_RANGE_BITS];
    struct table indices; /* into `names` */
    VECTOR(struct name) names;
    VECTOR(struct binding) bindings; /* those in sight, innermost last */
    VECTOR(struct level) levels;     /* the open braces */
    VECTOR(struct forward_use) forward_uses;
    /* Each declared register has a slot, which gets an index in the body at its first use. */
    uint32_t slot_count, near_limit;
    index_vector near_slots;
    struct table far_slots;
};

void scope_open(struct parser *parser, struct span brace);
void scope_close(struct parser *parser);
/* Adds the symbol to the draft, and brings it into sight. */
void scope_declare(struct parser *parser, struct symbol symbol);
/* Fills in all but the stem, if the name's is that of such a range. */
bool scope_recall_range(struct parser *parser, struct text name, struct recent_range *recent);
/* Sets the kind and value of an operand, and OPERAND_SUFFIX if the name ends in one. */
void scope_resolve(struct parser *parser, struct text name, struct operand *operand);
/* Says where in the draft an OPERAND_FORWARD has come to rest. */
void scope_place_forward(struct parser *parser, uint32_t operand);
/* Resolves the forward uses, and the names in data. */
void scope_finish(struct parser *parser);
void scope_resolve_reference(struct parser *parser, struct reference *reference);

#endif
