/* The syntax of --arg, --bind and --expect. Nothing here opens a file or allocates more than a
 * small multiple of the text's size. Errors are usage errors, and their messages start with
 * `label`. */
#ifndef COMMANDS_RUN_ARGUMENT_H
#define COMMANDS_RUN_ARGUMENT_H

#include "base/job.h"
#include "ir/layout.h"

#define LIMIT_BUFFER_BYTES (UINT64_C(1) << 32)
#define LIMIT_AGGREGATE_DEPTH 16

enum argument_kind {
    ARGUMENT_SCALAR,
    ARGUMENT_AGGREGATE,
    ARGUMENT_BYTES,
    ARGUMENT_BUFFER,
    ARGUMENT_SHARED, /* `count` bytes of shared memory */
    ARGUMENT_ALIAS,  /* points `count` bytes into the buffer named `aliased` */
};

enum fill {
    FILL_ZERO,
    FILL_IOTA,
    FILL_RANDOM,
    FILL_NORMAL,
    FILL_RANDINT,
    FILL_VALUES,
    FILL_FILE,
    FILL_AGGREGATE, /* &{...}: `count` bytes */
};

/* A scalar or a pointer in an aggregate, however deep in its braces. */
struct member {
    const char *path; /* ".1.0" for the first member of the second */
    size_t offset;
    enum type type;
    struct argument *target; /* the buffer that it points to, or NULL */
};

struct argument {
    const char *label; /* "argument 1", "argument 1.0", or "'table'" */
    const char *text;
    enum argument_kind kind;
    struct text bytes; /* of an aggregate, without its tail padding; of FILL_VALUES, the values */
    size_t alignment;  /* of an aggregate */
    VECTOR(struct member) members;
    const char *aliased;
    const char *path; /* of ARGUMENT_BYTES and FILL_FILE; the caller reads it into `bytes` */
    /* Of a buffer. For @FILE.npy alone, the caller takes the type and the count from the file. */
    enum type type;
    size_t count;
    enum fill fill;
    uint64_t low, span; /* of FILL_RANDINT: the least value, and how many there are */
    struct text shape;  /* that a .npy file gave, such as "(2, 3)" */
};

/* A pointer in an aggregate takes `address_bytes`. */
bool argument_parse(struct job *job, const char *label, const char *text, uint32_t address_bytes,
                    struct argument *argument);
/* "V,V,..." as elements of that type. */
bool argument_parse_values(struct job *job, const char *label, enum type type, struct text list,
                           struct text *bytes);
/* Checks that the argument suits the parameter, which is declared at `place`. Unless it is an
 * address, also writes it to `slot`, which is parameter->size zeroed bytes. */
bool argument_pass(struct job *job, const struct argument *argument,
                   const struct parameter *parameter, struct place place, uint32_t address_bytes,
                   uint8_t *slot);

#endif
