#include "passes/footprint.h"

#define ANYTHING UINT32_MAX

/* A pass that is not here may read and change anything. */
static const struct {
    pass_function *pass;
    struct footprint footprint;
} footprints[] = {
    {pass_strip_debug_target, {PART_TARGET, PART_TARGET}},
    {pass_set, {PART_NAMES | PART_DECLARATIONS | PART_INITIALIZERS, PART_INITIALIZERS}},
    {pass_linkage, {PART_NAMES | PART_DECLARATIONS, PART_DECLARATIONS}},
    {pass_align, {PART_NAMES | PART_DECLARATIONS, PART_DECLARATIONS}},
    {pass_local_atomics, {ANYTHING, PART_INSTRUCTIONS}},
    {pass_global, {ANYTHING, PART_DECLARATIONS | PART_INSTRUCTIONS}},
    {pass_size_arrays, {PART_NAMES | PART_DECLARATIONS | PART_INITIALIZERS, PART_DECLARATIONS}},
    {pass_shared, {ANYTHING, PART_DECLARATIONS | PART_INSTRUCTIONS}},
    {pass_launch_bounds, {PART_NAMES | PART_DIRECTIVES, PART_DIRECTIVES}},
};

struct footprint footprint_of(pass_function *pass) {
    for (size_t i = 0; i < COUNT_OF(footprints); i++)
        if (footprints[i].pass == pass)
            return footprints[i].footprint;
    return (struct footprint){ANYTHING, ANYTHING};
}
