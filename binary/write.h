/* Putting new fatbins into a binary. */
#ifndef BINARY_WRITE_H
#define BINARY_WRITE_H

#include "binary/binary.h"
#include "binary/splice.h"

/* `fatbins` has the new bytes of each, or an empty rope for one that stays. False, and reported, if
 * one that has grown cannot be moved. */
bool binary_write(struct job *job, const struct binary *binary, const struct rope *fatbins,
                  struct rope *file);
/* Whether a fatbin of that size would make the writer move or refuse anything. */
bool fatbin_is_short_of_room(const struct binary *binary, const struct fatbin *fatbin,
                             uint64_t size);

/* ---- Within the writer ---- */

/* A member in which some fatbin no longer fits. */
struct growth {
    const struct binary_member *member;
    const struct fatbin *fatbins; /* the member's */
    const struct rope *ropes;     /* likewise */
    struct splices *splices;      /* of this member alone */
};

/* The bytes that a fatbin may take where it is. */
static inline struct text fatbin_room(const struct fatbin *fatbin) {
    return (struct text){fatbin->bytes.data, fatbin->room};
}

/* Each records all the splices of the member. They return NULL, or what stands in the way. */
const char *grow_object(const struct growth *growth);
const char *grow_linked(const struct growth *growth);

#endif
