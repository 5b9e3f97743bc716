/* What an instruction asks of each of its operands. */
#ifndef ISA_ROLES_H
#define ISA_ROLES_H

#include "isa/types.h"

enum role_kind {
    ROLE_VALUE,    /* a register, a vector of them or, unless it is written, a constant */
    ROLE_CONSTANT, /* an integer */
    ROLE_ADDRESS,
    ROLE_TUPLE,  /* [texture, {x, y}] */
    ROLE_HANDLE, /* a tensor map or, with such a type, a texture, a sampler or a surface */
    ROLE_LABEL,
    ROLE_SINK,
    ROLE_CALL, /* stands for all the operands of a call */
};

/* Each is a word of the table, in lower case. */
enum role_flag {
    ROLE_OUT = 1 << 0,
    ROLE_INOUT = 1 << 1,   /* read too; ROLE_OUT is also set */
    ROLE_WIDE = 1 << 2,    /* the register may be wider than the type */
    ROLE_SINKS = 1 << 3,   /* may be _ */
    ROLE_PAIR = 1 << 4,    /* may be followed by |p */
    ROLE_PAIRED = 1 << 5,  /* must be; ROLE_PAIR is also set */
    ROLE_NAME = 1 << 6,    /* may be a variable or a function, for its address */
    ROLE_SPECIAL = 1 << 7, /* may be a special register */
    ROLE_PIECES = 1 << 8,  /* a vector whose items together have the type's size */
    ROLE_MASK = 1 << 9,    /* its selector names any of the lanes in `selectors`, in their order */
    ROLE_MINUS = 1 << 10,  /* may be negated: -%r1 */
    ROLE_TENSOR_MEMORY = 1 << 11,
    ROLE_REGISTER = 1 << 12, /* is never a constant */
    ROLE_EXACT = 1 << 13,    /* the register is declared with this very type */
    ROLE_WINDOW = 1 << 14,   /* a name is of the opcode's state space, or shared if it has none */
    ROLE_TARGETS = 1 << 15,  /* the label is that of a .branchtargets */
    ROLE_BARE = 1 << 16,     /* a vector of one item needs no braces */
    ROLE_UNIFIED = 1 << 17,  /* the form is only for this texturing mode */
    ROLE_INDEPENDENT = 1 << 18,
    ROLE_FRACTION = 1 << 19, /* a constant is above 0, and at most 1 */
    ROLE_ELEMENT = 1 << 20,  /* an address may also be written name[index] */
};

struct role {
    enum role_kind kind;
    uint32_t flags;
    enum type type;
    uint32_t registers;       /* the types that a register may be declared with, as 1 << type */
    uint32_t lengths[2];      /* the least and most that a vector may have; 0 if it is none */
    enum space space;         /* of an address */
    struct text values;       /* that an integer may have: "4|8|16", "24..256/8"; empty for any */
    struct text selectors;    /* of bytes or halves, each digit at its highest: ".b3|.h1" */
    const struct role *items; /* of a tuple */
    uint32_t item_count;
};

bool role_allows_integer(const struct role *role, int64_t value);
bool role_allows_length(const struct role *role, uint32_t length);
/* `suffix` is the ".b2" of %r1.b2. */
bool role_allows_selector(const struct role *role, struct text suffix);

#endif
