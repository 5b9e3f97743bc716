/* A folder or a wheel, as a list of the files in it that may hold GPU code. */
#ifndef BINARY_PACKAGE_H
#define BINARY_PACKAGE_H

#include "binary/binary.h"

#define ZIP_MAGIC "PK\3\4"

struct package_file {
    struct source source; /* only its name is set: "folder/lib.so" or "a.whl/lib.so" */
    const char *path;     /* of it or its wheel, whose members share it; NULL in a lone wheel */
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

/* ---- Wheels and other zip archives. libzip is loaded at run time, and only in zip.c. ---- */

/* It stays open as long as `arena`, and is for one thread. NULL after an error. */
struct zip *zip_reader_open(struct job *job, struct arena *arena, const char *name,
                            struct text bytes);
/* The name of a member, or NULL past the last. */
const char *zip_reader_name(const struct zip *zip, uint64_t index);
/* Expands the first bytes of a member into `buffer`. `data` is NULL if they cannot be read. */
struct text zip_reader_peek(const struct zip *zip, uint64_t index, char *buffer, size_t size);
/* All of a member, NUL-terminated in the job's arena. Reports failure. */
bool zip_reader_expand(struct job *job, const struct zip *zip, const struct package_file *file,
                       struct text *contents);

#endif
