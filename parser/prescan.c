/* Each stretch of lines is read as if it began outside any comment or string. That is only a guess,
 * but a brace that the lexer has found too proves it right from there on. */
#include "parser/prescan.h"

#include "base/mapping.h"
#include "base/parallel.h"
#include "lexer/trivia.h"

#define STRETCH_BYTES (UINT32_C(32) << 10)
/* Threads that share a window of a mapped file would wait for each other's faults. */
#define STRETCHES_PER_ITEM (MAPPING_WINDOW_BYTES / STRETCH_BYTES)

struct stretch {
    const uint32_t *braces; /* twice the offset of each, plus 1 if it opens */
    uint32_t count;
    bool is_plain, ends_in_code;
};

struct reader {
    index_vector braces;
    char *copy; /* a NUL after it keeps the searches from running on */
};

static uint32_t stretch_start(const struct source *source, uint32_t index) {
    const uint32_t at = index * STRETCH_BYTES;
    if (at == 0 || at >= source->size)
        return at ? source->size : 0;
    const uint32_t left = source->size - at;
    const char *line_end =
        memchr(source->text + at, '\n', left < STRETCH_BYTES ? left : STRETCH_BYTES);
    return line_end ? (uint32_t)(line_end + 1 - source->text) : at;
}

/* The fixed inner loop is one that compilers vectorize. */
static bool is_plain(struct text text) {
    enum { BLOCK = 512 };
    const int8_t *bytes = (const int8_t *)text.data, *end = bytes + text.size;
    uint8_t odd = 0;
    for (; end - bytes >= BLOCK; bytes += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            odd |= (uint8_t)(bytes[i] <= 0);
    for (; bytes < end; bytes++)
        odd |= (uint8_t)(*bytes <= 0);
    return !odd;
}

/* False if it stops in a comment or a string. */
static bool find_braces(struct arena *arena, struct reader *reader, uint32_t start) {
    for (const char *at = reader->copy, *next; *(at += strcspn(at, BRACES_AND_OPAQUE)); at = next) {
        if (*at == '{' || *at == '}')
            VECTOR_PUSH(arena, &reader->braces,
                        2 * (start + (uint32_t)(at - reader->copy)) + (*at == '{'));
        next = skip_opaque(at);
        if (!*next || (*at == '"' && next == at + 1))
            return false;
    }
    return true;
}

static struct stretch read_stretch(struct worker *worker, const struct source *source,
                                   struct span span) {
    struct reader *reader = worker->state;
    const struct text text = source_text(source, span);
    *(char *)mempcpy(reader->copy, text.data, text.size) = '\0';
    reader->braces.count = 0;
    const bool ends_in_code = find_braces(worker->scratch, reader, span.start) && text.size &&
                              text.data[text.size - 1] == '\n';
    const index_vector braces = reader->braces;
    return (struct stretch){arena_copy(worker->arena, braces.items, braces.count, sizeof(uint32_t)),
                            braces.count, is_plain(text), ends_in_code};
}

static void read_stretches(struct worker *worker, uint32_t item) {
    const struct prescan *scan = worker->shared;
    const struct source *source = scan->source;
    if (!worker->state) {
        const uint32_t longest = scan->count > 1 ? 2 * STRETCH_BYTES : source->size;
        struct reader *reader = worker->state = NEW(worker->scratch, struct reader);
        reader->copy = arena_alloc_uninitialized(worker->scratch, longest + 1, 1);
    }
    const uint32_t first = item * STRETCHES_PER_ITEM, start = stretch_start(source, first);
    struct span span = {start, start};
    for (uint32_t i = first; i < first + STRETCHES_PER_ITEM && i < scan->count; i++) {
        span = (struct span){span.end, stretch_start(source, i + 1)};
        scan->stretches[i] = read_stretch(worker, source, span);
    }
}

struct prescan *prescan(const struct job *job, struct arena *arena, const struct source *source) {
    const uint32_t count = source->size / STRETCH_BYTES + 1;
    struct prescan *scan = NEW(arena, struct prescan);
    *scan = (struct prescan){source, NEW_ARRAY(arena, struct stretch, count), count, true, 0, 0};
    parallel_for(arena, parallel_threads(job, source->size), (count - 1) / STRETCHES_PER_ITEM + 1,
                 read_stretches, scan);
    for (uint32_t i = 0; i < count; i++)
        scan->is_plain &= scan->stretches[i].is_plain;
    return scan;
}

uint32_t prescan_block_end(struct prescan *scan, uint32_t open) {
    for (uint32_t depth = 0; scan->stretch < scan->count; scan->stretch++, scan->next = 0) {
        const struct stretch *stretch = &scan->stretches[scan->stretch];
        for (; scan->next < stretch->count; scan->next++) {
            const uint32_t offset = stretch->braces[scan->next] / 2;
            if (offset < open)
                continue;
            if (depth == 0 && offset > open)
                return NO_INDEX;
            depth = stretch->braces[scan->next] % 2 ? depth + 1 : depth - 1;
            if (depth == 0)
                return offset + 1;
        }
        if (depth && !stretch->ends_in_code)
            break;
    }
    return NO_INDEX;
}
