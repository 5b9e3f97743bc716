#include "tools/cuda/architecture.h"

#include "support/options.h"

#include <inttypes.h>
#include <string.h>

/* sm_90a is {90, "a"}: code for that chip alone. "f" is code for its family. */
struct architecture {
    uint32_t sm; /* 0 if the name is malformed */
    char suffix[2];
};

static struct architecture architecture_named(struct text name) {
    struct architecture architecture = {0};
    if (!text_starts_with(name, "sm_") && !text_starts_with(name, "compute_"))
        return architecture;
    const char *start = (const char *)memchr(name.data, '_', name.size) + 1;
    struct text digits = {start, name.size - (size_t)(start - name.data)};
    const char last = name.data[name.size - 1];
    if (last == 'a' || last == 'f') {
        architecture.suffix[0] = last;
        digits.size--;
    }
    uint64_t sm = 0;
    if (text_to_u64(digits, &sm) && sm <= UINT16_MAX)
        architecture.sm = (uint32_t)sm;
    return architecture;
}

static const char *spelled(struct job *job, struct architecture architecture) {
    return text_format(job->arena, "sm_%" PRIu32 "%s", architecture.sm, architecture.suffix);
}

static struct architecture target_of(const struct module *module) {
    return architecture_named(module_text(module, module->header.architecture));
}

static struct place target_place(const struct module *module) {
    return span_is_empty(module->header.architecture)
               ? place_of_file(module->source)
               : place_in(module, module->header.architecture);
}

bool architecture_fits_device(struct job *job, const struct module *module, uint32_t device_sm) {
    const struct architecture target = target_of(module);
    if (target.sm <= device_sm && (target.suffix[0] != 'a' || target.sm == device_sm) &&
        (target.suffix[0] != 'f' || target.sm / 10 == device_sm / 10))
        return true;
    report_unavailable(job, target_place(module), "device",
                       "this GPU is sm_%" PRIu32 " and cannot run code for %s", device_sm,
                       spelled(job, target));
    report_note(job, NOWHERE,
                "if the code needs nothing that the GPU lacks, add --target sm_%" PRIu32,
                device_sm);
    return false;
}

static const char *architecture_of_option(struct job *job, const char *name) {
    const struct architecture architecture = architecture_named(text_of(name));
    if (architecture.sm == 0) {
        report_usage(job, NOWHERE, "--arch takes a name such as sm_90 or sm_90a, not '%s'", name);
        return NULL;
    }
    const char *real = spelled(job, architecture);
    if (text_starts_with(text_of(name), "compute_"))
        report_remark(job, NOWHERE, "architecture", "%s has no machine code, so %s stands in", name,
                      real);
    return real;
}

const char *architecture_wanted(struct job *job, const struct module *module, uint32_t device_sm) {
    const struct option *option = options_get(job->options, OPTION_ARCH);
    if (option)
        return architecture_of_option(job, option->text);
    struct architecture architecture = target_of(module);
    if (device_sm)
        architecture.sm = device_sm;
    if (architecture.sm)
        return spelled(job, architecture);
    report_error(job, target_place(module), "header", "the file has no .target to assemble for");
    report_note(job, NOWHERE, "set one with --target sm_NN");
    return NULL;
}

/* A file's code runs on later chips, and a GPU runs the code of earlier ones. */
static bool is_nearer(uint32_t offered, uint32_t best, uint32_t wanted, bool for_device) {
    return for_device ? offered < wanted && offered > best
                      : offered > wanted && (best == 0 || offered < best);
}

const char *architecture_stand_in(struct job *job, const struct module *module, uint32_t device_sm,
                                  const char *wanted, const char *help) {
    const struct architecture missing = architecture_named(text_of(wanted));
    struct architecture best = missing;
    best.sm = 0;
    struct builder known = {.arena = job->arena};
    for (const char *at = strstr(help, "'sm_"); at; at = strstr(at + 1, "'sm_")) {
        const struct architecture offered =
            architecture_named((struct text){at + 1, strcspn(at + 1, "'")});
        const char *word = text_format(job->arena, " %s ", spelled(job, offered));
        if (offered.sm && !strstr(text_format(job->arena, "%s ", builder_text(&known).data), word))
            builder_printf(&known, " %s", spelled(job, offered));
        if (offered.sm && offered.suffix[0] == missing.suffix[0] &&
            is_nearer(offered.sm, best.sm, missing.sm, device_sm != 0))
            best = offered;
    }
    if (options_get(job->options, OPTION_ARCH)) {
        report_usage(job, NOWHERE, "--arch: this ptxas does not know %s", wanted);
    } else if (best.sm == 0) {
        report_unavailable(job, target_place(module), "toolkit", "this ptxas does not know %s",
                           wanted);
    } else {
        report_remark(job, place_of_file(module->source), "architecture",
                      "this ptxas does not know %s, so %s stands in; --arch chooses another",
                      wanted, spelled(job, best));
        return spelled(job, best);
    }
    report_note(job, NOWHERE, "name another ptxas with --ptxas; this one knows:%s",
                builder_text(&known).data);
    return NULL;
}
