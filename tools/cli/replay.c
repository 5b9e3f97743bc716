#include "cli.h"

const struct command replay_command = {
    .name = "replay",
    .bit = REPLAY,
    .operands = "[PASSES] DIR",
    .summary = "Launch the kernels that 'exec --record' kept again, and compare.",
    .example = "  ptxfix replay --target sm_75 --lower --time launches\n"
               "  ptxfix replay --device cpu --races launches\n"
               "  ptxfix replay --launch 3 --export report launches\n",
    .produce = ptxfix_replay,
};
