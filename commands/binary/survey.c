/* `check`, `info` and `grep` on a folder or a wheel: the command on each file, and then a table. */
#include "analysis/header_faults.h"
#include "base/batch.h"
#include "base/file.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/options/options.h"
#include "base/report.h"
#include "commands/binary/commands.h"
#include "commands/check.h"
#include "commands/info/summary.h"
#include "commands/search/search.h"
#include "parser/parser.h"

#include <stdatomic.h>
#include <string.h>

struct survey_row {
    const char *verdict; /* NULL for a file with no GPU code */
    const char *detail;  /* may be NULL */
    struct text output;
    size_t matches;
};

/* The file or the wheel that one thread has open. A wheel may have thousands of cubins, so opening
 * it again for each would take quadratic time. */
struct survey_reader {
    _Atomic(struct arena *) owner; /* that thread's arena for results */
    struct arena *arena;
    const char *path;
    struct text bytes;
    bool is_mapped;
    const struct zip *zip;
};

/* One file. Either `binary` or `text` is set. */
struct survey_file {
    struct job *job;
    const struct survey *survey;
    struct survey_reader *reader;
    const struct package_file *listed;
    const struct binary *binary;
    const struct module *text;
    struct survey_row row;
};

struct survey {
    const struct package *package;
    void (*command)(struct survey_file *file, struct builder *out);
    struct survey_row *rows;
    struct survey_reader *readers; /* one for each thread */
};

static void open_and_run(void *context) {
    struct survey_file *file = context;
    struct survey_reader *reader = file->reader;
    struct job *job = file->job;
    const char *name = file->listed->source.name;
    const bool is_member = file->listed->member != NO_INDEX;
    const bool is_mapped = reader->is_mapped && !is_member;
    struct text contents = reader->bytes;
    if (is_member && !reader->zip)
        reader->zip = zip_reader_open(job, reader->arena, name, contents);
    if (is_member && !(reader->zip && zip_reader_expand(job, reader->zip, file->listed, &contents)))
        return;
    if (binary_recognize(contents))
        file->binary = binary_read(job, job->arena, name, contents, is_mapped);
    else if (contents.size > LIMIT_INPUT_BYTES)
        file_report_too_large(job, name);
    else
        file->text = parse_file(job, job->arena, name, contents, is_mapped, ONLY_OUTLINES);
    struct builder out = {.arena = job->arena};
    if (!job_failed(job) && (file->text || file->binary->fatbins.count))
        file->survey->command(file, &out);
    file->row.output = builder_text(&out);
}

static void survey_one(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct survey *survey = context;
    const struct package_file *listed = &survey->package->files.items[index];
    struct survey_reader *reader = survey->readers;
    while (reader->owner != results &&
           !atomic_compare_exchange_strong(&reader->owner, &(struct arena *){NULL}, results))
        reader++;
    if (!reader->zip || reader->path != listed->path) {
        arena_free(reader->arena);
        reader->arena = arena_child(results);
        reader->zip = NULL;
        reader->path = listed->path;
        reader->bytes = survey->package->bytes;
        if (listed->path)
            file_map(job, reader->arena, listed->path, &reader->bytes, &reader->is_mapped);
    }
    struct survey_file file = {job, survey, reader, .listed = listed};
    if (!job_failed(job))
        file_guard(job, listed->path, reader->is_mapped ? reader->bytes : (struct text){0},
                   open_and_run, &file);
    const struct survey_row row = file.row;
    survey->rows[index] = (struct survey_row){
        !row.verdict && job_failed(job) ? "unreadable" : string_copy(results, row.verdict),
        string_copy(results, row.detail),
        {arena_copy(results, row.output.data, row.output.size, 1), row.output.size},
        row.matches};
}

static struct survey survey_run(struct job *job, const struct package *package,
                                const char *activity,
                                void (*command)(struct survey_file *file, struct builder *out)) {
    const uint32_t count = package->files.count;
    struct survey survey = {package, command, NEW_ARRAY(job->arena, struct survey_row, count),
                            NEW_ARRAY(job->arena, struct survey_reader, LIMIT_THREADS)};
    batch_run(job, (struct batch){activity, count, survey_one, &survey, .stops_at_error = false});
    bool has_code = false;
    for (uint32_t i = 0; i < count; i++)
        has_code |= survey.rows[i].verdict != NULL;
    if (!has_code && !job_failed(job))
        report_error(job, place_of_file(&package->source), "not-ptx",
                     "no library, program, cubin or .ptx file in here has GPU code");
    return survey;
}

/* Its name within the package. */
static const char *short_name(const struct package *package, uint32_t index) {
    const char *name = package->files.items[index].source.name + strlen(package->source.name);
    return name + (*name == '/');
}

/* Writes the table to `out`, or if that is NULL reports each row. */
static void write_table(struct job *job, const struct survey *survey, struct builder *out) {
    const struct package *package = survey->package;
    size_t width = 0;
    for (uint32_t i = 0; i < package->files.count; i++)
        if (survey->rows[i].verdict && strlen(short_name(package, i)) > width)
            width = strlen(short_name(package, i));
    for (uint32_t i = 0; i < package->files.count; i++) {
        const struct survey_row *row = &survey->rows[i];
        if (!row->verdict)
            continue;
        const char *line =
            text_format(job->arena, "%-*s  %s%s%s", (int)width, short_name(package, i),
                        row->verdict, row->detail ? ": " : "", row->detail ? row->detail : "");
        if (out) {
            builder_printable(out, text_of(line));
            builder_puts(out, "\n");
        } else {
            report_remark(job, place_of_file(&package->files.items[i].source), SUMMARY_CODE, "%s",
                          line);
        }
    }
}

/* ---- check ---- */

/* A library can have thousands of fatbins, so this keeps only its first diagnostic of the worst
 * severity, with the notes. Returns the command that `check` found for the file, or NULL. */
static const char *abridge_report(struct job *job, bool keeps_one) {
    ptxfix_report *report = job->report;
    const ptxfix_severity worst = job->errors ? PTXFIX_ERROR : PTXFIX_WARNING;
    const char *command = NULL;
    bool keeps = false;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < report->entries.count; i++) {
        const ptxfix_diagnostic *diagnostic = &report->entries.items[i]->diagnostic;
        if (diagnostic->code) {
            command = strcmp(diagnostic->code, COMMAND_CODE) == 0 ? diagnostic->message : command;
            keeps = keeps_one ? diagnostic->severity == worst && kept == 0
                              : diagnostic->severity != PTXFIX_NOTE;
        }
        if (keeps)
            report->entries.items[kept++] = report->entries.items[i];
    }
    report->entries.count = kept;
    return command;
}

static void check_file(struct survey_file *file, struct builder *out) {
    (void)out;
    struct job *job = file->job;
    const bool has_gpu = options_get(job->options, OPTION_TARGET) != NULL;
    if (file->text)
        check_text(job, file->text);
    else if (file->binary->modules.count || has_gpu || options_get(job->options, OPTION_FOR_CUDA))
        binary_check(job, file->binary);
    const char *command = abridge_report(job, has_gpu && file->binary);
    if (command)
        file->row.detail = text_format(job->arena, "%.*s -i FILE",
                                       (int)(strstr(command, " -i ") - command), command);
    else if (job->errors)
        file->row.detail = "no safe rewrite cures it";
    if (!has_gpu)
        file->row.verdict = job->errors                                    ? "has errors"
                            : job->warnings                                ? "has warnings"
                            : file->binary && !file->binary->modules.count ? "has no PTX"
                                                                           : "has no faults";
    else
        file->row.verdict = job->errors                     ? "does not load"
                            : job->warnings && file->binary ? "loads, but for optional code"
                                                            : "loads";
}

void package_check(struct job *job, const struct package *package) {
    header_target_option(job); /* so that a mistake in it is reported once */
    const struct survey survey = survey_run(job, package, "checking", check_file);
    write_table(job, &survey, NULL);
}

/* ---- info ---- */

static void describe_file(struct survey_file *file, struct builder *out) {
    struct job *job = file->job;
    if (file->text) {
        (options_get(job->options, OPTION_JSON) ? module_as_json : module_as_table)(file->text,
                                                                                    out);
        file->row.verdict = "PTX";
        file->row.detail =
            text_copy(job->arena, module_text(file->text, file->text->header.architecture));
    } else {
        binary_describe(job, file->binary, out);
        file->row.verdict = binary_inventory(job->arena, file->binary);
        file->row.detail = binary_architectures(job->arena, file->binary);
    }
}

void package_describe(struct job *job, const struct package *package, struct builder *out) {
    const struct survey survey = survey_run(job, package, "listing", describe_file);
    const bool is_json = options_get(job->options, OPTION_JSON) != NULL;
    struct json json = {.out = out};
    if (is_json) {
        json_open(&json, NULL, '{');
        json_string(&json, "container", package->bytes.size ? "wheel" : "folder");
        json_open(&json, "files", '[');
    }
    for (uint32_t i = 0; i < package->files.count; i++) {
        const struct text listing = survey.rows[i].output;
        if (listing.size && is_json) {
            json_open(&json, NULL, '{');
            json_string(&json, "name", short_name(package, i));
            json_literal(&json, "info", text_copy(job->arena, listing));
            json_close(&json, '}');
        } else if (listing.size) {
            builder_printable(out, text_of(package->files.items[i].source.name));
            builder_printf(out, ":\n%.*s\n", TEXT_ARGS(listing));
        }
    }
    if (is_json)
        builder_puts(out, "]}\n");
    else
        write_table(job, &survey, out);
}

/* ---- grep ---- */

static void grep_file(struct survey_file *file, struct builder *out) {
    struct job *job = file->job;
    if (file->binary && !file->binary->modules.count) {
        file->row.verdict = "has no PTX";
        return;
    }
    const size_t count =
        file->text ? grep_module(job, file->text, out) : binary_grep(job, file->binary, out);
    file->row.matches = count;
    if (!job_failed(job))
        file->row.verdict = text_format(job->arena, "%zu match%s", count, count == 1 ? "" : "es");
}

size_t package_grep(struct job *job, const struct package *package, struct builder *out) {
    const struct survey survey = survey_run(job, package, "searching", grep_file);
    size_t count = 0;
    for (uint32_t i = 0; i < package->files.count; i++) {
        builder_append(out, survey.rows[i].output);
        count += survey.rows[i].matches;
    }
    write_table(job, &survey, NULL);
    return count;
}
