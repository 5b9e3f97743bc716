#include "cli.h"

#include <string.h>

static ptxfix_status validate(const struct invocation *invocation) {
    if (!invocation->output || strcmp(invocation->output, "-") == 0)
        return fail(PTXFIX_USAGE, "'extract' needs a folder to write to: -o DIR");
    return PTXFIX_OK;
}

static ptxfix_status process(const struct invocation *invocation, const char *path,
                             const ptxfix_module *module) {
    (void)path;
    return ptxfix_extract(module, invocation->options, invocation->output, invocation->report);
}

const struct command extract_command = {
    .name = "extract",
    .bit = EXTRACT,
    .operands = "FILE -o DIR",
    .summary = "Write each PTX module of a fatbin, object, library or program to a file.",
    .example = "  ptxfix extract libcusparse.so -o modules\n",
    .validate = validate,
    .process = process,
};
