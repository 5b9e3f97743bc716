/* Integer types that PTX lacks, such as the .u2 of a Zig enum. */
#ifndef ANALYSIS_ODD_TYPES_H
#define ANALYSIS_ODD_TYPES_H

#include "ir/module.h"

struct odd_type {
    struct span span; /* empty if the type is an ordinary one */
    char letter;      /* 'u', 's' or 'b' */
    uint32_t bits, wider;
};

struct odd_type odd_type_of(const struct module *module, const struct variable *variable);

#endif
