/* Immutable source text, and the way back from rewritten text to the user's own. */
#ifndef BASE_SOURCE_H
#define BASE_SOURCE_H

#include "base/text.h"

/* Bytes [start, end). An absent token is an empty span. */
struct span {
    uint32_t start, end;
};

/* One entry of a source map. The rewritten text from `start` to the next segment was copied from
 * offset `origin` of the parent or, unless `copied`, is new text that a pass put there. */
struct segment {
    uint32_t start, origin;
    bool copied;
    const struct source *from; /* another module's text in place of the parent, or NULL */
};

#define STANDARD_INPUT_NAME "<stdin>"

struct source {
    const char *name;
    const char *text; /* text[size] is NUL */
    uint32_t size;
    const struct source *parent; /* what this was rewritten from; NULL for the user's own text */
    const struct segment *segments;
    uint32_t segment_count;
    struct text mapping; /* the text again, if it is a mapped file */
};

/* Where a diagnostic points. */
struct place {
    const struct source *source;
    struct span span;
};

#define NOWHERE ((struct place){0})

/* The file as a whole, with no line. */
static inline struct place place_of_file(const struct source *source) {
    return (struct place){source, {NO_INDEX, NO_INDEX}};
}

static inline bool span_is_empty(struct span span) {
    return span.start == span.end;
}

static inline struct text source_text(const struct source *source, struct span span) {
    return (struct text){source->text + span.start, span.end - span.start};
}

/* A user's own text, which is NUL-terminated. Nothing is copied. */
struct source *source_new(struct arena *arena, const char *name, struct text text);
const struct segment *source_segment_at(const struct source *source, uint32_t offset);
/* Where a byte of a rewritten text came from in its parent. */
uint32_t source_parent_offset(const struct source *source, uint32_t offset);
/* The same place in the user's own text. */
struct place place_origin(struct place place);
/* Whether any rewrite changed the text of the place. */
bool place_is_edited(struct place place);
/* The line around `offset`, without its line end. */
struct span source_line_at(const struct source *source, uint32_t offset);

#endif
