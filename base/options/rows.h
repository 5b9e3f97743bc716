/* The words that the rows of options.def use. The command includes this too. */
#ifndef BASE_OPTIONS_ROWS_H
#define BASE_OPTIONS_ROWS_H

enum command_bit {
    REWRITE = 1 << 0,
    CHECK = 1 << 1,
    INFO = 1 << 2,
    ASSEMBLE = 1 << 3,
    BIND = 1 << 4,
    RUN = 1 << 5,
    GREP = 1 << 6,
    DIFF = 1 << 7,
    EXTRACT = 1 << 8,
    EXEC = 1 << 9,
    REPLAY = 1 << 10,
    PASSES = REWRITE | ASSEMBLE | RUN | EXEC | REPLAY, /* the commands that run passes */
    EVERY = REWRITE | CHECK | INFO | ASSEMBLE | BIND | RUN | GREP | DIFF | EXTRACT | EXEC | REPLAY,
};

/* In the order of their bits. */
#define COMMAND_NAMES                                                                              \
    "rewrite", "check", "info", "assemble", "bind", "run", "grep", "diff", "extract", "exec",      \
        "replay"

/* The headings of --help, in their order. */
enum option_group { GROUP_LAUNCH, GROUP_RESULTS, GROUP_ASSEMBLER, GROUP_GENERAL, GROUP_PASSES };

#endif
