/* Integer types that PTX lacks, such as the .u2 of a Zig enum. */
#ifndef PASSES_MEMORY_ODD_WIDTHS_H
#define PASSES_MEMORY_ODD_WIDTHS_H

#include "ir/module.h"

struct odd_type {
    struct span span; /* empty if the type is no odd one */
    char letter;      /* 'u', 's' or 'b' */
    uint32_t bits, wider;
};

struct odd_type odd_type_of(const struct module *module, const struct variable *variable);

#endif
