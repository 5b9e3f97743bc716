/* Where a kernel's parameters lie in its parameter buffer. */
#ifndef IR_LAYOUT_H
#define IR_LAYOUT_H

#include "ir/module.h"

struct parameter {
    struct text name;
    enum type type; /* of an aggregate, its elements' */
    bool is_aggregate;
    uint64_t offset, size;
    uint32_t alignment;
    const struct symbol *symbol; /* NULL for a template's */
};

struct layout {
    const struct parameter *parameters;
    uint32_t count;
    uint64_t size;
};

struct layout kernel_layout(struct arena *arena, const struct function *kernel);

#endif
