/* The matrices of mma, wmma and wgmma: their shapes, and which lane holds which element. */
#ifndef ISA_FRAGMENTS_H
#define ISA_FRAGMENTS_H

#include "isa/opcode.h"

/* D = A * B + C, where A is m by k and B is k by n. */
enum matrix { MATRIX_A, MATRIX_B, MATRIX_C, MATRIX_D, MATRIX_COUNT };

struct matrix_product {
    uint32_t m, n, k;
    uint32_t count; /* of separate products: mma.m8n8k4 of f16 makes four */
    enum type types[MATRIX_COUNT];
    bool is_column_major[MATRIX_COUNT]; /* .col */
    bool is_wmma;
};

/* A load or a store of wmma gives its one type and layout to every matrix. */
struct matrix_product matrix_product_of(const struct opcode *opcode);

struct cell {
    uint8_t m, n, k, product; /* a matrix has two of the first three */
};

/* A warp's share of a matrix. A lane's elements are numbered from the low bits of its first
 * register. Each bit of the lane's number, and of the element's, adds its step to the cell. */
struct fragment {
    struct cell lane_steps[5], element_steps[8];
    uint32_t element_count; /* wmma repeats them, where its f16 fragments have more registers */
};

/* For wgmma, set m to 16: each warp of the group has 16 rows. wmma's layouts are those of sm_80
 * and later, which the ISA does not promise. */
struct fragment fragment_of(const struct matrix_product *product, enum matrix matrix);
struct cell fragment_cell(const struct fragment *fragment, uint32_t lane, uint32_t element);

#endif
