/* Changes to a large file, kept apart from it until it is written. */
#ifndef BINARY_SPLICE_H
#define BINARY_SPLICE_H

#include "base/text.h"

/* Bytes in pieces, which are not copied. All zero is empty. */
struct rope {
    text_vector pieces;
    uint64_t size;
};

void rope_add(struct arena *arena, struct rope *rope, struct text piece);
void rope_append(struct arena *arena, struct rope *rope, const struct rope *other);
/* Adds zeros until it has `size` bytes. */
void rope_pad(struct arena *arena, struct rope *rope, uint64_t size);

/* Start as `struct splices splices = {.arena = arena}`. */
struct splices {
    struct arena *arena;
    VECTOR(struct splice {
        struct text old;
        struct rope replacement;
    }) list;
};

/* A replacement that is shorter than `old` is padded with zeros. */
void splice_rope(struct splices *splices, struct text old, struct rope replacement);
/* Overwrites the bytes at `at` with a copy of others. */
void splice_bytes(struct splices *splices, const char *at, const void *bytes, size_t size);
/* The part of the file `whole` with the splices made, which must all lie in it. False if two
 * overlap, as they can in a forged file. */
bool splices_apply(struct splices *splices, struct text whole, struct rope *result);

/* How far bytes have moved: each step is the end of a splice that grew, and all growth so far. */
struct shifts {
    VECTOR(struct shift {
        const char *from;
        uint64_t by;
    }) steps;
};

struct shifts splices_shifts(struct splices *splices);
uint64_t splices_shift_at(const struct shifts *shifts, const char *at);

#endif
