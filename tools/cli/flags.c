/* Every option: who takes it, and its line in --help. The library checks the values. */
#include "cli.h"

#include <string.h>

enum {
    PASSES = REWRITE | ASSEMBLE | RUN,
    EVERY = REWRITE | CHECK | INFO | ASSEMBLE | BIND | RUN,
};

#define LONG(name) "--" name, name

static const struct flag general[] = {
    {"-o", "output", "OUT", REWRITE | ASSEMBLE | BIND, "write to OUT; - is standard output"},
    {"-i", "in-place", NULL, REWRITE, "rewrite each FILE in place"},
    {LONG("diff"), NULL, REWRITE, "print the changes as a unified diff"},
    {LONG("format"), NULL, REWRITE, "lay the text out in one canonical way"},
    {LONG("explain"), NULL, REWRITE, "report each edit and its reason"},
    {LONG("races"), NULL, CHECK, "also warn of stores that race between threads"},
    {LONG("werror"), NULL, CHECK, "treat warnings as errors"},
    {LONG("for-cuda"), "X.Y", CHECK, "judge the header by this CUDA release"},
    {LONG("json"), NULL, CHECK | INFO, "print JSON on standard output"},
    {LONG("address"), "NAME=0xADDR", BIND, "the address of a late symbol"},
    {LONG("addresses"), "FILE", BIND, "one NAME=0xADDR on each line"},
    {LONG("pointer"), "NAME[+N]=0xADDR", BIND, "the value of a late pointer variable"},
    {"-j", "jobs", "N", EVERY & ~BIND, "parse on N threads; 0 is every core"},
    {LONG("jobs"), "N", EVERY & ~BIND, "the same as -j"},
    {"-h", "help", NULL, EVERY, "show this help"},
    {LONG("help"), NULL, EVERY, "the same as -h"},
    {LONG("version"), NULL, EVERY, "show the version"},
    {0},
};

static const struct flag launch[] = {
    {LONG("kernel"), "NAME", RUN, "the kernel, if there are several"},
    {LONG("grid"), "X[,Y,Z]", RUN, "blocks in the grid (default 1)"},
    {LONG("block"), "X[,Y,Z]", RUN, "threads in a block (default 1)"},
    {LONG("shared-bytes"), "N", RUN, "dynamic shared memory for each block"},
    {LONG("arg"), "VALUE", RUN,
     "one for each parameter, in order:\n"
     "a scalar: 7 or 1.5\n"
     "an aggregate: '{u8=2,f64=0.5}' or bytes=@FILE\n"
     "a buffer: TYPE:COUNT[=iota|random|V,V,...|@FILE]"},
    {LONG("bind"), "NAME=TYPE:COUNT[=...]", RUN, "allocate a buffer as the symbol's storage"},
    {LONG("device"), "auto|gpu|cpu", RUN, "where to run (default auto)"},
    {LONG("timeout"), "SECONDS", RUN, "give up on a kernel that takes longer"},
    {0},
};

static const struct flag results[] = {
    {LONG("print"), "I", RUN, "print the buffer"},
    {LONG("save"), "I=FILE", RUN, "write its bytes to FILE"},
    {LONG("expect"), "I=V,V,...|@FILE", RUN, "fail unless it holds these values"},
    {LONG("against"), "OTHER.ptx", RUN, "run that too, and compare every buffer"},
    {LONG("tolerance"), "T", RUN, "how far floating-point values may differ"},
    {LONG("time"), NULL, RUN, "print the kernel's median time"},
    {0},
};

static const struct flag assembler[] = {
    {LONG("arch"), "sm_NN", ASSEMBLE | RUN, "the architecture to assemble for"},
    {LONG("ptxas"), "PATH", ASSEMBLE | RUN, "the ptxas to use"},
    {"-Xptxas", "Xptxas", "OPT", ASSEMBLE | RUN, "pass OPT to ptxas"},
    {0},
};

static const struct flag passes[] = {
    {LONG("fix-names"), NULL, PASSES, "make illegal names legal"},
    {LONG("rename"), "OLD=NEW", PASSES, "rename a symbol"},
    {LONG("strip-debug"), NULL, PASSES, "remove debug data"},
    {LONG("stub"), "GLOB", PASSES, "give unresolved functions a body that traps"},
    {LONG("entry-calls"), "reject|clone|launch", PASSES, "what a call to a kernel becomes"},
    {LONG("child-grid"), "X[,Y,Z]", PASSES, "the grid of a launched call"},
    {LONG("child-block"), "X[,Y,Z]", PASSES, "its block"},
    {LONG("child-shared-bytes"), "N", PASSES, "its dynamic shared memory"},
    {LONG("linkage"), "NAME=visible|weak|internal", PASSES, "set a symbol's linkage"},
    {LONG("shared"), "NAME", PASSES, "make a variable shared memory"},
    {LONG("shared-all"), NULL, PASSES, "likewise every unsized .extern .global array"},
    {LONG("pointer"), "NAME[+N]=0xADDR|late", PASSES, "fold the loads of a pointer variable"},
    {LONG("address"), "NAME=0xADDR|late", PASSES, "make a symbol's address an immediate"},
    {LONG("addresses"), "FILE", PASSES, "one NAME=0xADDR on each line"},
    {LONG("prune"), NULL, PASSES, "drop what no kernel or visible symbol reaches"},
    {LONG("keep"), "GLOB", PASSES, "spare these symbols from pruning"},
    {LONG("launch-bounds"), "KERNEL=THREADS[,BLOCKS]", PASSES, "set .maxntid and .minnctapersm"},
    {LONG("max-registers"), "KERNEL=N", PASSES, "set .maxnreg"},
    {LONG("ptx-version"), "X.Y", PASSES, "set .version"},
    {LONG("for-cuda"), "X.Y", PASSES, "lower .version to suit this CUDA release"},
    {LONG("target"), "sm_NN", PASSES, "set .target, raising .version if it must"},
    {0},
};

const struct flag_group flag_groups[] = {
    {"Launch", launch},
    {"Results (I is an argument's index from 0, or a bound name)", results},
    {"Assembler", assembler},
    {"Options", general},
    {"Passes (they run in this order, whatever the order of the options)", passes},
    {0},
};

const struct flag *flag_find(const char *word, size_t length, unsigned among) {
    for (const struct flag_group *group = flag_groups; group->title; group++)
        for (const struct flag *flag = group->flags; flag->spelling; flag++)
            if ((flag->commands & among) && strlen(flag->spelling) == length &&
                memcmp(flag->spelling, word, length) == 0)
                return flag;
    return NULL;
}

bool flag_is_named(const char *name, size_t length) {
    for (const struct flag_group *group = flag_groups; group->title; group++)
        for (const struct flag *flag = group->flags; flag->spelling; flag++)
            if (strlen(flag->name) == length && memcmp(flag->name, name, length) == 0)
                return true;
    return false;
}
