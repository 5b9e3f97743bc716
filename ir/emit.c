/* The emitter: clean runs of the source, with the edits spliced between them. */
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

static void add_copy(struct editor *editor, piece_vector *pieces, struct span span) {
    if (!span_is_empty(span))
        VECTOR_PUSH(editor->arena, pieces,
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

piece_vector editor_render(struct editor *editor, struct span span) {
    editor_find_overlap(editor);
    const struct splice *splices = editor->splices.items;
    const uint32_t count = editor->splices.count;
    piece_vector pieces = {0};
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
        add_copy(editor, &pieces, (struct span){cursor, gone.start});
        if (splice->piece.text.size)
            VECTOR_PUSH(editor->arena, &pieces, splice->piece);
        cursor = gone.end;
    }
    add_copy(editor, &pieces, (struct span){cursor, span.end});
    return pieces;
}

static piece_vector render_all(struct editor *editor) {
    return editor_render(editor, (struct span){0, editor->module->source->size});
}

text_vector emit_pieces(struct editor *editor) {
    const piece_vector pieces = render_all(editor);
    text_vector texts = {0};
    VECTOR_RESERVE(editor->arena, &texts, pieces.count);
    for (; texts.count < pieces.count; texts.count++)
        texts.items[texts.count] = pieces.items[texts.count].text;
    return texts;
}

const struct source *emit_source(struct editor *editor, struct arena *text_arena) {
    const piece_vector pieces = render_all(editor);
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
    for (uint32_t i = 0; i < pieces.count; i++)
        memcpy(text + segments[i].start, pieces.items[i].text.data, pieces.items[i].text.size);
    text[size] = '\0';

    const struct source *parent = editor->module->source;
    struct source *source = NEW(editor->arena, struct source);
    *source = (struct source){parent->name, text,     (uint32_t)size,
                              parent,       segments, pieces.count ? pieces.count : 1};
    return source;
}
