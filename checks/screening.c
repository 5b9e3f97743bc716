/* Reads every body once, on all cores, for all the checks that need whole bodies. A group of
 * functions stays in memory only if a check has something to report about it. */
#include "analysis/legality.h"
#include "analysis/threads/warps.h"
#include "base/parallel.h"
#include "checks/checks.h"
#include "parser/load.h"

struct screener {
    struct parser *parser;
    struct arena *bodies;
    struct tracer tracer;
};

/* The test of barriers sees one function, so a larger group is kept if it has any. */
static bool has_doubtful_statement(struct worker *worker, const struct function *function,
                                   bool is_alone) {
    struct screener *screener = worker->state;
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (body->symbols[i].kind == SYMBOL_UNDECLARED || body->symbols[i].clashes_with != NO_INDEX)
            return true;
    return legality_next_formless(function, 0) != NO_INDEX ||
           (is_alone ? warps_barrier_can_hang(&screener->tracer, worker->scratch, function)
                     : warps_has_barrier(function));
}

static void screen_group(struct worker *worker, uint32_t group) {
    const struct screening *work = worker->shared;
    struct screener *screener = worker->state;
    if (!screener) {
        screener = worker->state = NEW(worker->arena, struct screener);
        const struct module *module = work->plan.groups.module;
        *screener =
            (struct screener){parser_for_bodies(worker->arena, module), arena_child(worker->arena),
                              tracer_new(worker->arena, module)};
    }
    arena_reset(worker->scratch);
    const struct members members =
        flow_load_group(&work->plan, group, screener->parser, screener->bodies);
    work->findings[group] =
        check_group_accesses(worker->arena, worker->scratch, &work->plan, group);
    bool keeps = work->findings[group].count > 0;
    for (uint32_t i = 0; i < members.count; i++) {
        const struct function *function = work->plan.functions[members.indices[i]].function;
        work->reaches[function->index] = capacity_reach(worker->scratch, function);
        keeps = keeps || has_doubtful_statement(worker, function, members.count == 1);
    }
    for (uint32_t i = 0; i < members.count && keeps; i++)
        work->kept[members.indices[i]] = work->plan.functions[members.indices[i]].function;
    if (keeps)
        screener->bodies = arena_child(worker->arena);
    arena_reset(screener->bodies);
}

struct screening screening_run(const struct job *job, struct arena *arena,
                               const struct module *module) {
    struct screening screening = {
        .plan = flow_plan(arena, module, NULL),
        .kept = NEW_ARRAY(arena, const struct function *, module->function_count),
        .reaches = NEW_ARRAY(arena, struct reach, module->function_count)};
    const uint32_t count = screening.plan.groups.count;
    screening.findings = NEW_ARRAY(arena, finding_vector, count);
    parallel_for(arena, parallel_threads(job, module->source->size), count, screen_group,
                 &screening);
    screening.module = module_with_functions(arena, module, screening.kept);
    return screening;
}
