/* Finds the braces of a text, on all cores. The top level of a module is parsed by one thread,
 * which can then jump over each body without reading it.
 *
 * The text is cut into stretches of whole lines, and each is scanned as if it began outside any
 * comment or string. That is only a guess, but once the lexer agrees on one brace, the scan is
 * right from there on. */
#include "parser/state.h"

#include "base/mapping.h"
#include "base/parallel.h"

#include <endian.h>
#include <string.h>

/* Threads that shared a window of a mapped file would wait for each other's page faults. */
#define STRETCH_BYTES MAPPING_WINDOW_BYTES

struct stretch {
    const uint32_t *braces; /* twice the offset of each, plus 1 if it opens */
    uint32_t count;
    bool is_plain, ends_in_code;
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

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

/* All ones for a brace, a NUL, a byte past ASCII, or one of / " # and the W of @@DWARF. */
static inline word_vector notable_bytes(const char *at) {
    byte_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return (word_vector)((bytes - 1 >= 'z') | (bytes == '/') | ((bytes | 1) == '#') |
                         (bytes == 'W'));
}

/* The first of those from `at` on. The last few bytes before `end` all count as notable. */
static inline const char *find_notable(const char *at, const char *end) {
    for (; end - at >= 32; at += 32) {
        const word_vector low = notable_bytes(at), high = notable_bytes(at + 16), any = low | high;
        if (!(any[0] | any[1]))
            continue;
        const bool is_low = low[0] | low[1];
        const word_vector half = is_low ? low : high;
        return at + (is_low ? 0 : 16) + (half[0] ? 0 : 8) +
               __builtin_ctzll(le64toh(half[0] ? half[0] : half[1])) / 8;
    }
    return at;
}

enum context { IN_CODE, IN_LINE, IN_COMMENT, IN_STRING };

/* The context after the byte at `at`. `opened` is where a comment began. */
static enum context next_context(enum context context, const char *start, const char *at,
                                 const char *opened) {
    if (context == IN_COMMENT)
        return *at == '/' && at[-1] == '*' && at > opened + 2 ? IN_CODE : IN_COMMENT;
    if (context == IN_STRING || *at == '"')
        return (context == IN_STRING) == (*at == '"') ? IN_CODE : IN_STRING;
    if (*at == '#' || (*at == '/' && at[1] == '/') ||
        (*at == 'W' && at - start >= 3 && memcmp(at - 3, "@@D", 3) == 0))
        return IN_LINE;
    return *at == '/' && at[1] == '*' ? IN_COMMENT : IN_CODE;
}

static struct stretch scan_stretch(struct arena *arena, const struct source *source,
                                   struct span span) {
    const char *at = source->text + span.start, *const end = source->text + span.end;
    const char *opened = at, *line_end = at; /* of the latest comment */
    enum context context = IN_CODE;
    index_vector braces = {0};
    bool is_plain = true;
    for (; (at = find_notable(at, end)) < end; at++) {
        is_plain &= (int8_t)*at > 0;
        if (at < line_end)
            continue;
        if (context == IN_CODE) {
            opened = at;
            if (*at == '{' || *at == '}')
                VECTOR_PUSH(arena, &braces, 2 * (uint32_t)(at - source->text) + (*at == '{'));
        }
        context = next_context(context, source->text, at, opened);
        if (context == IN_LINE) {
            line_end = memchr(at, '\n', (size_t)(end - at));
            line_end = line_end ? line_end : end;
            context = IN_CODE;
        }
    }
    return (struct stretch){braces.items, braces.count, is_plain,
                            context == IN_CODE && span.end > span.start && end[-1] == '\n'};
}

static void scan_item(struct worker *worker, uint32_t index) {
    const struct prescan *scan = worker->shared;
    const struct span span = {stretch_start(scan->source, index),
                              stretch_start(scan->source, index + 1)};
    scan->stretches[index] = scan_stretch(worker->arena, scan->source, span);
}

struct prescan *prescan(const struct job *job, struct arena *arena, const struct source *source) {
    const uint32_t count = source->size / STRETCH_BYTES + 1;
    struct prescan *scan = NEW(arena, struct prescan);
    *scan = (struct prescan){source, NEW_ARRAY(arena, struct stretch, count), count, true, 0, 0};
    parallel_for(arena, parallel_threads(job, source->size), count, scan_item, scan);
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
