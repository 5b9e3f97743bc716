#include "passes/pipeline.h"

#include "ir/editor.h"
#include "parser/load.h"
#include "passes/match_counts.h"
#include "passes/passes.h"

#define WHEN(...)                                                                                  \
    .options = (const enum option_id[]){__VA_ARGS__},                                              \
    .option_count = COUNT_OF(((const enum option_id[]){__VA_ARGS__}))
#define ALL_BUT(parts) (~(uint32_t)(parts))

static const struct pass passes[] = {
#define PASS(function, pass_name, ...) {.name = pass_name, .run = function, __VA_ARGS__},
#include "passes/passes.def"
#undef PASS
};

/* A row that leaves out `reads` or `changes` means every part. */
static uint32_t parts_or_all(uint32_t parts) {
    return parts ? parts : UINT32_MAX;
}

/* One parse, and the edits of the passes that share it. */
struct stage {
    const struct module *module;
    struct editor *editor;
    struct arena *text_arena; /* of a text that the pipeline made; NULL for the user's */
    struct arena *arena;      /* of what was parsed or loaded here */
    const char *first_pass;   /* of those whose edits the editor holds */
    uint32_t changed;         /* the parts that they may have changed */
};

/* Replaces the stage with the parse of its edited text. */
static bool apply_edits(struct job *job, struct stage *stage) {
    /* A pass that works in rounds may have parsed its result already. */
    if (!editor_has_edits(stage->editor)) {
        stage->module = stage->editor->module;
        stage->editor = editor_new(job->arena, stage->module);
        stage->changed = 0;
        return true;
    }
    struct arena *text_arena = arena_child(job->arena);
    const struct source *source =
        (stage->text_arena ? emit_source_consuming : emit_source)(stage->editor, text_arena);
    arena_free(stage->text_arena);
    struct arena *arena = arena_child(job->arena);
    const struct module *module = parse_outline(job, arena, source, stage->editor->intact_outlines);
    if (!stage->editor->intact_outlines)
        arena_free(stage->arena);
    if (!module) {
        written_note_unparsed(job, stage->first_pass);
        return false;
    }
    *stage = (struct stage){module, editor_new(job->arena, module), text_arena, .arena = arena};
    return true;
}

static bool is_wanted(struct job *job, const struct pass *pass, struct stage *stage) {
    if (pass->has_work)
        return (!(stage->changed & PART_KERNEL_CALLS) || apply_edits(job, stage)) &&
               pass->has_work(job, stage->module);
    for (uint32_t i = 0; i < pass->option_count; i++)
        if (options_get(job->options, pass->options[i]))
            return true;
    return false;
}

static void refuse_overlap(struct job *job, const struct stage *stage) {
    const uint32_t at = job_failed(job) ? NO_INDEX : editor_find_overlap(stage->editor);
    if (at == NO_INDEX)
        return;
    report_error(job, place_in(stage->module, (struct span){at, at}), "internal",
                 "internal error: the pass '%s' made two edits that overlap here",
                 pass_context(job)->running);
    report_note(job, NOWHERE, "this is a bug in ptxfix, not in your file");
}

static void run_pass(struct job *job, const struct pass *pass, struct stage *stage) {
    const uint32_t reads = parts_or_all(pass->reads);
    const bool loads = (reads & PART_INSTRUCTIONS) && !pass->takes_outlines;
    if (((stage->changed & reads) || loads) && !apply_edits(job, stage))
        return;
    if (loads) {
        stage->module = module_load(job, stage->arena, stage->module);
        stage->editor = editor_new(job->arena, stage->module);
    }
    if (!stage->changed)
        stage->first_pass = pass->name;
    pass_context(job)->running = pass->name;
    pass->run(job, stage->module, stage->editor);
    refuse_overlap(job, stage);
    if (!editor_has_edits(stage->editor) && stage->editor->module->source == stage->module->source)
        return;
    stage->changed |= parts_or_all(pass->changes) | (stage->editor->has_reshaped ? PART_USES : 0);
    if (pass->writes_instructions && !job_failed(job))
        written_validate(job, stage->editor);
}

static struct stage run_passes(struct job *job, const struct module *module) {
    pass_note_cleaned_bytes(job, module);
    struct stage stage = {module, editor_new(job->arena, module), .arena = arena_child(job->arena)};
    for (size_t i = 0; i < COUNT_OF(passes) && !job_failed(job); i++)
        if (is_wanted(job, &passes[i], &stage))
            run_pass(job, &passes[i], &stage);
    match_counts_report(job);
    return stage;
}

struct editor *pipeline_edit(struct job *job, const struct module *module) {
    struct editor *editor = run_passes(job, module).editor;
    return job_failed(job) ? NULL : editor;
}

const struct module *pipeline_outline(struct job *job, const struct module *module) {
    struct stage stage = run_passes(job, module);
    return !job_failed(job) && apply_edits(job, &stage) ? stage.module : NULL;
}

const struct module *pipeline_module(struct job *job, const struct module *module) {
    module = pipeline_outline(job, module);
    return module ? module_load(job, job->arena, module) : NULL;
}
