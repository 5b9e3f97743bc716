/* Reads modules from standard input, each ended by a NUL, and prints a line for each: the first
 * error that `check` finds, or nothing. One process serves a million of them. */
#include <ptxfix.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *first_error(const ptxfix_report *report) {
    const ptxfix_diagnostic *diagnostic;
    for (size_t i = 0; (diagnostic = ptxfix_report_get(report, i)) != NULL; i++)
        if (diagnostic->severity == PTXFIX_ERROR)
            return diagnostic->message;
    return "";
}

int main(void) {
    char *text = NULL;
    size_t capacity = 0;
    /* This spares `check` a dry run of --lower for each header that is too old. */
    ptxfix_options *options = ptxfix_options_new();
    if (ptxfix_options_set(options, "lower", NULL, NULL) != PTXFIX_OK)
        abort();
    while (getdelim(&text, &capacity, '\0', stdin) > 0) {
        ptxfix_report *report = ptxfix_report_new();
        ptxfix_module *module = NULL;
        if (ptxfix_open(text, strlen(text), NULL, NULL, &module, report) == PTXFIX_OK)
            ptxfix_check(module, options, report);
        puts(first_error(report));
        ptxfix_close(module);
        ptxfix_report_free(report);
    }
    ptxfix_options_free(options);
    free(text);
    return 0;
}
