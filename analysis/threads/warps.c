#include "analysis/threads/warps.h"

#include "analysis/groups.h"
#include "analysis/threads/search.h"
#include "analysis/walk.h"

#define ANY_BARRIER (MEETS_BLOCK | MEETS_ALIGNED)
#define MOST_WALKS 8
#define LOOK_BACK 64

/* ---- Barriers ---- */

/* For each node of a graph, one of the barriers that it can reach next: the first in `barriers`,
 * which lists the nodes that have one. NO_INDEX if there is none. */
static const uint32_t *find_next_barriers(struct arena *arena, uint32_t count,
                                          struct adjacency previous, index_vector barriers) {
    struct walk walk = walk_new(arena, count, previous);
    for (uint32_t i = 0; i < barriers.count; i++)
        walk.roots[barriers.items[i]] = WALK_EXCLUDED;
    for (uint32_t i = 0; i < barriers.count; i++)
        walk_from(&walk, barriers.items[i]);
    return walk.roots;
}

/* If two sides of a branch have the same next barrier, it does not split them. */
static bool next_barriers_differ(const uint32_t *barriers, struct adjacency next, uint32_t branch) {
    uint32_t met = NO_INDEX;
    for (uint32_t i = next.first[branch]; i < next.first[branch + 1]; i++) {
        const uint32_t side = barriers[next.nodes[i]];
        if (side != NO_INDEX && met != NO_INDEX && side != met)
            return true;
        met = met == NO_INDEX ? side : met;
    }
    return false;
}

/* One of the meetings that `own` reached; NO_INDEX if there is none, or if `other` reached one of
 * them too. */
static uint32_t exclusive_meeting(const struct warp_search *search, const struct point_set *own,
                                  const struct point_set *other, uint8_t kinds) {
    uint32_t found = NO_INDEX;
    for (uint32_t i = 0; i < own->points.count; i++) {
        const uint32_t point = own->points.items[i];
        if (!(search->meetings[point] & kinds))
            continue;
        if (set_has(other, point))
            return NO_INDEX;
        found = point < found ? point : found;
    }
    return found;
}

/* Whether two sides of a branch both lead to a meeting of these kinds, and never to the same one
 * first. `met` gets one meeting of each side. */
static bool sides_differ(struct warp_search *search, uint32_t branch, uint8_t kinds,
                         uint32_t met[2]) {
    struct point_set *sides[2] = {&search->before, &search->after};
    met[0] = met[1] = NO_INDEX;
    search_start(search, sides[1], NO_INDEX);
    for (uint32_t i = search->next.first[branch];
         i < search->next.first[branch + 1] && met[1] == NO_INDEX; i++) {
        /* The first side that has a meeting is compared with each later one. */
        const bool is_later = met[0] != NO_INDEX;
        search_start(search, sides[is_later], search->next.nodes[i]);
        search_spread(search, sides[is_later], search->next, kinds | MEETS_CALLER);
        met[is_later] = exclusive_meeting(search, sides[is_later], sides[!is_later], kinds);
    }
    return met[1] != NO_INDEX && search->budget >= 0;
}

/* The same. With `before_join`, only the code before the sides join again counts. */
static bool branch_splits(struct warp_search *search, uint32_t branch, uint8_t kinds,
                          bool before_join, uint32_t met[2]) {
    const struct trace *trace = search->trace;
    if (search->next.first[branch + 1] - search->next.first[branch] < 2)
        return false;
    if (before_join && !search->joins)
        search->joins = dominance_build(trace->graph.arena, search->count, trace->exit,
                                        search->previous, search->next)
                            .parent;
    const uint32_t join =
        before_join && search->joins[branch] != NO_INDEX ? search->joins[branch] : trace->exit;
    const uint8_t at_join = search->meetings[join];
    search->meetings[join] = MEETS_CALLER;
    const bool differ = sides_differ(search, branch, kinds, met);
    search->meetings[join] = at_join;
    return differ;
}

/* A guard is a branch too: the lanes that it turns off go on to the next barrier. */
static bool guard_splits(struct warp_search *search, uint32_t point, enum hazard_kind kind,
                         uint32_t met[2]) {
    const struct point_set *after = &search->after;
    if (!(search->meetings[point] & MEETS_ALIGNED))
        return false;
    search_onward(search, point, ANY_BARRIER);
    met[0] = point;
    for (uint32_t i = 0; i < after->points.count; i++) {
        met[1] = after->points.items[i];
        const uint64_t guard = search->points[met[1]].guard, own = search->points[point].guard;
        if ((search->meetings[met[1]] & ANY_BARRIER) &&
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
    return (search->meetings[met[0]] & search->meetings[met[1]] & MEETS_BLOCK) ||
           (terms_equal(a.term, b.term) && !(taint_of(search, a.node) & TAINT_DIVERGES));
}

/* With `only_aligned`, a `barrier` without .aligned is no hazard. */
static bool find_split(struct warp_search *search, enum hazard_kind kind, bool only_aligned) {
    const uint8_t kinds = kind == HAZARD_SPLIT_MEETING ? MEETS_OTHERS : ANY_BARRIER;
    const struct directive *shape = function_directive(search->trace->root, ".reqntid");
    const bool rows_are_warps = shape && shape->value_count && shape->values[0] % WARP_LANES == 0;
    index_vector barriers = {0};
    for (uint32_t point = 0; point < search->count; point++)
        if (search->meetings[point] & kinds)
            VECTOR_PUSH(search->trace->graph.arena, &barriers, point);
    const uint32_t *next =
        find_next_barriers(search->trace->graph.arena, search->count, search->previous, barriers);
    for (uint32_t point = 0, met[2]; point < search->count; point++) {
        const uint64_t taint = taint_of(search, search->points[point].choice);
        if (!(taint & (TAINT_LANE | (rows_are_warps ? 0 : TAINT_ROW))) ||
            !(guard_splits(search, point, kind, met) ||
              ((kind == HAZARD_SPLIT_MEETING || next_barriers_differ(next, search->next, point)) &&
               branch_splits(search, point, kinds, kind != HAZARD_SKIPPED_BARRIER, met))))
            continue;
        const bool is_aligned =
            (search->meetings[met[0]] | search->meetings[met[1]]) & MEETS_ALIGNED;
        /* A barrier with a count of threads is written for whole warps that have parted, as in
         * NCCL. */
        const struct statement *first = search->points[met[0]].statement;
        const bool has_count = first->operand_count > (statement_result(first) ? 3 : 1);
        search->hazard.depends_on_launch = (kind == HAZARD_SKIPPED_BARRIER || has_count) &&
                                           (taint & (TAINT_INPUT | TAINT_ROW | TAINT_UNKNOWN));
        if (kind == HAZARD_SPLIT_MEETING ? wait_for_each_other(search, met)
                                         : is_aligned || !only_aligned)
            return search_found(search, met[0], met[1]);
    }
    return false;
}

/* ---- Masks ---- */

/* activemask, and vote or shfl without .sync, work with whichever lanes are there. */
static bool takes_present_lanes(const struct statement *statement) {
    return statement && !opcode_has(statement->opcode, ".sync") &&
           (statement_is(statement, OP_ACTIVEMASK) || statement_is(statement, OP_VOTE) ||
            statement_is(statement, OP_SHFL));
}

/* Finds such an instruction that two sides of a branch lead to. Before sm_70 the lanes have joined
 * again by then, and from sm_70 on they need not have. Inside one side, nothing changes. */
static bool find_rejoined_mask(struct warp_search *search) {
    struct point_set *before = &search->before;
    for (uint32_t point = 0; point < search->count; point++) {
        if (!takes_present_lanes(search->points[point].statement))
            continue;
        search_start(search, before, point);
        search_spread(search, before, search->previous, MEETS_OTHERS);
        for (uint32_t i = 0; i < before->points.count; i++) {
            const uint32_t branch = before->points.items[i];
            uint32_t sides = 0;
            for (uint32_t j = search->next.first[branch]; j < search->next.first[branch + 1]; j++)
                sides += set_has(before, search->next.nodes[j]);
            if (sides > 1 && (taint_of(search, search->points[branch].choice) & TAINT_DIVERGES))
                return search_found(search, point, branch);
        }
    }
    return false;
}

/* ---- A quick test for barriers, which spares `check` most traces ---- */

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

/* A quick test, without the function's callees. */
static bool may_split_barrier(struct arena *scratch, const struct function *function) {
    const struct body *body = &function->body;
    index_vector barriers = {0};
    bool is_aligned = false, is_guarded = false; /* any of them */
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const uint8_t meeting = statement_meeting(&body->statements[i]);
        if (!(meeting & ANY_BARRIER))
            continue;
        is_aligned |= (meeting & MEETS_ALIGNED) != 0;
        is_guarded |= body->statements[i].guarded;
        VECTOR_PUSH(scratch, &barriers, i);
    }
    if (!is_aligned || is_guarded || barriers.count < 2)
        return is_aligned && is_guarded;
    const struct cfg cfg = cfg_build(scratch, body);
    for (uint32_t i = 0; i < barriers.count; i++)
        barriers.items[i] = cfg.block_of[barriers.items[i]];
    const uint32_t *next = find_next_barriers(scratch, cfg.block_count, cfg.predecessors, barriers);
    bool *wanted = NEW_ARRAY(scratch, bool, body->register_count), any = false;
    for (uint32_t block = CFG_ENTRY + 1; block < cfg.block_count; block++)
        if (next_barriers_differ(next, cfg.successors, block))
            want_sources(body, &body->statements[cfg.starts[block + 1] - 1], wanted, &any);
    return any && may_depend_on_lane(body, wanted);
}

/* ---- Modules ---- */

static bool only_barriers(uint32_t kinds) {
    return kinds < HAZARD_BIT(HAZARD_EXCHANGE);
}

static bool find_hazard(struct warp_search *search, enum hazard_kind kind, uint32_t kinds) {
    search->hazard.kind = kind;
    switch (kind) {
    case HAZARD_EXCHANGE:
        return exchange_search(search);
    case HAZARD_MASK:
        return find_rejoined_mask(search);
    case HAZARD_WAIT:
        return exchange_search_waits(search);
    case HAZARD_UNKNOWN:
        return search->trace->incomplete || search->budget < 0;
    default:
        return find_split(search, kind, only_barriers(kinds));
    }
}

uint32_t warps_barrier_hazards(const struct module *module) {
    return HAZARD_BIT(HAZARD_SPLIT_BARRIER) | (module->header.sm >= FIRST_SM_WITH_INDEPENDENT_LANES
                                                   ? HAZARD_BIT(HAZARD_SKIPPED_BARRIER)
                                                   : 0);
}

static void search_function(struct arena *arena, const struct trace *trace, uint32_t kinds,
                            hazard_vector *hazards) {
    struct warp_search search = search_new(trace);
    for (enum hazard_kind kind = 0; kind <= HAZARD_UNKNOWN; kind++) {
        if (!(kinds & HAZARD_BIT(kind)) || !find_hazard(&search, kind, kinds))
            continue;
        for (uint32_t i = 0; i < search.count; i++)
            if (search.meetings[i] & MEETS_ALIGNED)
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
        search_function(scratch, trace_kernel(tracer, scratch, function),
                        warps_barrier_hazards(function->body.module), &hazards);
    return hazards.count > 0;
}

hazard_vector warps_find_hazards(struct job *job, const struct module *module, uint32_t kinds) {
    struct arena *arena = arena_child(job->arena), *scratch = arena_child(arena);
    const bool *is_called = groups_find(arena, module).called;
    struct tracer tracer = tracer_new(arena, module);
    tracer.keeps_definitions = kinds & HAZARD_BIT(HAZARD_EXCHANGE);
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
            search_function(job->arena, trace_kernel(&tracer, scratch, function), kinds, &hazards);
    }
    arena_free(arena);
    return hazards;
}
