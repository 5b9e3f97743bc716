/* The public functions that open and close a module. */
#include "base/file.h"
#include "base/limits.h"
#include "base/options/options.h"
#include "binary/package.h"
#include "commands/handle.h"
#include "commands/replay/record.h"
#include "passes/rules/rules.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct opening {
    const char *name;
    struct text bytes;
    ptxfix_module **module;
    bool is_mapped, is_folder;
    struct job *job;
    ptxfix_module *opened;
};

static void read_contents(void *context) {
    const struct opening *call = context;
    struct job *job = call->job;
    ptxfix_module *module = call->opened;
    struct arena *arena = module->arena;
    const char *name = module->name;
    if (call->is_folder || text_starts_with(call->bytes, ZIP_MAGIC))
        module->binary = package_list(job, arena, name, call->bytes);
    else if (binary_recognize(call->bytes))
        module->binary = binary_read(job, arena, name, call->bytes, call->is_mapped);
    else if (record_recognize(call->bytes))
        module->record = record_read(job, arena, name, call->bytes);
    else if (call->bytes.size > LIMIT_INPUT_BYTES)
        file_report_too_large(job, name);
    else if (template_recognize(call->bytes))
        module->bindable = template_read(job, arena, name, call->bytes);
    else
        module->ptx =
            parse_file(job, arena, name, call->bytes, call->is_mapped, replace_filter(job));
}

/* The arena stays the job's until the end, so that any failure frees it. */
static void adopt(struct job *job, struct arena *arena, struct opening *call) {
    call->job = job;
    call->opened = NEW(arena, ptxfix_module);
    *call->opened = (ptxfix_module){.arena = arena,
                                    .name = string_copy(arena, call->name),
                                    .mapping = call->is_mapped ? call->bytes : (struct text){0}};
    file_guard(job, call->name, call->opened->mapping, read_contents, call);
    if (job_failed(job))
        return;
    arena_detach(arena);
    *call->module = call->opened;
}

static void open_bytes(struct job *job, void *context) {
    struct opening *call = context;
    if (call->bytes.size > LIMIT_INPUT_BYTES) {
        file_report_too_large(job, call->name);
        return;
    }
    struct arena *arena = arena_child(job->arena);
    call->bytes.data = text_copy(arena, call->bytes);
    /* The terminator of a C string, which NVRTC counts in its size, is no fault of the text. */
    if (strlen(call->bytes.data) + 1 == call->bytes.size)
        call->bytes.size--;
    adopt(job, arena, call);
}

ptxfix_status ptxfix_open(const void *data, size_t size, const char *name,
                          const ptxfix_options *options, ptxfix_module **module,
                          ptxfix_report *report) {
    *module = NULL;
    return job_run(options_settings(options), report, open_bytes,
                   &(struct opening){name ? name : "<memory>", {data, size}, .module = module});
}

static void open_file(struct job *job, void *context) {
    struct opening *call = context;
    struct arena *arena = arena_child(job->arena);
    const char *record = text_format(job->arena, "%s/" RECORD_FILE, call->name);
    if (access(record, F_OK) == 0)
        call->name = record;
    struct stat status;
    call->is_folder =
        strcmp(call->name, "-") != 0 && stat(call->name, &status) == 0 && S_ISDIR(status.st_mode);
    if (!call->is_folder && !file_map(job, arena, call->name, &call->bytes, &call->is_mapped))
        return;
    if (strcmp(call->name, "-") == 0)
        call->name = STANDARD_INPUT_NAME;
    if (call->name == record && !record_recognize(call->bytes))
        report_error(job, NOWHERE, "record", "'%s' is not a record of 'ptxfix exec --record'",
                     record);
    else
        adopt(job, arena, call);
}

ptxfix_status ptxfix_open_file(const char *path, const ptxfix_options *options,
                               ptxfix_module **module, ptxfix_report *report) {
    *module = NULL;
    return job_run(options_settings(options), report, open_file,
                   &(struct opening){.name = path, .module = module});
}

ptxfix_status ptxfix_open_unparsed(const char *path, const ptxfix_options *options,
                                   ptxfix_module **module, ptxfix_report *report) {
    return ptxfix_open_file(path, options, module, report);
}

void ptxfix_close(ptxfix_module *module) {
    arena_free(module ? module->arena : NULL);
}
