#include "analysis/threads/search.h"

#include "analysis/walk.h"

/* Each search may visit the whole graph, so together they have a budget. */
#define FREE_VISITS (INT64_C(1) << 16)
#define VISITS_PER_POINT 1024
#define VISITS_PER_BOUND 8 /* for each point, as a bound's walk stays in memory */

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

struct warp_search search_new(const struct trace *trace) {
    struct arena *arena = trace->graph.arena;
    const uint32_t count = trace->points.count;
    struct warp_search search = {trace,
                                 trace->points.items,
                                 count,
                                 .next = adjacency_build(arena, count, &trace->steps, false),
                                 .previous = adjacency_build(arena, count, &trace->steps, true),
                                 .meetings = NEW_ARRAY(arena, uint8_t, count),
                                 .merge_points = no_indices(arena, trace->graph.nodes.count),
                                 .budget = FREE_VISITS + (int64_t)count * VISITS_PER_POINT,
                                 .before.rounds = NEW_ARRAY(arena, uint32_t, count),
                                 .after.rounds = NEW_ARRAY(arena, uint32_t, count),
                                 .hazard.function = trace->root};
    for (uint32_t i = 0; i < count; i++)
        if (search.points[i].statement)
            search.meetings[i] = statement_meeting(search.points[i].statement);
    for (uint32_t i = 0; i < trace->merges.count; i++)
        search.merge_points[trace->merges.items[i].from] = trace->merges.items[i].to;
    return search;
}

static void add_point(struct warp_search *search, struct point_set *set, uint32_t point) {
    if (--search->budget < 0 || set_has(set, point))
        return;
    set->rounds[point] = set->round;
    VECTOR_PUSH(search->trace->graph.arena, &set->points, point);
}

void search_start(struct warp_search *search, struct point_set *set, uint32_t point) {
    set->round++;
    set->points.count = 0;
    if (point != NO_INDEX)
        add_point(search, set, point);
}

void search_step(struct warp_search *search, struct point_set *set, struct adjacency direction,
                 uint32_t point) {
    for (uint32_t i = direction.first[point]; i < direction.first[point + 1]; i++)
        add_point(search, set, direction.nodes[i]);
}

void search_spread(struct warp_search *search, struct point_set *set, struct adjacency direction,
                   uint8_t stops) {
    for (uint32_t i = 0; i < set->points.count; i++)
        if (!(search->meetings[set->points.items[i]] & stops))
            search_step(search, set, direction, set->points.items[i]);
}

void search_onward(struct warp_search *search, uint32_t point, uint8_t stops) {
    search_start(search, &search->after, NO_INDEX);
    search_step(search, &search->after, search->next, point);
    search_spread(search, &search->after, search->next, stops);
}

/* The points that a lane can reach without passing a test with this bound. */
struct unbounded_points {
    uint64_t bound;
    struct walk walk;
};

bool search_is_bounded(struct warp_search *search, const struct trace_point *point,
                       uint64_t bound) {
    const struct trace *trace = search->trace;
    struct arena *arena = trace->graph.arena;
    const uint32_t index = (uint32_t)(point - search->points);
    if (point->bound == bound || search->budget < 0)
        return point->bound == bound;
    for (uint32_t i = 0; i < search->unbounded.count; i++)
        if (search->unbounded.items[i].bound == bound)
            return !walk_has(&search->unbounded.items[i].walk, index);
    edge_vector steps = {0};
    for (uint32_t i = 0; i < trace->steps.count; i++)
        if (trace->step_bounds.items[i] != bound)
            VECTOR_PUSH(arena, &steps, trace->steps.items[i]);
    struct walk walk =
        walk_new(arena, search->count, adjacency_build(arena, search->count, &steps, false));
    walk_from(&walk, CFG_ENTRY);
    search->budget -= (int64_t)VISITS_PER_BOUND * search->count;
    VECTOR_PUSH(arena, &search->unbounded, (struct unbounded_points){bound, walk});
    return !walk_has(&walk, index);
}

bool search_found(struct warp_search *search, uint32_t first, uint32_t second) {
    search->hazard.first = search->points[first].statement;
    search->hazard.second = search->points[second].statement;
    return true;
}
