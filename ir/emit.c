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

/* Extends a removal over the blanks after it, and over its whole line if nothing else is on it.
 * The result stays within `room`. */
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

/* The output so far. */
struct rendering {
    struct arena *origins; /* for `pieces`; NULL for `texts`, which take half the room */
    piece_vector pieces;
    text_vector texts;
};

static void add_piece(struct editor *editor, struct rendering *out, struct piece piece) {
    if (piece.text.size && out->origins)
        VECTOR_PUSH(out->origins, &out->pieces, piece);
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
    struct rendering out = {.origins = editor->arena};
    render(editor, span, &out);
    return out.pieces;
}

text_vector emit_pieces(struct editor *editor) {
    struct rendering out = {0};
    VECTOR_RESERVE(editor->arena, &out.texts, (size_t)2 * editor->splices.count + 1);
    render(editor, (struct span){0, editor->module->source->size}, &out);
    return out.texts;
}

/* Copies the pieces to `text`. Meanwhile it drops each window of `spent` that no later piece reads,
 * so that the old text and the new are never both in memory. */
static void copy_pieces(char *text, piece_vector pieces, struct text spent) {
    size_t reached = 0, dropped = 0;
    for (uint32_t i = 0; i < pieces.count; i++) {
        const size_t offset = (uintptr_t)pieces.items[i].text.data - (uintptr_t)spent.data;
        if (offset < spent.size && offset < reached)
            spent.size = 0; /* the pieces are out of order */
        reached = offset < spent.size ? offset + pieces.items[i].text.size : reached;
    }
    for (uint32_t i = 0; i < pieces.count; i++) {
        const struct text piece = pieces.items[i].text;
        const size_t offset = (uintptr_t)piece.data - (uintptr_t)spent.data;
        const size_t passed =
            offset < spent.size ? offset - offset % (4 * MAPPING_WINDOW_BYTES) : 0;
        if (passed > dropped) {
            mapping_release(spent, (struct text){spent.data + dropped, passed - dropped});
            dropped = passed;
        }
        text = mempcpy(text, piece.data, piece.size);
    }
    *text = '\0';
}

static const struct source *join(struct editor *editor, piece_vector pieces,
                                 struct arena *text_arena, struct text spent) {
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
    copy_pieces(text, pieces, spent);

    struct source *source = NEW(editor->arena, struct source);
    *source =
        (struct source){parent->name, text,     (uint32_t)size,
                        parent,       segments, .segment_count = pieces.count ? pieces.count : 1};
    return source;
}

static const struct source *emit(struct editor *editor, struct arena *text_arena,
                                 struct text spent) {
    const struct source *parent = editor->module->source;
    struct rendering out = {.origins = arena_child(text_arena)};
    VECTOR_RESERVE(out.origins, &out.pieces, (size_t)2 * editor->splices.count + 1);
    render(editor, (struct span){0, parent->size}, &out);
    const struct source *source = join(editor, out.pieces, text_arena, spent);
    arena_free(out.origins);
    /* From here on, only diagnostics read the user's file. */
    const struct source *own = place_origin(place_of_file(parent)).source;
    mapping_release(own->mapping, own->mapping);
    return source;
}

const struct source *emit_source(struct editor *editor, struct arena *text_arena) {
    return emit(editor, text_arena, editor->module->source->mapping);
}

const struct source *emit_source_consuming(struct editor *editor, struct arena *text_arena) {
    const struct source *parent = editor->module->source;
    const size_t slack = -(uintptr_t)parent->text % MAPPING_WINDOW_BYTES;
    return emit(editor, text_arena,
                slack < parent->size ? (struct text){parent->text + slack, parent->size - slack}
                                     : (struct text){0});
}

/* How many statements from `first` on, and before `end`, can be left out together: an instruction,
 * a label, or a short scope. Inline assembly makes tens of thousands of those. */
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

/* Adds what the excerpt needs of a function's part of `rest`, a run of unedited text, and returns
 * where the remainder starts. It needs the declarations, and the statement at either end of the
 * run, since the edit beside it may be part of it. One that an outline omits lies within a line. */
static uint32_t add_excerpt(struct editor *editor, struct rendering *excerpt,
                            const struct function *function, struct span rest) {
    const struct body *body = &function->body;
    const char *text = editor->module->source->text;
    if (body->statement_count == 0)
        return rest.start;
    const struct statement *const end = body->statements + body->statement_count;
    const struct statement *last = body_statement_at(body, rest.end);
    last += last->span.end < rest.end;
    for (const struct statement *at = body_statement_at(body, rest.start); at < last;) {
        const bool starts_in_gap = at->span.end <= rest.start;
        uint32_t cut = starts_in_gap ? rest.start : at->span.end;
        const uint32_t gap_end = ++at < end ? at->span.start : function->body_span.end - 1;
        while (starts_in_gap && cut < gap_end && text[cut] != '\n')
            cut++;
        for (ptrdiff_t count = 1; count && at < last; at += count)
            count = count_dispensable(at, last);
        uint32_t resume = at < end ? at->span.start : function->body_span.end - 1;
        if (resume > rest.end)
            for (resume = rest.end; resume > at[-1].span.end && text[resume - 1] != '\n';)
                resume--;
        if (cut >= resume)
            continue;
        add_copy(editor, excerpt, (struct span){rest.start, cut});
        add_piece(editor, excerpt, (struct piece){text_of("\n"), cut, false, NULL});
        rest.start = resume;
    }
    return rest.start;
}

/* A body, or an initializer in braces: the excerpt leaves them empty unless they hold an edit. */
static struct span braces_of(const struct module *module, const struct symbol *symbol) {
    const struct span span = symbol_variable(symbol) ? symbol->variable->initializer
                             : symbol && symbol->kind == SYMBOL_FUNCTION
                                 ? symbol->function->body_span
                                 : (struct span){0};
    return module->source->text[span.start] == '{' ? span : (struct span){0};
}

const struct source *emit_excerpt(struct editor *editor, struct arena *text_arena) {
    const struct module *module = editor->module;
    const piece_vector pieces = editor_render(editor, (struct span){0, module->source->size});
    struct rendering excerpt = {.origins = editor->arena};
    for (uint32_t i = 0; i < pieces.count; i++) {
        const struct piece *piece = &pieces.items[i];
        if (!piece->copied || piece->from || module->top.statement_count == 0) {
            add_piece(editor, &excerpt, *piece);
            continue;
        }
        struct span rest = {piece->origin, piece->origin + (uint32_t)piece->text.size};
        const struct statement *last = body_statement_at(&module->top, rest.end);
        for (const struct statement *at = body_statement_at(&module->top, rest.start); at <= last;
             at++) {
            const struct symbol *symbol =
                at->symbol_count ? &module->top.symbols[at->symbol] : NULL;
            const struct span braces = braces_of(module, symbol);
            if (rest.start <= braces.start && braces.start < braces.end && braces.end <= rest.end) {
                add_copy(editor, &excerpt, (struct span){rest.start, braces.start + 1});
                rest.start = braces.end - 1;
            } else if (symbol && symbol->kind == SYMBOL_FUNCTION) {
                rest.start = add_excerpt(editor, &excerpt, symbol->function, rest);
            }
        }
        add_copy(editor, &excerpt, rest);
    }
    return join(editor, excerpt.pieces, text_arena, (struct text){0});
}
