#include "base/job.h"

#include "base/limits.h"
#include "base/mapping.h"
#include "base/report.h"

#include <string.h>

#define LINE_BLOCK 512  /* bytes of text for each entry of a line index */
#define SHOWN_BYTES 256 /* more than a report shows after the caret */

struct line {
    uint32_t number, start;
};

/* The line in which each block starts, as far into the text as was needed. */
struct line_index {
    const struct source *source;
    VECTOR(struct line) blocks;
    struct line_index *next;
};

struct task {
    struct job job;
    void (*work)(struct job *job, void *context);
    void *context;
};

static void run_task(void *context) {
    struct task *task = context;
    task->work(&task->job, task->context);
}

ptxfix_status job_run(struct job_settings settings, ptxfix_report *report,
                      void (*work)(struct job *job, void *context), void *context) {
    struct task task = {{.arena = arena_new(),
                         .options = settings.options,
                         .threads = settings.threads,
                         .warnings_fail = settings.warnings_fail,
                         .progress = settings.progress,
                         .report = report},
                        work,
                        context};
    if (report)
        arena_fail_through(report->arena, task.job.arena);
    const bool finished = task.job.arena && arena_try(task.job.arena, run_task, &task);
    arena_free(task.job.arena);
    if (!finished && report)
        report->out_of_memory = true;
    return finished ? task.job.status : PTXFIX_NO_MEMORY;
}

/* The line at the end of `span`, given that at its start. The inner loop is for the vectorizer. */
static struct line line_after(const struct source *source, struct line line, struct span span) {
    enum { STEP = 64 };
    const char *const start = source->text + span.start, *const end = source->text + span.end;
    const char *last = memrchr(start, '\n', span.end - span.start), *at = start;
    for (; end - at >= STEP; at += STEP) {
        uint8_t count = 0;
        for (size_t i = 0; i < STEP; i++)
            count = (uint8_t)(count + (at[i] == '\n'));
        line.number += count;
    }
    for (; at < end; at++)
        line.number += *at == '\n';
    return (struct line){line.number, last ? (uint32_t)(last + 1 - source->text) : line.start};
}

/* `drops` keeps the pages of a file that was rewritten from staying in memory again. */
static struct line line_at(struct job *job, const struct source *source, uint32_t offset,
                           bool drops) {
    struct line_index *index = job->lines;
    while (index && index->source != source)
        index = index->next;
    if (!index) {
        index = NEW(job->arena, struct line_index);
        *index = (struct line_index){.source = source, .next = job->lines};
        VECTOR_PUSH(job->arena, &index->blocks, (struct line){1, 0});
        job->lines = index;
    }
    const uint32_t block = offset / LINE_BLOCK;
    for (uint32_t i = index->blocks.count; i <= block; i++) {
        const struct line line = line_after(source, index->blocks.items[i - 1],
                                            (struct span){(i - 1) * LINE_BLOCK, i * LINE_BLOCK});
        VECTOR_PUSH(job->arena, &index->blocks, line);
        const uint32_t end = i * LINE_BLOCK;
        if (drops && end % MAPPING_WINDOW_BYTES == 0)
            mapping_release(source->mapping, source_text(source, (struct span){end - 1, end}));
    }
    return line_after(source, index->blocks.items[block],
                      (struct span){block * LINE_BLOCK, offset});
}

uint32_t job_line_number(struct job *job, struct place place) {
    place = place_origin(place);
    return line_at(job, place.source,
                   place.span.start < place.source->size ? place.span.start : place.source->size,
                   false)
        .number;
}

static void add(struct job *job, ptxfix_severity severity, struct place place, const char *code,
                const char *message) {
    const bool is_rewritten = place.source && place.source->parent;
    place = place_origin(place);
    ptxfix_diagnostic diagnostic = {.severity = severity, .code = code, .message = message};
    struct span line = {0};
    if (place.source)
        diagnostic.file = place.source->name;
    if (place.source && place.span.start != NO_INDEX) {
        const uint32_t size = place.source->size,
                       at = place.span.start < size ? place.span.start : size;
        const uint32_t shown = size - at < SHOWN_BYTES ? size - at : SHOWN_BYTES;
        const char *end = memchr(place.source->text + at, '\n', shown);
        const struct line found = line_at(job, place.source, at, is_rewritten);
        diagnostic.line = found.number;
        line = (struct span){found.start, end ? (uint32_t)(end - place.source->text) : at + shown};
        line.end -= line.end > line.start && place.source->text[line.end - 1] == '\r';
        diagnostic.column = place.span.start - line.start + 1;
    }
    report_add(job->report, &diagnostic, place.source, line, place.span);
}

/* Counts a diagnostic, and says so once when there are too many. */
static bool is_over_limit(struct job *job, ptxfix_severity severity, struct place place) {
    if (severity == PTXFIX_NOTE)
        return false;
    const bool is_error = severity == PTXFIX_ERROR;
    const uint32_t count = is_error ? ++job->errors : ++job->warnings;
    if (count == LIMIT_DIAGNOSTICS + 1 && job->report)
        add(job, PTXFIX_NOTE, place_of_file(place.source), "limit",
            text_format(job->arena, "only the first %d %s are shown", LIMIT_DIAGNOSTICS,
                        is_error ? "errors" : "warnings"));
    return count > LIMIT_DIAGNOSTICS;
}

/* A name can be as long as the file. */
static const char *shorten_words(struct arena *arena, const char *message) {
    enum { KEPT_BYTES = 100 };
    struct builder out = {.arena = arena};
    for (size_t size; *message; message += size) {
        size = strcspn(message + 1, " ") + 1;
        if (size > LIMIT_QUOTED_BYTES)
            builder_printf(&out, "%.*s...%.*s", KEPT_BYTES, message, KEPT_BYTES,
                           message + size - KEPT_BYTES);
        else
            builder_append(&out, (struct text){message, size});
    }
    return builder_text(&out).data;
}

PRINTF_LIKE(6, 0)
static void diagnose(struct job *job, ptxfix_severity severity, ptxfix_status status,
                     struct place place, const char *code, const char *format, va_list arguments) {
    if (job->status == PTXFIX_OK)
        job->status = status;
    if (job->only_notes) {
        severity = PTXFIX_NOTE;
        code = NULL;
    }
    if (code)
        job->muted = is_over_limit(job, severity, place);
    if (job->muted || !job->report)
        return;
    const char *message = text_vformat(job->arena, format, arguments);
    const bool is_remark = severity == PTXFIX_NOTE && code;
    add(job, severity, place, code, is_remark ? message : shorten_words(job->arena, message));
}

#define DIAGNOSE(severity, status, code)                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    diagnose(job, severity, status, place, code, format, arguments);                               \
    va_end(arguments)

void report_error(struct job *job, struct place place, const char *code, const char *format, ...) {
    DIAGNOSE(PTXFIX_ERROR, PTXFIX_REFUSED, code);
}

void report_usage(struct job *job, struct place place, const char *format, ...) {
    DIAGNOSE(PTXFIX_ERROR, PTXFIX_USAGE, "usage");
}

void report_unavailable(struct job *job, struct place place, const char *code, const char *format,
                        ...) {
    DIAGNOSE(PTXFIX_ERROR, PTXFIX_UNAVAILABLE, code);
}

void report_warning(struct job *job, struct place place, const char *code, const char *format,
                    ...) {
    const bool fatal = job->warnings_fail;
    DIAGNOSE(fatal ? PTXFIX_ERROR : PTXFIX_WARNING, fatal ? PTXFIX_REFUSED : PTXFIX_OK, code);
}

void report_remark(struct job *job, struct place place, const char *code, const char *format, ...) {
    DIAGNOSE(PTXFIX_NOTE, PTXFIX_OK, code);
}

void report_note(struct job *job, struct place place, const char *format, ...) {
    DIAGNOSE(PTXFIX_NOTE, PTXFIX_OK, NULL);
}

void job_adopt(struct job *job, const ptxfix_report *report, ptxfix_status status) {
    if (status == PTXFIX_NO_MEMORY)
        arena_fail(job->arena);
    if (job->status == PTXFIX_OK)
        job->status = status;
    for (uint32_t i = 0; i < report->entries.count; i++) {
        const struct report_entry *entry = report->entries.items[i];
        if (entry->diagnostic.code)
            job->muted = is_over_limit(job, entry->diagnostic.severity, NOWHERE);
        if (job->report && !job->muted)
            report_copy(job->report, entry);
    }
}

void report_repair(struct job *job, const char *option, const char *value) {
    struct builder words = {.arena = job->arena};
    if (option)
        builder_printf(&words, "--%s%s", option, value ? " " : "");
    if (option && value)
        builder_shell_word(&words, text_of(value));
    const struct text repair = builder_text(&words);
    uint32_t *known = table_slot(job->arena, &job->known_repairs, repair);
    if (*known == NO_INDEX) {
        *known = job->repairs.count;
        value = string_copy(job->arena, value);
        VECTOR_PUSH(job->arena, &job->repairs, (struct named_repair){option, value, repair});
    }
    if (!job->report || job->muted)
        return;
    for (uint32_t i = job->report->entries.count; i-- > 0;) {
        ptxfix_diagnostic *diagnostic = &job->report->entries.items[i]->diagnostic;
        if (diagnostic->code) {
            const char *earlier = diagnostic->repair ? diagnostic->repair : "";
            diagnostic->repair = text_format(job->report->arena, "%s%s%s", earlier,
                                             *earlier ? " " : "", repair.data);
            return;
        }
    }
}

void report_nearest(struct job *job, const struct nearest *nearest) {
    if (nearest->best.size)
        report_note(job, NOWHERE, "did you mean '%.*s'?", TEXT_ARGS(nearest->best));
}

void job_publish(struct job *job, const struct text *pieces, size_t count, ptxfix_buffer *buffer) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    char *end = malloc_to_fill(size + 1);
    if (!end)
        arena_fail(job->arena);
    *buffer = (ptxfix_buffer){end, size};
    for (size_t i = 0; i < count; i++)
        if (pieces[i].size)
            end = mempcpy(end, pieces[i].data, pieces[i].size);
    *end = '\0';
}
