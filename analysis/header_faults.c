#include "analysis/header_faults.h"

#include <string.h>

struct header_choice header_of(const struct job *job, const struct module *module) {
    const struct option *release = options_get(job->options, OPTION_FOR_CUDA);
    return (struct header_choice){
        module->header.version, target_named(module_text(module, module->header.architecture)),
        release ? (uint32_t)(100 * release->numbers[0] + release->numbers[1]) : 0};
}

static const char *subject_of(struct arena *arena, const struct feature *feature) {
    /* A name such as "a 32-bit address" is a description, and takes no quotes. */
    if (text_starts_with(feature->name, "a "))
        return feature->name.data;
    return text_format(arena, "'%.*s'%s", TEXT_ARGS(feature->name),
                       feature->is_for_operands ? " with these operands" : "");
}

static const char *too_new(struct arena *arena, const char *subject, uint32_t needed,
                           uint32_t version) {
    return text_format(arena, "%s needs PTX ISA %u.%u (CUDA %u.%u), not %u.%u", subject,
                       VERSION_ARGS(needed), VERSION_ARGS(version_release(needed)),
                       VERSION_ARGS(version));
}

static void validate_feature(struct arena *arena, const struct feature *feature,
                             struct header_choice header, header_fault_vector *faults) {
    struct requirement needs = feature->needs;
    header.target = feature->inner_target.sm ? feature->inner_target : header.target;
    uint32_t version = requirement_version(&needs, header.target);
    const char *messages[BLAME_BOTH + 1] = {0};
    if (header.target.sm && !target_provides(header.target, &needs))
        messages[BLAME_TARGET] =
            text_format(arena, "%s needs %s, not %s", subject_of(arena, feature),
                        requirement_targets(arena, &needs), target_name(arena, header.target));
    if (header.version && header.version < version)
        messages[BLAME_VERSION] =
            too_new(arena, subject_of(arena, feature), version, header.version);
    if (requirement_is_removed(&needs, header.version, header.target)) {
        const char *since =
            needs.removed_version > 100
                ? text_format(arena, " from PTX ISA %u.%u on", VERSION_ARGS(needs.removed_version))
                : "";
        const char *where =
            needs.removed_sm ? text_format(arena, " for sm_%u and later", needs.removed_sm) : "";
        messages[BLAME_BOTH] =
            text_format(arena, "'%.*s' is gone%s%s", TEXT_ARGS(feature->name), since, where);
    } else if (feature->removed_release &&
               (header.release >= feature->removed_release ||
                header.version >= release_version(feature->removed_release))) {
        messages[BLAME_BOTH] =
            text_format(arena, "%s is gone from CUDA %u.%u on", subject_of(arena, feature),
                        VERSION_ARGS(feature->removed_release));
    }
    for (enum blame blame = 0; blame <= BLAME_BOTH; blame++)
        if (messages[blame])
            VECTOR_PUSH(arena, faults,
                        (struct header_fault){blame, feature->span, messages[blame], feature});
}

header_fault_vector header_faults(struct arena *arena, const struct module *module,
                                  feature_vector features, struct header_choice header) {
    header_fault_vector faults = {0};
    header.version = version_meant(header.version);
    if (header.version && header.version < header.target.version) {
        struct header_fault fault = {.blame = BLAME_VERSION, .span = module->header.architecture};
        fault.message =
            too_new(arena, text_format(arena, "'%s'", target_name(arena, header.target)),
                    header.target.version, header.version);
        VECTOR_PUSH(arena, &faults, fault);
    }
    for (uint32_t i = 0; i < features.count; i++)
        validate_feature(arena, &features.items[i], header, &faults);
    return faults;
}

const char *header_lack(struct arena *arena, feature_vector features, struct header_choice header) {
    header.target.version = 0; /* the header's own fault does not count, so no module is needed */
    const header_fault_vector faults = header_faults(arena, NULL, features, header);
    return faults.count ? faults.items[0].message : NULL;
}

bool header_provides(struct header_choice header, const struct requirement *needs) {
    return (!header.target.sm || target_provides(header.target, needs)) &&
           (!header.version || header.version >= requirement_version(needs, header.target)) &&
           !requirement_is_removed(needs, header.version, header.target);
}

const struct feature *header_unsafe_matrix_load(const struct module *module,
                                                feature_vector features, struct target target) {
    if (target.sm != FIRST_SM_WITH_LDMATRIX || module->header.sm <= target.sm)
        return NULL;
    for (uint32_t i = 0; i < features.count; i++) {
        const struct text name = features.items[i].name;
        if (text_starts_with(name, "ldmatrix") && !memmem(name.data, name.size, ".x4", 3))
            return &features.items[i];
    }
    return NULL;
}

uint32_t header_least_version(feature_vector features, struct target target) {
    uint32_t version = target.version;
    for (uint32_t i = 0; i < features.count; i++)
        if (requirement_version(&features.items[i].needs, target) > version)
            version = requirement_version(&features.items[i].needs, target);
    return version;
}

uint32_t header_option(struct job *job, enum option_id id) {
    const struct option *option = options_get(job->options, id);
    if (!option)
        return 0;
    if (option->numbers[0] >= 1 && option->numbers[0] <= 99 && option->numbers[1] <= 99)
        return (uint32_t)(option->numbers[0] * 100 + option->numbers[1]);
    report_usage(job, NOWHERE, "--%s: there is no version %s", option_name(id), option->text);
    return 0;
}

struct target header_target_option(struct job *job) {
    const struct option *option = options_get(job->options, OPTION_TARGET);
    const struct target target = option ? target_named(text_of(option->text)) : (struct target){0};
    if (option && !target.sm)
        report_usage(job, NOWHERE, "--target takes a name such as sm_90 or sm_90a, not '%s'",
                     option->text);
    return target;
}

uint32_t header_version_limit(struct job *job, const struct module *module) {
    uint32_t release = header_option(job, OPTION_FOR_CUDA);
    if (release_version(release))
        return release_version(release);
    if (release && release < release_newest()) {
        report_usage(job, NOWHERE, "--for-cuda: there is no CUDA %u.%u", VERSION_ARGS(release));
        report_note(job, NOWHERE, "give the release that `nvidia-smi` or `ptxas --version` prints");
    } else if (release && module->header.version > version_newest()) {
        report_warning(job, place_in(module, module->header.version_span), "header",
                       "cannot tell whether CUDA %u.%u accepts this version: both are newer than "
                       "ptxfix's tables",
                       VERSION_ARGS(release));
        report_note(job, NOWHERE, "if it does not, choose one with --ptx-version");
    }
    return UINT32_MAX;
}
