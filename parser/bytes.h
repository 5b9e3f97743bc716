/* What comes before the lexer: is this PTX at all, and is it in bytes that ptxas takes? */
#ifndef PARSER_BYTES_H
#define PARSER_BYTES_H

#include "ir/module.h"
#include "parser/prescan.h"

struct clean_text {
    const struct source *source; /* ASCII without NULs, with the lines of the original */
    const struct byte_fault *faults;
    uint32_t fault_count;
    struct prescan *scan; /* of the source, or NULL */
};

/* False after an error. */
bool bytes_clean(struct job *job, struct arena *arena, const struct source *given,
                 struct clean_text *clean);

/* Each reports a file of another kind, with the way to get PTX from it, and is then true. */
bool foreign_binary(struct job *job, const struct source *source);
bool foreign_text(struct job *job, const struct source *source);

#endif
