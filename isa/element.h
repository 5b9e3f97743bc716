/* The scalars of buffers, arguments and initializers: their text, their bits and their equality. */
#ifndef ISA_ELEMENT_H
#define ISA_ELEMENT_H

#include "isa/types.h"

#define ELEMENT_TYPE_NAMES "u8 u16 u32 u64 s8 s16 s32 s64 b8 b16 b32 b64 e4m3 e5m2 f16 bf16 f32 f64"

/* TYPE_NONE unless the name is one of ELEMENT_TYPE_NAMES. */
enum type element_type_named(struct text name);
/* "u32", without the dot. */
const char *element_type_name(enum type type);

enum element_fault { ELEMENT_OK, ELEMENT_MALFORMED, ELEMENT_OUT_OF_RANGE };

/* A .b type takes any integer that fits, or a float of its width. */
enum element_fault element_parse(enum type type, struct text text, uint64_t *bits);
/* Writes text that element_parse turns into the same bits, but for a NaN's payload. */
void element_print(struct builder *out, enum type type, uint64_t bits);

/* Integers wrap, and floats round. */
uint64_t element_from_integer(enum type type, int64_t value);
/* These two are for floats. */
uint64_t element_from_real(enum type type, double value);
double element_real(enum type type, uint64_t bits);
/* Integers take their whole range, and floats lie in [0, 1). */
uint64_t element_from_random(enum type type, uint64_t random);

/* The largest error allowed is absolute + relative * max(floor, |wanted|). */
struct tolerance {
    double absolute, relative, floor;
};

/* Any NaN equals any other. `tolerance` concerns only floats; if it is NULL, the bits decide. */
bool element_agrees(enum type type, uint64_t found, uint64_t wanted,
                    const struct tolerance *tolerance);

/* Devices are little-endian. */
uint64_t element_load(enum type type, const void *elements, size_t index);
void element_store(enum type type, void *elements, size_t index, uint64_t bits);

#endif
