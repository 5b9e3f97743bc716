/* From bytes to the IR. Syntax errors are reported here. Undeclared and repeated names are only
 * recorded in the IR, for `check`, so that an excerpt can still be rewritten. */
#ifndef PARSER_PARSER_H
#define PARSER_PARSER_H

#include "base/job.h"
#include "parser/sieve.h"

/* Parses what a user gave: names other kinds of file, and cleans the bytes that ptxas refuses.
 * `bytes` is NUL-terminated; it and `name` outlive the module, which lives in `arena`. NULL after
 * an error. */
const struct module *parse_bytes(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes);
/* The same, for bytes that may be a mapping (see mapping.h). */
const struct module *parse_file(struct job *job, struct arena *arena, const char *name,
                                struct text bytes, bool is_mapped, struct sieve sieve);
/* Parses text that is known to be clean, such as the emitter's. */
const struct module *parse_source(struct job *job, struct arena *arena,
                                  const struct source *source);
/* The same, through a sieve. */
const struct module *parse_abridged(struct job *job, struct arena *arena,
                                    const struct source *source, struct sieve sieve);
/* `module` itself or, if it is abridged, a whole one in the job's arena. */
const struct module *module_in_full(struct job *job, const struct module *module);

/* For new text of single functions, on any one thread. It keeps the opcodes that it has seen. */
struct parser *parser_for_bodies(struct arena *arena);
/* Parses function->body_span of module->source into a body that holds only its parameters so far.
 * Returns NULL, or the first syntax error. */
const char *parse_new_body(struct parser *parser, struct arena *arena, const struct module *module,
                           struct function *function, struct span *where);

/* The token at `span` with the dots and dashes that follow, as in the illegal name `.L.my-str`. */
struct span whole_name(const char *text, struct span span);

/* One scalar of an initializer. */
struct initial_value {
    uint64_t index;         /* counts scalars from the variable's start; may lie past its end */
    enum operand_kind kind; /* OPERAND_INTEGER, OPERAND_F32 or OPERAND_F64 */
    uint64_t bits;
    const struct reference *reference; /* instead of the bits, or NULL */
};

/* Initializers can be huge, so the IR keeps only their references. This reads one again. */
void parse_initializer(struct arena *arena, const struct body *body,
                       const struct variable *variable,
                       void (*visit)(void *context, const struct initial_value *value),
                       void *context);

#endif
