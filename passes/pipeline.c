#include "passes/pipeline.h"

#include "parser/parser.h"
#include "passes/passes.h"

/* Names are settled first, so that other options can use the new ones; pruning comes after all that
 * can leave something unused; and the header last, to judge the final text. */
static const struct pass {
    pass_function *run;
    uint32_t option_count;
    enum option_id options[3]; /* any of them asks for it; with none, it always runs */
} passes[] = {
    {pass_fix_names, 1, {OPTION_FIX_NAMES}},
    {pass_rename, 1, {OPTION_RENAME}},
    {pass_strip_debug, 1, {OPTION_STRIP_DEBUG}},
    {pass_declare_stubs, 1, {OPTION_STUB}},
    {pass_stub, 1, {OPTION_STUB}},
    {pass_entry_calls, 0, {0}},
    {pass_linkage, 1, {OPTION_LINKAGE}},
    {pass_shared, 2, {OPTION_SHARED, OPTION_SHARED_ALL}},
    {pass_pointer, 1, {OPTION_POINTER}},
    {pass_address, 1, {OPTION_ADDRESS}},
    {pass_prune, 2, {OPTION_PRUNE, OPTION_KEEP}},
    {pass_launch_bounds, 2, {OPTION_LAUNCH_BOUNDS, OPTION_MAX_REGISTERS}},
    {pass_header, 3, {OPTION_PTX_VERSION, OPTION_FOR_CUDA, OPTION_TARGET}},
};

struct stage {
    const struct module *module;
    struct editor *editor;
    struct arena *arena; /* of a module that the pipeline made; NULL for the user's */
};

static bool is_wanted(const struct job *job, const struct pass *pass) {
    for (uint32_t i = 0; i < pass->option_count; i++)
        if (options_get(job->options, pass->options[i]))
            return true;
    return pass->option_count == 0;
}

/* Replaces the stage with the parse of its edited text. */
static bool apply_edits(struct job *job, struct stage *stage) {
    if (!editor_has_edits(stage->editor))
        return true;
    struct arena *arena = arena_child(job->arena);
    const struct source *source = emit_source(stage->editor, arena);
    arena_free(stage->arena);
    const struct module *module = parse_source(job, arena, source);
    if (!module) {
        report_note(job, NOWHERE, "this is in the text that a pass wrote, not in yours");
        return false;
    }
    *stage = (struct stage){module, editor_new(job->arena, module), arena};
    return true;
}

static bool run_passes(struct job *job, const struct module *module, struct stage *stage) {
    for (uint32_t i = 0; i < module->byte_fault_count; i++)
        report_remark(job, place_of_file(module->source), "bytes",
                      "cleaned %s, which ptxas refuses", module->byte_faults[i].what);
    *stage = (struct stage){module, editor_new(job->arena, module), NULL};
    for (size_t i = 0; i < COUNT_OF(passes) && !job_failed(job); i++)
        if (is_wanted(job, &passes[i]) && apply_edits(job, stage))
            passes[i].run(job, stage->module, stage->editor);
    return !job_failed(job);
}

struct editor *pipeline_edit(struct job *job, const struct module *module) {
    struct stage stage;
    return run_passes(job, module, &stage) ? stage.editor : NULL;
}

const struct module *pipeline_module(struct job *job, const struct module *module) {
    struct stage stage;
    return run_passes(job, module, &stage) && apply_edits(job, &stage) ? stage.module : NULL;
}
