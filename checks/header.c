/* The check of .version and .target. All faults share one repair, the nearest header that has none,
 * so that the options suggested for them agree. */
#include "checks/checks.h"
#include "passes/header_faults.h"

struct header_check {
    struct job *job;
    const struct module *module;
    struct header_choice header, repaired;
    header_fault_vector left; /* what is still wrong after the repair */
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
    repaired.target = nearest_target(features, repaired.target);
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

static void suggest_repair(const struct header_check *check, enum option_id id) {
    struct job *job = check->job;
    struct header_choice repaired = check->repaired;
    if (check->left.count) {
        report_note(job, place_in(check->module, check->left.items[0].span),
                    "a change of header alone cannot repair this: %s",
                    check->left.items[0].message);
        return;
    }
    if (repaired.target.sm && !repaired.target.version && repaired.version <= version_newest()) {
        report_note(job, NOWHERE, "choose the GPU with --target");
        return;
    }
    const char *version = text_format(job->arena, "%u.%u", VERSION_ARGS(repaired.version));
    const char *target = target_name(job->arena, repaired.target);
    const char *value = id == OPTION_TARGET        ? target
                        : id == OPTION_PTX_VERSION ? version
                                                   : options_get(job->options, id)->text;
    report_note(job, NOWHERE, "--%s %s sets %s %s", option_name(id), value,
                id == OPTION_TARGET ? ".target" : ".version",
                id == OPTION_TARGET ? target : version);
    report_repair(job, option_name(id), value);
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

static void report_fault(const struct header_check *check, const struct header_fault *fault) {
    struct job *job = check->job;
    report_error(job, place_in(check->module, fault->span), "header", "%s", fault->message);
    if (fault->blame != BLAME_BOTH) {
        suggest_repair(check, fault->blame == BLAME_TARGET ? OPTION_TARGET : OPTION_PTX_VERSION);
        return;
    }
    report_note(job, NOWHERE, "%s", fault->feature->needs.successor);
    if (fault->feature->is_debug)
        report_repair(job, option_name(OPTION_STRIP_DEBUG), NULL);
}

void check_header(struct job *job, const struct module *module) {
    struct header_check check = {.job = job, .module = module, .header = header_of(job, module)};
    uint32_t limit = header_version_limit(job, module);
    feature_vector features = module_features(job->arena, module);
    find_repair(&check, features, limit);
    check_version(&check, limit);
    check_target(&check);
    header_fault_vector faults = header_faults(job->arena, module, features, check.header);
    for (uint32_t i = 0; i < faults.count; i++)
        report_fault(&check, &faults.items[i]);
}
