/* Whole files in and out. "-" is a standard stream. Failures are reported as unavailable. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/job.h"

/* The contents, in `arena` and NUL-terminated. Refuses more than LIMIT_INPUT_BYTES. */
bool file_read(struct job *job, struct arena *arena, const char *path, struct text *contents);
/* The same, but a large file is mapped whatever its size, unless `is_mapped` is NULL. Read such
 * contents only inside file_guard. */
bool file_map(struct job *job, struct arena *arena, const char *path, struct text *contents,
              bool *is_mapped);
/* Runs `work`, which reads the contents of the file `name`. If they are mapped and the file has
 * changed since, the work is abandoned or its results are void: reports that, and returns false. */
bool file_guard(struct job *job, const char *name, struct text mapping, void (*work)(void *context),
                void *context);
void file_report_too_large(struct job *job, const char *name);
/* Writes the joined pieces as ptxfix_write_file promises. */
bool file_write(struct job *job, const char *path, const struct text *pieces, size_t count);

/* Of the file that the pieces were made from. */
struct file_origin {
    struct text mapping; /* its pages are dropped as they are written: see mapping.h */
    bool is_program;     /* a new file may then be executed */
    bool is_binary;      /* and so not for a terminal */
};
bool file_write_from(struct job *job, const char *path, const struct text *pieces, size_t count,
                     struct file_origin origin);

#endif
