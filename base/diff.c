/* Lines that occur once in each text anchor the comparison, and Myers's algorithm fills the gaps
 * between them. It looks only SEARCH_DEPTH edits ahead, so a diff may be longer than the shortest,
 * but the time stays near linear. */
#include "base/diff.h"

#include "base/table.h"

#include <string.h>

enum { CONTEXT_LINES = 3, SEARCH_DEPTH = 128 };

struct diff_side {
    VECTOR(const char *) starts; /* of each line, and then the end of the text */
    uint32_t line_count;
    bool *kept; /* for each line, whether it is paired with one of the other side */
    /* The lines that the other side has too. The search sees only these. */
    uint32_t *contents; /* equal lines have equal numbers */
    uint32_t *lines;
    uint32_t count;
};

/* A position in each side. */
struct point {
    uint32_t before, after;
};

struct differ {
    struct arena *arena;
    struct diff_side before, after;
    /* furthest[e][i] is how many lines of `before` lie behind the best path with e edits, of
     * which i are insertions. NO_INDEX if there is no such path. */
    uint32_t furthest[SEARCH_DEPTH + 1][SEARCH_DEPTH + 1];
};

/* ---- Lines ---- */

static struct text line_of(const struct diff_side *side, uint32_t line) {
    const char *start = side->starts.items[line];
    return (struct text){start, (size_t)(side->starts.items[line + 1] - start)};
}

static void split_lines(struct arena *arena, struct diff_side *side, struct text text,
                        struct table *distinct) {
    const char *end = text.data + text.size;
    for (const char *at = text.data; at != end;) {
        VECTOR_PUSH(arena, &side->starts, at);
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        at = newline ? newline + 1 : end;
    }
    side->line_count = side->starts.count;
    VECTOR_PUSH(arena, &side->starts, end);
    side->kept = NEW_ARRAY(arena, bool, side->line_count);
    side->lines = NEW_ARRAY(arena, uint32_t, side->line_count);
    side->contents = NEW_ARRAY(arena, uint32_t, side->line_count);
    for (uint32_t line = 0; line < side->line_count; line++) {
        uint32_t *content = table_slot(arena, distinct, line_of(side, line));
        if (*content == NO_INDEX)
            *content = distinct->count - 1;
        side->contents[line] = *content;
    }
}

static uint32_t *count_occurrences(struct arena *arena, const struct diff_side *side,
                                   uint32_t kinds) {
    uint32_t *counts = NEW_ARRAY(arena, uint32_t, kinds);
    for (uint32_t line = 0; line < side->line_count; line++)
        counts[side->contents[line]]++;
    return counts;
}

static void drop_unshared(struct diff_side *side, const uint32_t *counts_in_other) {
    for (uint32_t line = 0; line < side->line_count; line++) {
        if (counts_in_other[side->contents[line]] > 0) {
            side->contents[side->count] = side->contents[line];
            side->lines[side->count++] = line;
        }
    }
}

/* ---- Pairing ---- */

static bool same(const struct differ *differ, uint32_t before, uint32_t after) {
    return differ->before.contents[before] == differ->after.contents[after];
}

static void keep(struct differ *differ, uint32_t before, uint32_t after) {
    differ->before.kept[differ->before.lines[before]] = true;
    differ->after.kept[differ->after.lines[after]] = true;
}

/* A path through a gap: how many edits it makes, and how many of them are insertions. */
struct path {
    uint32_t edits, insertions;
};

static uint32_t after_of(struct point from, struct path path, uint32_t before) {
    uint32_t deletions = path.edits - path.insertions;
    return from.after + (before - from.before - deletions) + path.insertions;
}

/* Where the path stands in `before` just after its last edit, and the path without that edit. */
static uint32_t last_edit(const struct differ *differ, struct point from, struct point to,
                          struct path path, struct path *shorter) {
    if (path.edits == 0)
        return from.before;
    const uint32_t *row = differ->furthest[path.edits - 1];
    uint32_t inserted = path.insertions > 0 ? row[path.insertions - 1] : NO_INDEX;
    if (inserted != NO_INDEX && after_of(from, path, inserted) > to.after)
        inserted = NO_INDEX;
    bool deletes = path.insertions < path.edits && row[path.insertions] < to.before &&
                   (inserted == NO_INDEX || row[path.insertions] >= inserted);
    *shorter = (struct path){path.edits - 1, deletes ? path.insertions : path.insertions - 1};
    return deletes ? row[path.insertions] + 1 : inserted;
}

/* The path that reaches `to`, or else the one that gets furthest. */
static struct path search(struct differ *differ, struct point from, struct point to) {
    struct path best = {0};
    uint64_t best_progress = 0;
    for (struct path path = {0}; path.edits <= SEARCH_DEPTH; path.edits++) {
        for (path.insertions = 0; path.insertions <= path.edits; path.insertions++) {
            struct path shorter;
            uint32_t before = last_edit(differ, from, to, path, &shorter);
            differ->furthest[path.edits][path.insertions] = before;
            if (before == NO_INDEX)
                continue;
            uint32_t after = after_of(from, path, before);
            for (; before < to.before && after < to.after && same(differ, before, after); after++)
                before++;
            differ->furthest[path.edits][path.insertions] = before;
            if (before == to.before && after == to.after)
                return path;
            if ((uint64_t)before + after > best_progress) {
                best_progress = (uint64_t)before + after;
                best = path;
            }
        }
    }
    return best;
}

static void keep_path(struct differ *differ, struct point from, struct point to, struct path path) {
    for (;;) {
        struct path shorter = {0};
        uint32_t end = differ->furthest[path.edits][path.insertions];
        for (uint32_t line = last_edit(differ, from, to, path, &shorter); line < end; line++)
            keep(differ, line, after_of(from, path, line));
        if (path.edits == 0)
            return;
        path = shorter;
    }
}

static void pair_gap(struct differ *differ, struct point from, struct point to) {
    while (from.before < to.before && from.after < to.after &&
           same(differ, from.before, from.after))
        keep(differ, from.before++, from.after++);
    while (from.before < to.before && from.after < to.after &&
           same(differ, to.before - 1, to.after - 1))
        keep(differ, --to.before, --to.after);
    while (from.before < to.before && from.after < to.after) {
        struct path path = search(differ, from, to);
        keep_path(differ, from, to, path);
        uint32_t reached = differ->furthest[path.edits][path.insertions];
        from = (struct point){reached, after_of(from, path, reached)};
    }
}

struct anchor {
    struct point at;
    uint32_t previous; /* in the longest chain that ends here */
};

/* Finds the longest chain of lines that are unique in both sides and in the same order in both.
 * `unique` gives, for each content, its position in `after` or NO_INDEX. */
static void pair_around_anchors(struct differ *differ, const uint32_t *unique) {
    VECTOR(struct anchor) anchors = {0};
    uint32_t *chain_ends = NEW_ARRAY(differ->arena, uint32_t, differ->before.count);
    uint32_t longest = 0;
    for (uint32_t before = 0; before < differ->before.count; before++) {
        uint32_t after = unique[differ->before.contents[before]];
        if (after == NO_INDEX)
            continue;
        uint32_t low = 0;
        for (uint32_t high = longest; low < high;) {
            uint32_t middle = low + (high - low) / 2;
            if (anchors.items[chain_ends[middle]].at.after < after)
                low = middle + 1;
            else
                high = middle;
        }
        chain_ends[low] = anchors.count;
        longest += low == longest;
        VECTOR_PUSH(differ->arena, &anchors,
                    (struct anchor){{before, after}, low ? chain_ends[low - 1] : NO_INDEX});
    }

    struct point end = {differ->before.count, differ->after.count};
    for (uint32_t i = longest ? chain_ends[longest - 1] : NO_INDEX; i != NO_INDEX;
         i = anchors.items[i].previous) {
        pair_gap(differ, anchors.items[i].at, end);
        end = anchors.items[i].at;
    }
    pair_gap(differ, (struct point){0}, end);
}

static void pair_lines(struct differ *differ, struct text before, struct text after) {
    struct arena *arena = differ->arena;
    struct table distinct = {0};
    split_lines(arena, &differ->before, before, &distinct);
    split_lines(arena, &differ->after, after, &distinct);
    const uint32_t *in_before = count_occurrences(arena, &differ->before, distinct.count);
    const uint32_t *in_after = count_occurrences(arena, &differ->after, distinct.count);
    drop_unshared(&differ->before, in_after);
    drop_unshared(&differ->after, in_before);

    uint32_t *unique = NEW_ARRAY(arena, uint32_t, distinct.count);
    for (uint32_t i = 0; i < differ->after.count; i++) {
        uint32_t content = differ->after.contents[i];
        unique[content] = in_before[content] == 1 && in_after[content] == 1 ? i : NO_INDEX;
    }
    pair_around_anchors(differ, unique);
}

void diff_pair_lines(struct arena *arena, struct text before, struct text after,
                     const bool **paired_before, const bool **paired_after) {
    struct differ *differ = NEW(arena, struct differ);
    differ->arena = arena;
    pair_lines(differ, before, after);
    *paired_before = differ->before.kept;
    *paired_after = differ->after.kept;
}

/* ---- Printing ---- */

/* A name that `patch` would cut short or misread is quoted as in C. */
static void print_name(struct builder *out, const char *mark, const char *name) {
    bool plain = true;
    for (const char *at = name; *at; at++)
        plain &= (unsigned char)*at > ' ' && *at != '"' && *at != '\\';
    if (plain) {
        builder_printf(out, "%s %s\n", mark, name);
        return;
    }
    builder_printf(out, "%s \"", mark);
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at < ' ')
            builder_printf(out, "\\%03o", (unsigned)*at);
        else
            builder_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    builder_puts(out, "\"\n");
}

static void print_line(struct builder *out, char mark, const struct diff_side *side,
                       uint32_t line) {
    struct text text = line_of(side, line);
    builder_repeat(out, mark, 1);
    builder_append(out, text);
    if (text.data[text.size - 1] != '\n')
        builder_puts(out, "\n\\ No newline at end of file\n");
}

static void print_range(struct builder *out, char mark, uint32_t start, uint32_t end) {
    builder_printf(out, " %c%u", mark, start == end ? start : start + 1);
    if (end - start != 1)
        builder_printf(out, ",%u", end - start);
}

static void print_hunk(struct builder *out, const struct differ *differ, struct point at,
                       struct point end) {
    builder_puts(out, "@@");
    print_range(out, '-', at.before, end.before);
    print_range(out, '+', at.after, end.after);
    builder_puts(out, " @@\n");
    while (at.before < end.before || at.after < end.after) {
        if (at.before < end.before && !differ->before.kept[at.before]) {
            print_line(out, '-', &differ->before, at.before++);
        } else if (!differ->after.kept[at.after]) {
            print_line(out, '+', &differ->after, at.after++);
        } else {
            print_line(out, ' ', &differ->before, at.before++);
            at.after++;
        }
    }
}

static uint32_t count_changed(const struct diff_side *side, uint32_t from) {
    uint32_t line = from;
    while (line < side->line_count && !side->kept[line])
        line++;
    return line - from;
}

/* Moves past the lines that both sides keep, and counts them. */
static uint32_t skip_common(const struct differ *differ, struct point *at) {
    uint32_t count = 0;
    for (; at->before < differ->before.line_count && at->after < differ->after.line_count &&
           differ->before.kept[at->before] && differ->after.kept[at->after];
         count++) {
        at->before++;
        at->after++;
    }
    return count;
}

static bool is_end(const struct differ *differ, struct point at) {
    return at.before == differ->before.line_count && at.after == differ->after.line_count;
}

static void print_hunks(struct builder *out, const struct differ *differ) {
    struct point at = {0};
    uint32_t common = skip_common(differ, &at);
    while (!is_end(differ, at)) {
        uint32_t lead = common < CONTEXT_LINES ? common : CONTEXT_LINES;
        struct point start = {at.before - lead, at.after - lead};
        do {
            at.before += count_changed(&differ->before, at.before);
            at.after += count_changed(&differ->after, at.after);
            common = skip_common(differ, &at);
        } while (common <= 2 * CONTEXT_LINES && !is_end(differ, at));
        uint32_t excess = common > CONTEXT_LINES ? common - CONTEXT_LINES : 0;
        print_hunk(out, differ, start, (struct point){at.before - excess, at.after - excess});
    }
}

struct text diff_texts(struct arena *arena, const char *name, struct text before,
                       struct text after) {
    if (text_equal(before, after))
        return text_of("");
    struct arena *scratch = arena_child(arena);
    struct differ *differ = NEW(scratch, struct differ);
    differ->arena = scratch;
    pair_lines(differ, before, after);

    struct builder out = {.arena = arena};
    print_name(&out, "---", name);
    print_name(&out, "+++", name);
    print_hunks(&out, differ);
    arena_free(scratch);
    return builder_text(&out);
}
