/* --ptx-version, --for-cuda and --target. */
#include "analysis/capacity.h"
#include "analysis/header_faults.h"
#include "passes/header/crossing.h"
#include "passes/passes.h"

/* Each is 0 if it is not asked for. */
struct header_request {
    uint32_t version, limit;
    struct target target;
};

static struct header_request read_request(struct job *job, const struct module *module) {
    struct header_request request = {.version = header_option(job, OPTION_PTX_VERSION)};
    request.limit = header_version_limit(job, module);
    if (request.version && !version_exists(request.version)) {
        report_usage(job, NOWHERE, "--ptx-version: there is no PTX ISA %u.%u",
                     VERSION_ARGS(request.version));
        report_note(job, NOWHERE, "the one before it is %u.%u",
                    VERSION_ARGS(version_at_most(request.version)));
    }
    request.target = header_target_option(job);
    /* What --lower wrote may need a newer version, as a new target may. */
    if (!request.target.sm && options_get(job->options, OPTION_LOWER))
        request.target = header_of(job, module).target;
    return request;
}

static struct header_choice choose(struct header_choice header, struct header_request request,
                                   feature_vector features) {
    if (request.target.sm) {
        header.target = request.target;
        uint32_t least = header_least_version(features, header.target);
        header.version = header.version > least ? header.version : least;
    }
    if (header.version > request.limit)
        header.version = request.limit;
    if (request.version)
        header.version = request.version;
    return header;
}

static void refuse_impossible_request(struct job *job, const struct module *module,
                                      struct header_request request, struct header_choice header) {
    struct place place = place_of_file(module->source);
    if (request.version > request.limit) {
        report_error(job, place, "header", "CUDA %s accepts no PTX ISA newer than %u.%u",
                     options_get(job->options, OPTION_FOR_CUDA)->text, VERSION_ARGS(request.limit));
        report_note(job, NOWHERE, "leave out --ptx-version or --for-cuda");
    }
    /* A target that the tables lack can exist only in a version that they lack too. */
    bool is_new_pair = request.target.sm || header.version != module->header.version;
    if (is_new_pair && header.target.sm && !header.target.version &&
        header.version <= version_newest()) {
        report_error(job, place, "header", "no PTX ISA up to %u.%u has a target '%s'",
                     VERSION_ARGS(version_newest()), target_name(job->arena, header.target));
        report_note(job, NOWHERE,
                    "if it is newer, give the version that has it with --ptx-version");
    }
}

static void advise(struct job *job, const struct header_fault *fault, struct header_choice header) {
    struct target former = target_former(header.target);
    if (fault->feature && fault->feature->is_debug)
        report_note(job, NOWHERE, "--strip-debug removes it");
    else if (fault->feature && fault->blame == BLAME_BOTH)
        report_note(job, NOWHERE, "%s", fault->feature->needs.successor);
    else if (fault->feature)
        report_note(job, NOWHERE, "ask for a %s that has it, or compile the source for this one%s",
                    fault->blame == BLAME_TARGET ? "target" : "version",
                    options_get(job->options, OPTION_LOWER) ? "" : ", or try --lower");
    else if (former.sm && former.version <= header.version)
        report_note(job, NOWHERE, "this version calls the same GPU %s: use --target %s",
                    target_name(job->arena, former), target_name(job->arena, former));
    else
        report_note(job, NOWHERE,
                    "ask for a newer version, or use --target %s, whose PTX runs on that GPU",
                    target_name(job->arena, target_in_version(header.target, header.version)));
}

/* Reports only the faults that the options cause. With --ptx-version alone, for example, a target
 * that was already too old is left for `check` to report. */
static void refuse_faults(struct job *job, const struct module *module, feature_vector features,
                          struct header_request request, struct header_choice header) {
    bool sets_target = request.target.sm != 0;
    bool sets_version = request.version || sets_target || header.version == request.limit;
    header_fault_vector faults = header_faults(job->arena, module, features, header);
    for (uint32_t i = 0; i < faults.count; i++) {
        const struct header_fault *fault = &faults.items[i];
        const bool is_for_release =
            header.release && fault->feature && fault->feature->removed_release;
        if (!is_for_release && (fault->blame == BLAME_TARGET ? !sets_target : !sets_version))
            continue;
        report_error(job, place_in(module, fault->span), "header", "%s", fault->message);
        advise(job, fault, header);
    }
}

static void refuse_matrix_load(struct job *job, const struct module *module,
                               feature_vector features, struct target target) {
    const struct feature *load = header_unsafe_matrix_load(module, features, target);
    if (!load)
        return;
    report_error(job, place_in(module, load->span), "header",
                 "sm_75 needs a valid address from every lane here, and later GPUs do not");
    report_note(job, NOWHERE, "--lower gives each lane one");
}

static void add_directive(struct job *job, const struct module *module, struct editor *editor,
                          const char *directive) {
    const struct span number = module->header.version_span;
    const struct statement *version =
        span_is_empty(number) ? NULL : body_statement_at(&module->top, number.start);
    if (version)
        edit_insert_after(editor, version, "%s", directive);
    else
        edit_replace(editor, (struct span){0, 0}, "%s\n", directive);
    pass_explain(job, module, version ? version->span : (struct span){0, 0}, "added %s", directive);
}

static void write_version(struct job *job, const struct module *module, struct editor *editor,
                          uint32_t version, const char *reason) {
    const char *number = text_format(job->arena, "%u.%u", VERSION_ARGS(version));
    if (span_is_empty(module->header.version_span)) {
        add_directive(job, module, editor, text_format(job->arena, ".version %s", number));
        return;
    }
    edit_replace(editor, module->header.version_span, "%s", number);
    pass_explain(job, module, module->header.version_span, "now %s, %s", number, reason);
}

static void write_target(struct job *job, const struct module *module, struct editor *editor,
                         const char *name) {
    struct span old = module->header.architecture;
    if (span_is_empty(old)) {
        add_directive(job, module, editor, text_format(job->arena, ".target %s", name));
        return;
    }
    targets_remove(editor, module, NULL);
    if (text_is(module_text(module, old), name))
        return;
    edit_replace(editor, old, "%s", name);
    pass_explain(job, module, old, "now %s, as --target asks", name);
}

void pass_header(struct job *job, const struct module *module, struct editor *editor) {
    struct header_request request = read_request(job, module);
    if (job_failed(job))
        return;
    feature_vector features = module_features(job, module);
    struct header_choice header = choose(header_of(job, module), request, features);
    refuse_impossible_request(job, module, request, header);
    if (!job_failed(job))
        refuse_faults(job, module, features, request, header);
    if (request.target.sm)
        capacity_validate_launches(job, module, header.target, true,
                                   pass_context(job)->spills_at_launch, NULL);
    crossing_validate_scheduling(job, module, request.target);
    if (!options_get(job->options, OPTION_LOWER)) {
        crossing_validate_flushing(job, module, request.target);
        refuse_matrix_load(job, module, features, request.target);
    }
    if (job_failed(job))
        return;
    if (header.version != module->header.version)
        write_version(job, module, editor, header.version,
                      request.version ? "as --ptx-version asks"
                      : header.version < module->header.version
                          ? "the newest that this CUDA release accepts"
                          : "the oldest that has this target and all that the code uses");
    if (options_get(job->options, OPTION_TARGET))
        write_target(job, module, editor, target_name(job->arena, header.target));
}
