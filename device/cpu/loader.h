/* What the parts of the loader share. Only what the kernel can reach is loaded. */
#ifndef DEVICE_CPU_LOADER_H
#define DEVICE_CPU_LOADER_H

#include "analysis/cfg.h"
#include "device/cpu/module.h"
#include "device/cpu/semantics.h"

/* Where the symbols of one body were put; 0 for one that has no place yet, else the address + 1. */
struct body_places {
    const struct body *body;
    uint64_t *places;
    struct routine *routine; /* NULL at the top level */
};

struct pending_initializer {
    const struct body *body;
    const struct variable *variable;
    uint8_t *bytes;
};

/* An opcode, matched once for all its instructions. */
struct matched {
    const struct semantics *semantics;
    struct instruction instruction;
};

struct code_loader {
    struct job *job;
    struct arena *arena;
    struct cpu_module *owner;
    const struct module *module;
    struct kernel_variant variant;
    struct device_code *program; /* NULL if only a variable is loaded */
    struct body_places top;
    bool *uses_reserved;       /* set once the code names the reserved shared memory */
    uint64_t reserved_address; /* 0 if that was not set before this load */
    bool names_callee;         /* a function's name is being decoded for a direct call */
    VECTOR(struct pending_initializer) initializers;
    struct table spellings;
    VECTOR(struct matched) matches;
    struct table constants; /* by value, the indices of rows that have it in every lane */
    VECTOR(const struct row *) constant_rows;
    uint32_t next_rank;
    uint32_t next_recent;
};

/* Decodes one function. */
struct decoder {
    struct code_loader *loader;
    const struct body_places *scope;
    uint32_t *register_rows; /* by register of the body; 0 if it has none yet */
    uint32_t *symbol_rows;   /* by symbol, for registers that are declared singly */
    struct instruction *instruction;
    VECTOR(struct row_slot) slots; /* of that instruction so far */
    bool keeps_parts;              /* its semantics handle %r1.b2 and -%r1 themselves */
};

/* The address of a variable or function in its own space, placing it on first use. That of a
 * variable in a frame counts from the frame's start. `use` is where an error points. */
uint64_t loader_address(struct code_loader *loader, const struct body_places *scope,
                        const struct symbol *symbol, struct span use);
/* The shared memory that a GPU sets aside for libraries such as cooperative groups. */
#define RESERVED_SHARED_BYTES 1024
/* Gives the slot the row of a special register. The second is false if it is not implemented. */
void special_place(struct code_loader *loader, struct special_use use, struct row_slot *slot);
bool special_decode(struct decoder *decoder, const struct operand *operand, uint32_t axis,
                    struct row_slot *slot);
bool variable_is_in_frame(const struct body_places *scope, const struct symbol *symbol);
void decode_routine(struct code_loader *loader, const struct body_places *scope);
/* Once all routines are decoded, sets `has_dynamic_stack`, and then their frames on a GPU. */
void stack_size_frames(struct code_loader *loader);
/* Gives each statement its place, from 0, in the order in which diverged lanes should run. */
void rank_statements(struct arena *arena, const struct body *body, const struct cfg *cfg,
                     uint32_t *ranks);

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
