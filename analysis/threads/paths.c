#include "analysis/threads/paths.h"

/* Each search may visit the whole graph, so together they have a budget. */
#define FREE_VISITS (INT64_C(1) << 16)
#define VISITS_PER_POINT 1024

uint8_t statement_meeting(const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION ||
        !(statement->opcode->effects & EFFECT_COLLECTIVE))
        return 0;
    const struct opcode *opcode = statement->opcode;
    if ((opcode->mnemonic != OP_BAR && opcode->mnemonic != OP_BARRIER) ||
        opcode_has(opcode, ".warp"))
        return opcode_has(opcode, ".sync") ? MEETS_WARP : 0;
    return (opcode_has(opcode, ".arrive") ? 0 : MEETS_BLOCK) |
           (opcode->mnemonic == OP_BAR || opcode_has(opcode, ".aligned") ? MEETS_ALIGNED : 0);
}

struct paths paths_new(struct arena *arena, uint32_t count, uint32_t exit, struct adjacency next,
                       struct adjacency previous) {
    return (struct paths){arena,
                          count,
                          exit,
                          next,
                          previous,
                          NEW_ARRAY(arena, uint8_t, count),
                          .budget = FREE_VISITS + (int64_t)count * VISITS_PER_POINT};
}

static void add_point(struct paths *paths, struct path_search *search, uint32_t point) {
    if (--paths->budget < 0 || search_has(search, point))
        return;
    search->rounds[point] = search->round;
    VECTOR_PUSH(paths->arena, &search->points, point);
}

void search_start(struct paths *paths, struct path_search *search, uint32_t point) {
    if (!search->rounds)
        search->rounds = NEW_ARRAY(paths->arena, uint32_t, paths->count);
    search->round++;
    search->points.count = 0;
    if (point != NO_INDEX)
        add_point(paths, search, point);
}

void search_step(struct paths *paths, struct path_search *search, struct adjacency direction,
                 uint32_t point) {
    for (uint32_t i = direction.first[point]; i < direction.first[point + 1]; i++)
        add_point(paths, search, direction.nodes[i]);
}

void search_spread(struct paths *paths, struct path_search *search, struct adjacency direction,
                   uint8_t stops) {
    for (uint32_t i = 0; i < search->points.count; i++)
        if (!(paths->meetings[search->points.items[i]] & stops))
            search_step(paths, search, direction, search->points.items[i]);
}

/* One of the meetings that `own` reached; NO_INDEX if there is none, or if `other` reached one of
 * them too. */
static uint32_t exclusive_meeting(const struct paths *paths, const struct path_search *own,
                                  const struct path_search *other, uint8_t kinds) {
    uint32_t found = NO_INDEX;
    for (uint32_t i = 0; i < own->points.count; i++) {
        const uint32_t point = own->points.items[i];
        if (!(paths->meetings[point] & kinds))
            continue;
        if (search_has(other, point))
            return NO_INDEX;
        found = point < found ? point : found;
    }
    return found;
}

static bool sides_differ(struct paths *paths, struct path_search sides[2], uint32_t branch,
                         uint8_t kinds, uint32_t met[2]) {
    const uint32_t first = paths->next.first[branch], end = paths->next.first[branch + 1];
    met[0] = NO_INDEX;
    for (uint32_t i = first; i < end; i++) {
        /* The first side that has a meeting is compared with each later one. */
        const bool is_later = met[0] != NO_INDEX;
        search_start(paths, &sides[is_later], paths->next.nodes[i]);
        search_spread(paths, &sides[is_later], paths->next, kinds | MEETS_CALLER);
        if (!is_later)
            search_start(paths, &sides[1], NO_INDEX);
        met[is_later] = exclusive_meeting(paths, &sides[is_later], &sides[!is_later], kinds);
        if (is_later && met[1] != NO_INDEX)
            return paths->budget >= 0;
    }
    return false;
}

bool branch_splits_meetings(struct paths *paths, struct path_search sides[2], uint32_t branch,
                            uint8_t kinds, bool before_join, uint32_t met[2]) {
    if (paths->next.first[branch + 1] - paths->next.first[branch] < 2)
        return false;
    if (before_join && !paths->joins)
        paths->joins =
            dominance_build(paths->arena, paths->count, paths->exit, paths->previous, paths->next)
                .parent;
    const uint32_t join =
        before_join && paths->joins[branch] != NO_INDEX ? paths->joins[branch] : paths->exit;
    const uint8_t at_join = paths->meetings[join];
    paths->meetings[join] = MEETS_CALLER;
    const bool differ = sides_differ(paths, sides, branch, kinds, met);
    paths->meetings[join] = at_join;
    return differ;
}
