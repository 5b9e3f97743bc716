/* What the parts of program_load share. Only what the kernel can reach is loaded. */
#ifndef DEVICE_CPU_LOADER_H
#define DEVICE_CPU_LOADER_H

#include "device/cpu/semantics.h"

/* Where the symbols of one body were put; 0 for one that has no place yet, else the address + 1. */
struct body_places {
    const struct body *body;
    uint64_t *places;
    struct routine *routine; /* NULL at the top level */
};

struct pending_initializer {
    const struct body_places *scope;
    const struct variable *variable;
    uint8_t *bytes;
};

/* An opcode, matched once for all its instructions. */
struct matched {
    const struct semantics *semantics;
    struct instruction instruction;
};

/* Where ptxas puts the kernel's shared variables. Only the low bits of an offset are used here. */
struct shared_variable {
    const struct symbol *symbol;
    uint64_t order, offset;
};

struct shared_layout {
    VECTOR(struct shared_variable) variables;
    uint64_t static_size, dynamic_alignment;
    bool is_known; /* it takes one load to find the variables, and another to use their offsets */
    bool is_needed;
};

struct code_loader {
    struct job *job;
    struct arena *arena;
    const struct launch *launch;
    struct device_code *program;
    struct body_places top;
    uint8_t *parameters; /* the launch's, with its shared pointers */
    struct shared_layout *shared;
    uint64_t dynamic_shared, reserved_shared; /* places, as in a scope */
    VECTOR(struct pending_initializer) initializers;
    struct table spellings;
    VECTOR(struct matched) matches;
    uint32_t next_rank;
};

/* Decodes one function. */
struct decoder {
    struct code_loader *loader;
    const struct body_places *scope;
    uint32_t *register_rows; /* by register of the body; 0 if it has none yet */
    uint32_t *symbol_rows;   /* by symbol, for registers that are declared singly */
    struct instruction *instruction;
    VECTOR(struct row_slot) slots; /* of that instruction so far */
    bool keeps_parts;              /* its row sees to %r1.b2 and -%r1 */
};

/* The address of a variable or function in its own space, placing it on first use. That of a
 * variable in a frame counts from the frame's start. `use` is where an error points. */
uint64_t loader_address(struct code_loader *loader, const struct body_places *scope,
                        const struct symbol *symbol, struct span use);
/* The shared memory that a GPU sets aside for libraries such as cooperative groups. */
#define RESERVED_SHARED_BYTES 1024
uint64_t loader_reserved_shared(struct code_loader *loader);
bool lives_in_frame(const struct body_places *scope, const struct symbol *symbol);
void decode_routine(struct code_loader *loader, const struct body_places *scope);
/* Gives each statement its place, from 0, in the order in which diverged lanes should run. */
void rank_statements(struct arena *arena, const struct body *body, uint32_t *ranks);

/* Each adds slots to the decoder, or else sets the instruction's problem. */
void decode_value(struct decoder *decoder, const struct operand *operand, enum type type);
void decode_pieces(struct decoder *decoder, const struct operand *operand, enum type type,
                   uint32_t vector_length, bool any_split);
void decode_address(struct decoder *decoder, const struct operand *operand, enum space space);
void decode_problem(struct decoder *decoder, const struct operand *operand);
/* A parameter or result of the function itself, and an operand of a call. */
struct passed decode_formal(struct decoder *decoder, const struct symbol *symbol);
struct passed decode_actual(struct decoder *decoder, const struct operand *operand, enum type type);

#endif
