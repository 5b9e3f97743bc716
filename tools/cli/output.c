/* Messages, reports and results. */
#include "cli.h"

#include <fcntl.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wctype.h>

enum { LONGEST_MESSAGE = 1024 };

static bool wants_color(void) {
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(no_color && *no_color) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

/* A message quotes arguments, which must not steer the terminal. */
static void make_printable(char *message) {
    setlocale(LC_CTYPE, "C.UTF-8");
    for (int size; *message; message += size) {
        wchar_t character;
        size = mbtowc(&character, message, strlen(message));
        if (size < 0 || iswcntrl((wint_t)character)) {
            *message = '?';
            size = 1;
        }
    }
    setlocale(LC_CTYPE, "C");
}

PRINTF_LIKE(3, 0)
static void say(const char *label, const char *colored, const char *format, va_list arguments) {
    char message[LONGEST_MESSAGE];
    vsnprintf(message, sizeof message, format, arguments);
    make_printable(message);
    fprintf(stderr, "%s %s\n", wants_color() ? colored : label, message);
}

ptxfix_status fail(ptxfix_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("ptxfix: error:", "\033[1mptxfix: \033[31merror:\033[0m", format, arguments);
    va_end(arguments);
    return status;
}

ptxfix_status out_of_memory(void) {
    return fail(PTXFIX_NO_MEMORY, "out of memory");
}

void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("note:", "\033[1;36mnote:\033[0m", format, arguments);
    va_end(arguments);
}

ptxfix_status flush_report(struct invocation *invocation, bool as_json) {
    if (!as_json && !ptxfix_report_get(invocation->report, 0))
        return PTXFIX_OK;
    ptxfix_style text_style = wants_color() ? PTXFIX_COLOR : PTXFIX_PLAIN;
    ptxfix_buffer text = {0};
    ptxfix_status status =
        ptxfix_report_format(invocation->report, as_json ? PTXFIX_JSON : text_style, &text);
    ptxfix_report_free(invocation->report);
    invocation->report = ptxfix_report_new();
    if (status != PTXFIX_OK || !invocation->report)
        status = out_of_memory();
    else if (as_json)
        status = ptxfix_write_file("-", text.data, text.size, invocation->report);
    else
        fwrite(text.data, 1, text.size, stderr);
    ptxfix_buffer_free(&text);
    return status;
}

ptxfix_status write_result(const struct invocation *invocation, const ptxfix_module *module) {
    ptxfix_buffer result = {0};
    ptxfix_status status =
        invocation->command->produce(module, invocation->options, &result, invocation->report);
    if (result.size > 0)
        status = worse(status, ptxfix_write_file(invocation->output ? invocation->output : "-",
                                                 result.data, result.size, invocation->report));
    ptxfix_buffer_free(&result);
    return status;
}

void touch_output(const struct invocation *invocation) {
    const char *path = invocation->output;
    struct stat output;
    if (path && strcmp(path, "-") != 0 && stat(path, &output) == 0 && S_ISREG(output.st_mode))
        utimensat(AT_FDCWD, path, NULL, 0);
}
