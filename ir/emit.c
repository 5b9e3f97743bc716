/* The emitter: clean runs of the source, with the edits spliced between them. */
#include "base/mapping.h"
#include "ir/editor.h"

#include <stdlib.h>
#include <string.h>

/* By position. At one place insertions come first, then the widest replacement. */
static int by_position(const void *left, const void *right) {
    const struct splice *a = left, *b = right;
    if (a->span.start != b->span.start)
        return a->span.start < b->span.start ? -1 : 1;
    if (a->span.end == b->span.end && a->absorbs != b->absorbs && !span_is_empty(a->span))
        return a->absorbs ? -1 : 1;
    if (a->span.end == b->span.end)
        return a->order < b->order ? -1 : 1;
    if (span_is_empty(a->span) || span_is_empty(b->span))
        return span_is_empty(a->span) ? -1 : 1;
    return a->span.end > b->span.end ? -1 : 1;
}

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

/* Widens a removal over its blanks, and its lines if it has them to itself, within `room`. */
static struct span widen(const struct source *source, struct span span, struct span room) {
    const char *text = source->text;
    uint32_t start = span.start, end = span.end;
    while (start > room.start && is_blank(text[start - 1]))
        start--;
    while (end < room.end && is_blank(text[end]))
        end++;
    const uint32_t line_end = end + (text[end] == '\r');
    if (text[line_end] != '\n' || line_end >= room.end)
        return (struct span){span.start, end};
    const bool alone = start == 0 || text[start - 1] == '\n';
    return (struct span){start, alone ? line_end + 1 : end};
}

/* The output so far. Text that is only to be written needs no origins, which take twice the room.
 */
struct rendering {
    bool keeps_origins;
    piece_vector pieces;
    text_vector texts;
};

static void add_piece(struct editor *editor, struct rendering *out, struct piece piece) {
    if (piece.text.size && out->keeps_origins)
        VECTOR_PUSH(editor->arena, &out->pieces, piece);
    else if (piece.text.size)
        VECTOR_PUSH(editor->arena, &out->texts, piece.text);
}

static void add_copy(struct editor *editor, struct rendering *out, struct span span) {
    add_piece(editor, out,
              (struct piece){module_text(editor->module, span), span.start, true, NULL});
}

static bool is_repeat(const struct splice *a, const struct splice *b) {
    return a->span.start == b->span.start && a->span.end == b->span.end &&
           text_equal(a->piece.text, b->piece.text);
}

/* Sorts the splices, and drops those that are absorbed or only repeat another. */
uint32_t editor_find_overlap(struct editor *editor) {
    editor_settle_declarations(editor);
    struct splice *splices = editor->splices.items;
    if (editor->splices.count == editor->sorted_count)
        return editor->overlap;
    uint32_t in_order = 1;
    while (in_order < editor->splices.count &&
           by_position(&splices[in_order - 1], &splices[in_order]) < 0)
        in_order++;
    if (in_order < editor->splices.count)
        qsort(splices, editor->splices.count, sizeof *splices, by_position);
    uint32_t kept = 1;
    for (uint32_t i = 1; i < editor->splices.count; i++) {
        const struct splice *last = &splices[kept - 1], *next = &splices[i];
        if (next->span.start >= last->span.end) {
            splices[kept] = *next;
            splices[kept].order = kept;
            kept++;
        } else if (!(last->absorbs && next->span.end <= last->span.end) && !is_repeat(last, next)) {
            editor->overlap = editor->overlap == NO_INDEX ? next->span.start : editor->overlap;
        }
    }
    splices[0].order = 0;
    editor->splices.count = editor->sorted_count = kept;
    return editor->overlap;
}

static void render(struct editor *editor, struct span span, struct rendering *out) {
    editor_find_overlap(editor);
    const struct splice *splices = editor->splices.items;
    const uint32_t count = editor->splices.count;
    uint32_t cursor = span.start;
    for (uint32_t i = 0; i < count;) {
        const struct splice *splice = &splices[i++];
        if (splice->span.start < span.start || splice->span.end > span.end) {
            /* An edit that is partly in a copied span can be neither made nor left out. */
            if (splice->span.start < span.end && splice->span.end > span.start &&
                (splice->span.start > span.start || splice->span.end < span.end))
                editor->overlap = splice->span.start;
            continue;
        }
        const uint32_t next =
            i < count && splices[i].span.start < span.end ? splices[i].span.start : span.end;
        const struct span gone =
            splice->tidy ? widen(editor->module->source, splice->span, (struct span){cursor, next})
                         : splice->span;
        add_copy(editor, out, (struct span){cursor, gone.start});
        add_piece(editor, out, splice->piece);
        cursor = gone.end;
    }
    add_copy(editor, out, (struct span){cursor, span.end});
}

piece_vector editor_render(struct editor *editor, struct span span) {
    struct rendering out = {.keeps_origins = true};
    render(editor, span, &out);
    return out.pieces;
}

static piece_vector render_all(struct editor *editor) {
    return editor_render(editor, (struct span){0, editor->module->source->size});
}

text_vector emit_pieces(struct editor *editor) {
    struct rendering out = {0};
    VECTOR_RESERVE(editor->arena, &out.texts, (size_t)2 * editor->splices.count + 1);
    render(editor, (struct span){0, editor->module->source->size}, &out);
    return out.texts;
}

static bool is_own_copy(const struct piece *piece) {
    return piece->copied && !piece->from;
}

static const struct source *join(struct editor *editor, piece_vector pieces,
                                 struct arena *text_arena) {
    struct segment *segments = NEW_ARRAY(editor->arena, struct segment, pieces.count + 1);
    size_t size = 0;
    for (uint32_t i = 0; i < pieces.count; i++) {
        const struct piece *piece = &pieces.items[i];
        segments[i] = (struct segment){(uint32_t)size, piece->origin, piece->copied, piece->from};
        size += piece->text.size;
    }
    /* Spans are 32 bits wide. */
    if (size > INT32_MAX)
        arena_fail(editor->arena);
    char *text = arena_alloc_uninitialized(text_arena, size + 1, 1);
    const struct source *parent = editor->module->source;
    for (uint32_t i = 0; i < pieces.count; i++)
        memcpy(text + segments[i].start, pieces.items[i].text.data, pieces.items[i].text.size);
    text[size] = '\0';

    struct source *source = NEW(editor->arena, struct source);
    *source =
        (struct source){parent->name, text,     (uint32_t)size,
                        parent,       segments, .segment_count = pieces.count ? pieces.count : 1};
    return source;
}

const struct source *emit_source(struct editor *editor, struct arena *text_arena) {
    const struct source *source = join(editor, render_all(editor), text_arena);
    /* From here on, only diagnostics read the old text. */
    mapping_release(source->parent->mapping, source->parent->mapping);
    return source;
}

/* How many statements from `first` on, and before `end`, can be left out together: an instruction,
 * a label, or a short scope such as inline assembly makes. */
static ptrdiff_t count_dispensable(const struct statement *first, const struct statement *end) {
    enum { LONGEST_SCOPE = 32 };
    if (first->kind != STATEMENT_OPEN)
        return first->kind <= STATEMENT_LABEL || first->kind == STATEMENT_LOC;
    for (ptrdiff_t i = 1, depth = 1; i < LONGEST_SCOPE && first + i < end; i++) {
        depth += (first[i].kind == STATEMENT_OPEN) - (first[i].kind == STATEMENT_CLOSE);
        if (depth == 0)
            return i + 1;
    }
    return 0;
}

/* Adds the part of `rest` up to the last run of instructions that is left out, and returns where
 * that ends. The statements at either end stay, as the edit beside them may be part of them. What
 * lies between statements goes too: comments, and the instructions that an outline omits. */
static uint32_t add_excerpt(struct editor *editor, struct rendering *excerpt,
                            const struct body *body, struct span rest) {
    if (body->statement_count == 0)
        return rest.start;
    const struct statement *statements = body->statements;
    const ptrdiff_t end = body_statement_at(body, rest.end) - statements - 1;
    for (ptrdiff_t i = body_statement_at(body, rest.start) - statements + 2; i <= end; i++) {
        const uint32_t cut = statements[i - 1].span.end;
        for (ptrdiff_t count = 1; count && i < end; i += count)
            count = count_dispensable(&statements[i], &statements[end]);
        add_copy(editor, excerpt, (struct span){rest.start, cut});
        add_piece(editor, excerpt, (struct piece){text_of("\n"), cut, false, NULL});
        rest.start = statements[i].span.start;
    }
    return rest.start;
}

const struct source *emit_excerpt(struct editor *editor, struct arena *text_arena) {
    const struct module *module = editor->module;
    const piece_vector pieces = render_all(editor);
    struct rendering excerpt = {.keeps_origins = true};
    for (uint32_t i = 0; i < pieces.count; i++) {
        const struct piece *piece = &pieces.items[i];
        if (!is_own_copy(piece) || module->top.statement_count == 0) {
            add_piece(editor, &excerpt, *piece);
            continue;
        }
        struct span rest = {piece->origin, piece->origin + (uint32_t)piece->text.size};
        const struct statement *last = body_statement_at(&module->top, rest.end);
        for (const struct statement *at = body_statement_at(&module->top, rest.start); at <= last;
             at++)
            if (at->kind == STATEMENT_FUNCTION)
                rest.start = add_excerpt(editor, &excerpt,
                                         &module->top.symbols[at->symbol].function->body, rest);
        add_copy(editor, &excerpt, rest);
    }
    return join(editor, excerpt.pieces, text_arena);
}
