/* The check of .version and .target. All faults share one cure, the nearest header that has none,
 * so that the options suggested for them agree. */
#include "passes/header_faults.h"
#include "passes/passes.h"

struct doctor {
    struct job *job;
    const struct module *module;
    struct header_choice header, cure;
    header_fault_vector left; /* what is still wrong with the cure */
};

static struct target nearest_target(feature_vector features, struct target target) {
    uint32_t sm = target.sm;
    uint32_t families = 0;
    for (uint32_t i = 0; i < features.count; i++) {
        struct requirement needs = features.items[i].needs;
        sm = needs.sm > sm ? needs.sm : sm;
        if (needs.families)
            families = families & needs.families ? families & needs.families : needs.families;
    }
    if (!target.sm || target_provides(target, sm, families))
        return target;
    struct target lowest = target_lowest(sm, families);
    return lowest.sm ? lowest : target;
}

static void find_cure(struct doctor *doctor, feature_vector features, uint32_t limit) {
    struct header_choice cure = doctor->header;
    cure.target = nearest_target(features, cure.target);
    if (!version_exists(cure.version))
        cure.version = version_at_most(cure.version);
    uint32_t least = header_least_version(features, cure.target);
    cure.version = cure.version > least ? cure.version : least;
    cure.version = cure.version < limit ? cure.version : limit;
    doctor->cure = cure;
    header_fault_vector left = header_faults(doctor->job->arena, doctor->module, features, cure);
    /* Debug data that PTX has dropped has a repair of its own. */
    for (uint32_t i = 0; i < left.count; i++)
        if (left.items[i].blame != BLAME_BOTH || !left.items[i].feature->is_debug)
            VECTOR_PUSH(doctor->job->arena, &doctor->left, left.items[i]);
}

static void prescribe(const struct doctor *doctor, enum option_id id) {
    struct job *job = doctor->job;
    struct header_choice cure = doctor->cure;
    if (doctor->left.count) {
        report_note(job, place_in(doctor->module, doctor->left.items[0].span),
                    "a change of header alone cannot repair this: %s",
                    doctor->left.items[0].message);
        return;
    }
    if (cure.target.sm && !cure.target.version && cure.version <= version_newest()) {
        report_note(job, NOWHERE, "choose the GPU with --target");
        return;
    }
    const char *version = text_format(job->arena, "%u.%u", VERSION_ARGS(cure.version));
    const char *target = target_name(job->arena, cure.target);
    const char *value = id == OPTION_TARGET        ? target
                        : id == OPTION_PTX_VERSION ? version
                                                   : options_get(job->options, id)->text;
    report_note(job, NOWHERE, "--%s %s sets %s %s", option_name(id), value,
                id == OPTION_TARGET ? ".target" : ".version",
                id == OPTION_TARGET ? target : version);
    report_repair(job, option_name(id), value);
}

static void check_version(const struct doctor *doctor, uint32_t limit) {
    struct job *job = doctor->job;
    uint32_t version = doctor->header.version;
    struct place place = place_in(doctor->module, doctor->module->header.version_span);
    if (!version) {
        report_error(job, place, "header", "the module has no .version");
        report_note(job, NOWHERE, "--ptx-version X.Y adds one");
    } else if (version > limit) {
        report_error(job, place, "header", "CUDA %s accepts PTX ISA up to %u.%u, not %u.%u",
                     options_get(job->options, OPTION_FOR_CUDA)->text, VERSION_ARGS(limit),
                     VERSION_ARGS(version));
        prescribe(doctor, OPTION_FOR_CUDA);
    } else if (!version_exists(version)) {
        report_error(job, place, "header", "there is no PTX ISA %u.%u", VERSION_ARGS(version));
        prescribe(doctor, OPTION_PTX_VERSION);
    }
}

static void check_target(const struct doctor *doctor) {
    struct job *job = doctor->job;
    struct target target = doctor->header.target;
    struct place place = place_in(doctor->module, doctor->module->header.architecture);
    if (span_is_empty(place.span)) {
        report_error(job, place, "header", "the module has no .target that names a GPU");
        report_note(job, NOWHERE, "--target sm_NN adds one");
    } else if (!target.version && doctor->header.version <= version_newest()) {
        /* Only a warning, as ptxas has had targets that no document lists. */
        report_warning(job, place, "header", "no PTX ISA up to %u.%u has a target '%.*s'",
                       VERSION_ARGS(version_newest()),
                       TEXT_ARGS(module_text(doctor->module, place.span)));
        report_note(job, NOWHERE, "choose another with --target");
    }
}

static void report_fault(const struct doctor *doctor, const struct header_fault *fault) {
    struct job *job = doctor->job;
    report_error(job, place_in(doctor->module, fault->span), "header", "%s", fault->message);
    if (fault->blame != BLAME_BOTH) {
        prescribe(doctor, fault->blame == BLAME_TARGET ? OPTION_TARGET : OPTION_PTX_VERSION);
        return;
    }
    report_note(job, NOWHERE, "%s", fault->feature->needs.successor);
    if (fault->feature->is_debug)
        report_repair(job, option_name(OPTION_STRIP_DEBUG), NULL);
}

void check_header(struct job *job, const struct module *module) {
    struct doctor doctor = {.job = job, .module = module, .header = header_of(module)};
    uint32_t limit = header_version_limit(job, module);
    feature_vector features = module_features(job->arena, module);
    find_cure(&doctor, features, limit);
    check_version(&doctor, limit);
    check_target(&doctor);
    header_fault_vector faults = header_faults(job->arena, module, features, doctor.header);
    for (uint32_t i = 0; i < faults.count; i++)
        report_fault(&doctor, &faults.items[i]);
}
