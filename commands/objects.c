/* The public functions for buffers, reports and options. */
#include "base/decode.h"
#include "base/file.h"
#include "base/options/options.h"
#include "base/options/rows.h"
#include "base/report.h"

#include <stdlib.h>
#include <string.h>

/* The arguments of one of these functions, on their way to its job. */
struct arguments {
    const char *name; /* of an option or a file */
    const char *value;
    uint64_t number; /* an address, or the size of `value` */
    ptxfix_options *options;
    ptxfix_buffer *text;
    const ptxfix_report *report;
    ptxfix_style style;
};

const char *ptxfix_version(void) {
    return PTXFIX_VERSION;
}

void ptxfix_buffer_free(ptxfix_buffer *buffer) {
    if (!buffer)
        return;
    free(buffer->data);
    *buffer = (ptxfix_buffer){0};
}

ptxfix_report *ptxfix_report_new(void) {
    ptxfix_report *report = calloc(1, sizeof *report);
    if (report && (report->arena = arena_new()) != NULL)
        return report;
    free(report);
    return NULL;
}

void ptxfix_report_free(ptxfix_report *report) {
    arena_free(report ? report->arena : NULL);
    free(report);
}

const ptxfix_diagnostic *ptxfix_report_get(const ptxfix_report *report, size_t index) {
    const struct report_entry *entry = report_entry(report, index);
    return entry ? &entry->diagnostic : NULL;
}

static void format_report(struct job *job, void *context) {
    const struct arguments *call = context;
    struct builder out = {.arena = job->arena};
    report_format(call->report, call->style, &out);
    const struct text text = builder_text(&out);
    job_publish(job, &text, 1, call->text);
}

ptxfix_status ptxfix_report_format(const ptxfix_report *report, ptxfix_style style,
                                   ptxfix_buffer *text) {
    *text = (ptxfix_buffer){0};
    return job_run(NO_SETTINGS, NULL, format_report,
                   &(struct arguments){.text = text, .report = report, .style = style});
}

ptxfix_options *ptxfix_options_new(void) {
    ptxfix_options *options = calloc(1, sizeof *options);
    if (options && (options->arena = arena_new()) != NULL)
        return options;
    free(options);
    return NULL;
}

void ptxfix_options_free(ptxfix_options *options) {
    arena_free(options ? options->arena : NULL);
    free(options);
}

const ptxfix_option *ptxfix_option_get(const char *command, size_t index) {
    static const char *const commands[] = {COMMAND_NAMES};
    static const struct {
        uint32_t commands;
        ptxfix_option option;
    } rows[] = {
#define OPTION(id, spelling, group, commands, syntax, value, form, help)                           \
    {commands, {spelling, value, help}},
#define SHORT(...)
#include "base/options/options.def"
    };
    uint32_t bit = 0;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        bit |= (uint32_t)(strcmp(commands[i], command) == 0) << i;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if ((rows[i].commands & bit) && index-- == 0)
            return &rows[i].option;
    return NULL;
}

static void set_option(struct job *job, void *context) {
    const struct arguments *call = context;
    arena_fail_through(call->options->arena, job->arena);
    options_add(job, call->options, call->name, call->value);
}

ptxfix_status ptxfix_options_set(ptxfix_options *options, const char *name, const char *value,
                                 ptxfix_report *report) {
    return job_run(NO_SETTINGS, report, set_option,
                   &(struct arguments){name, value, .options = options});
}

static void set_address(struct job *job, void *context) {
    const struct arguments *call = context;
    const enum option_id id = option_named(job, call->name);
    arena_fail_through(call->options->arena, job->arena);
    if (id != OPTION_COUNT)
        options_put_address(job, call->options, id, call->value, call->number);
}

ptxfix_status ptxfix_options_set_address(ptxfix_options *options, const char *name,
                                         const char *symbol, uint64_t address,
                                         ptxfix_report *report) {
    return job_run(NO_SETTINGS, report, set_address,
                   &(struct arguments){name, symbol, address, .options = options});
}

void ptxfix_options_set_progress(ptxfix_options *options, ptxfix_progress *progress,
                                 void *context) {
    options->progress = (struct progress_display){progress, context};
}

static void write_file(struct job *job, void *context) {
    const struct arguments *call = context;
    file_write(job, call->name, &(struct text){call->value, call->number}, 1);
}

ptxfix_status ptxfix_write_file(const char *path, const void *data, size_t size,
                                ptxfix_report *report) {
    return job_run(NO_SETTINGS, report, write_file,
                   &(struct arguments){path, data, .number = size});
}

static void read_text(struct job *job, void *context) {
    const struct arguments *call = context;
    const struct source *source = decode_file(job, job->arena, call->name);
    if (source)
        job_publish(job, &(struct text){source->text, source->size}, 1, call->text);
}

ptxfix_status ptxfix_read_text(const char *path, ptxfix_buffer *text, ptxfix_report *report) {
    *text = (ptxfix_buffer){0};
    return job_run(NO_SETTINGS, report, read_text, &(struct arguments){path, .text = text});
}
