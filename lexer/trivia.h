/* Stepping over PTX's comments, strings and white space without making tokens. */
#ifndef LEXER_TRIVIA_H
#define LEXER_TRIVIA_H

#include "base/source.h"

#include <string.h>

/* The bytes at which a walk over a block has to stop and look. */
#define BRACES_AND_OPAQUE "{}/\"#@"

/* Skips the comment, string or line-long token that starts at `at`. If none does, skips one byte.
 */
static inline const char *skip_opaque(const char *at) {
    if (at[0] == '#' || (at[0] == '/' && at[1] == '/') || (at[0] == '@' && at[1] == '@'))
        return strchrnul(at, '\n');
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : strchr(at, '\0');
    }
    const char *quote = at[0] == '"' ? strchr(at + 1, '"') : NULL;
    return quote ? quote + 1 : at + 1;
}

/* The first offset from `offset` on that is neither white space nor in a comment. */
static inline uint32_t source_skip_trivia(const struct source *source, uint32_t offset) {
    for (const char *at = source->text + offset;; at = skip_opaque(at)) {
        at += strspn(at, " \t\r\n\f\x1a");
        if (at[0] != '#' && !(at[0] == '/' && (at[1] == '/' || at[1] == '*')))
            return (uint32_t)(at - source->text);
    }
}

#endif
