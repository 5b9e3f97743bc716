#include "cli.h"

const struct command bind_command = {
    .name = "bind",
    .bit = BIND,
    .operands = "TEMPLATE --address NAME=0xADDR... -o OUT",
    .summary = "Make a cubin from a template and addresses, without ptxas.",
    .example = "  ptxfix bind kernel.template --address table=0x7f0000000000 -o kernel.cubin\n",
    .validate = validate_binary_output,
    .produce = ptxfix_bind,
};
