/* From the PTX of a module that the program loads to the image that it gets. */
#include "base/file.h"
#include "base/report.h"
#include "base/toolkit/toolkit.h"
#include "binary/ptxas/ptxas.h"
#include "commands/exec/cache.h"
#include "commands/exec/exec.h"
#include "commands/repair.h"
#include "parser/parser.h"
#include "passes/link/linker.h"
#include "passes/lower/lower.h"
#include "passes/pipeline.h"
#include "passes/workarounds/faults.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const enum option_id file_options[] = {OPTION_LINK, OPTION_OVERRIDE, OPTION_RULES};

struct patcher {
    struct job *job;
    const struct message *code; /* a MESSAGE_LOAD whose inputs are all PTX */
    const struct load_request *request;
    ptxfix_options *options;
    uint32_t ptxas_release; /* 0 if the driver is to compile the result */
    struct load_reply head;
    struct text image;
    VECTOR(struct kernel_change) changes;
};

const struct message *exec_message(struct job *job, enum message_kind kind, text_vector parts) {
    struct message *message = message_new(kind, parts);
    if (!message)
        arena_fail(job->arena);
    arena_defer(job->arena, free, message);
    return message;
}

static void free_report(void *report) {
    ptxfix_report_free(report);
}

/* Has the job report to a new report from here on, and returns that. */
static ptxfix_report *divert_report(struct job *job) {
    job->report = ptxfix_report_new();
    if (!job->report)
        arena_fail(job->arena);
    arena_defer(job->arena, free_report, job->report);
    arena_fail_through(job->report->arena, job->arena);
    return job->report;
}

/* ---- The options ---- */

bool exec_patches_all(struct job *job) {
    return options_ask_for_passes(options_copy(job, job->options, OPTION_LOWER)) ||
           options_get(job->options, OPTION_XPTXAS);
}

static void describe_file(struct builder *out, const char *path) {
    struct stat file = {0};
    stat(path, &file);
    builder_printf(out, "%jd %jd.%ld\n", (intmax_t)file.st_size, (intmax_t)file.st_mtim.tv_sec,
                   file.st_mtim.tv_nsec);
}

/* All that decides the result, apart from the module. */
static struct text describe_settings(struct job *job) {
    struct builder out = {.arena = job->arena};
    builder_puts(&out, PTXFIX_VERSION " ");
    describe_file(&out, toolkit_own_file());
    if (toolkit_offers_ptxas(job) && toolkit_ptxas(job))
        describe_file(&out, toolkit_ptxas(job));
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_list given = options_all(job->options, id);
        for (uint32_t i = 0; i < given.count; i++)
            builder_printf(&out, "%s %u %s%c", option_name(id), given.items[i].position,
                           given.items[i].text, '\0');
    }
    for (size_t i = 0; i < COUNT_OF(file_options); i++) {
        const struct option_list paths = options_all(job->options, file_options[i]);
        for (uint32_t j = 0; j < paths.count; j++) {
            const char *path = paths.items[j].text;
            struct stat file;
            struct text contents = text_of("");
            if (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
                report_usage(job, NOWHERE, "--%s is read for each module, so '%s' must be a file",
                             option_name(file_options[i]), path);
            else if (file_read(job, job->arena, path, &contents))
                builder_printf(&out, "%zu ", contents.size);
            builder_append(&out, contents);
        }
    }
    return builder_text(&out);
}

bool exec_try_options(struct job *job) {
    if (options_get(job->options, OPTION_SHARED_BYTES))
        report_usage(job, NOWHERE, "'exec' needs no --shared-bytes: it sees each launch");
    describe_settings(job); /* which checks the files */
    if (job_failed(job))
        return false;
    const ptxfix_options *options = job->options;
    ptxfix_report *shown = job->report;
    const ptxfix_report *trial = divert_report(job);
    pass_context(job)->defers_match_counts = true;
    job->warnings_fail = false;
    /* A file to link may not suit this header, though it suits the program's modules. */
    job->options = options_copy(job, options_copy(job, options, OPTION_LINK), OPTION_OVERRIDE);
    const struct module *empty =
        parse_bytes(job, job->arena, "ptxfix", text_of(".version 4.0\n.target sm_50\n"));
    pipeline_module(job, empty);
    job->options = options;
    job->report = shown;
    job->warnings_fail = options_settings(options).warnings_fail;
    if (job_failed(job))
        job_adopt(job, trial, job->status);
    return !job_failed(job);
}

/* The ptxas that made the cubin knows its PTX, and may be the only one on the machine. */
static void choose_ptxas(struct patcher *patcher) {
    struct job *job = patcher->job;
    const char *original = message_part(patcher->code, CODE_PTXAS).data;
    if (!options_get(job->options, OPTION_PTXAS) && access(original, X_OK) == 0)
        options_add(job, patcher->options, "ptxas", original);
    if ((patcher->request->flags & LOAD_WANTS_PTX) && !options_get(job->options, OPTION_XPTXAS))
        return;
    const uint32_t release = toolkit_release(job);
    /* A driver loads the cubins of any toolkit up to its own major release. */
    if (release / 100 <= patcher->request->release / 100)
        patcher->ptxas_release = release;
}

/* Without --target, --lower aims at the GPU that is there, and leaves alone what works on it. */
static void aim_lowering(struct patcher *patcher, const struct module *module) {
    struct job *job = patcher->job;
    const struct load_request *request = patcher->request;
    const bool has_target = options_get(job->options, OPTION_TARGET) != NULL;
    if (!options_get(job->options, OPTION_LOWER))
        return;
    const struct target source = target_named(module_text(module, module->header.architecture));
    if (!has_target && (request->flags & (LOAD_WORKS | LOAD_OVERFLOWS)) == LOAD_WORKS &&
        target_runs_on(source, request->sm)) {
        job->options = patcher->options = options_copy(job, job->options, OPTION_LOWER);
        return;
    }
    if (!has_target)
        options_add(job, patcher->options, "target",
                    text_format(job->arena, "sm_%u%s", request->sm,
                                request->sm >= FIRST_HOPPER_SM ? "a" : ""));
    pass_context(job)->spills_at_launch = true;
    options_add(job, patcher->options, "encoded-tensor-maps", NULL);
    options_add(job, patcher->options, "shared-bytes",
                text_format(job->arena, "%u", request->shared_bytes));
    const uint32_t release = patcher->ptxas_release ? patcher->ptxas_release : request->release;
    if (release_version(release) && module->header.version > release_version(release) &&
        !options_get(job->options, OPTION_FOR_CUDA) &&
        !options_get(job->options, OPTION_PTX_VERSION))
        options_add(job, patcher->options, "for-cuda",
                    text_format(job->arena, "%u.%u", VERSION_ARGS(release)));
}

/* ---- One module ---- */

/* Under -rdc the inputs are linked first, so that the passes see the whole program. */
static const struct module *read_inputs(struct job *job, const struct message *code) {
    const char *name = message_part(code, CODE_NAME).data;
    const uint32_t count = code->count - CODE_INPUTS;
    const struct module **inputs = NEW_ARRAY(job->arena, const struct module *, count);
    for (uint32_t i = 0; i < count; i++)
        inputs[i] = parse_bytes(job, job->arena, name, message_part(code, CODE_INPUTS + i));
    if (count == 1 || job_failed(job))
        return job_failed(job) ? NULL : inputs[0];
    const struct text linked = link_modules(job, inputs, count);
    return job_failed(job) ? NULL : parse_bytes(job, job->arena, name, linked);
}

static struct text whole_text(const struct module *module) {
    return (struct text){module->source->text, module->source->size};
}

/* Those of the first assembly and then the user's. The inputs are linked by now, so not -c. */
static const ptxfix_options *assembler_options(struct job *job, struct text stored) {
    static const char dropped[] = " -c --compile-only -v --verbose ";
    ptxfix_options *options = options_copy(job, job->options, OPTION_XPTXAS);
    while (stored.size) {
        const struct text word = text_split(&stored, ' ');
        if (text_is(word, "-arch") || text_is(word, "--gpu-name"))
            text_split(&stored, ' ');
        else if (word.size && !text_starts_with(word, "-arch=") &&
                 !text_starts_with(word, "--gpu-name=") &&
                 !strstr(dropped, text_format(job->arena, " %.*s ", TEXT_ARGS(word))))
            options_add(job, options, "Xptxas", text_copy(job->arena, word));
    }
    const struct option_list given = options_all(job->options, OPTION_XPTXAS);
    for (uint32_t i = 0; i < given.count; i++)
        options_add(job, options, "Xptxas", given.items[i].text);
    return options;
}

/* A cubin if our ptxas can make one, since that loads at once. Otherwise the driver compiles. */
static struct text make_image(struct patcher *patcher, const struct module *module) {
    struct job *job = patcher->job;
    const struct text stored = message_part(patcher->code, CODE_OPTIONS);
    const uint32_t newest = release_version(patcher->ptxas_release);
    struct assembly assembly = {.device_sm = patcher->request->sm, .has_fallback = true};
    if (patcher->ptxas_release && (!newest || module->header.version <= newest)) {
        job->options = assembler_options(job, stored);
        if (ptxas_assemble(job, module, &assembly))
            return assembly.cubin;
    }
    if (options_get(patcher->options, OPTION_XPTXAS) && !job_failed(job))
        report_unavailable(job, place_of_file(module->source), "toolkit",
                           "-Xptxas needs a ptxas that suits this PTX, the GPU and its driver");
    module = workarounds_for_compiler(job, module, true);
    return module ? whole_text(module) : (struct text){0};
}

static void list_changes(struct patcher *patcher, const struct module *module) {
    struct job *job = patcher->job;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *kernel = module->functions[i];
        struct kernel_change change = {checksum_add(0, kernel->name.data, kernel->name.size), 0,
                                       kernel->is_kernel ? spill_launch_bytes(kernel, 0) : 0};
        for (uint32_t j = 0; j < pass_context(job)->launch_growths.count; j++)
            if (text_is(kernel->name, pass_context(job)->launch_growths.items[j].kernel))
                change.more_shared_bytes =
                    (uint32_t)pass_context(job)->launch_growths.items[j].shared_bytes;
        if (change.more_shared_bytes || change.launch_bytes)
            VECTOR_PUSH(job->arena, &patcher->changes, change);
    }
}

static void patch_module(struct patcher *patcher) {
    struct job *job = patcher->job;
    const uint32_t flags = patcher->request->flags;
    job->options = patcher->options =
        options_copy(job, flags & LOAD_ONLY_LOWERS ? NULL : job->options, OPTION_COUNT);
    if (flags & LOAD_ONLY_LOWERS)
        options_add(job, patcher->options, "lower", NULL);
    pass_context(job)->launches = true;
    pass_context(job)->defers_match_counts = true;
    const struct module *before = read_inputs(job, patcher->code);
    struct builder unbound = {.arena = job->arena};
    if (before && (flags & LOAD_OVERFLOWS))
        before = exec_isolate_kernel(job, before, patcher->code, &unbound);
    patcher->head.outcome = OUTCOME_NEEDS_ADDRESSES;
    patcher->image = builder_text(&unbound);
    if (!before || unbound.size)
        return;
    choose_ptxas(patcher);
    aim_lowering(patcher, before);
    const struct module *after =
        repair_plan(job, before, false) ? pipeline_module(job, before) : NULL;
    if (!after)
        return;
    const bool is_patched = !text_equal(whole_text(before), whole_text(after)) ||
                            options_get(job->options, OPTION_XPTXAS);
    patcher->head = (struct load_reply){
        .outcome = is_patched ? OUTCOME_PATCHED : OUTCOME_KEPT,
        .source_sm = before->header.sm,
        .target_sm = after->header.sm,
        .uses_clusters =
            strstr(before->source->text, "cluster") || strstr(before->source->text, "mapa"),
        /* A copy of a kernel has been counted with its module. */
        .rule_matches = flags & LOAD_OVERFLOWS ? 0 : pass_context(job)->rule_matches,
    };
    list_changes(patcher, after);
    if (is_patched || (flags & (LOAD_WORKS | LOAD_NEEDS_IMAGE)) != LOAD_WORKS)
        patcher->image = make_image(patcher, after);
}

static const struct message *make_reply(const struct patcher *patcher) {
    struct job *job = patcher->job;
    struct builder diagnostics = {.arena = job->arena};
    /* Notes alone mostly say how to launch the result, which is our own work. */
    if (job->errors || job->warnings || options_get(job->options, OPTION_EXPLAIN))
        report_format(job->report, PTXFIX_PLAIN, &diagnostics);
    const struct load_reply head =
        job_failed(job) ? (struct load_reply){.outcome = OUTCOME_REFUSED} : patcher->head;
    text_vector parts = {0};
    VECTOR_PUSH(job->arena, &parts, BYTES_OF(head));
    VECTOR_PUSH(job->arena, &parts, patcher->image);
    VECTOR_PUSH(job->arena, &parts,
                (struct text){(const char *)patcher->changes.items,
                              patcher->changes.count * sizeof(struct kernel_change)});
    VECTOR_PUSH(job->arena, &parts, builder_text(&diagnostics));
    summary_save_matches(job, &parts);
    return exec_message(job, MESSAGE_REPLY, parts);
}

/* ---- Cubins and their sources ---- */

/* The parts of a message, with each cubin replaced by its PTX. Empty if one has none. */
static text_vector with_sources(struct job *job, const char *cache, const struct message *code) {
    text_vector parts = {0};
    for (uint32_t i = 0; i < code->count; i++) {
        const struct text part = message_part(code, i);
        if (i < CODE_INPUTS || !text_starts_with(part, ELFMAG)) {
            VECTOR_PUSH(job->arena, &parts, part);
            continue;
        }
        const struct message *source = cache_find(job, cache, CACHE_SOURCES, part, false)->value;
        if (!source)
            return (text_vector){0};
        parts.items[CODE_PTXAS] = message_part(source, CODE_PTXAS);
        parts.items[CODE_OPTIONS] = message_part(source, CODE_OPTIONS);
        for (uint32_t j = CODE_INPUTS; j < source->count; j++)
            VECTOR_PUSH(job->arena, &parts, message_part(source, j));
    }
    return parts.count > CODE_INPUTS ? parts : (text_vector){0};
}

void exec_remember_source(struct job *job, struct exec_run *run, const struct message *source) {
    const struct text cubin = message_part(source, CODE_HEAD);
    for (uint32_t i = CODE_INPUTS; i < source->count; i++)
        if (text_equal(message_part(source, i), cubin))
            return;
    const text_vector parts = with_sources(job, run->cache, source);
    if (!parts.count)
        return;
    parts.items[CODE_HEAD] = (struct text){0};
    cache_store(cache_find(job, run->cache, CACHE_SOURCES, cubin, true),
                exec_message(job, MESSAGE_SOURCE, parts));
    run->cache_grew = true;
}

const struct message *exec_kernel_ptx(struct job *job, const struct exec_run *run,
                                      const struct message *request) {
    const text_vector parts = with_sources(job, run->cache, request);
    const struct message *code = exec_message(job, MESSAGE_LOAD, parts);
    const struct module *module = parts.count ? read_inputs(job, code) : NULL;
    ptxfix_options *options = options_copy(job, NULL, OPTION_COUNT);
    options_add(job, options, "only", message_part(request, CODE_KERNEL).data);
    job->options = options;
    module = module ? pipeline_outline(job, module) : NULL;
    struct text reply[] = {
        [KERNEL_PTX_TEXT] = module ? whole_text(module) : (struct text){0},
        [KERNEL_PTX_LACK] = text_of(parts.count ? "its PTX cannot be read"
                                                : "the cubin was compiled outside 'ptxfix exec'"),
        [KERNEL_PTX_OPTIONS] = message_part(code, CODE_OPTIONS),
    };
    return exec_message(job, MESSAGE_REPLY, (text_vector){reply, COUNT_OF(reply), 0});
}

static void count_compile(void *run) {
    ((struct exec_run *)run)->compiles_done++;
}

const struct message *exec_patch(struct job *job, struct exec_run *run, const struct message *load,
                                 uint64_t *identity) {
    struct patcher patcher = {.job = job, .head.outcome = OUTCOME_NO_SOURCE};
    divert_report(job);
    *identity = 0;
    const text_vector parts = with_sources(job, run->cache, load);
    if (!parts.count || parts.items[CODE_HEAD].size != sizeof *patcher.request)
        return make_reply(&patcher);
    patcher.code = exec_message(job, MESSAGE_LOAD, parts);
    patcher.request = (const void *)message_part(patcher.code, CODE_HEAD).data;

    parts.items[CODE_NAME] = describe_settings(job);
    const struct text key = message_bytes(exec_message(job, MESSAGE_LOAD, parts));
    *identity = checksum_add(0, key.data, key.size);
    struct cache_entry *entry = cache_find(job, run->cache, CACHE_MODULES, key, true);
    if (entry->value)
        return entry->value;

    run->compiles_started++;
    arena_defer(job->arena, count_compile, run);
    patch_module(&patcher);
    const struct message *reply = make_reply(&patcher);
    if (!job_failed(job))
        cache_store(entry, reply);
    run->cache_grew = true;
    return reply;
}
