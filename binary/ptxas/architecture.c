/* Which machine code ptxas is asked for. */
#include "base/options/options.h"
#include "binary/ptxas/ptxas.h"
#include "isa/versions.h"

#include <inttypes.h>
#include <string.h>

static struct target target_of(const struct module *module) {
    return target_named(module_text(module, module->header.architecture));
}

static struct place target_place(const struct module *module) {
    return span_is_empty(module->header.architecture)
               ? place_of_file(module->source)
               : place_in(module, module->header.architecture);
}

/* Such as sm_101a and sm_110a, which CUDA 13 renamed. */
static bool is_same_gpu(struct target a, struct target b) {
    return a.sm == b.sm || target_former(a).sm == b.sm || target_former(b).sm == a.sm;
}

bool architecture_fits_device(struct job *job, const struct module *module, uint32_t device_sm) {
    const struct target target = target_of(module);
    if (is_same_gpu(target, (struct target){.sm = device_sm}) || target_runs_on(target, device_sm))
        return true;
    report_unavailable(job, target_place(module), "device",
                       "this GPU is sm_%" PRIu32 " and cannot run code for %s", device_sm,
                       target_name(job->arena, target));
    report_note(job, NOWHERE,
                "if the code needs nothing that the GPU lacks, add --target sm_%" PRIu32,
                device_sm);
    return false;
}

bool architecture_check_option(struct job *job) {
    const struct option *option = options_get(job->options, OPTION_ARCH);
    if (!option || target_named(text_of(option->text)).sm != 0)
        return true;
    report_usage(job, NOWHERE, "--arch takes a name such as sm_90 or sm_90a, not '%s'",
                 option->text);
    return false;
}

static const char *architecture_of_option(struct job *job, const struct module *module,
                                          const char *name) {
    if (!architecture_check_option(job))
        return NULL;
    const struct target own = target_of(module), named = target_named(text_of(name));
    const bool lacks_suffix = own.suffix == 'a' && named.sm == own.sm && named.suffix != 'a';
    const char *real = target_name(job->arena, lacks_suffix ? own : named);
    if (lacks_suffix)
        report_remark(job, NOWHERE, "architecture",
                      "assembling for %s in place of %s, as the .target has that suffix", real,
                      name);
    else if (text_starts_with(text_of(name), "compute_"))
        report_remark(job, NOWHERE, "architecture", "%s has no machine code, so %s stands in", name,
                      real);
    return real;
}

const char *architecture_wanted(struct job *job, const struct module *module, uint32_t device_sm) {
    const struct option *option = options_get(job->options, OPTION_ARCH);
    if (option)
        return architecture_of_option(job, module, option->text);
    struct target architecture = target_of(module);
    if (device_sm)
        architecture.sm = device_sm;
    if (architecture.sm)
        return target_name(job->arena, architecture);
    report_error(job, target_place(module), "header", "the file has no .target to assemble for");
    report_note(job, NOWHERE, "set one with --target sm_NN");
    return NULL;
}

/* A file's code runs on later GPUs, and a GPU runs the code of earlier ones. Code for an `a` target
 * runs on no other, and for an `f` target only within its family. */
static bool is_better(struct target offered, struct target best, struct target wanted,
                      bool for_device) {
    if (offered.suffix != wanted.suffix || (best.sm && is_same_gpu(best, wanted)))
        return false;
    if (is_same_gpu(offered, wanted))
        return true;
    if (wanted.suffix == 'a' || (wanted.suffix == 'f' && offered.family != wanted.family))
        return false;
    return for_device ? offered.sm < wanted.sm && offered.sm > best.sm
                      : offered.sm > wanted.sm && (best.sm == 0 || offered.sm < best.sm);
}

/* Names the CUDA release that knows the GPU, and an older target that would do for it. `version` is
 * that of the newest target that this ptxas knows. */
static void advise_on_release(struct job *job, struct target missing, uint32_t version) {
    const char *name = target_name(job->arena, missing);
    const uint32_t last = target_last_release(missing);
    if (last && missing.version <= version) {
        report_note(job, NOWHERE, "CUDA %u.%u is the last that makes machine code for %s",
                    VERSION_ARGS(last), name);
    } else if (missing.version > version) {
        const struct target older = target_in_version(missing, version);
        const char *other = target_name(job->arena, older);
        report_note(job, NOWHERE, "CUDA %u.%u is the first that knows %s",
                    VERSION_ARGS(target_first_release(missing)), name);
        if (older.sm / 10 == missing.sm / 10 || is_same_gpu(older, missing))
            report_note(job, NOWHERE,
                        "machine code for %s runs on that GPU: use --target %s --arch %s --repair",
                        other, other, other);
        else
            report_note(job, NOWHERE,
                        "or ship PTX for %s or older, which that GPU's driver compiles", other);
    }
}

const char *architecture_stand_in(struct job *job, const struct module *module,
                                  const struct assembly *assembly, const char *help) {
    const char *wanted = assembly->architecture;
    const struct target missing = target_named(text_of(wanted));
    struct target best = missing;
    best.sm = 0;
    uint32_t version = 0;
    struct builder known = {.arena = job->arena};
    for (const char *at = strstr(help, "'sm_"); at; at = strstr(at + 1, "'sm_")) {
        const struct target offered = target_named((struct text){at + 1, strcspn(at + 1, "'")});
        const char *word = text_format(job->arena, " %s ", target_name(job->arena, offered));
        if (offered.sm && !strstr(text_format(job->arena, "%s ", builder_text(&known).data), word))
            builder_printf(&known, " %s", target_name(job->arena, offered));
        if (offered.sm && is_better(offered, best, missing, assembly->device_sm != 0))
            best = offered;
        version = offered.version > version ? offered.version : version;
    }
    if (best.sm == 0 && assembly->has_fallback)
        return NULL;
    if (options_get(job->options, OPTION_ARCH)) {
        report_usage(job, NOWHERE, "--arch: this ptxas does not know %s", wanted);
    } else if (best.sm == 0) {
        report_unavailable(job, target_place(module), "toolkit", "this ptxas does not know %s",
                           wanted);
    } else {
        report_remark(job, place_of_file(module->source), "architecture",
                      "this ptxas does not know %s, so %s stands in; --arch chooses another",
                      wanted, target_name(job->arena, best));
        if (!assembly->device_sm && !is_same_gpu(best, missing))
            advise_on_release(job, missing, version);
        return target_name(job->arena, best);
    }
    advise_on_release(job, missing, version);
    report_note(job, NOWHERE, "name another ptxas with --ptxas; this one knows:%s",
                builder_text(&known).data);
    return NULL;
}
