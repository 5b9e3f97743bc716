#include "tests/unit/helpers.h"

#include "parser/parser.h"

#include <string.h>

static const char file_name[] = "test.ptx";

struct arena *test_arena(void) {
    static struct arena *arena;
    if (!arena)
        arena = arena_new();
    assert_non_null(arena);
    return arena;
}

static const char *keep(ptxfix_buffer *buffer) {
    const char *copy =
        buffer->data ? text_copy(test_arena(), (struct text){buffer->data, buffer->size}) : "";
    ptxfix_buffer_free(buffer);
    return copy;
}

const char *test_diagnostics(const ptxfix_report *report) {
    ptxfix_buffer text = {0};
    assert_int_equal(ptxfix_report_format(report, PTXFIX_PLAIN, &text), PTXFIX_OK);
    return keep(&text);
}

struct parsing {
    const char *text;
    const struct module *module;
};

static void parse(struct job *job, void *context) {
    struct parsing *parsing = context;
    parsing->module = parse_bytes(job, test_arena(), file_name, text_of(parsing->text));
}

const struct module *test_parse(const char *text) {
    struct parsing parsing = {.text = text_copy(test_arena(), text_of(text))};
    ptxfix_report *report = ptxfix_report_new();
    if (job_run(NO_SETTINGS, report, parse, &parsing) != PTXFIX_OK)
        fail_msg("%s", test_diagnostics(report));
    ptxfix_report_free(report);
    return parsing.module;
}

static void free_options(void *options) {
    ptxfix_options_free(options);
}

const ptxfix_options *test_options(const char *options) {
    ptxfix_options *result = ptxfix_options_new();
    assert_non_null(result);
    arena_defer(test_arena(), free_options, result);
    char *rest = NULL;
    for (char *name = strtok_r(text_copy(test_arena(), text_of(options)), " ", &rest); name;
         name = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        if (ptxfix_options_set(result, name, value, NULL) != PTXFIX_OK)
            fail_msg("the option '%s' was refused", name);
    }
    return result;
}

static struct outcome process(const char *text, const ptxfix_options *options, bool rewrite) {
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_module *module = NULL;
    ptxfix_buffer result = {0};
    ptxfix_status status = ptxfix_open(text, strlen(text), file_name, options, &module, report);
    if (status == PTXFIX_OK)
        status = rewrite ? ptxfix_rewrite(module, options, &result, report)
                         : ptxfix_check(module, options, report);
    struct outcome outcome = {status, keep(&result), test_diagnostics(report)};
    ptxfix_close(module);
    ptxfix_report_free(report);
    return outcome;
}

struct outcome test_rewrite(const char *text, const char *options) {
    return process(text, test_options(options), true);
}

struct outcome test_check(const char *text, const char *options) {
    return process(text, test_options(options), false);
}

void test_contains(const char *text, const char *part, bool wanted, const char *file, int line) {
    if ((strstr(text, part) != NULL) == wanted)
        return;
    print_error("'%s' is %s in:\n%s\n", part, wanted ? "missing" : "unwanted", text);
    _fail(file, line);
}
