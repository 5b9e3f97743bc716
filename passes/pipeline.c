#include "passes/pipeline.h"

#include "parser/parser.h"
#include "passes/match_counts.h"
#include "passes/passes.h"
#include "passes/written.h"

#include <string.h>

#define WHEN(...)                                                                                  \
    .options = (const enum option_id[]){__VA_ARGS__},                                              \
    .option_count = COUNT_OF(((const enum option_id[]){__VA_ARGS__}))

static const struct pass passes[] = {
#define PASS(function, pass_name, ...) {.name = pass_name, .run = function, __VA_ARGS__},
#include "passes/passes.def"
#undef PASS
};

/* A row that leaves out `reads` or `changes` means every part. */
static uint32_t parts_or_all(uint32_t parts) {
    return parts ? parts : UINT32_MAX;
}

struct stage {
    const struct module *module;
    struct editor *editor;
    struct arena *arena;     /* of a module that the pipeline made; NULL for the user's */
    const struct pass *pass; /* the first of those whose edits the editor holds */
    uint32_t changed;        /* the parts that they may have changed */
    struct sieve last_sieve; /* for a text whose instructions no further pass is sure to read */
};

static bool is_asked_for(const struct job *job, const struct pass *pass) {
    for (uint32_t i = 0; i < pass->option_count; i++)
        if (options_get(job->options, pass->options[i]))
            return true;
    return false;
}

static bool is_wanted(struct job *job, const struct pass *pass, const struct stage *stage) {
    /* Edits that make no call to a kernel need no parse to look for one. Rules make none unasked.
     */
    if (pass->run == pass_entry_calls && stage->changed &&
        (stage->pass->run == pass_replace || !(stage->changed & (PART_NAMES | PART_INSTRUCTIONS))))
        return pass->has_work(job, stage->module);
    return pass->option_count == 0 || is_asked_for(job, pass);
}

static bool reads_instructions(const struct pass *pass) {
    return parts_or_all(pass->reads) & PART_INSTRUCTIONS;
}

/* The first pass from `pass` on that is sure to read instructions, or NULL. */
static const struct pass *next_reader(const struct job *job, const struct pass *pass) {
    for (; pass < passes + COUNT_OF(passes); pass++)
        if (reads_instructions(pass) && is_asked_for(job, pass))
            return pass;
    return NULL;
}

static struct sieve sieve_of(struct job *job, const struct pass *pass) {
    struct sieve sieve = !pass                       ? NO_SIEVE
                         : pass->run == pass_replace ? replace_sieve(job)
                         : pass->run == pass_shared  ? shared_sieve(job)
                                                     : NO_SIEVE;
    sieve.reader = sieve.wants || sieve.marks ? pass->name : NULL;
    return sieve;
}

static bool wants_nothing(struct sifter *sifter, const struct opcode *opcode) {
    (void)sifter;
    (void)opcode;
    return false;
}

static const struct sieve sieve_of_no_pass = {"no pass", .wants = wants_nothing};

struct sieve pipeline_sieve(struct job *job) {
    const struct pass *reader = next_reader(job, passes);
    return reader ? sieve_of(job, reader) : sieve_of_no_pass;
}

static bool serves(const struct module *module, const char *reader) {
    return !module->abridged_for || strcmp(module->abridged_for, reader) == 0;
}

static bool is_fit_for(struct job *job, const struct module *module, const struct pass *pass) {
    if (!module->abridged_for || !reads_instructions(pass))
        return true;
    return pass->run == pass_entry_calls ? !entry_calls_have_work(job, module)
                                         : serves(module, pass->name);
}

/* NULL if the pass's text does not parse. */
static const struct module *parse_and_validate(struct job *job, const struct stage *stage,
                                               struct arena *arena, const struct source *source,
                                               const struct pass *reader) {
    const struct sieve sieve = stage->pass->writes_instructions ? NO_SIEVE
                               : reader                         ? sieve_of(job, reader)
                                                                : stage->last_sieve;
    const struct module *module = parse_abridged(job, arena, source, sieve);
    if (!module)
        report_note(job, NOWHERE, "this is in the text that the pass '%s' wrote, not in yours",
                    stage->pass->name);
    else if (stage->pass->writes_instructions)
        validate_written(job, stage->pass->name, stage->module, module);
    return module;
}

/* Spares the last pass a parse of all its text. If there is a doubt, that parse settles it. */
static bool is_plainly_legal(const struct job *job, const struct stage *stage) {
    if (!stage->changed || !stage->pass->writes_instructions)
        return true;
    struct job quiet = {.arena = arena_child(job->arena), .threads = job->threads};
    parse_and_validate(&quiet, stage, quiet.arena, emit_outline(stage->editor, quiet.arena), NULL);
    arena_free(quiet.arena);
    return !job_failed(&quiet);
}

/* Replaces the stage with the parse of its edited text. */
static bool apply_edits(struct job *job, struct stage *stage, const struct pass *reader) {
    if (!stage->changed)
        return true;
    struct arena *arena = arena_child(job->arena);
    const struct module *module =
        parse_and_validate(job, stage, arena, emit_source(stage->editor, arena), reader);
    if (!module)
        return false;
    arena_free(stage->arena);
    *stage = (struct stage){module, editor_new(job->arena, module), arena,
                            .last_sieve = stage->last_sieve};
    return !job_failed(job);
}

static void refuse_overlap(struct job *job, const struct stage *stage) {
    const uint32_t at = job_failed(job) ? NO_INDEX : editor_find_overlap(stage->editor);
    if (at == NO_INDEX)
        return;
    report_error(job, place_in(stage->module, (struct span){at, at}), "internal",
                 "internal error: the pass '%s' made two edits that overlap here", job->activity);
    report_note(job, NOWHERE, "this is a bug in ptxfix, not in your file");
}

static void run_pass(struct job *job, const struct pass *pass, struct stage *stage) {
    job->pass_state = NULL;
    do {
        if ((stage->changed & parts_or_all(pass->reads)) &&
            !apply_edits(job, stage, next_reader(job, pass)))
            return;
        if (!is_fit_for(job, stage->module, pass)) {
            stage->module = module_in_full(job, stage->module);
            stage->editor = editor_new(job->arena, stage->module);
        }
        if (!stage->changed)
            stage->pass = pass;
        job->activity = pass->name;
        pass->run(job, stage->module, stage->editor);
        refuse_overlap(job, stage);
        if (editor_has_edits(stage->editor))
            stage->changed |= parts_or_all(pass->changes);
    } while (job->pass_state && stage->changed && !job_failed(job));
}

static bool run_passes(struct job *job, const struct module *module, struct sieve last_sieve,
                       struct stage *stage) {
    pass_note_cleaned_bytes(job, module);
    *stage = (struct stage){module, editor_new(job->arena, module), .last_sieve = last_sieve};
    for (size_t i = 0; i < COUNT_OF(passes) && !job_failed(job); i++) {
        if (is_wanted(job, &passes[i], stage))
            run_pass(job, &passes[i], stage);
    }
    match_counts_report(job);
    return !job_failed(job);
}

struct editor *pipeline_edit(struct job *job, const struct module *module) {
    struct stage stage;
    return run_passes(job, module, sieve_of_no_pass, &stage) &&
                   (is_plainly_legal(job, &stage) || apply_edits(job, &stage, NULL))
               ? stage.editor
               : NULL;
}

const struct module *pipeline_abridged(struct job *job, const struct module *module,
                                       struct sieve sieve) {
    struct stage stage;
    if (!run_passes(job, module, sieve, &stage) || !apply_edits(job, &stage, NULL))
        return NULL;
    return sieve.reader && serves(stage.module, sieve.reader) ? stage.module
                                                              : module_in_full(job, stage.module);
}

const struct module *pipeline_module(struct job *job, const struct module *module) {
    return pipeline_abridged(job, module, NO_SIEVE);
}
