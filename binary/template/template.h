/* Templates: a cubin whose addresses are filled in later, without ptxas. */
#ifndef BINARY_TEMPLATE_TEMPLATE_H
#define BINARY_TEMPLATE_TEMPLATE_H

#include "base/job.h"
#include "ir/layout.h"

#define TEMPLATE_FORMAT_VERSION 1

struct late_symbols;

struct template_symbol {
    const char *name; /* NAME, or NAME+OFFSET for a slot of a pointer table */
    uint32_t alignment;
    bool is_pointer;
    uint32_t patch_count;
};

/* Bytes `first` to `first + width - 1` of a symbol's address plus `addend` go to `offset` in the
 * cubin, least significant first. */
struct template_patch {
    uint32_t symbol, offset, first, width;
    int64_t addend;
};

struct template_kernel {
    const char *name;
    struct layout layout;
};

struct cubin_template {
    const struct source *source; /* only for its name, in place_of_file */
    const char *architecture;
    const struct template_symbol *symbols;
    uint32_t symbol_count;
    const struct template_kernel *kernels;
    uint32_t kernel_count;
    const struct template_patch *patches;
    uint32_t patch_count;
    struct text cubin;
    struct table names; /* to symbols */
};

/* Whether the job's options leave any address "late". */
bool template_wanted(const struct job *job);
/* Rewrites and assembles the user's module, and gives the template's bytes. */
bool template_make(struct job *job, const struct module *module, struct text *bytes);
/* The second half of template_make: turns the relocations of the placeholders into patches, and
 * sets bindable->cubin to a copy without them. Reads bindable->source and ->architecture. */
bool template_extract(struct job *job, struct text image, const struct late_symbols *late,
                      struct cubin_template *bindable);

/* As docs/addresses.md lays it out. */
struct text template_write(struct arena *arena, const struct cubin_template *bindable);
bool template_recognize(struct text bytes);
/* `name` and `bytes` outlive the result, which lives in `arena`. NULL after an error. */
const struct cubin_template *template_read(struct job *job, struct arena *arena, const char *name,
                                           struct text bytes);
/* Fills `cubin`, which has room for bindable->cubin.size bytes, with the job's addresses. */
bool template_bind(struct job *job, const struct cubin_template *bindable, char *cubin);

#endif
