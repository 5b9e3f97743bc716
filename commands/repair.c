/* --repair is the options that `check` names. They are found by dry runs: rewrite, check the
 * result, add what the checks name, and start again from the user's text. So the passes keep their
 * one order, and the output is what those options would give on the command line. */
#include "commands/repair.h"

#include "analysis/header_faults.h"
#include "base/toolkit/toolkit.h"
#include "binary/ptxas/ptxas.h"
#include "checks/checks.h"
#include "commands/check.h"
#include "parser/load.h"
#include "passes/memory/bindings.h"
#include "passes/name_patterns.h"
#include "passes/pipeline.h"

#include <string.h>

/* Each round uncovers what the one before hid, such as the memcpy of a linked function. */
#define MOST_ROUNDS 12
#define WIDEST_ACCESS 32 /* in bytes, and so the largest alignment that `check` suggests */

struct planner {
    struct job *job;
    ptxfix_options *options;
    const ptxfix_options *own; /* the user's */
    struct table made;         /* the repairs so far */
    uint32_t version;          /* of the latest result */
};

/* A job that reports nothing. It gets an arena of its own, since a module may be large. */
static struct job dry_run(const struct job *job, const ptxfix_options *options,
                          struct arena *arena) {
    struct pass_context *passes = NEW(arena, struct pass_context);
    passes->defers_match_counts = job->passes && job->passes->defers_match_counts;
    passes->late = NEW(arena, struct late_symbols);
    return (struct job){
        .arena = arena, .options = options, .threads = job->threads, .passes = passes};
}

/* Whether the user gave this option, or one that conflicts with it. A repair must not override it.
 */
static bool is_settled(const struct planner *planner, enum option_id id) {
    if (id == OPTION_PTX_VERSION && options_get(planner->own, OPTION_FOR_CUDA))
        return true;
    if (id == OPTION_TARGET && options_get(planner->own, OPTION_LOWER))
        return true;
    return (id == OPTION_ENTRY_CALLS || id == OPTION_TARGET || id == OPTION_PTX_VERSION ||
            id == OPTION_FOR_CUDA) &&
           options_get(planner->own, id);
}

/* Whether the user's own --launch-bounds covers the kernel of "KERNEL=THREADS". */
static bool has_own_bounds(const struct planner *planner, struct text value) {
    const struct text kernel = text_split(&value, '=');
    const struct option_list given = options_all(planner->own, OPTION_LAUNCH_BOUNDS);
    for (uint32_t i = 0; i < given.count; i++)
        if (name_matches(planner->job->arena, given.items[i].name, kernel))
            return true;
    return false;
}

static bool add_repair(struct planner *planner, const char *option, const char *value) {
    struct job *job = planner->job;
    const enum option_id id = option_named(job, option);
    const char *key = text_format(job->arena, "%s %s", option, value ? value : "");
    uint32_t *made = table_slot(job->arena, &planner->made, text_of(key));
    if (*made != NO_INDEX || is_settled(planner, id) || (!value && options_get(planner->own, id)))
        return false;
    if (id == OPTION_LAUNCH_BOUNDS && has_own_bounds(planner, text_of(value)))
        return false;
    *made = 0;
    options_add(job, planner->options, option, value);
    return true;
}

static bool add_repairs(struct planner *planner, const struct job *finder) {
    bool any = false;
    for (uint32_t i = 0; i < finder->repairs.count; i++)
        if (finder->repairs.items[i].option)
            any |= add_repair(planner, finder->repairs.items[i].option,
                              finder->repairs.items[i].value);
    return any;
}

enum repair_round { ROUND_CLEAN, ROUND_PROGRESS, ROUND_STUCK };

static enum repair_round try_options(struct planner *planner, const struct module *module) {
    struct arena *arena = arena_child(planner->job->arena);
    struct job rewriter = dry_run(planner->job, planner->options, arena), checker = rewriter;
    const struct module *result = pipeline_outline(&rewriter, module);
    /* A pass may refuse because of a fault that another would have repaired before it. */
    if (result)
        check_faults(&checker, result);
    else if (rewriter.repairs.count == 0)
        check_faults(&checker, module);
    const bool progress =
        add_repairs(planner, result || checker.repairs.count ? &checker : &rewriter);
    planner->version = (result ? result : module)->header.version;
    const bool clean = result && !job_failed(&checker);
    arena_free(arena);
    return progress ? ROUND_PROGRESS : clean ? ROUND_CLEAN : ROUND_STUCK;
}

/* The release of the ptxas at hand, such as "13.0", if that version is too new for it; or NULL. */
static const char *outgrown_release(const struct job *job, uint32_t version) {
    struct job quiet = dry_run(job, job->options, job->arena);
    const uint32_t release = toolkit_release(&quiet), limit = release_version(release);
    return limit && version > limit ? text_format(job->arena, "%u.%u", VERSION_ARGS(release))
                                    : NULL;
}

static bool provides_all(struct job *job, struct target target, feature_vector features) {
    return !header_lack(job->arena, features, (struct header_choice){.target = target});
}

/* `check` names the oldest target that has what the code uses, such as sm_90a for
 * tensormap.replace. With --arch sm_120, only sm_120a will do. */
static void repair_suffix(struct planner *planner, const struct module *module) {
    struct job *job = planner->job;
    const struct option *arch = options_get(job->options, OPTION_ARCH);
    if (!arch)
        return;
    const struct target gpu = target_named(text_of(arch->text)),
                        own = header_of(job, module).target;
    const struct target plain = target_with_suffix(gpu, 0);
    const struct target suffixed = gpu.suffix ? gpu : target_with_suffix(gpu, 'a');
    const feature_vector features = module_features(job, module);
    if (suffixed.version && !(target_runs_on(own, gpu.sm) && provides_all(job, own, features)) &&
        !provides_all(job, plain, features) && provides_all(job, suffixed, features))
        add_repair(planner, option_name(OPTION_TARGET), target_name(job->arena, suffixed));
}

/* Starts from the user's options, with --for-cuda if `release` is not NULL. */
static enum repair_round find_options(struct planner *planner, const struct module *module,
                                      const char *release) {
    struct job *job = planner->job;
    *planner = (struct planner){job, options_copy(job, job->options, OPTION_COUNT), job->options,
                                .version = module->header.version};
    if (release)
        add_repair(planner, option_name(OPTION_FOR_CUDA), release);
    repair_suffix(planner, module);
    enum repair_round round = ROUND_PROGRESS;
    for (int i = 0; i < MOST_ROUNDS && round == ROUND_PROGRESS && !job_failed(job); i++)
        round = try_options(planner, module);
    return round;
}

/* Whether the result has to suit the ptxas at hand. A file that `rewrite` got with a newer version
 * is evidently meant for another ptxas, and so is one that the user's own options make newer. */
static bool is_for_this_ptxas(const struct planner *planner, const struct module *module,
                              bool assembles) {
    const ptxfix_options *own = planner->own;
    if (is_settled(planner, OPTION_PTX_VERSION))
        return false;
    return assembles || options_get(own, OPTION_PTXAS) ||
           (planner->version > module->header.version && !options_get(own, OPTION_TARGET) &&
            !outgrown_release(planner->job, module->header.version));
}

/* For an old release, a repair may lower the .target. PTX for sm_90 runs on sm_100, but a cubin
 * runs only within its generation. */
static void refuse_other_generation(const struct planner *planner, const struct module *module) {
    struct job *job = planner->job;
    const struct option *option = options_get(planner->options, OPTION_TARGET);
    if (!option || options_get(planner->own, OPTION_TARGET) ||
        options_get(planner->own, OPTION_ARCH))
        return;
    const struct target own = header_of(job, module).target;
    const struct target older = target_named(text_of(option->text));
    if (older.sm / 10 >= own.sm / 10 || older.sm == target_former(own).sm)
        return;
    report_error(job, place_in(module, module->header.architecture), "header",
                 "machine code for this GPU needs CUDA %u.%u",
                 VERSION_ARGS(target_first_release(own)));
    report_note(job, NOWHERE, "name its ptxas with --ptxas, or add --target %s for an older GPU",
                option->text);
}

static void report_unrepaired(struct job *job, const struct module *module) {
    report_remark(job, place_of_file(module->source), "unrepaired",
                  "--repair has no safe repair for the errors above");
}

bool repair_plan(struct job *job, const struct module *module, bool assembles) {
    if (!options_get(job->options, OPTION_REPAIR))
        return true;
    struct planner planner = {.job = job};
    enum repair_round round = find_options(&planner, module, NULL);
    const char *release = is_for_this_ptxas(&planner, module, assembles)
                              ? outgrown_release(job, planner.version)
                              : NULL;
    if (release)
        round = find_options(&planner, module, release);
    if (assembles)
        refuse_other_generation(&planner, module);
    job->options = planner.options;
    if (round == ROUND_CLEAN || job_failed(job))
        return !job_failed(job);

    pass_context(job)->late = NEW(job->arena, struct late_symbols);
    const struct module *result = pipeline_outline(job, module);
    pass_context(job)->late = NULL;
    if (result)
        check_faults(job, result);
    if (result && job_failed(job))
        report_unrepaired(job, module);
    return !job_failed(job);
}

void repair_confirm(struct job *job, const struct module *result) {
    if (!options_get(job->options, OPTION_REPAIR))
        return;
    struct ptxas_verdict verdict = {.doubt =
                                        "there is no ptxas to assemble it; --ptxas PATH names one"};
    if (toolkit_offers_ptxas(job))
        verdict = ptxas_confirm(job, result);
    if (verdict.doubt)
        report_remark(job, place_of_file(result->source), "unconfirmed",
                      "the result of --repair is unconfirmed: %s", verdict.doubt);
    if (verdict.refuses &&
        !ptxas_assemble(job, result, &(struct assembly){.is_only_checked = true}))
        report_unrepaired(job, result);
}

static void align_variables(struct arena *arena, struct body *body) {
    struct symbol *symbols = arena_copy(arena, body->symbols, body->symbol_count, sizeof *symbols);
    for (struct symbol *each = symbols; each < symbols + body->symbol_count; each++) {
        if ((symbol_space(each) != SPACE_SHARED && symbol_space(each) != SPACE_CONST) ||
            variable_alignment(each->variable) >= WIDEST_ACCESS)
            continue;
        struct variable *variable = arena_copy(arena, each->variable, 1, sizeof *variable);
        variable->align = WIDEST_ACCESS;
        each->variable = variable;
    }
    body->symbols = symbols;
}

/* Whether the module still fits if every shared and const variable is aligned for any access. */
static bool fits_aligned(struct job checker, const struct module *module) {
    struct module *copy = module_with_functions(checker.arena, module, module->functions);
    align_variables(checker.arena, &copy->top);
    for (uint32_t i = 0; i < copy->function_count; i++)
        align_variables(checker.arena, (struct body *)&copy->functions[i]->body);
    check_capacity(&checker, copy, NULL);
    return !job_failed(&checker);
}

bool repairs_suffice(struct job *job, const struct module *module) {
    struct arena *arena = arena_child(job->arena);
    struct job rewriter = dry_run(job, NULL, arena), checker = rewriter;
    ptxfix_options *options = options_copy(&rewriter, NULL, OPTION_COUNT);
    for (uint32_t i = 0; i < job->repairs.count; i++)
        if (job->repairs.items[i].option)
            options_add(&rewriter, options, job->repairs.items[i].option,
                        job->repairs.items[i].value);
    rewriter.options = options;
    checker.options = options_copy(&checker, job->options, OPTION_RACES);
    /* Most modules need only these two. The one error that they can cause is that padding makes
     * shared or const memory too large, and that shows without parsing the result. */
    const uint32_t aligns = options_all(options, OPTION_ALIGN).count;
    const bool only_tunes =
        aligns + options_all(options, OPTION_LAUNCH_BOUNDS).count == job->repairs.count &&
        job->errors == 0 && (!aligns || fits_aligned(checker, module));
    /* The plan of --repair has checked its own result, though for no other GPU or release. */
    const bool plan_checks = options_get(options, OPTION_REPAIR) &&
                             !options_get(job->options, OPTION_TARGET) &&
                             !options_get(job->options, OPTION_FOR_CUDA);
    bool suffices = only_tunes ? pipeline_edit(&rewriter, module) != NULL
                               : repair_plan(&rewriter, module, false);
    if (suffices && !only_tunes && !plan_checks) {
        const struct module *result = pipeline_outline(&rewriter, module);
        if (result)
            check_faults(&checker, result);
        suffices = result && !job_failed(&checker);
    }
    arena_free(arena);
    return suffices || rewriter.status == PTXFIX_UNAVAILABLE;
}

void repairs_generalize(struct job *job) {
    const struct option *release = options_get(job->options, OPTION_FOR_CUDA);
    job->repairs.count = 0;
    job->known_repairs = (struct table){0};
    job->muted = true; /* each diagnostic has its own repair already */
    report_repair(job, option_name(OPTION_REPAIR), NULL);
    if (release)
        report_repair(job, option_name(OPTION_FOR_CUDA), release->text);
}
