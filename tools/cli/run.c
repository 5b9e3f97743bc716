#include "cli.h"

const struct command run_command = {
    .name = "run",
    .bit = RUN,
    .operands = "[PASSES] FILE [OPTIONS]",
    .summary = "Rewrite, assemble, launch a kernel and compare its results.",
    .example = "  ptxfix run --shared smem reverse.ptx --block 4 --shared-bytes 16 \\\n"
               "      --arg u32:4=iota --expect 0=3,2,1,0\n",
    .produce = ptxfix_run,
};
