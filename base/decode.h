/* The one reader of text that a user saved: PTX, option files, address lists and rule files. */
#ifndef BASE_DECODE_H
#define BASE_DECODE_H

#include "base/job.h"

struct decoded {
    struct text text;     /* UTF-8 without a byte order mark, NUL-terminated */
    const char *encoding; /* what was undone, such as "UTF-16 text"; NULL if nothing */
};

/* `bytes` is NUL-terminated, and is not copied unless it has to be. False after an error. */
bool decode_bytes(struct job *job, struct arena *arena, const char *name, struct text bytes,
                  struct decoded *decoded);
/* A copy in which every CRLF and CR is LF. */
struct text decode_line_ends(struct arena *arena, struct text text);
/* Reads a file and does both of the above; the result holds no NUL. NULL after an error. */
const struct source *decode_file(struct job *job, struct arena *arena, const char *path);

#endif
