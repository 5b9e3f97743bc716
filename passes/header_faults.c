#include "passes/header_faults.h"

struct header_choice header_of(const struct module *module) {
    struct header_choice header = {.version = module->header.version};
    for (uint32_t i = 0; i < module->header.target_count; i++) {
        struct target target = target_named(module_text(module, module->header.targets[i]));
        if (target.sm > header.target.sm)
            header.target = target;
    }
    return header;
}

static const char *targets_with(struct arena *arena, struct requirement needs) {
    if (!needs.families)
        return text_format(arena, "sm_%u or later", needs.sm);
    struct builder out = {.arena = arena};
    for (uint32_t family = 1; family <= needs.families; family <<= 1)
        if (needs.families & family)
            builder_printf(&out, "%s%s", out.size ? " or " : "",
                           target_name(arena, target_lowest(needs.sm, family)));
    if (needs.families != FAMILY_90)
        builder_puts(&out, " or a relative");
    return builder_text(&out).data;
}

static const char *too_new(struct arena *arena, struct text name, uint32_t needed,
                           uint32_t version) {
    return text_format(arena, "'%.*s' needs PTX ISA %u.%u (CUDA %u.%u), not %u.%u", TEXT_ARGS(name),
                       VERSION_ARGS(needed), VERSION_ARGS(version_release(needed)),
                       VERSION_ARGS(version));
}

static void judge_feature(struct arena *arena, const struct feature *feature,
                          struct header_choice header, header_fault_vector *faults) {
    struct requirement needs = feature->needs;
    uint32_t version = feature_version(feature, header.target);
    struct header_fault fault = {.span = feature->span, .feature = feature};
    if (header.target.sm && !target_provides(header.target, needs.sm, needs.families)) {
        fault.blame = BLAME_TARGET;
        fault.message = text_format(arena, "'%.*s' needs %s, not %s", TEXT_ARGS(feature->name),
                                    targets_with(arena, needs), target_name(arena, header.target));
        VECTOR_PUSH(arena, faults, fault);
    }
    if (header.version && header.version < version) {
        fault.blame = BLAME_VERSION;
        fault.message = too_new(arena, feature->name, version, header.version);
        VECTOR_PUSH(arena, faults, fault);
    }
    if (feature_is_removed(feature, header.version, header.target)) {
        const char *since =
            needs.removed_version > 100
                ? text_format(arena, " from PTX ISA %u.%u on", VERSION_ARGS(needs.removed_version))
                : "";
        const char *where =
            needs.removed_sm ? text_format(arena, " for sm_%u and later", needs.removed_sm) : "";
        fault.blame = BLAME_BOTH;
        fault.message =
            text_format(arena, "'%.*s' is gone%s%s", TEXT_ARGS(feature->name), since, where);
        VECTOR_PUSH(arena, faults, fault);
    }
}

header_fault_vector header_faults(struct arena *arena, const struct module *module,
                                  feature_vector features, struct header_choice header) {
    header_fault_vector faults = {0};
    header.version = version_meant(header.version);
    if (header.version && header.version < header.target.version) {
        struct header_fault fault = {.blame = BLAME_VERSION, .span = module->header.architecture};
        fault.message = too_new(arena, text_of(target_name(arena, header.target)),
                                header.target.version, header.version);
        VECTOR_PUSH(arena, &faults, fault);
    }
    for (uint32_t i = 0; i < features.count; i++)
        judge_feature(arena, &features.items[i], header, &faults);
    return faults;
}

uint32_t header_least_version(feature_vector features, struct target target) {
    uint32_t version = target.version;
    for (uint32_t i = 0; i < features.count; i++)
        if (feature_version(&features.items[i], target) > version)
            version = feature_version(&features.items[i], target);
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
