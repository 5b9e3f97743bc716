#include "cli.h"

const struct command assemble_command = {
    .name = "assemble",
    .bit = ASSEMBLE,
    .operands = "[PASSES] FILE -o OUT",
    .summary = "Rewrite, then run ptxas. With a late address, make a template.",
    .example = "  ptxfix assemble --shared smem kernel.ptx --arch sm_90 -o kernel.cubin\n"
               "  ptxfix assemble --address table=late kernel.ptx -o kernel.template\n",
    .validate = validate_binary_output,
    .produce = ptxfix_assemble,
};
