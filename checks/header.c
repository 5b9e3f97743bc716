/* The check of .version and .target. All faults share one repair, so that the options suggested
 * for them agree: --lower where that works, or else the nearest header that has no fault. */
#include "analysis/header_faults.h"
#include "checks/checks.h"

#include <string.h>

struct header_check {
    struct job *job;
    const struct module *module;
    struct header_choice header, repaired;
    header_fault_vector left; /* what is still wrong after the repair */
    struct target gpu;        /* of --target; `sm` is 0 without it */
    bool needs_lowering;      /* to keep the target, or to suit the release */
    bool can_lower;
    /* Lowered code loads on the older GPU and on newer ones, so --lower is offered first. */
    bool lowering_is_repair;
};

static struct target nearest_target(feature_vector features, struct target target) {
    struct requirement all = {.sm = target.sm};
    for (uint32_t i = 0; i < features.count; i++) {
        const struct requirement *needs = &features.items[i].needs;
        all.sm = needs->sm > all.sm ? needs->sm : all.sm;
        all.lacking |= needs->lacking;
    }
    if (!target.sm || target_provides(target, &all))
        return target;
    struct target lowest = target_lowest(&all);
    return lowest.sm ? lowest : target;
}

static void find_repair(struct header_check *check, feature_vector features, uint32_t limit) {
    struct header_choice repaired = check->header;
    repaired.target = check->gpu.sm ? repaired.target : nearest_target(features, repaired.target);
    if (!version_exists(repaired.version))
        repaired.version = version_at_most(repaired.version);
    uint32_t least = header_least_version(features, repaired.target);
    repaired.version = repaired.version > least ? repaired.version : least;
    repaired.version = repaired.version < limit ? repaired.version : limit;
    check->repaired = repaired;
    header_fault_vector left = header_faults(check->job->arena, check->module, features, repaired);
    /* Debug data that PTX has dropped has a repair of its own. */
    for (uint32_t i = 0; i < left.count; i++)
        if (left.items[i].blame != BLAME_BOTH || !left.items[i].feature->is_debug)
            VECTOR_PUSH(check->job->arena, &check->left, left.items[i]);
}

/* Lowered code takes each block for a cluster of its own, which is wrong if the launch has more. */
static bool names_clusters(feature_vector features) {
    for (uint32_t i = 0; i < features.count; i++)
        if (memmem(features.items[i].name.data, features.items[i].name.size, "cluster", 7))
            return true;
    return false;
}

static void suggest_lowering(const struct header_check *check) {
    struct job *job = check->job;
    const struct option *release = options_get(job->options, OPTION_FOR_CUDA);
    const char *target = target_name(job->arena, check->header.target);
    const char *options =
        check->gpu.sm ? text_format(job->arena, "--target %s --lower", target) : "--lower";
    report_note(job, NOWHERE,
                check->can_lower ? "for a GPU of %s, %s replaces what it lacks"
                                 : "for a GPU of %s, not all can be lowered; 'rewrite %s' says why",
                target, options);
    if (!check->lowering_is_repair)
        return;
    if (check->gpu.sm)
        report_repair(job, option_name(OPTION_TARGET), target);
    if (release)
        report_repair(job, option_name(OPTION_FOR_CUDA), release->text);
    report_repair(job, option_name(OPTION_LOWER), NULL);
}

static void suggest_header(const struct header_check *check, enum option_id id) {
    struct job *job = check->job;
    struct header_choice repaired = check->repaired;
    if (repaired.target.sm && !repaired.target.version && repaired.version <= version_newest()) {
        report_note(job, NOWHERE, "choose the GPU with --target");
        return;
    }
    const char *version = text_format(job->arena, "%u.%u", VERSION_ARGS(repaired.version));
    const char *target = target_name(job->arena, repaired.target);
    const char *value = id == OPTION_TARGET        ? target
                        : id == OPTION_PTX_VERSION ? version
                                                   : options_get(job->options, id)->text;
    if (id == OPTION_TARGET)
        report_note(job, NOWHERE, "for a GPU of %s%s, --target %s sets .target %s", target,
                    repaired.target.suffix ? "" : " or later", target, target);
    else
        report_note(job, NOWHERE, "--%s %s sets .version %s", option_name(id), value, version);
    if (!check->lowering_is_repair)
        report_repair(job, option_name(id), value);
}

static void suggest_repair(const struct header_check *check, enum option_id id) {
    if (check->gpu.sm && check->needs_lowering && id == OPTION_TARGET) {
        suggest_lowering(check);
        return;
    }
    if (!check->left.count)
        suggest_header(check, id);
    else if (!check->gpu.sm)
        report_note(check->job, place_in(check->module, check->left.items[0].span),
                    "a change of header alone cannot repair this: %s",
                    check->left.items[0].message);
    if (check->needs_lowering && (id == OPTION_TARGET || check->left.count))
        suggest_lowering(check);
}

static void check_version(const struct header_check *check, uint32_t limit) {
    struct job *job = check->job;
    uint32_t version = check->header.version;
    struct place place = place_in(check->module, check->module->header.version_span);
    if (!version) {
        report_error(job, place, "header", "the module has no .version");
        report_note(job, NOWHERE, "--ptx-version X.Y adds one");
    } else if (version > limit) {
        report_error(job, place, "header", "CUDA %s accepts PTX ISA up to %u.%u, not %u.%u",
                     options_get(job->options, OPTION_FOR_CUDA)->text, VERSION_ARGS(limit),
                     VERSION_ARGS(version));
        suggest_repair(check, OPTION_FOR_CUDA);
    } else if (!version_exists(version)) {
        report_error(job, place, "header", "there is no PTX ISA %u.%u", VERSION_ARGS(version));
        suggest_repair(check, OPTION_PTX_VERSION);
    }
}

static void check_target(const struct header_check *check) {
    struct job *job = check->job;
    struct target target = check->header.target;
    struct place place = place_in(check->module, check->module->header.architecture);
    if (span_is_empty(place.span)) {
        report_error(job, place, "header", "the module has no .target that names a GPU");
        report_note(job, NOWHERE, "--target sm_NN adds one");
    } else if (!target.version && check->header.version <= version_newest()) {
        /* Only a warning, as ptxas has had targets that no document lists. */
        report_warning(job, place, "header", "no PTX ISA up to %u.%u has a target '%.*s'",
                       VERSION_ARGS(version_newest()),
                       TEXT_ARGS(module_text(check->module, place.span)));
        report_note(job, NOWHERE, "choose another with --target");
    }
}

/* ptxas takes these only at the start of a module, and only in this order. */
static void check_order(struct job *job, const struct module *module) {
    const struct statement *statements = module->top.statements;
    for (uint32_t i = 1; i < module->top.statement_count; i++) {
        const struct statement *own = &statements[i], *before = own - 1;
        if (!statement_is_header(own) ||
            (statement_is_header(before) &&
             before->kind < own->kind + (own->kind == STATEMENT_TARGET)))
            continue;
        report_error(job, place_in(module, own->span), "header",
                     "ptxas refuses this directive here");
        report_note(job, NOWHERE,
                    "a module starts with .version, .target and .address_size, in this "
                    "order; move it there, or remove it if it repeats one of them");
        return;
    }
    if (module->header.sm && !target_named(module_text(module, module->header.targets[0])).sm)
        report_error(job, place_in(module, module->header.targets[0]), "header",
                     "ptxas needs the first word of .target to name the GPU");
}

static void report_fault(const struct header_check *check, const struct header_fault *fault) {
    struct job *job = check->job;
    report_error(job, place_in(check->module, fault->span), "header", "%s", fault->message);
    if (fault->blame != BLAME_BOTH || !fault->feature) {
        suggest_repair(check, fault->blame == BLAME_TARGET ? OPTION_TARGET : OPTION_PTX_VERSION);
        return;
    }
    report_note(job, NOWHERE, "%s", fault->feature->needs.successor);
    if (fault->feature->is_debug)
        report_repair(job, option_name(OPTION_STRIP_DEBUG), NULL);
    else if (check->can_lower)
        suggest_lowering(check);
}

static bool blames_more_than_version(header_fault_vector faults) {
    for (uint32_t i = 0; i < faults.count; i++)
        if (faults.items[i].blame != BLAME_VERSION && !faults.items[i].feature->is_debug)
            return true;
    return false;
}

/* Under --target, checks the code against that GPU, unless it already loads there. Returns what the
 * GPU lacks. If it lacks nothing, returns the faults of the file's own header. */
static header_fault_vector validate_by_gpu(struct header_check *check, feature_vector features,
                                           header_fault_vector own, bool is_unknown) {
    if (!is_unknown && target_runs_on(check->header.target, check->gpu.sm) &&
        !blames_more_than_version(own)) {
        check->gpu = (struct target){0};
        return own;
    }
    check->header.target = check->gpu;
    const struct header_choice any_version = {.version = version_newest(), .target = check->gpu};
    const header_fault_vector lacks =
        header_faults(check->job->arena, check->module, features, any_version);
    return blames_more_than_version(lacks) ? lacks : own;
}

static void check_loading(const struct header_check *check, struct target code) {
    struct job *job = check->job;
    if (!check->gpu.sm || target_runs_on(code, check->gpu.sm))
        return;
    report_error(job, place_in(check->module, check->module->header.architecture), "load",
                 "PTX for %s does not load on %s", target_name(job->arena, code),
                 target_name(job->arena, check->gpu));
    suggest_repair(check, OPTION_TARGET);
}

/* A release that is older than the GPU can still compile for an earlier one whose code runs there.
 * Returns whether it is the module's own .target that the release lacks. */
static bool suit_release(struct header_check *check, uint32_t limit) {
    struct job *job = check->job;
    const struct target own = check->header.target, gpu = check->gpu.sm ? check->gpu : own;
    const uint32_t last = target_last_release(gpu);
    if (last && check->header.release > last)
        (check->gpu.sm ? report_warning
                       : report_remark)(job, place_of_file(check->module->source), "architecture",
                                        "CUDA %u.%u is the last that makes machine code for %s",
                                        VERSION_ARGS(last), target_name(job->arena, gpu));
    if (gpu.version > limit)
        check->gpu = target_in_version(gpu, limit);
    return own.version > limit;
}

static void report_unknown_target(const struct header_check *check, struct target own) {
    struct job *job = check->job;
    report_error(job, place_in(check->module, check->module->header.architecture), "header",
                 "CUDA %u.%u does not know %s, which came with CUDA %u.%u",
                 VERSION_ARGS(check->header.release), target_name(job->arena, own),
                 VERSION_ARGS(target_first_release(own)));
    suggest_repair(check, OPTION_TARGET);
}

void check_header(struct job *job, const struct module *module,
                  const struct repair_trials *trials) {
    const struct header_choice own = header_of(job, module);
    struct header_check check = {job, module, own, .gpu = header_target_option(job)};
    const uint32_t limit = header_version_limit(job, module);
    const feature_vector features = module_features(job, module);
    header_fault_vector faults = header_faults(job->arena, module, features, own);
    const bool is_unknown = suit_release(&check, limit);
    if (check.gpu.sm)
        faults = validate_by_gpu(&check, features, faults, is_unknown);
    find_repair(&check, features, limit);
    check.needs_lowering =
        check.header.target.sm &&
        (check.left.count || header_unsafe_matrix_load(module, features, check.gpu) ||
         (!check.gpu.sm && blames_more_than_version(faults)));
    /* If --lower is among the options, as under --repair, it has already run on this text. */
    check.can_lower = check.needs_lowering && !options_get(job->options, OPTION_LOWER) &&
                      trials->can_lower(job, module, check.header.target);
    /* sm_90a is the same GPU as sm_90, which then keeps its own instructions. */
    const bool lacks_only_suffix = !check.left.count &&
                                   check.repaired.target.sm == check.header.target.sm &&
                                   check.repaired.target.suffix != check.header.target.suffix;
    check.lowering_is_repair =
        check.can_lower && (check.gpu.sm || (!names_clusters(features) && !lacks_only_suffix));
    check_version(&check, limit);
    check_target(&check);
    check_order(job, module);
    if (is_unknown)
        report_unknown_target(&check, own.target);
    else
        check_loading(&check, own.target);
    for (uint32_t i = 0; i < faults.count; i++)
        if (faults.items[i].feature || !is_unknown)
            report_fault(&check, &faults.items[i]);
}
