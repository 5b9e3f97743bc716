#include "base/report.h"

#include "base/job.h"
#include "base/json.h"

#include <string.h>

/* A long line is shown from this many bytes before the caret to as many after it. */
#define CONTEXT_BYTES 100

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* One mark for each character of `shown`, keeping tabs so that the two lines stay aligned. */
static void underline(struct builder *out, struct text shown, char mark) {
    for (size_t i = 0; i < shown.size; i++)
        if (!continues_character(shown.data[i]))
            builder_repeat(out, shown.data[i] == '\t' ? '\t' : mark, 1);
}

static void add_excerpt(struct arena *arena, struct report_entry *entry,
                        const struct source *source, struct span line, struct span span) {
    const uint32_t at = span.start < line.end ? span.start : line.end;
    const struct span window = {at - line.start > CONTEXT_BYTES ? at - CONTEXT_BYTES : line.start,
                                line.end - at > CONTEXT_BYTES ? at + CONTEXT_BYTES : line.end};
    const uint32_t end = span.end < at ? at : span.end < window.end ? span.end : window.end;

    struct builder shown = {.arena = arena}, caret = {.arena = arena};
    builder_puts(&shown, window.start > line.start ? "..." : "");
    builder_printable(&shown, source_text(source, (struct span){window.start, at}));
    underline(&caret, builder_text(&shown), ' ');
    builder_puts(&caret, "^");
    const size_t marked = shown.size + 1;
    builder_printable(&shown, source_text(source, (struct span){at, end}));
    if (shown.size > marked)
        underline(&caret, (struct text){shown.data + marked, shown.size - marked}, '~');
    builder_printable(&shown, source_text(source, (struct span){end, window.end}));
    builder_puts(&shown, window.end < line.end ? "..." : "");
    entry->excerpt = builder_text(&shown).data;
    entry->caret = builder_text(&caret).data;
}

struct report_entry *report_add(ptxfix_report *report, const ptxfix_diagnostic *diagnostic,
                                const struct source *source, struct span line, struct span span) {
    struct report_entry *entry = NEW(report->arena, struct report_entry);
    entry->diagnostic = *diagnostic;
    entry->diagnostic.message = string_copy(report->arena, diagnostic->message);
    entry->diagnostic.file = string_copy(report->arena, diagnostic->file);
    if (diagnostic->line)
        add_excerpt(report->arena, entry, source, line, span);
    VECTOR_PUSH(report->arena, &report->entries, entry);
    return entry;
}

void report_copy(ptxfix_report *report, const struct report_entry *entry) {
    struct report_entry *copy = arena_copy(report->arena, entry, 1, sizeof *entry);
    copy->diagnostic.message = string_copy(report->arena, entry->diagnostic.message);
    copy->diagnostic.file = string_copy(report->arena, entry->diagnostic.file);
    copy->diagnostic.repair = string_copy(report->arena, entry->diagnostic.repair);
    copy->excerpt = string_copy(report->arena, entry->excerpt);
    copy->caret = string_copy(report->arena, entry->caret);
    VECTOR_PUSH(report->arena, &report->entries, copy);
}

const struct report_entry *report_entry(const ptxfix_report *report, size_t index) {
    static const struct report_entry no_memory = {
        .diagnostic = {.severity = PTXFIX_ERROR, .code = "memory", .message = "out of memory"}};
    if (index < report->entries.count)
        return report->entries.items[index];
    return index == report->entries.count && report->out_of_memory ? &no_memory : NULL;
}

static const struct {
    const char *name, *color;
} severities[] = {
    [PTXFIX_ERROR] = {"error", "\033[1;31m"},
    [PTXFIX_WARNING] = {"warning", "\033[1;35m"},
    [PTXFIX_NOTE] = {"note", "\033[1;36m"},
};

static void format_text(const struct report_entry *entry, bool color, struct builder *out) {
    const ptxfix_diagnostic *diagnostic = &entry->diagnostic;
    const char *reset = color ? "\033[0m" : "";
    const bool is_command = diagnostic->code && strcmp(diagnostic->code, COMMAND_CODE) == 0;
    if (is_command || (diagnostic->code && strcmp(diagnostic->code, SUMMARY_CODE) == 0)) {
        builder_puts(out, is_command ? "To make the safe repairs, run:\n  " : "");
        builder_printable(out, text_of(diagnostic->message));
        builder_puts(out, "\n");
        return;
    }
    if (diagnostic->file || diagnostic->code) {
        builder_puts(out, color ? "\033[1m" : "");
        builder_printable(out, text_of(diagnostic->file ? diagnostic->file : "ptxfix"));
        if (diagnostic->line)
            builder_printf(out, ":%u:%u", diagnostic->line, diagnostic->column);
        builder_printf(out, ":%s ", reset);
    }
    builder_printf(out, "%s%s:%s ", color ? severities[diagnostic->severity].color : "",
                   severities[diagnostic->severity].name, reset);
    builder_printable(out, text_of(diagnostic->message));
    if (diagnostic->code)
        builder_printf(out, " [%s]", diagnostic->code);
    builder_puts(out, "\n");
    if (entry->excerpt)
        builder_printf(out, "%s\n%s%s%s\n", entry->excerpt, color ? "\033[1;32m" : "", entry->caret,
                       reset);
}

/* Leaves the object open. */
static void open_diagnostic(struct json *json, uint32_t indent,
                            const ptxfix_diagnostic *diagnostic) {
    json_break(json, indent);
    json_open(json, NULL, '{');
    json_string(json, "severity", severities[diagnostic->severity].name);
    json_string(json, "message", diagnostic->message);
    json_string(json, "file", diagnostic->file);
    if (diagnostic->line) {
        json_number(json, "line", diagnostic->line);
        json_number(json, "column", diagnostic->column);
    } else {
        json_literal(json, "line", "null");
        json_literal(json, "column", "null");
    }
}

static void format_json(const ptxfix_report *report, struct builder *out) {
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_open(&json, "diagnostics", '[');
    size_t index = 0;
    for (const struct report_entry *entry = report_entry(report, 0); entry;) {
        open_diagnostic(&json, 2, &entry->diagnostic);
        json_string(&json, "code", entry->diagnostic.code);
        json_string(&json, "repair", entry->diagnostic.repair);
        json_open(&json, "notes", '[');
        while ((entry = report_entry(report, ++index)) != NULL && !entry->diagnostic.code) {
            open_diagnostic(&json, 4, &entry->diagnostic);
            json_close(&json, '}');
        }
        json_close(&json, ']');
        json_close(&json, '}');
    }
    json_break(&json, 0);
    json_close(&json, ']');
    builder_puts(out, "}\n");
}

/* A hundred errors of one kind, each on its own line of the file, need their remedy only once. */
static bool is_repeated(struct arena *arena, struct table *shown, const ptxfix_diagnostic *subject,
                        const ptxfix_diagnostic *note) {
    if (!subject || !subject->line || subject->severity == PTXFIX_NOTE)
        return false;
    const char *key = text_format(arena, "%s %s:%u %s", subject->code, note->file ? note->file : "",
                                  note->line, note->message);
    uint32_t *slot = table_slot(arena, shown, text_of(key));
    const bool was_shown = *slot != NO_INDEX;
    *slot = 0;
    return was_shown;
}

void report_format(const ptxfix_report *report, ptxfix_style style, struct builder *out) {
    if (style == PTXFIX_JSON) {
        format_json(report, out);
        return;
    }
    struct table shown = {0};
    const ptxfix_diagnostic *subject = NULL;
    for (size_t i = 0; report_entry(report, i); i++) {
        const ptxfix_diagnostic *diagnostic = &report_entry(report, i)->diagnostic;
        subject = diagnostic->code ? diagnostic : subject;
        if (diagnostic->code || !is_repeated(out->arena, &shown, subject, diagnostic))
            format_text(report_entry(report, i), style == PTXFIX_COLOR, out);
    }
}
