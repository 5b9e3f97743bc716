/* NumPy's .npy files. */
#ifndef COMMANDS_RUN_NPY_H
#define COMMANDS_RUN_NPY_H

#include "base/job.h"
#include "isa/types.h"

struct npy {
    enum type type;    /* a .b type for raw bytes */
    struct text shape; /* "(2, 3)" */
    struct text elements;
};

bool npy_is_named(const char *path);
bool npy_recognize(struct text bytes);
/* Reads a file that npy_recognize accepts. Returns the reason why it cannot be used, or NULL. */
const char *npy_read(struct arena *arena, struct text bytes, struct npy *array);
/* Whether the elements may be taken as `type`. NumPy has no bf16 or fp8, so bits serve for them. */
bool npy_holds(const struct npy *array, enum type type);
/* All that comes before the elements. Without a shape, the array has one dimension. */
struct text npy_header(struct arena *arena, const struct npy *array);

#endif
