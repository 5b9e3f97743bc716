/* A folder or a wheel, as a list of the files in it that may hold GPU code. */
#ifndef BINARY_PACKAGE_H
#define BINARY_PACKAGE_H

#include "binary/binary.h"

struct package_file {
    struct source source; /* only its name is set: "folder/lib.so" or "a.whl/lib.so" */
    const char *path;     /* of it or its wheel; NULL if the package is that wheel */
    uint32_t member;      /* its index in the wheel, or NO_INDEX */
};

struct package {
    struct source source; /* only its name is set */
    struct text bytes;    /* of a wheel */
    VECTOR(struct package_file) files;
};

/* `bytes` are those of a wheel, or empty if `name` is a folder. Both outlive the result, which is
 * in `arena`. Nothing is expanded yet. */
const struct binary *package_list(struct job *job, struct arena *arena, const char *name,
                                  struct text bytes);
/* Reads one file into the job's arena, and calls `use` with its contents unless that fails. */
void package_read(struct job *job, const struct package *package, const struct package_file *file,
                  void (*use)(struct text contents, bool is_mapped, void *context), void *context);

#endif
