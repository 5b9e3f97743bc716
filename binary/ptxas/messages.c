/* The messages of ptxas, nvlink and the driver's compiler, as diagnostics in the user's text. */
#include "base/demangle.h"
#include "binary/ptxas/ptxas.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"

/* The length of `#line 12 "file"` or `# 12 "file" 3`; 0 if this '#' starts neither. */
static size_t marker_length(const char *hash) {
    const char *at = hash + 1 + strspn(hash + 1, BLANKS);
    if (strncmp(at, "line", 4) == 0)
        at += 4 + strspn(at + 4, BLANKS);
    const size_t digits = strspn(at, DIGITS);
    at += digits + strspn(at + digits, BLANKS);
    if (digits == 0 || *at != '"')
        return 0;
    const size_t name = strcspn(at + 1, "\"\n");
    if (at[1 + name] != '"' || memmem(at, name + 1, "*/", 2))
        return 0;
    at += name + 2;
    return (size_t)(at - hash) + strspn(at, BLANKS DIGITS);
}

struct text messages_input(struct arena *arena, const struct module *module) {
    const struct text text = {module->source->text, module->source->size};
    if (!strchr(text.data, '#'))
        return text;
    char *copy = text_copy(arena, text);
    for (char *hash = strchr(copy, '#'); hash; hash = strchr(hash + 1, '#'))
        memset(hash, ' ', marker_length(hash));
    return (struct text){copy, text.size};
}

/* "ptxas FILE, line 12; error   : TEXT", or "ptxas info    : TEXT". */
struct message {
    ptxfix_severity severity;
    unsigned long line; /* 0 if it names none */
    const char *text;
};

static struct message parse_message(const char *line) {
    static const char *const labels[] = {"info    : ", "warning : ", "error   : ", "fatal   : "};
    static const ptxfix_severity severities[] = {PTXFIX_NOTE, PTXFIX_WARNING, PTXFIX_ERROR,
                                                 PTXFIX_ERROR};
    const char *number = strstr(line, ", line ");
    for (const char *at = line; *at; at++)
        for (size_t i = 0; i < COUNT_OF(labels); i++) {
            const size_t size = strlen(labels[i]);
            if (strncmp(at, labels[i], size) == 0)
                return (struct message){
                    severities[i],
                    number && number < at ? strtoul(number + strlen(", line "), NULL, 10) : 0,
                    at + size + strspn(at + size, BLANKS)};
        }
    return (struct message){PTXFIX_NOTE, 0, line + strspn(line, BLANKS)};
}

struct relay {
    struct job *job;
    const struct module *module;
    const char *tool;
    index_vector line_starts; /* as far as any message has asked */
};

static struct place place_of_line(struct relay *relay, unsigned long line) {
    const struct source *source = relay->module->source;
    index_vector *starts = &relay->line_starts;
    if (starts->count == 0)
        VECTOR_PUSH(relay->job->arena, starts, 0);
    while (starts->count < line) {
        const char *end = strchr(source->text + starts->items[starts->count - 1], '\n');
        if (!end)
            return place_of_file(source);
        VECTOR_PUSH(relay->job->arena, starts, (uint32_t)(end + 1 - source->text));
    }
    uint32_t start = starts->items[line - 1];
    start += (uint32_t)strspn(source->text + start, BLANKS);
    const uint32_t length = (uint32_t)strcspn(source->text + start, "\r\n");
    return (struct place){source, {start, start + length}};
}

static struct text quoted_name(struct message message) {
    const char *quote = strchr(message.text, '\'');
    return quote ? (struct text){quote + 1, strcspn(quote + 1, "'")} : text_of("");
}

/* A message without a line often quotes the name that it is about. */
static struct place place_of_message(struct relay *relay, struct message message) {
    if (message.line > 0)
        return place_of_line(relay, message.line);
    if (message.severity == PTXFIX_NOTE)
        return NOWHERE;
    const struct symbol *symbol = module_find(relay->module, quoted_name(message));
    return symbol ? place_in(relay->module, symbol->span) : place_of_file(relay->module->source);
}

#define ONE_TOOLKIT "ptxas, nvlink and libcudadevrt.a must come from one toolkit"

/* Messages that mean more than "the input is at fault". */
static const struct advice {
    const char *phrase;
    ptxfix_status status;
    const char *remedy;
} advices[] = {
    {"Unresolved extern function", PTXFIX_REFUSED,
     "link its definition in, or give it a body that traps with --stub NAME"},
    {"Unresolved extern variable", PTXFIX_REFUSED,
     "say where it is with --shared or --address, or in `run` with --bind"},
    {"Unsupported .version", PTXFIX_REFUSED,
     "lower the version with --ptx-version or --for-cuda, or use a newer ptxas"},
    {"higher than default SM version", PTXFIX_REFUSED,
     "--arch does not override the file's .target; --target does"},
    {"Unknown option", PTXFIX_USAGE, "`ptxas --help` lists what -Xptxas can pass"},
    {"for option '", PTXFIX_USAGE, "`ptxas --help` lists the values that it takes"},
    {"Memory allocation failure", PTXFIX_UNAVAILABLE, NULL},
    {"could not be opened", PTXFIX_UNAVAILABLE, NULL},
    {"newer than toolkit", PTXFIX_UNAVAILABLE, ONE_TOOLKIT},
    {"incompatible with target ABI", PTXFIX_UNAVAILABLE, ONE_TOOLKIT},
};

static struct advice advice_for(const char *text) {
    for (size_t i = 0; i < COUNT_OF(advices); i++)
        if (strstr(text, advices[i].phrase))
            return advices[i];
    return (struct advice){.status = PTXFIX_REFUSED};
}

static void relay_message(struct relay *relay, struct message message) {
    struct job *job = relay->job;
    const struct place place = place_of_message(relay, message);
    const struct advice advice = advice_for(message.text);
    if (message.severity == PTXFIX_NOTE)
        report_remark(job, place, relay->tool, "%s", message.text);
    else if (message.severity == PTXFIX_WARNING)
        report_warning(job, place, relay->tool, "%s", message.text);
    else if (advice.status == PTXFIX_USAGE)
        report_usage(job, NOWHERE, "%s: %s", relay->tool, message.text);
    else if (advice.status == PTXFIX_UNAVAILABLE)
        report_unavailable(job, NOWHERE, relay->tool, "%s", message.text);
    else
        report_error(job, place, relay->tool, "%s", message.text);
    if (message.severity == PTXFIX_ERROR)
        demangle_note(job, quoted_name(message));
    if (advice.remedy)
        report_note(job, NOWHERE, "%s", advice.remedy);
}

void messages_relay(struct job *job, const struct module *module, const char *tool,
                    const char *log) {
    struct relay relay = {.job = job, .module = module, .tool = tool};
    char *rest = NULL;
    for (char *line = strtok_r(text_copy(job->arena, text_of(log)), "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        /* nvlink ends a message with the name of our temporary file. */
        char *file = strstr(line, " in '");
        if (file && strstr(file, ".cubin'"))
            *file = '\0';
        const struct message message = parse_message(line);
        const bool sums_up = job_failed(job) && strstr(line, "assembly aborted due to errors");
        /* Newer releases say that -pic, which only a template gives, no longer does anything. */
        if (*message.text && !sums_up && !strstr(line, "'--position-independent-code'"))
            relay_message(&relay, message);
    }
}
