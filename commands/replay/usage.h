/* What a kernel's code says of the memory that it is given. */
#ifndef COMMANDS_REPLAY_USAGE_H
#define COMMANDS_REPLAY_USAGE_H

#include "commands/replay/record.h"
#include "ir/module.h"

struct kernel_usage {
    bool follows_pointers; /* it may use an address that it has loaded from memory */
    bool has_tensor_maps, has_atomics;
    const char *obstacle;    /* why no record could repeat its launches, or NULL */
    uint32_t approximations; /* .approx and .full instructions */
    /* What it stores through word N of the parameters is at N + 1, and through any other address at
     * 0. TYPE_NONE is nothing, and TYPE_B8 is values of several types. */
    enum type *stored;
};

/* `kernel` is in a module of its own, with whole bodies. The launch's regions tell which of its
 * parameters are pointers. */
struct kernel_usage usage_of(struct arena *arena, const struct function *kernel,
                             const struct record_launch *launch);
enum type usage_merge_types(enum type a, enum type b);

#endif
