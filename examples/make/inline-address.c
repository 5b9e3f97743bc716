/* Prints a PTX file with one symbol's address inlined: inline-address FILE SYMBOL ADDRESS */
#include <ptxfix.h>

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    if (count != 4) {
        fputs("usage: inline-address FILE SYMBOL ADDRESS\n", stderr);
        return PTXFIX_USAGE;
    }
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_options *options = ptxfix_options_new();
    ptxfix_module *module = NULL;
    ptxfix_status status = report && options ? PTXFIX_OK : PTXFIX_NO_MEMORY;

    if (status == PTXFIX_OK)
        status = ptxfix_options_set_address(options, "address", arguments[2],
                                            strtoull(arguments[3], NULL, 0), report);
    if (status == PTXFIX_OK)
        status = ptxfix_open_file(arguments[1], options, &module, report);
    if (status == PTXFIX_OK)
        status = ptxfix_rewrite_file(module, options, "-", report);

    ptxfix_buffer messages = {0};
    if (report && ptxfix_report_format(report, PTXFIX_PLAIN, &messages) == PTXFIX_OK)
        fputs(messages.data, stderr);
    ptxfix_buffer_free(&messages);
    ptxfix_close(module);
    ptxfix_options_free(options);
    ptxfix_report_free(report);
    return (int)status;
}
