#include "cli.h"

const struct command info_command = {
    .name = "info",
    .bit = INFO,
    .operands = "[--json] FILE",
    .summary = "Show the header, kernel parameters, variables and unresolved externs.",
    .example = "  ptxfix info --json kernel.ptx\n",
    .produce = ptxfix_describe,
};
