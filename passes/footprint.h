/* Which parts of a module a pass reads, and which it changes. A pass that reads nothing of what
 * those before it changed shares their parse: `--shared tile --max-registers k=32` needs only one.
 */
#ifndef PASSES_FOOTPRINT_H
#define PASSES_FOOTPRINT_H

#include "passes/passes.h"

enum part {
    PART_TARGET = 1 << 0,       /* the words of .target */
    PART_NAMES = 1 << 1,        /* which symbols the module has, and of what kind */
    PART_DECLARATIONS = 1 << 2, /* their linkage, space, alignment and size */
    PART_INITIALIZERS = 1 << 3,
    PART_DIRECTIVES = 1 << 4, /* between a function's header and its body */
    PART_INSTRUCTIONS = 1 << 5,
};

/* Each is a set of parts. What a pass changes, it also reads. */
struct footprint {
    uint32_t reads, changes;
};

struct footprint footprint_of(pass_function *pass);

#endif
