/* The public functions that work on a module: one for each command. */
#include "commands/binary/commands.h"
#include "base/diff.h"
#include "base/file.h"
#include "base/options/options.h"
#include "base/toolkit/toolkit.h"
#include "binary/ptxas/ptxas.h"
#include "commands/check.h"
#include "commands/format.h"
#include "commands/handle.h"
#include "commands/info/summary.h"
#include "commands/repair.h"
#include "commands/replay/replay.h"
#include "commands/run/run.h"
#include "commands/search/search.h"
#include "parser/load.h"
#include "passes/pipeline.h"

struct api_call {
    const ptxfix_module *module;
    ptxfix_buffer *result; /* NULL if it goes to `path`, or if there is none */
    const char *path;
    const ptxfix_module *other; /* the second of `diff` */
    size_t *count;              /* of matches or differences */
};

typedef void command_function(struct job *job, void *context);

struct performance {
    command_function *work;
    struct api_call *call;
    struct job *job;
    size_t guarded; /* how many of the call's modules have their file under guard */
};

/* A mapped file may shrink or change during the call, so the work runs under each file's guard. */
static void guard_next_file(void *context) {
    struct performance *performance = context;
    const size_t next = performance->guarded++;
    struct api_call *call = performance->call;
    const ptxfix_module *module = next == 0 ? call->module : next == 1 ? call->other : NULL;
    if (!module)
        performance->work(performance->job, call);
    else if (!file_guard(performance->job, module->name, module->mapping, guard_next_file,
                         performance) &&
             call->result)
        ptxfix_buffer_free(call->result);
}

static void start_work(struct job *job, void *context) {
    struct performance *performance = context;
    const struct option_list saves = options_all(job->options, OPTION_SAVE);
    performance->job = job;
    for (uint32_t i = 0; i < saves.count; i++)
        options_allow_output(job, saves.items[i].value);
    if (performance->call->path && !job_failed(job))
        options_allow_output(job, performance->call->path);
    if (!job_failed(job) && performance->work)
        guard_next_file(performance);
}

static ptxfix_status perform(command_function *work, struct api_call command,
                             const ptxfix_options *options, ptxfix_report *report) {
    if (command.result)
        *command.result = (ptxfix_buffer){0};
    const ptxfix_status status = job_run(options_settings(options), report, start_work,
                                         &(struct performance){work, .call = &command});
    if (command.count && status != PTXFIX_OK)
        *command.count = 0;
    return status;
}

static void publish(struct job *job, const struct api_call *command, struct text text) {
    job_publish(job, &text, 1, command->result);
}

/* A record too. */
static bool refuse_binary(struct job *job, const ptxfix_module *module) {
    if (module->record)
        report_error(job, NOWHERE, "not-ptx",
                     "'%s' is a record, which only 'replay' and 'info' take", module->name);
    if (!module->binary)
        return module->record;
    if (module->binary->package || module->binary->kind == BINARY_CUBIN)
        return !binary_has_ptx(job, module->binary, PTXFIX_ERROR);
    report_error(job, binary_place(module->binary), "not-ptx",
                 "this is a fatbin or a host binary, not one module");
    report_note(job, NOWHERE, "'ptxfix extract FILE -o DIR' writes out the PTX in it");
    return true;
}

/* NULL, with an error, for a template or a binary. */
static const struct module *need_ptx(struct job *job, const ptxfix_module *module) {
    if (!refuse_binary(job, module) && module->bindable) {
        report_error(job, place_of_file(module->bindable->source), "not-ptx",
                     "this is a template, not PTX");
        report_note(job, NOWHERE, "'bind', 'info' and 'run' take a template");
    }
    return module->ptx;
}

static text_vector only_piece(struct job *job, struct text text) {
    text_vector pieces = {0};
    VECTOR_PUSH(job->arena, &pieces, text);
    return pieces;
}

static text_vector rewritten_text(struct job *job, const struct module *module) {
    if (!repair_plan(job, module, false))
        return (text_vector){0};
    const bool formats = options_get(job->options, OPTION_FORMAT) != NULL;
    if (!formats && !options_get(job->options, OPTION_REPAIR)) {
        struct editor *editor = pipeline_edit(job, module);
        return editor ? emit_pieces(editor) : (text_vector){0};
    }
    const struct module *rewritten = pipeline_outline(job, module);
    if (!rewritten)
        return (text_vector){0};
    repair_confirm(job, rewritten);
    return formats
               ? format_module(job, rewritten)
               : only_piece(job, (struct text){rewritten->source->text, rewritten->source->size});
}

static text_vector rewrite_text(struct job *job, const struct module *module) {
    if (options_get(job->options, OPTION_ADD_ARCH))
        report_usage(job, place_of_file(module->source),
                     "--add-arch is for binaries; 'assemble --arch' makes a cubin of text");
    if (options_get(job->options, OPTION_SHARED_BYTES) && !options_get(job->options, OPTION_LOWER))
        report_usage(job, NOWHERE, "--shared-bytes needs --lower, which makes that much fit");
    const text_vector pieces = rewritten_text(job, module);
    if (!options_get(job->options, OPTION_DIFF) || job_failed(job))
        return pieces;
    return only_piece(job, diff_texts(job->arena, module->source->name, module->original,
                                      text_join(job->arena, pieces)));
}

static void rewrite(struct job *job, void *context) {
    const struct api_call *command = context;
    const struct binary *binary = command->module->binary;
    struct file_origin origin = {0};
    text_vector pieces = {0};
    if (binary && !options_get(job->options, OPTION_DIFF))
        origin = (struct file_origin){binary->mapping, binary->kind == BINARY_LINKED, true};
    if (command->module->ptx)
        origin.mapping = command->module->ptx->source->mapping;
    if (binary)
        pieces = binary_rewrite(job, binary);
    else if (need_ptx(job, command->module))
        pieces = rewrite_text(job, command->module->ptx);
    if (job_failed(job))
        return;
    if (command->result)
        job_publish(job, pieces.items, pieces.count, command->result);
    else
        file_write_from(job, command->path, pieces.items, pieces.count, origin);
}

ptxfix_status ptxfix_rewrite(const ptxfix_module *module, const ptxfix_options *options,
                             ptxfix_buffer *text, ptxfix_report *report) {
    return perform(rewrite, (struct api_call){module, .result = text}, options, report);
}

ptxfix_status ptxfix_rewrite_file(const ptxfix_module *module, const ptxfix_options *options,
                                  const char *path, ptxfix_report *report) {
    return perform(rewrite, (struct api_call){module, .path = path}, options, report);
}

ptxfix_status ptxfix_validate_output(const ptxfix_options *options, const char *path,
                                     ptxfix_report *report) {
    return perform(NULL, (struct api_call){.path = path}, options, report);
}

static void check(struct job *job, void *context) {
    const ptxfix_module *module = ((const struct api_call *)context)->module;
    if (module->binary)
        binary_check(job, module->binary);
    else if (need_ptx(job, module))
        check_text(job, module->ptx);
}

ptxfix_status ptxfix_check(const ptxfix_module *module, const ptxfix_options *options,
                           ptxfix_report *report) {
    return perform(check, (struct api_call){.module = module}, options, report);
}

static void describe(struct job *job, void *context) {
    const struct api_call *command = context;
    struct builder out = {.arena = job->arena};
    const bool as_json = options_get(job->options, OPTION_JSON) != NULL;
    if (command->module->bindable) {
        (as_json ? template_as_json : template_as_table)(command->module->bindable, &out);
    } else if (command->module->binary) {
        binary_describe(job, command->module->binary, &out);
    } else if (command->module->record) {
        listing_of_record(job, command->module->record, &out);
    } else if (repair_plan(job, command->module->ptx, false)) {
        pass_context(job)->allows_entry_calls = true;
        const struct module *rewritten = pipeline_outline(job, command->module->ptx);
        if (rewritten)
            (as_json ? module_as_json : module_as_table)(rewritten, &out);
    }
    if (!job_failed(job))
        publish(job, command, builder_text(&out));
}

ptxfix_status ptxfix_describe(const ptxfix_module *module, const ptxfix_options *options,
                              ptxfix_buffer *text, ptxfix_report *report) {
    return perform(describe, (struct api_call){module, .result = text}, options, report);
}

static void grep(struct job *job, void *context) {
    const struct api_call *command = context;
    const ptxfix_module *module = command->module;
    struct builder out = {.arena = job->arena};
    if (module->binary)
        *command->count = binary_grep(job, module->binary, &out);
    else if (need_ptx(job, module))
        *command->count = grep_module(job, module->ptx, &out);
    if (!job_failed(job))
        publish(job, command, grep_finish(job, builder_text(&out)));
}

ptxfix_status ptxfix_grep(const ptxfix_module *module, const ptxfix_options *options,
                          ptxfix_buffer *text, size_t *count, ptxfix_report *report) {
    return perform(grep, (struct api_call){module, text, .count = count}, options, report);
}

static struct diff_operand diff_operand_of(struct job *job, const ptxfix_module *module) {
    return (struct diff_operand){module->binary, module->binary ? NULL : need_ptx(job, module)};
}

static void diff(struct job *job, void *context) {
    const struct api_call *command = context;
    const struct diff_operand before = diff_operand_of(job, command->module);
    const struct diff_operand after = diff_operand_of(job, command->other);
    struct builder out = {.arena = job->arena};
    if (before.text && after.text)
        *command->count = diff_modules(job, before.text, after.text, &out);
    else if (!job_failed(job))
        *command->count = binary_diff(job, before, after, &out);
    if (!job_failed(job))
        publish(job, command, builder_text(&out));
}

ptxfix_status ptxfix_diff(const ptxfix_module *before, const ptxfix_module *after,
                          const ptxfix_options *options, ptxfix_buffer *text, size_t *count,
                          ptxfix_report *report) {
    return perform(diff, (struct api_call){before, text, NULL, after, count}, options, report);
}

static void extract(struct job *job, void *context) {
    const struct api_call *command = context;
    if (command->module->binary)
        binary_extract(job, command->module->binary, command->path);
    else if (need_ptx(job, command->module))
        report_error(job, place_of_file(command->module->ptx->source), "binary",
                     "this is PTX already, not a binary that holds some");
}

ptxfix_status ptxfix_extract(const ptxfix_module *module, const ptxfix_options *options,
                             const char *folder, ptxfix_report *report) {
    return perform(extract, (struct api_call){module, .path = folder}, options, report);
}

static void assemble(struct job *job, void *context) {
    const struct module *module = need_ptx(job, ((const struct api_call *)context)->module);
    struct assembly assembly = {0};
    if (!module || !repair_plan(job, module, true))
        return;
    if (template_wanted(job)) {
        template_make(job, module, &assembly.cubin);
    } else {
        const struct module *rewritten = pipeline_module(job, module);
        if (rewritten)
            ptxas_assemble(job, rewritten, &assembly);
    }
    if (!job_failed(job))
        publish(job, context, assembly.cubin);
}

ptxfix_status ptxfix_assemble(const ptxfix_module *module, const ptxfix_options *options,
                              ptxfix_buffer *image, ptxfix_report *report) {
    return perform(assemble, (struct api_call){module, .result = image}, options, report);
}

static void find_ptxas(struct job *job, void *context) {
    const char *path = toolkit_ptxas(job);
    if (path)
        publish(job, context, text_of(path));
}

ptxfix_status ptxfix_find_ptxas(const ptxfix_options *options, ptxfix_buffer *path,
                                ptxfix_report *report) {
    return perform(find_ptxas, (struct api_call){NULL, .result = path}, options, report);
}

static void bind(struct job *job, void *context) {
    const struct api_call *command = context;
    const struct cubin_template *bindable = command->module->bindable;
    const struct binary *binary = command->module->binary;
    if (!(binary && binary->kind == BINARY_CUBIN) && refuse_binary(job, command->module))
        return;
    if (!bindable) {
        report_error(
            job, binary ? binary_place(binary) : place_of_file(command->module->ptx->source),
            "template", binary ? "a cubin is not a template" : "this is PTX, not a template");
        report_note(job, NOWHERE, "make one with 'ptxfix assemble --address NAME=late'");
        return;
    }
    char *cubin = arena_alloc_uninitialized(job->arena, bindable->cubin.size, 1);
    if (template_bind(job, bindable, cubin))
        publish(job, command, (struct text){cubin, bindable->cubin.size});
}

ptxfix_status ptxfix_bind(const ptxfix_module *module, const ptxfix_options *options,
                          ptxfix_buffer *cubin, ptxfix_report *report) {
    return perform(bind, (struct api_call){module, .result = cubin}, options, report);
}

static void run(struct job *job, void *context) {
    const struct api_call *command = context;
    struct builder output = {.arena = job->arena};
    if (refuse_binary(job, command->module))
        return;
    const struct module *ptx = command->module->ptx;
    run_kernel(job, ptx ? module_load(job, job->arena, ptx) : NULL, command->module->bindable,
               &output);
    publish(job, command, builder_text(&output));
}

ptxfix_status ptxfix_run(const ptxfix_module *module, const ptxfix_options *options,
                         ptxfix_buffer *output, ptxfix_report *report) {
    return perform(run, (struct api_call){module, .result = output}, options, report);
}

static void replay(struct job *job, void *context) {
    const struct api_call *command = context;
    struct builder output = {.arena = job->arena};
    if (command->module->record)
        replay_record(job, command->module->record, &output);
    else
        report_error(job, NOWHERE, "record", "'%s' is not a record of 'ptxfix exec --record'",
                     command->module->name);
    publish(job, command, builder_text(&output));
}

ptxfix_status ptxfix_replay(const ptxfix_module *record, const ptxfix_options *options,
                            ptxfix_buffer *output, ptxfix_report *report) {
    return perform(replay, (struct api_call){record, .result = output}, options, report);
}
