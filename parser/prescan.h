/* A first look at every byte, on all cores. It spares the parse of the module's own level, which
 * has only one thread, from reading the bodies. */
#ifndef PARSER_PRESCAN_H
#define PARSER_PRESCAN_H

#include "base/job.h"

struct prescan {
    const struct source *source;
    struct stretch *stretches;
    uint32_t count;
    bool is_plain;          /* no NUL, and nothing past ASCII */
    uint32_t stretch, next; /* the first brace that has not been asked about */
};

struct prescan *prescan(const struct job *job, struct arena *arena, const struct source *source);
/* The offset after the '}' that closes the '{' at `open`, or NO_INDEX if only the lexer can tell.
 * Each call asks about a later one. */
uint32_t prescan_block_end(struct prescan *scan, uint32_t open);

#endif
