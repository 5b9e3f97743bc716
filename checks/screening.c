/* Reads every body once, on all cores, for all the checks that need whole bodies. A group of
 * functions stays in memory only if a check has something to report about it. */
#include "analysis/legality.h"
#include "analysis/threads/warps.h"
#include "base/parallel.h"
#include "checks/checks.h"
#include "parser/load.h"

struct screening_work {
    struct flow_plan plan;
    const struct function **kept;
    struct access_findings **findings;
};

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
    return next_formless_instruction(function, 0) != NO_INDEX ||
           (is_alone ? warps_barrier_can_hang(&screener->tracer, worker->scratch, function)
                     : warps_has_barrier(function));
}

static void screen_group(struct worker *worker, uint32_t group) {
    const struct screening_work *work = worker->shared;
    struct screener *screener = worker->state;
    if (!screener) {
        screener = worker->state = NEW(worker->arena, struct screener);
        const struct module *module = work->plan.groups.module;
        *screener =
            (struct screener){parser_for_bodies(worker->arena, module), arena_child(worker->arena),
                              tracer_new(worker->arena, module)};
    }
    arena_reset(worker->scratch);
    const struct arena_mark mark = arena_mark(screener->bodies);
    const struct members members =
        flow_load_group(&work->plan, group, screener->parser, screener->bodies);
    work->findings[group] = find_access_faults(worker->arena, worker->scratch, &work->plan, group);
    bool keeps = work->findings[group] != NULL;
    for (uint32_t i = 0; i < members.count && !keeps; i++)
        keeps = has_doubtful_statement(worker, work->plan.functions[members.indices[i]].function,
                                       members.count == 1);
    for (uint32_t i = 0; i < members.count && keeps; i++)
        work->kept[members.indices[i]] = work->plan.functions[members.indices[i]].function;
    if (!keeps)
        arena_rewind(screener->bodies, mark);
}

struct screening screen_module(const struct job *job, struct arena *arena,
                               const struct module *module) {
    struct screening_work work = {
        .plan = flow_plan(arena, module, NULL),
        .kept = NEW_ARRAY(arena, const struct function *, module->function_count)};
    const uint32_t count = work.plan.groups.count;
    work.findings = NEW_ARRAY(arena, struct access_findings *, count);
    parallel_for(arena, parallel_threads(job, module->source->size), count, screen_group, &work);
    return (struct screening){module_with_functions(arena, module, work.kept), work.kept,
                              work.findings, count};
}
