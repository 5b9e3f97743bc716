#include "cli.h"

static ptxfix_status process(const struct invocation *invocation, const char *path,
                             const ptxfix_module *module) {
    (void)path;
    return ptxfix_check(module, invocation->options, invocation->report);
}

const struct command check_command = {
    .name = "check",
    .bit = CHECK,
    .operands = "[OPTIONS] FILE...",
    .summary = "Report faults, each with the option that repairs it.",
    .example = "  ptxfix check --for-cuda 12.4 --werror *.ptx\n",
    .takes_many_files = true,
    .process = process,
};
