/* Reading wheels and other zip archives. libzip is loaded at run time, and only here. */
#ifndef BINARY_ZIP_H
#define BINARY_ZIP_H

#include "base/job.h"

#define ZIP_MAGIC "PK\3\4"

struct zip;

/* It stays open as long as `arena`, and is for one thread. NULL after an error. */
struct zip *zip_reader_open(struct job *job, struct arena *arena, const char *name,
                            struct text bytes);
/* The name of a member, or NULL past the last. */
const char *zip_reader_name(const struct zip *zip, uint64_t index);
/* Expands the first bytes of a member into `buffer`. `data` is NULL if they cannot be read. */
struct text zip_reader_peek(const struct zip *zip, uint64_t index, char *buffer, size_t size);
/* All of a member, NUL-terminated in the job's arena. Reports failure at `place`. */
bool zip_reader_expand(struct job *job, const struct zip *zip, uint64_t index, struct place place,
                       struct text *contents);

#endif
