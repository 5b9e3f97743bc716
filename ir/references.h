/* Debug data may add a number to a name, or subtract two names; the IR keeps only the names. */
#ifndef IR_REFERENCES_H
#define IR_REFERENCES_H

#include "ir/module.h"

/* The `wanted` operator after a debug reference; empty if anything else follows. */
static inline struct span reference_operator(const struct module *module,
                                             const struct reference *reference, char wanted) {
    uint32_t at = source_skip_trivia(module->source, reference->name.end);
    return (struct span){at, at + (module->source->text[at] == wanted)};
}

/* Whether this and the next reference of `body` are `first-second`. */
static inline bool reference_is_minuend(const struct body *body,
                                        const struct reference *reference) {
    struct span minus = reference_operator(body->module, reference, '-');
    return !span_is_empty(minus) && reference + 1 < body->references + body->reference_count &&
           reference[1].name.start == source_skip_trivia(body->module->source, minus.end);
}

#endif
