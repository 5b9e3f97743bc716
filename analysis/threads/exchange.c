/* Lanes that talk through memory: by exchanging data without a barrier, or by waiting in a loop. */
#include "analysis/threads/search.h"
#include "analysis/walk.h"

static bool has_effect(const struct trace_point *point, uint32_t effect) {
    return point->address.node != NO_INDEX && (point->statement->opcode->effects & effect);
}

static bool is_atomic(const struct trace_point *point) {
    return statement_is(point->statement, OP_ATOM) || statement_is(point->statement, OP_RED);
}

/* Asynchronous copies and mbarriers do not count: they bring their own synchronisation. */
static bool is_data_access(const struct trace_point *point) {
    return point->address.node != NO_INDEX &&
           (is_atomic(point) || statement_is(point->statement, OP_LD) ||
            statement_is(point->statement, OP_ST));
}

/* Atomic, volatile and ordered accesses, with which threads communicate on purpose. */
static bool is_strong(const struct trace_point *point) {
    return is_atomic(point) || statement_is(point->statement, OP_MBARRIER) ||
           opcode_has_any(point->statement->opcode, SET_STRONG);
}

static bool is_shared(const struct warp_search *search, const struct trace_point *point) {
    const enum space space = point->statement->opcode->spaces[0];
    return space == SPACE_SHARED ||
           (space == SPACE_GENERIC && (taint_of(search, point->address.node) & TAINT_SHARED));
}

static bool may_alias(const struct warp_search *search, const struct trace_point *a,
                      const struct trace_point *b) {
    const enum space x = a->statement->opcode->spaces[0], y = b->statement->opcode->spaces[0];
    const uint64_t left = taint_of(search, a->address.node) & TAINT_VARIABLES;
    const uint64_t right = taint_of(search, b->address.node) & TAINT_VARIABLES;
    return (x == y || x == SPACE_GENERIC || y == SPACE_GENERIC) &&
           (!left || !right || (left & right));
}

/* Under `if (threadIdx.x == 0)`. A block with short rows has several such lanes in a warp. */
static bool only_first_lane(struct warp_search *search, const struct trace_point *point) {
    return !search->trace->has_rows && search_is_bounded(search, point, FIRST_LANE_BOUND);
}

/* Whether the later access may touch what another lane's earlier one did. A lane that reads back
 * `cell[tid]` exchanges nothing, but one that reads `cell[tid + 1]` or `cell[0]` does. */
static bool may_exchange(struct warp_search *search, const struct trace_point *earlier,
                         const struct trace_point *later) {
    const bool writes = has_effect(earlier, EFFECT_STORES),
               overwrites = has_effect(later, EFFECT_STORES);
    if (!is_data_access(later) || !(writes || overwrites) ||
        (is_atomic(earlier) && is_atomic(later)) || !may_alias(search, earlier, later) ||
        (only_first_lane(search, earlier) && only_first_lane(search, later)))
        return false;
    const struct term a = earlier->address.term, b = later->address.term;
    const uint64_t taint = taint_of(search, earlier->address.node),
                   other = taint_of(search, later->address.node);
    const bool is_same = terms_equal(a, b);
    const bool are_strong = is_strong(earlier) && is_strong(later);
    const bool is_read_back = writes && has_effect(later, EFFECT_LOADS);
    /* Kernels write many elements in a row, so two stores count only if they are neighbours. */
    if (writes && !is_read_back)
        return are_strong && a.root == b.root && distance_may_be_short(search, earlier, later);
    /* In `if (tid < 16) cell[tid] += cell[tid + 16]`, no lane writes what another reads. */
    if (!writes && !is_strong(later) && (taint_of(search, later->condition) & TAINT_THREAD))
        return false;
    const bool are_shared = is_shared(search, earlier) && is_shared(search, later);
    /* Kernels update global arrays in place, so the addresses must show that the lanes differ. */
    if (!are_shared && (!are_strong || is_atomic(earlier) || is_atomic(later)))
        return is_read_back && !is_atomic(earlier) && (taint & other & TAINT_BUFFERS) &&
               ((a.root != b.root && ((taint ^ other) & (TAINT_LANE | TAINT_MIXED))) ||
                (only_first_lane(search, earlier) && is_same) ||
                distance_may_be_short(search, earlier, later));
    if (!are_shared && !(taint & TAINT_LANE)) /* such as a block's flag, which other blocks read */
        return writes && a.root == b.root;
    const uint32_t column = are_shared ? distance_own_column(search, earlier) : 0;
    if (column && column == distance_own_column(search, later))
        return ((taint | other) & TAINT_ROW) && a.root != b.root;
    /* Lanes can share `cell[tid / 2]`. Code that reads it back as volatile expects that. */
    return !(taint & TAINT_LANE) || !is_same ||
           (is_read_back && ((is_strong(later) && (taint & TAINT_MIXED)) ||
                             distance_may_be_short(search, earlier, later)));
}

static bool starts_exchange(const struct warp_search *search, const struct trace_point *point) {
    if (!is_data_access(point))
        return false;
    if (!statement_is(point->statement, OP_ST))
        return is_shared(search, point) || (is_strong(point) && !is_atomic(point));
    /* If every lane stores the same value to the same place, none needs another's. */
    return point->operand.node == NO_INDEX ||
           ((taint_of(search, point->address.node) | taint_of(search, point->operand.node) |
             taint_of(search, point->condition)) &
            TAINT_DIVERGES);
}

typedef bool pair_test(struct warp_search *search, const struct trace_point *own,
                       const struct trace_point *other);

/* Tests what other lanes may run while one is at `point`: the code after it, and the other side
 * of any branch before it. The meetings in `stops` bound both. */
static bool find_concurrent(struct warp_search *search, uint32_t point, uint8_t stops,
                            pair_test *test) {
    struct point_set *before = &search->before, *others = &search->after;
    search_start(search, others, point);
    search_spread(search, others, search->next, stops);
    const uint32_t after_count = others->points.count;
    search_start(search, before, point);
    if (taint_of(search, search->points[point].condition) & TAINT_DIVERGES)
        search_spread(search, before, search->previous, stops);
    for (uint32_t i = 1; i < before->points.count; i++)
        if (taint_of(search, search->points[before->points.items[i]].choice) & TAINT_DIVERGES)
            search_step(search, others, search->next, before->points.items[i]);
    if (others->points.count > after_count)
        search_spread(search, others, search->next, stops);
    for (uint32_t i = 1; i < others->points.count; i++) {
        const uint32_t other = others->points.items[i];
        if ((i < after_count || !set_has(before, other)) &&
            test(search, &search->points[point], &search->points[other]))
            return search_found(search, point, other);
    }
    return false;
}

bool exchange_search(struct warp_search *search) {
    for (uint32_t point = 0; point < search->count; point++)
        if (starts_exchange(search, &search->points[point]) &&
            find_concurrent(search, point, MEETS_OTHERS, may_exchange))
            return true;
    return false;
}

/* ---- Waiting ---- */

/* Whether a lane that repeats this atomic lets the others get on. It does with a counter that only
 * grows, and with a compare-and-swap that expects just what it last read. It does not with a
 * semaphore, or if it expects `old & ~LOCKED`. */
static bool makes_progress(struct warp_search *search, const struct trace_point *point) {
    if (point->operand.node == NO_INDEX || !statement_is(point->statement, OP_ATOM))
        return false;
    if (opcode_has(point->statement->opcode, ".cas")) {
        const struct adjacency sources = search->trace->sources;
        for (uint32_t i = sources.first[point->operand.node];
             i < sources.first[point->operand.node + 1]; i++) {
            const enum filter filter = graph_node(&search->trace->graph, sources.nodes[i])->rule;
            if (filter == FILTER_MIX || filter == FILTER_WARP)
                return false;
        }
        return taint_of(search, point->operand.node) & TAINT_SIGNAL;
    }
    const struct term address = point->address.term, step = point->operand.term;
    for (const struct trace_point *other = search->points;
         other < search->points + search->count && --search->budget >= 0; other++)
        if (terms_equal(other->address.term, address) && other->operand.term.root == step.root &&
            (uint32_t)(other->operand.term.offset + step.offset) == 0 && step.root == CONSTANT_ROOT)
            return false;
    return opcode_has_any(point->statement->opcode, "add|inc|dec");
}

/* Whether a lane can come back to this read with the same address, and without meeting others. */
static bool is_repeated(struct warp_search *search, uint32_t point) {
    const uint32_t *merge_points = search->merge_points;
    uint32_t slice[TAINT_SLICE_LIMIT];
    const uint32_t count = trace_slice(search->trace, search->points[point].address.node, slice);
    for (uint32_t i = 0; i < count; i++)
        if (merge_points[slice[i]] != NO_INDEX)
            search->meetings[merge_points[slice[i]]] = MEETS_CALLER;
    search_onward(search, point, MEETS_OTHERS | MEETS_CALLER);
    for (uint32_t i = 0; i < count; i++)
        if (merge_points[slice[i]] != NO_INDEX)
            search->meetings[merge_points[slice[i]]] = 0;
    return set_has(&search->after, point);
}

static bool may_release(struct warp_search *search, const struct trace_point *poll,
                        const struct trace_point *write) {
    return has_effect(write, EFFECT_STORES) && may_alias(search, poll, write) &&
           !(only_first_lane(search, poll) && only_first_lane(search, write)) &&
           (is_strong(write) || is_shared(search, write) ||
            write->address.term.root == poll->address.term.root);
}

bool exchange_search_waits(struct warp_search *search) {
    const struct trace *trace = search->trace;
    /* The values that some branch depends on. */
    struct walk deciders = walk_new(trace->graph.arena, trace->graph.nodes.count, trace->sources);
    for (uint32_t point = 0; point < search->count; point++) {
        if (search->points[point].choice != NO_INDEX)
            walk_from(&deciders, search->points[point].choice);
        if (makes_progress(search, &search->points[point]))
            search->meetings[point] = MEETS_CALLER;
    }
    for (uint32_t point = 0; point < search->count; point++) {
        const struct trace_point *read = &search->points[point];
        if (read->result != NO_INDEX && !search->meetings[point] && is_strong(read) &&
            walk_has(&deciders, read->result) && is_repeated(search, point) &&
            find_concurrent(search, point, MEETS_BLOCK, may_release))
            return true;
    }
    return false;
}
