/* Where a kernel's parameters lie in its parameter buffer.
 *
 * From sm_70 to sm_90, ptxas aligns a parameter's address in constant memory, not its offset: after
 * one byte, an `.align 128` parameter is at offset 32 on sm_80, 112 on sm_90 and 128 on sm_100. Up
 * to PORTABLE_ALIGNMENT, all GPUs agree. */
#ifndef IR_LAYOUT_H
#define IR_LAYOUT_H

#include "ir/module.h"
#include "isa/limits.h"

#define PORTABLE_ALIGNMENT 16

struct parameter {
    struct text name;
    enum type type; /* of an aggregate, its elements' */
    bool is_aggregate;
    uint64_t offset, size; /* a texture, sampler or surface reference takes no room */
    uint32_t alignment;
    const struct symbol *symbol; /* NULL for a template's */
};

struct layout {
    const struct parameter *parameters;
    uint32_t count;
    uint64_t size;
};

/* The layout for architecture number `sm`, such as 90. */
struct layout kernel_layout_on(struct arena *arena, const struct function *kernel, uint32_t sm);
/* The layout for the module's own .target. */
struct layout kernel_layout(struct arena *arena, const struct function *kernel);
/* The layout that every architecture would give if alignments were capped at PORTABLE_ALIGNMENT. */
struct layout kernel_layout_portable(struct arena *arena, const struct function *kernel);

/* The first parameter that makes the layout depend on the architecture, or NULL. */
const struct parameter *layout_over_aligned(const struct layout *layout);

#endif
