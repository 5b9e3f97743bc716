#include "analysis/threads/warps.h"

#include "analysis/groups.h"
#include "analysis/threads/paths.h"

#define ANY_BARRIER (MEETS_BLOCK | MEETS_ALIGNED)
#define MOST_WALKS 8
#define LOOK_BACK 64
#define WARP_LANES 32

struct warp_search {
    const struct trace *trace;
    const struct trace_point *points;
    struct paths paths;
    struct path_search searches[2];
    struct path_search common; /* the points that lanes other than the first can reach */
    bool only_aligned;         /* a `barrier` without .aligned is no hazard */
    struct hazard hazard;
};

static uint64_t taint_of(const struct warp_search *search, uint32_t node) {
    return node == NO_INDEX ? 0 : graph_node(&search->trace->graph, node)->facts;
}

static bool found(struct warp_search *search, enum hazard_kind kind, uint32_t first,
                  uint32_t second) {
    search->hazard.kind = kind;
    search->hazard.first = search->points[first].statement;
    search->hazard.second = search->points[second].statement;
    return true;
}

/* ---- Barriers ---- */

/* A guard is a branch too: the lanes that it turns off go on to the next barrier. */
static bool guard_splits(struct warp_search *search, uint32_t point, enum hazard_kind kind,
                         uint32_t met[2]) {
    struct paths *paths = &search->paths;
    struct path_search *after = &search->searches[0];
    if (!(paths->meetings[point] & MEETS_ALIGNED))
        return false;
    search_start(paths, after, NO_INDEX);
    search_step(paths, after, paths->next, point);
    search_spread(paths, after, paths->next, ANY_BARRIER);
    met[0] = point;
    for (uint32_t i = 0; i < after->points.count; i++) {
        met[1] = after->points.items[i];
        const uint64_t guard = search->points[met[1]].guard, own = search->points[point].guard;
        if ((paths->meetings[met[1]] & ANY_BARRIER) &&
            (kind == HAZARD_SKIPPED_BARRIER ? guard != own : guard == (own ^ 1)))
            return true;
    }
    return false;
}

/* Two shuffles wait for each other if they name the same lanes. A mask that is computed from the
 * lanes, as by a vote or `activemask`, is taken to name only those of its own side. */
static bool wait_for_each_other(const struct warp_search *search, const uint32_t met[2]) {
    const struct traced_value a = search->points[met[0]].operand,
                              b = search->points[met[1]].operand;
    return (search->paths.meetings[met[0]] & search->paths.meetings[met[1]] & MEETS_BLOCK) ||
           (a.term.root == b.term.root && a.term.offset == b.term.offset &&
            !(taint_of(search, a.node) & (TAINT_THREAD | TAINT_UNKNOWN)));
}

static bool find_split(struct warp_search *search, enum hazard_kind kind) {
    struct paths *paths = &search->paths;
    const uint8_t kinds = kind == HAZARD_SPLIT_MEETING ? MEETS_OTHERS : ANY_BARRIER;
    const struct directive *shape = function_directive(search->trace->root, ".reqntid");
    const bool rows_are_warps = shape && shape->value_count && shape->values[0] % WARP_LANES == 0;
    for (uint32_t point = 0, met[2]; point < paths->count; point++) {
        const uint64_t taint = taint_of(search, search->points[point].choice);
        if (!(taint & (TAINT_LANE | (rows_are_warps ? 0 : TAINT_ROW))) ||
            !(guard_splits(search, point, kind, met) ||
              branch_splits_meetings(paths, search->searches, point, kinds,
                                     kind != HAZARD_SKIPPED_BARRIER, met)))
            continue;
        const bool is_aligned = (paths->meetings[met[0]] | paths->meetings[met[1]]) & MEETS_ALIGNED;
        search->hazard.depends_on_launch =
            kind == HAZARD_SKIPPED_BARRIER && (taint & (TAINT_INPUT | TAINT_ROW | TAINT_UNKNOWN));
        if (kind == HAZARD_SPLIT_MEETING ? wait_for_each_other(search, met)
                                         : is_aligned || !search->only_aligned)
            return found(search, kind, met[0], met[1]);
    }
    return false;
}

/* Marks the registers that a statement reads. True if it reads anything that can bring in the
 * lane's number. */
static bool want_sources(const struct body *body, const struct statement *statement, bool *wanted,
                         bool *has_grown) {
    bool is_varying = statement_is(statement, OP_ATOM) || statement_is(statement, OP_CALL);
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        const struct symbol *symbol = operand_symbol(body, operand);
        if (operand->kind == OPERAND_REGISTER) {
            *has_grown |= !wanted[operand->value];
            wanted[operand->value] = true;
        } else if (operand->kind == OPERAND_SPECIAL) {
            is_varying |= (special_taint(body, operand) & TAINT_IN_WARP) != 0;
        } else if (symbol && symbol->kind == SYMBOL_VARIABLE && symbol->statement != NO_INDEX) {
            is_varying |=
                symbol->variable->space == SPACE_LOCAL || symbol->variable->space == SPACE_PARAM;
        }
    }
    return is_varying;
}

/* LLVM starts several loop variables from one of them: `mov.u32 %r1, 0; mov.u32 %r2, %r1;`. What
 * %r1 holds later says nothing of %r2. */
static bool copies_constant(const struct body *body, const struct statement *copy) {
    if (!statement_is(copy, OP_MOV) || copy->operand_count != 2 ||
        copy->operands[1].kind != OPERAND_REGISTER)
        return false;
    for (const struct statement *at = copy; at > body->statements && copy - at < LOOK_BACK;) {
        const struct operand *result = statement_result(--at);
        if (at->kind == STATEMENT_LABEL || (result && result->kind != OPERAND_REGISTER))
            return false;
        if (result && result->value == copy->operands[1].value)
            return statement_is(at, OP_MOV) && !at->guarded && !result->flags &&
                   at->operand_count == 2 && operand_is_constant(&at->operands[1]);
    }
    return false;
}

/* Whether the wanted registers may be computed from the lane's number, ignoring control flow. Most
 * barriers depend only on the block's number and on parameters, so most kernels need no trace. */
static bool may_depend_on_lane(const struct body *body, bool *wanted) {
    bool has_grown = true;
    for (uint32_t walk = 0; has_grown && walk < MOST_WALKS; walk++) {
        has_grown = false;
        for (uint32_t i = body->statement_count; i-- > 0;) {
            const struct statement *statement = &body->statements[i];
            const struct operand *result = statement_result(statement);
            if (!result || (statement->opcode->effects & EFFECT_COLLECTIVE))
                continue;
            const bool is_list = operand_is_compound(result);
            const struct operand *items = is_list ? operand_items(result) : result;
            bool is_wanted = false;
            for (uint32_t j = 0; j < (is_list ? operand_count(result) : 1); j++)
                is_wanted |= items[j].kind == OPERAND_REGISTER && wanted[items[j].value];
            if (is_wanted && !copies_constant(body, statement) &&
                want_sources(body, statement, wanted, &has_grown))
                return true;
        }
    }
    return has_grown;
}

/* For each block, the first in the text of the barriers that it can reach next; or NO_INDEX. */
static const uint32_t *find_next_barriers(struct arena *arena, const struct cfg *cfg,
                                          index_vector barriers) {
    const struct adjacency before = cfg->predecessors;
    uint32_t *next = no_indices(arena, cfg->block_count);
    for (uint32_t i = 0; i < barriers.count; i++)
        next[cfg->block_of[barriers.items[i]]] = i;
    index_vector pending = {0};
    for (uint32_t i = 0; i < barriers.count; i++) {
        VECTOR_PUSH(arena, &pending, cfg->block_of[barriers.items[i]]);
        while (pending.count) {
            const uint32_t block = pending.items[--pending.count];
            for (uint32_t j = before.first[block]; j < before.first[block + 1]; j++) {
                if (next[before.nodes[j]] != NO_INDEX)
                    continue;
                next[before.nodes[j]] = next[block];
                VECTOR_PUSH(arena, &pending, before.nodes[j]);
            }
        }
    }
    return next;
}

/* A quick test, without the function's callees. */
static bool may_split_barrier(struct arena *scratch, const struct function *function) {
    const struct body *body = &function->body;
    index_vector barriers = {0};
    for (uint32_t i = 0; i < body->statement_count; i++) {
        if (!(statement_meeting(&body->statements[i]) & ANY_BARRIER))
            continue;
        if (body->statements[i].guarded)
            return true;
        VECTOR_PUSH(scratch, &barriers, i);
    }
    if (barriers.count < 2)
        return false;
    const struct cfg cfg = cfg_build(scratch, body);
    const uint32_t *next = find_next_barriers(scratch, &cfg, barriers);
    bool *wanted = NEW_ARRAY(scratch, bool, body->register_count), any = false;
    for (uint32_t block = CFG_ENTRY + 1; block < cfg.block_count; block++) {
        uint32_t met = NO_INDEX;
        for (uint32_t i = cfg.successors.first[block]; i < cfg.successors.first[block + 1]; i++) {
            const uint32_t side = next[cfg.successors.nodes[i]];
            met = met == NO_INDEX ? side : met;
            if (side != NO_INDEX && side != met)
                want_sources(body, &body->statements[cfg.starts[block + 1] - 1], wanted, &any);
        }
    }
    return any && may_depend_on_lane(body, wanted);
}

/* ---- Memory ---- */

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
static bool only_first_lane(const struct warp_search *search, const struct trace_point *point) {
    return !search->trace->has_rows &&
           (point->guard == FIRST_LANE_ROOT ||
            !search_has(&search->common, (uint32_t)(point - search->points)));
}

/* Whether some bits of the address hold the lane's number, and nothing else. */
static bool has_own_column(struct lane_form form) {
    return form.stride && !(form.stride & (form.stride - 1)) &&
           !(~form.clear & form.stride * (WARP_LANES - 1));
}

/* Whether `b` is the `a` of another lane, as `cell[tid + 1]` and `cell[31 - tid]` are to
 * `cell[tid]`. */
static bool is_neighbour(const struct warp_search *search, struct traced_value a,
                         struct traced_value b) {
    const uint64_t stride = a.term.form.stride, x = a.term.offset, y = b.term.offset;
    const uint64_t distance = (int64_t)(x - y) < 0 ? y - x : x - y;
    const uint64_t lanes = taint_of(search, a.node) & TAINT_ROW ? WARP_LANES / 4 : WARP_LANES;
    if (a.term.root != b.term.root)
        return (taint_of(search, a.node) ^ taint_of(search, b.node)) & (TAINT_LANE | TAINT_MIXED);
    return stride && distance && distance % stride == 0 && distance / stride < lanes;
}

/* Whether the later access may touch what another lane's earlier one did. A lane that reads back
 * `cell[tid]` exchanges nothing, but one that reads `cell[tid + 1]` or `cell[0]` does. */
static bool may_exchange(const struct warp_search *search, const struct trace_point *earlier,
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
    const bool is_same = a.root == b.root && a.offset == b.offset;
    const bool are_strong = is_strong(earlier) && is_strong(later);
    const bool is_read_back = writes && has_effect(later, EFFECT_LOADS);
    /* Kernels write many elements in a row, so two stores count only if they are neighbours. */
    if (writes && !is_read_back)
        return are_strong && a.root == b.root &&
               is_neighbour(search, earlier->address, later->address);
    /* In `if (tid < 16) cell[tid] += cell[tid + 16]`, no lane writes what another reads. */
    if (!writes && !is_strong(later) && (taint_of(search, later->condition) & TAINT_THREAD))
        return false;
    const bool are_shared = is_shared(search, earlier) && is_shared(search, later);
    /* Kernels update global arrays in place, so the addresses must show that the lanes differ. */
    if (!are_shared && (!are_strong || is_atomic(earlier) || is_atomic(later)))
        return is_read_back && !is_atomic(earlier) && (taint & other & TAINT_BUFFERS) &&
               (is_neighbour(search, earlier->address, later->address) ||
                (only_first_lane(search, earlier) && is_same));
    if (!are_shared && !(taint & TAINT_LANE)) /* such as a block's flag, which other blocks read */
        return writes && a.root == b.root;
    if (are_shared && has_own_column(a.form) && has_own_column(b.form) &&
        a.form.stride == b.form.stride)
        return ((taint | other) & TAINT_ROW) && a.root != b.root;
    /* Lanes can share `cell[tid / 2]`. Code that reads it back as volatile expects that. */
    return !(taint & TAINT_LANE) || !is_same ||
           (is_read_back && is_strong(later) && (taint & TAINT_MIXED));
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
            (TAINT_THREAD | TAINT_UNKNOWN));
}

typedef bool pair_test(const struct warp_search *search, const struct trace_point *own,
                       const struct trace_point *other);

/* Tests what other lanes may run while one is at `point`: the code after it, and the other side
 * of any branch before it. The meetings in `stops` bound both. */
static bool find_concurrent(struct warp_search *search, uint32_t point, uint8_t stops,
                            enum hazard_kind kind, pair_test *test) {
    struct paths *paths = &search->paths;
    struct path_search *before = &search->searches[0], *others = &search->searches[1];
    search_start(paths, others, point);
    search_spread(paths, others, paths->next, stops);
    const uint32_t after_count = others->points.count;
    search_start(paths, before, point);
    if (taint_of(search, search->points[point].condition) & (TAINT_THREAD | TAINT_UNKNOWN))
        search_spread(paths, before, paths->previous, stops);
    for (uint32_t i = 1; i < before->points.count; i++)
        if (taint_of(search, search->points[before->points.items[i]].choice) &
            (TAINT_THREAD | TAINT_UNKNOWN))
            search_step(paths, others, paths->next, before->points.items[i]);
    if (others->points.count > after_count)
        search_spread(paths, others, paths->next, stops);
    for (uint32_t i = 1; i < others->points.count; i++) {
        const uint32_t other = others->points.items[i];
        if ((i < after_count || !search_has(before, other)) &&
            test(search, &search->points[point], &search->points[other]))
            return found(search, kind, point, other);
    }
    return false;
}

static bool find_exchange(struct warp_search *search) {
    for (uint32_t point = 0; point < search->paths.count; point++)
        if (starts_exchange(search, &search->points[point]) &&
            find_concurrent(search, point, MEETS_OTHERS, HAZARD_EXCHANGE, may_exchange))
            return true;
    return false;
}

/* ---- Waiting ---- */

/* The values that some branch depends on. The path search serves here to walk the value graph. */
static struct path_search find_deciders(struct warp_search *search) {
    const struct adjacency sources = search->trace->sources;
    struct paths values =
        paths_new(search->paths.arena, search->trace->graph.nodes.count, 0, sources, sources);
    struct path_search deciders = {0};
    search_start(&values, &deciders, NO_INDEX);
    for (uint32_t i = 0; i < search->paths.count; i++)
        if (search->points[i].choice != NO_INDEX)
            search_step(&values, &deciders, sources, search->points[i].choice);
    search_spread(&values, &deciders, sources, 0);
    return deciders;
}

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
         other < search->points + search->paths.count && --search->paths.budget >= 0; other++)
        if (other->address.term.root == address.root &&
            other->address.term.offset == address.offset && other->operand.term.root == step.root &&
            (uint32_t)(other->operand.term.offset + step.offset) == 0 && step.root == CONSTANT_ROOT)
            return false;
    return opcode_has_any(point->statement->opcode, "add|inc|dec");
}

/* Whether a lane can come back to this read with the same address, and without meeting others. */
static bool is_repeated(struct warp_search *search, const uint32_t *merge_points, uint32_t point) {
    struct paths *paths = &search->paths;
    uint32_t slice[TAINT_SLICE_LIMIT];
    const uint32_t count = taint_slice(&search->trace->graph, search->trace->sources,
                                       search->points[point].address.node, slice);
    for (uint32_t i = 0; i < count; i++)
        if (merge_points[slice[i]] != NO_INDEX)
            paths->meetings[merge_points[slice[i]]] = MEETS_CALLER;
    search_start(paths, &search->searches[0], NO_INDEX);
    search_step(paths, &search->searches[0], paths->next, point);
    search_spread(paths, &search->searches[0], paths->next, MEETS_OTHERS | MEETS_CALLER);
    for (uint32_t i = 0; i < count; i++)
        if (merge_points[slice[i]] != NO_INDEX)
            paths->meetings[merge_points[slice[i]]] = 0;
    return search_has(&search->searches[0], point);
}

static bool may_release(const struct warp_search *search, const struct trace_point *poll,
                        const struct trace_point *write) {
    return has_effect(write, EFFECT_STORES) && may_alias(search, poll, write) &&
           !(only_first_lane(search, poll) && only_first_lane(search, write)) &&
           (is_strong(write) || is_shared(search, write) ||
            write->address.term.root == poll->address.term.root);
}

static bool find_wait(struct warp_search *search) {
    struct paths *paths = &search->paths;
    const struct path_search deciders = find_deciders(search);
    uint32_t *merge_points = no_indices(paths->arena, search->trace->graph.nodes.count);
    for (uint32_t i = 0; i < search->trace->merges.count; i++)
        merge_points[search->trace->merges.items[i].from] = search->trace->merges.items[i].to;
    for (uint32_t point = 0; point < paths->count; point++)
        if (makes_progress(search, &search->points[point]))
            paths->meetings[point] = MEETS_CALLER;
    for (uint32_t point = 0; point < paths->count; point++) {
        const struct trace_point *read = &search->points[point];
        if (read->result != NO_INDEX && !paths->meetings[point] && is_strong(read) &&
            search_has(&deciders, read->result) && is_repeated(search, merge_points, point) &&
            find_concurrent(search, point, MEETS_BLOCK, HAZARD_WAIT, may_release))
            return true;
    }
    return false;
}

/* ---- Modules ---- */

static bool find_hazard(struct warp_search *search, enum hazard_kind kind) {
    switch (kind) {
    case HAZARD_EXCHANGE:
        return find_exchange(search);
    case HAZARD_WAIT:
        return find_wait(search);
    case HAZARD_UNKNOWN:
        search->hazard.kind = kind;
        return search->trace->incomplete || search->paths.budget < 0;
    default:
        return find_split(search, kind);
    }
}

uint32_t warps_barrier_hazards(const struct module *module) {
    return HAZARD_BIT(HAZARD_SPLIT_BARRIER) | (module->header.sm >= FIRST_SM_WITH_INDEPENDENT_LANES
                                                   ? HAZARD_BIT(HAZARD_SKIPPED_BARRIER)
                                                   : 0);
}

static bool only_barriers(uint32_t kinds) {
    return kinds < HAZARD_BIT(HAZARD_EXCHANGE);
}

static void search_function(struct arena *arena, struct arena *scratch, const struct trace *trace,
                            uint32_t kinds, hazard_vector *hazards) {
    const uint32_t count = trace->points.count;
    struct warp_search search = {trace, trace->points.items,
                                 paths_new(scratch, count, trace->exit,
                                           adjacency_build(scratch, count, &trace->steps, false),
                                           adjacency_build(scratch, count, &trace->steps, true)),
                                 .only_aligned = only_barriers(kinds),
                                 .hazard.function = trace->root};
    search_start(&search.paths, &search.common, CFG_ENTRY);
    search_spread(&search.paths, &search.common,
                  adjacency_build(scratch, count, &trace->common_steps, false), 0);
    for (uint32_t i = 0; i < count; i++)
        if (search.points[i].statement)
            search.paths.meetings[i] = statement_meeting(search.points[i].statement);
    for (enum hazard_kind kind = 0; kind <= HAZARD_UNKNOWN; kind++) {
        if (!(kinds & HAZARD_BIT(kind)) || !find_hazard(&search, kind))
            continue;
        for (uint32_t i = 0; i < count; i++)
            if (search.paths.meetings[i] & MEETS_ALIGNED)
                VECTOR_PUSH(arena, &search.hazard.aligned_barriers, search.points[i].statement);
        VECTOR_PUSH(arena, hazards, search.hazard);
        return;
    }
}

bool warps_has_barrier(const struct function *function) {
    for (uint32_t i = 0; i < function->body.statement_count; i++)
        if (statement_meeting(&function->body.statements[i]) & ANY_BARRIER)
            return true;
    return false;
}

bool warps_barrier_can_hang(struct tracer *tracer, struct arena *scratch,
                            const struct function *function) {
    hazard_vector hazards = {0};
    if (may_split_barrier(scratch, function))
        search_function(scratch, scratch, trace_kernel(tracer, scratch, function),
                        warps_barrier_hazards(function->body.module), &hazards);
    return hazards.count > 0;
}

hazard_vector warps_find_hazards(struct job *job, const struct module *module, uint32_t kinds) {
    struct arena *arena = arena_child(job->arena), *scratch = arena_child(arena);
    const bool *is_called = groups_find(arena, module).called;
    struct tracer tracer = tracer_new(arena, module);
    bool callees_matter = false;
    for (uint32_t i = 0; i < module->function_count && !callees_matter; i++)
        callees_matter = is_called[i] && warps_has_barrier(module->functions[i]);
    hazard_vector hazards = {0};
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        arena_reset(scratch);
        if (!function->is_defined || function->body.is_outline ||
            (is_called[i] && !function->is_kernel))
            continue;
        if (!only_barriers(kinds) || (callees_matter && function->body.call_count) ||
            may_split_barrier(scratch, function))
            search_function(job->arena, scratch, trace_kernel(&tracer, scratch, function), kinds,
                            &hazards);
    }
    arena_free(arena);
    return hazards;
}
