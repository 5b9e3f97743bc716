#include "analysis/threads/warps.h"

#include "analysis/groups.h"
#include "analysis/threads/paths.h"
#include "analysis/threads/trace.h"

#define ANY_BARRIER (MEETS_BLOCK | MEETS_ALIGNED)
#define MOST_WALKS 8

struct warp_search {
    const struct trace *trace;
    const struct trace_point *points;
    struct paths paths;
    struct path_search searches[2];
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

/* `@p bar.sync 0; @!p bar.sync 0;` is a branch too. */
static bool find_guarded_pair(struct warp_search *search, uint32_t point) {
    struct paths *paths = &search->paths;
    if (!(paths->meetings[point] & MEETS_ALIGNED) ||
        paths->next.first[point] == paths->next.first[point + 1])
        return false;
    const uint32_t next = paths->next.nodes[paths->next.first[point]];
    return (paths->meetings[next] & MEETS_ALIGNED) &&
           search->points[next].choice == search->points[point].choice &&
           found(search, HAZARD_SPLIT_BARRIER, point, next);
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
    for (uint32_t point = 0, met[2]; point < paths->count; point++) {
        if (!(taint_of(search, search->points[point].choice) & TAINT_LANE))
            continue;
        if (kind == HAZARD_SPLIT_BARRIER && find_guarded_pair(search, point))
            return true;
        const bool is_split =
            branch_splits_meetings(paths, search->searches, point, kinds, true, met);
        if (kind == HAZARD_SKIPPED_BARRIER
                ? is_split ||
                      !branch_splits_meetings(paths, search->searches, point, kinds, false, met)
                : !is_split)
            continue;
        if (kind == HAZARD_SPLIT_MEETING
                ? wait_for_each_other(search, met)
                : kind == HAZARD_SKIPPED_BARRIER ||
                      ((paths->meetings[met[0]] | paths->meetings[met[1]]) & MEETS_ALIGNED))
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
            is_varying |= (special_taint(body, operand) & TAINT_LANE) != 0;
        } else if (symbol && symbol->kind == SYMBOL_VARIABLE && symbol->statement != NO_INDEX) {
            is_varying |=
                symbol->variable->space == SPACE_LOCAL || symbol->variable->space == SPACE_PARAM;
        }
    }
    return is_varying;
}

/* Walks back from the wanted registers, without regard to paths. It spares most kernels a trace,
 * as their barriers depend on the block's number and on parameters alone. */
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
            if (is_wanted && want_sources(body, statement, wanted, &has_grown))
                return true;
        }
    }
    return has_grown;
}

bool warps_may_split_barrier(struct arena *scratch, const struct function *function) {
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
    struct paths paths =
        paths_new(scratch, cfg.block_count, cfg.exit, cfg.successors, cfg.predecessors);
    for (uint32_t i = 0; i < barriers.count; i++)
        paths.meetings[cfg.block_of[barriers.items[i]]] = MEETS_BLOCK;
    struct path_search sides[2] = {0};
    bool *wanted = NEW_ARRAY(scratch, bool, body->register_count), any = false;
    for (uint32_t block = CFG_ENTRY + 1, met[2]; block < cfg.block_count; block++)
        if (branch_splits_meetings(&paths, sides, block, MEETS_BLOCK, true, met))
            want_sources(body, &body->statements[cfg.starts[block + 1] - 1], wanted, &any);
    return any && may_depend_on_lane(body, wanted);
}

/* ---- Memory ---- */

static bool has_effect(const struct trace_point *point, uint32_t effect) {
    return point->address.node != NO_INDEX && (point->statement->opcode->effects & effect);
}

/* With these, threads talk to each other on purpose. */
static bool is_strong(const struct trace_point *point) {
    return statement_is(point->statement, OP_ATOM) || statement_is(point->statement, OP_RED) ||
           statement_is(point->statement, OP_MBARRIER) ||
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

/* Whether the later access may touch what another lane's earlier one did. A lane that reads back
 * `cell[tid]` exchanges nothing, but one that reads `cell[tid + 1]` or `cell[0]` does. */
static bool may_exchange(const struct warp_search *search, const struct trace_point *earlier,
                         const struct trace_point *later) {
    const bool is_write = has_effect(earlier, EFFECT_STORES);
    /* Compilers reorder a plain load and a later store, so only volatile code counts on theirs. */
    if (!later->statement || !statement_is(later->statement, is_write ? OP_LD : OP_ST) ||
        later->address.node == NO_INDEX || !may_alias(search, earlier, later) ||
        !(is_strong(later) || (is_write && is_shared(search, earlier) && is_shared(search, later))))
        return false;
    const struct term a = earlier->address.term, b = later->address.term;
    const uint64_t taint = taint_of(search, earlier->address.node);
    if (taint & TAINT_LANE)
        return a.root != b.root || a.offset != b.offset;
    /* A global address that varies by block alone is how blocks talk, and not lanes. */
    return is_shared(search, earlier) || (is_write && a.root == b.root);
}

static bool starts_exchange(const struct warp_search *search, const struct trace_point *point) {
    if (point->address.node == NO_INDEX || statement_is(point->statement, OP_MBARRIER))
        return false;
    /* If every lane stores the same value to the same place, none needs another's. */
    if (statement_is(point->statement, OP_ST) && point->operand.node != NO_INDEX &&
        !((taint_of(search, point->address.node) | taint_of(search, point->operand.node) |
           taint_of(search, point->condition)) &
          (TAINT_THREAD | TAINT_UNKNOWN)))
        return false;
    const bool is_plain =
        statement_is(point->statement, OP_ST) || statement_is(point->statement, OP_LD);
    return (is_plain && is_strong(point)) ||
           (has_effect(point, EFFECT_STORES) && is_shared(search, point));
}

static bool find_exchange(struct warp_search *search) {
    struct paths *paths = &search->paths;
    struct path_search *after = &search->searches[0];
    for (uint32_t point = 0; point < paths->count; point++) {
        if (!starts_exchange(search, &search->points[point]))
            continue;
        search_start(paths, after, point);
        search_spread(paths, after, paths->next, MEETS_OTHERS);
        for (uint32_t i = 1; i < after->points.count; i++)
            if (may_exchange(search, &search->points[point],
                             &search->points[after->points.items[i]]))
                return found(search, HAZARD_EXCHANGE, point, after->points.items[i]);
    }
    return false;
}

/* ---- Waiting ---- */

/* The nodes whose values decide some branch. */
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

/* A compare-and-swap that expects what it last read fails only if another lane got on. */
static bool makes_progress(const struct warp_search *search, const struct trace_point *point) {
    return point->address.node != NO_INDEX && statement_is(point->statement, OP_ATOM) &&
           (opcode_has(point->statement->opcode, ".cas")
                ? taint_of(search, point->operand.node) & TAINT_SIGNAL
                : opcode_has_any(point->statement->opcode, "add|inc|dec") &&
                      !term_is_zero(point->operand.term));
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

/* The first write among the `candidates` that can change what `read` sees, and that is not among
 * the `excluded`, which may be NULL. */
static bool find_write(struct warp_search *search, uint32_t read,
                       const struct path_search *candidates, const struct path_search *excluded) {
    const struct trace_point *poll = &search->points[read];
    for (uint32_t i = 0; i < candidates->points.count; i++) {
        const uint32_t point = candidates->points.items[i];
        const struct trace_point *write = &search->points[point];
        if (point != read && has_effect(write, EFFECT_STORES) && may_alias(search, poll, write) &&
            !(excluded && search_has(excluded, point)) &&
            (is_strong(write) || is_shared(search, write) ||
             write->address.term.root == poll->address.term.root))
            return found(search, HAZARD_WAIT, read, point);
    }
    return false;
}

/* A lane that spins holds up what comes after its loop, and the other side of any branch before
 * it. A barrier of the block bounds both: all lanes are past the one, and none is past the next. */
static bool find_release(struct warp_search *search, uint32_t read) {
    struct paths *paths = &search->paths;
    struct path_search *before = &search->searches[0], *others = &search->searches[1];
    search_start(paths, others, read);
    search_spread(paths, others, paths->next, MEETS_BLOCK);
    if (find_write(search, read, others, NULL))
        return true;
    search_start(paths, before, read);
    search_spread(paths, before, paths->previous, MEETS_BLOCK);
    for (uint32_t i = 0; i < before->points.count; i++)
        if (taint_of(search, search->points[before->points.items[i]].choice) &
            (TAINT_THREAD | TAINT_UNKNOWN))
            search_step(paths, others, paths->next, before->points.items[i]);
    search_spread(paths, others, paths->next, MEETS_BLOCK);
    return find_write(search, read, others, before);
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
            find_release(search, point))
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

static void search_function(struct arena *arena, struct arena *scratch, const struct trace *trace,
                            uint32_t kinds, hazard_vector *hazards) {
    const uint32_t count = trace->points.count;
    struct warp_search search = {trace, trace->points.items,
                                 paths_new(scratch, count, trace->exit,
                                           adjacency_build(scratch, count, &trace->steps, false),
                                           adjacency_build(scratch, count, &trace->steps, true)),
                                 .hazard.function = trace->root};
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

/* Whether it has an instruction that one of these kinds of hazard needs. */
static bool is_concerned(const struct function *function, uint32_t kinds) {
    const bool only_barriers = kinds == HAZARD_BIT(HAZARD_SPLIT_BARRIER);
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        if (statement_meeting(statement) & (only_barriers ? ANY_BARRIER : MEETS_OTHERS))
            return true;
        if (only_barriers || statement->kind != STATEMENT_INSTRUCTION)
            continue;
        const struct opcode *opcode = statement->opcode;
        if (opcode->spaces[0] == SPACE_SHARED || opcode->mnemonic == OP_ATOM ||
            ((opcode->effects & EFFECT_LOADS) && opcode_has_any(opcode, SET_STRONG)))
            return true;
    }
    return false;
}

bool warps_has_barrier(const struct function *function) {
    return is_concerned(function, HAZARD_BIT(HAZARD_SPLIT_BARRIER));
}

hazard_vector warps_find_hazards(struct job *job, const struct module *module, uint32_t kinds) {
    struct arena *arena = arena_child(job->arena), *scratch = arena_child(arena);
    const bool *is_called = groups_find(arena, module).called;
    struct tracer tracer = tracer_new(arena, module);
    bool callees_matter = false;
    for (uint32_t i = 0; i < module->function_count && !callees_matter; i++)
        callees_matter = is_called[i] && is_concerned(module->functions[i], kinds);
    hazard_vector hazards = {0};
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        arena_reset(scratch);
        if (!function->is_defined || function->body.is_outline ||
            (is_called[i] && !function->is_kernel))
            continue;
        if ((callees_matter && function->body.call_count) ||
            (kinds == HAZARD_BIT(HAZARD_SPLIT_BARRIER) ? warps_may_split_barrier(scratch, function)
                                                       : is_concerned(function, kinds)))
            search_function(job->arena, scratch, trace_kernel(&tracer, scratch, function), kinds,
                            &hazards);
    }
    arena_free(arena);
    return hazards;
}
