/* Finds the braces of a text, on all cores. The top level of a module is parsed by one thread,
 * which can then jump over each body without reading it. */
#ifndef PARSER_PRESCAN_H
#define PARSER_PRESCAN_H

#include "base/job.h"

struct prescan {
    const struct source *source;
    struct stretch *stretches;
    uint32_t count;
    bool is_plain;          /* no NUL, and nothing past ASCII */
    uint32_t stretch, next; /* where the next search starts */
};

struct prescan *prescan(const struct job *job, struct arena *arena, const struct source *source);
/* The offset after the '}' that closes the '{' at `open`, or NO_INDEX if only the lexer can tell.
 * `open` must rise from call to call. */
uint32_t prescan_block_end(struct prescan *scan, uint32_t open);

#endif
