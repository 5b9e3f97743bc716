/* Edits to tokens, instructions and statements. */
#include "ir/editor.h"

#include <string.h>

/* The search for the start of a line gives up after this many bytes, or a file that is one huge
 * line would take quadratic time. */
#define LOOK_BACK 256

/* The blanks that start the line of `offset`; false if that is over LOOK_BACK bytes away. */
static bool find_indentation(const struct source *source, uint32_t offset, struct text *blanks) {
    const uint32_t window = offset < LOOK_BACK ? offset : LOOK_BACK;
    const char *line = memrchr(source->text + offset - window, '\n', window);
    if (!line && window < offset)
        return false;
    line = line ? line + 1 : source->text;
    const size_t size = strspn(line, " \t"), room = (size_t)(source->text + offset - line);
    *blanks = (struct text){line, size < room ? size : room};
    return true;
}

/* Samples the functions, since a pass may make an editor for each of them. */
static struct text find_indent_unit(const struct module *module) {
    enum { MOST_SAMPLES = 256 };
    const uint32_t stride = module->function_count / MOST_SAMPLES + 1;
    for (uint32_t i = 0; i < module->function_count; i += stride) {
        const struct function *function = module->functions[i];
        struct text inner, outer;
        if (function->body.statement_count &&
            find_indentation(module->source, function->body.statements[0].span.start, &inner) &&
            find_indentation(module->source, function->header_span.start, &outer) &&
            inner.size > outer.size)
            return (struct text){inner.data + outer.size, inner.size - outer.size};
    }
    return text_of("\t");
}

struct editor *editor_new(struct arena *arena, const struct module *module) {
    struct editor *editor = NEW(arena, struct editor);
    editor->arena = editor->formatted.arena = editor->laid_out.arena = arena;
    editor->module = module;
    editor->overlap = NO_INDEX;
    return editor;
}

bool editor_has_edits(const struct editor *editor) {
    return editor->splices.count || editor->redeclarations.count;
}

void editor_take_over(struct editor *editor, const struct editor *last) {
    *editor = *last;
}

static void learn_layout(struct editor *editor) {
    const struct source *source = editor->module->source;
    const char *first = memchr(source->text, '\n', source->size < 65536 ? source->size : 65536);
    editor->line_end = first && first > source->text && first[-1] == '\r' ? "\r\n" : "\n";
    editor->indent_unit = find_indent_unit(editor->module);
}

/* Gives `text` the file's line ends, and the indentation of the line of `anchor`. */
static struct text lay_out(struct editor *editor, const char *text, uint32_t anchor) {
    if (!strchr(text, '\n'))
        return text_of(string_copy(editor->arena, text));
    if (!editor->line_end)
        learn_layout(editor);
    struct text indentation = editor->indent_unit;
    find_indentation(editor->module->source, anchor, &indentation);
    struct builder *out = &editor->laid_out;
    out->size = 0;
    for (const char *end; *(end = strchrnul(text, '\n')); text = end) {
        builder_append(out, (struct text){text, (size_t)(end - text)});
        builder_puts(out, editor->line_end);
        if (*++end != '\n')
            builder_append(out, indentation);
        for (; *end == '\t'; end++)
            builder_append(out, editor->indent_unit);
    }
    builder_puts(out, text);
    return (struct text){text_copy(editor->arena, builder_text(out)), out->size};
}

static void add_splice(struct editor *editor, struct splice splice) {
    splice.order = editor->splices.count;
    VECTOR_PUSH(editor->arena, &editor->splices, splice);
    editor->has_reshaped |= splice.tidy;
    editor->intact_outlines = NULL;
}

struct edit_batch editor_take_batch(struct editor *editor) {
    const uint32_t count = editor->splices.count;
    editor->splices.count = 0;
    return (struct edit_batch){
        arena_copy(editor->arena, editor->splices.items, count, sizeof(struct splice)), count};
}

void editor_add_batch(struct editor *editor, struct edit_batch batch) {
    for (uint32_t i = 0; i < batch.count; i++) {
        struct splice splice = batch.splices[i];
        splice.piece.text.data = text_copy(editor->arena, splice.piece.text);
        add_splice(editor, splice);
    }
}

/* Diagnostics about the new text will point to `anchor`. */
static void put(struct editor *editor, struct span span, const char *text, uint32_t anchor) {
    add_splice(editor,
               (struct splice){span, .piece = {lay_out(editor, text, anchor), .origin = anchor}});
}

/* The result lasts until the next call. */
PRINTF_LIKE(2, 0)
static const char *format_briefly(struct editor *editor, const char *format, va_list arguments) {
    editor->formatted.size = 0;
    builder_vprintf(&editor->formatted, format, arguments);
    return editor->formatted.data;
}

#define FORMAT_INTO(text)                                                                          \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    const char *const text = format_briefly(editor, format, arguments);                            \
    va_end(arguments)

void edit_put(struct editor *editor, struct span span, const char *text) {
    put(editor, span, text, span.start);
}

void edit_replace(struct editor *editor, struct span span, const char *format, ...) {
    FORMAT_INTO(text);
    put(editor, span, text, span.start);
}

void edit_remove(struct editor *editor, struct span span) {
    if (!span_is_empty(span))
        add_splice(editor, (struct splice){span, {{"", 0}, .origin = span.start}, .tidy = true});
}

void edit_absorb_inner(struct editor *editor) {
    editor->splices.items[editor->splices.count - 1].absorbs = true;
}

void edit_opcode(struct editor *editor, const struct statement *instruction, const char *format,
                 ...) {
    FORMAT_INTO(text);
    edit_put(editor, statement_opcode_span(editor->module, instruction), text);
}

void edit_mnemonic(struct editor *editor, const struct statement *instruction, const char *name) {
    edit_replace(editor, statement_opcode_word(editor->module, instruction, 0), "%s", name);
}

void edit_modifier(struct editor *editor, const struct statement *instruction, uint32_t index,
                   const char *modifier) {
    edit_put(editor, statement_opcode_word(editor->module, instruction, index + 1), modifier);
}

void edit_add_modifier(struct editor *editor, const struct statement *instruction, uint32_t index,
                       const char *modifier) {
    const uint32_t at = statement_opcode_word(editor->module, instruction, index).end;
    edit_replace(editor, (struct span){at, at}, "%s", modifier);
}

void edit_operand(struct editor *editor, const struct operand *operand, const char *format, ...) {
    FORMAT_INTO(text);
    put(editor, operand_span(operand), text, operand->start);
}

void edit_remove_operand(struct editor *editor, const struct statement *instruction,
                         uint32_t index) {
    const uint32_t comma = source_skip_trivia(editor->module->source,
                                              operand_span(&instruction->operands[index - 1]).end);
    put(editor, (struct span){comma, operand_span(&instruction->operands[index]).end}, "", comma);
}

void edit_insert_before(struct editor *editor, const struct statement *statement,
                        const char *format, ...) {
    FORMAT_INTO(text);
    const uint32_t at = statement->span.start;
    put(editor, (struct span){at, at}, text_format(editor->arena, "%s\n", text), at);
}

void edit_insert_after(struct editor *editor, const struct statement *statement, const char *format,
                       ...) {
    FORMAT_INTO(text);
    /* A comment that ends the statement's line stays with it. */
    const char *source = editor->module->source->text;
    uint32_t at = statement->span.end;
    const char *rest = source + at + strspn(source + at, " \t");
    if (rest[0] == '/' && rest[1] == '/') {
        at = (uint32_t)(strchrnul(rest, '\n') - source);
        at -= source[at - 1] == '\r';
    }
    put(editor, (struct span){at, at}, text_format(editor->arena, "\n%s", text),
        statement->span.start);
}

void edit_insert_at_top(struct editor *editor, const struct function *function, const char *format,
                        ...) {
    FORMAT_INTO(text);
    /* Just inside the brace, so that it precedes whatever is inserted before the first statement.
     */
    const uint32_t brace = function->body_span.start + 1;
    const uint32_t anchor =
        function->body.statement_count ? function->body.statements[0].span.start : brace;
    const char *source = editor->module->source->text;
    const char *rest = source + brace + strspn(source + brace, " \t");
    const bool joined = brace == anchor || (*rest != '\r' && *rest != '\n');
    put(editor, (struct span){brace, brace},
        text_format(editor->arena, "\n%s%s", text, joined ? "\n" : ""), anchor);
}

void edit_insert_copy(struct editor *editor, uint32_t offset, struct editor *inner,
                      struct span span) {
    const piece_vector pieces = editor_render(inner, span);
    const bool is_foreign = inner->module->source != editor->module->source;
    if (editor->overlap == NO_INDEX && inner->overlap != NO_INDEX)
        editor->overlap = is_foreign ? offset : inner->overlap;
    for (uint32_t i = 0; i < pieces.count; i++) {
        if (is_foreign && !pieces.items[i].from)
            pieces.items[i].from = inner->module->source;
        add_splice(editor, (struct splice){{offset, offset}, .piece = pieces.items[i]});
    }
}
