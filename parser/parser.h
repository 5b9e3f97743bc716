/* From bytes to the IR. Syntax errors are reported here. Undeclared and repeated names are only
 * recorded in the IR, for `check`, so that an excerpt can still be rewritten. */
#ifndef PARSER_PARSER_H
#define PARSER_PARSER_H

#include "base/job.h"
#include "ir/module.h"

/* Asks an outline to keep every instruction of some opcodes, which spares loading them later.
 * `wants` is called on many threads at once. */
struct opcode_filter {
    bool (*wants)(void *context, const struct opcode *opcode);
    void *context;
};

#define ONLY_OUTLINES ((struct opcode_filter){0})

/* Parses what a user gave: names other kinds of file, and cleans the bytes that ptxas refuses.
 * `bytes` is NUL-terminated; it and `name` outlive the module, which lives in `arena`. NULL after
 * an error. */
const struct module *parse_bytes(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes);
/* The same, but the bodies are outlines, and the bytes may be a mapping (see mapping.h). */
const struct module *parse_file(struct job *job, struct arena *arena, const char *name,
                                struct text bytes, bool is_mapped, struct opcode_filter filter);
/* Parses text that is known to be clean, such as the emitter's. */
const struct module *parse_source(struct job *job, struct arena *arena,
                                  const struct source *source);
/* The same, but the bodies are outlines. `earlier` is the intact_outlines of the editor that made
 * the source, or NULL. What it omits is not read again, and it must outlive the result, which
 * shares its opcodes. */
const struct module *parse_outline(struct job *job, struct arena *arena,
                                   const struct source *source, const struct module *earlier);

/* A parser of single bodies, for one thread. It reuses the opcodes that `module` has decoded. */
struct parser *parser_for_bodies(struct arena *arena, const struct module *module);
/* Parses function->body_span of module->source into function->body, of which it keeps only the
 * parameters. Returns NULL, or the first syntax error. */
const char *parse_new_body(struct parser *parser, struct arena *arena, const struct module *module,
                           struct function *function, struct span *where);

/* The token at `span` with the dots and dashes that follow, as in the illegal name `.L.my-str`. */
struct span parser_whole_name(const char *text, struct span span);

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
