/* Edits to a module. They are only recorded, in any order; the emitter then copies the source and
 * splices them in. Insertions at one place keep their order. Two different edits that overlap are
 * a bug in the pass, which the pipeline reports as an internal error.
 *
 * In new text, '\n' becomes the file's line end followed by the indentation of the place, and a
 * '\t' that starts a line becomes one more level of the file's indentation. */
#ifndef IR_EDIT_H
#define IR_EDIT_H

#include "ir/module.h"

struct editor;

struct editor *editor_new(struct arena *arena, const struct module *module);
bool editor_has_edits(const struct editor *editor);
/* For a pass that works in rounds: the module and the edits of `last` become the pass's result.
 * That module was rewritten from the editor's own. */
void editor_take_over(struct editor *editor, const struct editor *last);

/* A thread edits bodies with an editor of its own. It takes the edits of each work item out as a
 * batch, and the pass then adds the batches in order. */
struct edit_batch {
    const struct splice *splices;
    uint32_t count;
};
struct edit_batch editor_take_batch(struct editor *editor);
void editor_add_batch(struct editor *editor, struct edit_batch batch);

/* ---- Tokens, by a span from the IR. An empty span inserts. ---- */

void edit_replace(struct editor *editor, struct span span, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The same, but quicker, for a text that is ready. */
void edit_put(struct editor *editor, struct span span, const char *text);
/* Also removes the blanks after the span, and the whole line if that leaves it empty. */
void edit_remove(struct editor *editor, struct span span);
/* Call right after replacing or removing a span that is not empty, such as a whole function, to say
 * that other edits inside that span are meant to go with it. */
void edit_absorb_inner(struct editor *editor);

/* ---- Instructions ---- */

/* Replaces all of `ld.global.u32`. */
void edit_opcode(struct editor *editor, const struct statement *instruction, const char *format,
                 ...) PRINTF_LIKE(3, 4);
/* Replaces only its `ld`. */
void edit_mnemonic(struct editor *editor, const struct statement *instruction, const char *name);
/* Replaces a modifier, where `.global` has index 0; "" drops it. */
void edit_modifier(struct editor *editor, const struct statement *instruction, uint32_t index,
                   const char *modifier);
/* Inserts before modifier number `index`, or at the end if `index` is the number of modifiers. */
void edit_add_modifier(struct editor *editor, const struct statement *instruction, uint32_t index,
                       const char *modifier);
void edit_operand(struct editor *editor, const struct operand *operand, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Removes the operand and the comma before it, so `index` must not be 0. */
void edit_remove_operand(struct editor *editor, const struct statement *instruction,
                         uint32_t index);

/* ---- Statements. Replace or remove one by its span. ---- */

/* These insert whole lines. Give the text without its last '\n'. */
void edit_insert_before(struct editor *editor, const struct statement *statement,
                        const char *format, ...) PRINTF_LIKE(3, 4);
void edit_insert_after(struct editor *editor, const struct statement *statement, const char *format,
                       ...) PRINTF_LIKE(3, 4);
/* Before the first statement of a body that has one: the place for new declarations. */
void edit_insert_at_top(struct editor *editor, const struct function *function, const char *format,
                        ...) PRINTF_LIKE(3, 4);
/* Inserts at `offset` a copy of `span` with the edits of `inner`, an editor of any module.
 * Diagnostics about the copy point to the lines that it was copied from. */
void edit_insert_copy(struct editor *editor, uint32_t offset, struct editor *inner,
                      struct span span);

/* ---- Declarations. These can change just `b` in `.global .u32 a, b;`. If a name is declared
 * twice, call them for each. Edits inside a removed declaration go with it. ---- */

void edit_remove_symbol(struct editor *editor, const struct body *body,
                        const struct symbol *symbol);
/* `space` is ignored for a function. */
void edit_qualify_symbol(struct editor *editor, const struct body *body,
                         const struct symbol *symbol, enum linkage linkage, enum space space);
/* Changes the alignment of every name in the declaration. */
void edit_alignment(struct editor *editor, const struct variable *variable, uint32_t alignment);

/* `wanted`, or that with a number added: a name that no scope of the module has, and that this
 * editor has not given out before. */
const char *edit_fresh_name(struct editor *editor, const char *wanted);

/* ---- The emitter ---- */

/* The offset in the source at which two edits overlap, or NO_INDEX. */
uint32_t editor_find_overlap(struct editor *editor);
/* The edited text, as slices of the source and of the edits. */
text_vector emit_pieces(struct editor *editor);
/* The edited text in one piece, which remembers where each byte came from. The text is allocated in
 * `text_arena`; the rest, which diagnostics need for longer, in the editor's. */
const struct source *emit_source(struct editor *editor, struct arena *text_arena);
/* The same, but it destroys the old text, which an earlier emit_source must have made. */
const struct source *emit_source_consuming(struct editor *editor, struct arena *text_arena);
/* An excerpt of the edited text: without the instructions and labels that are far from any edit. */
const struct source *emit_excerpt(struct editor *editor, struct arena *text_arena);

#endif
