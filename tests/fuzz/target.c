#include "tests/fuzz/target.h"
#include "base/options/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct session session = {.arena = arena_new(), .given = "", .latest = ""};
    for (size_t i = 0; i < size; i++)
        session.random = session.random * 31 + data[i];
    fuzz(&session, (struct text){(const char *)data, size});
    arena_free(session.arena);
    return 0;
}

_Noreturn void session_fail(const struct session *session, const char *condition) {
    fprintf(stderr, "BROKEN: %s\noptions:\n%s\ndiagnostics:\n%s\n", condition, session->given,
            session->latest);
    abort();
}

uint32_t session_choose(struct session *session, uint32_t count) {
    session->random = session->random * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(session->random >> 33) % count;
}

bool is_printable(struct text text) {
    for (size_t at = 0, size; at < text.size; at += size) {
        uint32_t code;
        size = text_decode_utf8((struct text){text.data + at, text.size - at}, &code);
        if (!size || (code < ' ' && code != '\n' && code != '\t') || (code > '~' && code < 0xa0))
            return false;
    }
    return true;
}

static struct text keep(struct session *session, ptxfix_buffer *buffer) {
    struct text text = {buffer->data, buffer->size};
    text.data = text.data ? text_copy(session->arena, text) : NULL;
    ptxfix_buffer_free(buffer);
    return text;
}

/* Frees the report. */
static void verify_outcome(struct session *session, ptxfix_status status, ptxfix_report *report) {
    bool has_error = false, blames_a_pass = false;
    const ptxfix_diagnostic *each;
    for (size_t i = 0; (each = ptxfix_report_get(report, i)) != NULL; i++) {
        has_error |= each->severity == PTXFIX_ERROR;
        blames_a_pass |= !each->code && text_starts_with(text_of(each->message),
                                                         "this is in the text that the pass");
    }
    ptxfix_buffer buffer;
    ptxfix_report_format(report, session_choose(session, 8) ? PTXFIX_PLAIN : PTXFIX_JSON, &buffer);
    ptxfix_report_free(report);
    const struct text shown = keep(session, &buffer);
    session->latest = shown.data;
    REQUIRE(session, status != PTXFIX_NO_MEMORY);
    REQUIRE(session, has_error == (status != PTXFIX_OK));
    REQUIRE(session, is_printable(shown));
    REQUIRE(session, !blames_a_pass);
}

static void free_options(void *options) {
    ptxfix_options_free(options);
}

const ptxfix_options *session_options(struct session *session, const char *lines) {
    ptxfix_options *options = ptxfix_options_new();
    arena_defer(session->arena, free_options, options);
    session->given = lines;
    char *rest = text_copy(session->arena, text_of(lines));
    for (char *value; (value = strsep(&rest, "\n")) != NULL;) {
        const char *name = strsep(&value, "=");
        if (!*name)
            continue;
        ptxfix_report *report = ptxfix_report_new();
        verify_outcome(session, ptxfix_options_set(options, name, value, report), report);
    }
    return options;
}

void session_work(struct session *session, const ptxfix_options *options,
                  void (*work)(struct job *job, void *context), void *context) {
    ptxfix_report *report = ptxfix_report_new();
    verify_outcome(session, job_run(options_settings(options), report, work, context), report);
}

static void close_module(void *module) {
    ptxfix_close(module);
}

const ptxfix_module *session_open(struct session *session, struct text bytes) {
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_module *module;
    verify_outcome(session, ptxfix_open(bytes.data, bytes.size, "input", NULL, &module, report),
                   report);
    arena_defer(session->arena, close_module, module);
    return module;
}

struct text session_call(struct session *session, command *call, const ptxfix_module *module,
                         const char *options) {
    const ptxfix_options *parsed = session_options(session, options);
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_buffer buffer = {0};
    const ptxfix_status status = call(module, parsed, &buffer, report);
    const struct text result = keep(session, &buffer);
    verify_outcome(session, status, report);
    return status == PTXFIX_OK ? result : (struct text){0};
}
