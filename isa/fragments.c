#include "isa/fragments.h"

enum { LANES = 32 };

enum variant {
    PLAIN,
    WIDE,           /* wmma's m8n32k16, which is its m32n8k16 transposed */
    FOUR_BY_ROW,    /* mma.m8n8k4 of f16, with .row */
    FOUR_BY_COLUMN, /* and with .col */
};

/* What each bit of a lane's number and of an element's stands for, lowest first: "k3" is bit 3 of
 * k, and p is the product. A bit that lies outside the shape is skipped. The first row that fits
 * counts. */
static const struct layout_row {
    enum matrix matrix;
    enum variant variant;
    uint32_t bits; /* of an element; 0 for any */
    const char *lane, *element;
} LAYOUTS[] = {
    {MATRIX_A, FOUR_BY_ROW, 16, "m0 m1 p0 p1 m2", "k0 k1"},
    {MATRIX_A, FOUR_BY_COLUMN, 16, "k0 k1 p0 p1 m2", "m0 m1"},
    {MATRIX_A, PLAIN, 1, "k5 k6 m0 m1 m2", "k0 k1 k2 k3 k4 m3 k7"},
    {MATRIX_A, PLAIN, 4, "k3 k4 m0 m1 m2", "k0 k1 k2 m3 k5"},
    {MATRIX_A, PLAIN, 8, "k2 k3 m0 m1 m2", "k0 k1 m3 k4 m4"},
    {MATRIX_A, PLAIN, 16, "k1 k2 m0 m1 m2", "k0 m3 k3 m4"},
    {MATRIX_A, PLAIN, 0, "k0 k1 m0 m1 m2", "m3 k2 k3"},

    {MATRIX_B, FOUR_BY_ROW, 16, "k0 k1 p0 p1 n2", "n0 n1"},
    {MATRIX_B, FOUR_BY_COLUMN, 16, "n0 n1 p0 p1 n2", "k0 k1"},
    {MATRIX_B, WIDE, 16, "k1 k2 n0 n1 n2", "k0 n3 k3 n4"},
    {MATRIX_B, PLAIN, 1, "k5 k6 n0 n1 n2", "k0 k1 k2 k3 k4 k7"},
    {MATRIX_B, PLAIN, 4, "k3 k4 n0 n1 n2", "k0 k1 k2 k5"},
    {MATRIX_B, PLAIN, 8, "k2 k3 n0 n1 n2", "k0 k1 k4 n3 n4"},
    {MATRIX_B, PLAIN, 16, "k1 k2 n0 n1 n2", "k0 k3 n3"},
    {MATRIX_B, PLAIN, 0, "k0 k1 n0 n1 n2", "k2 k3 n3"},

    {MATRIX_C, FOUR_BY_ROW, 16, "m0 m1 p0 p1 m2", "n0 n1 n2"},
    {MATRIX_C, FOUR_BY_ROW, 32, "m0 n1 p0 p1 m2", "n0 m1 n2"},
    {MATRIX_C, WIDE, 0, "m1 m2 n0 n1 n2", "m0 n3 n4"},
    {MATRIX_C, PLAIN, 0, "n1 n2 m0 m1 m2", "n0 m3 m4 n3 n4 n5 n6 n7"},
};

/* An opcode lists its types in the order D, A, B, C, and omits those that are implied. */
static void read_types(const struct opcode *opcode, enum type types[MATRIX_COUNT]) {
    const enum type *written = opcode->types;
    const bool has_one = written[1] == TYPE_NONE, has_two = written[2] == TYPE_NONE;
    types[MATRIX_D] = written[0];
    types[MATRIX_A] = has_one ? written[0] : has_two ? TYPE_F16 : written[1];
    types[MATRIX_B] = has_two ? types[MATRIX_A] : written[2];
    types[MATRIX_C] = has_two ? written[!has_one] : written[written[3] != TYPE_NONE ? 3 : 0];
}

struct matrix_product matrix_product_of(const struct opcode *opcode) {
    struct matrix_product product = {.m = opcode_number(opcode, 'm'),
                                     .n = opcode_number(opcode, 'n'),
                                     .k = opcode_number(opcode, 'k'),
                                     .is_wmma = opcode->mnemonic == OP_WMMA};
    read_types(opcode, product.types);
    product.count = product.k == 4 && product.types[MATRIX_A] == TYPE_F16 ? 4 : 1;
    enum matrix next = MATRIX_A;
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        if (!modifier_is_in(opcode->modifiers[i], SET_LAYOUT))
            continue;
        for (enum matrix matrix = next++; matrix < MATRIX_COUNT; matrix++)
            product.is_column_major[matrix] = text_is(opcode->modifiers[i], ".col");
    }
    return product;
}

static const struct layout_row *find_layout(const struct matrix_product *product,
                                            enum matrix matrix) {
    const uint32_t bits = type_bits(product->types[matrix]);
    enum variant variant = product->is_wmma && product->n == 32 ? WIDE : PLAIN;
    if (product->count > 1)
        variant =
            matrix < MATRIX_C && product->is_column_major[matrix] ? FOUR_BY_COLUMN : FOUR_BY_ROW;
    const struct layout_row *row = LAYOUTS;
    while (row->matrix != (matrix == MATRIX_D ? MATRIX_C : matrix) ||
           (row->variant != variant && row->variant != PLAIN) || (row->bits && row->bits != bits))
        row++;
    return row;
}

static void read_steps(const struct matrix_product *product, const char *words,
                       struct cell *steps) {
    for (struct text rest = text_of(words); rest.size > 0;) {
        const char *word = text_split(&rest, ' ').data;
        const uint8_t step = (uint8_t)(1U << (word[1] - '0'));
        const struct cell cell = {word[0] == 'm' ? step : 0, word[0] == 'n' ? step : 0,
                                  word[0] == 'k' ? step : 0, word[0] == 'p' ? step : 0};
        if (cell.m < product->m && cell.n < product->n && cell.k < product->k)
            *steps++ = cell;
    }
}

struct fragment fragment_of(const struct matrix_product *product, enum matrix matrix) {
    const uint32_t rows = matrix == MATRIX_B ? product->k : product->m;
    const uint32_t columns = matrix == MATRIX_A ? product->k : product->n;
    const struct layout_row *row = find_layout(product, matrix);
    struct fragment fragment = {.element_count = product->count * rows * columns / LANES};
    read_steps(product, row->lane, fragment.lane_steps);
    read_steps(product, row->element, fragment.element_steps);
    return fragment;
}

static void add_steps(struct cell *cell, const struct cell *steps, uint32_t number) {
    for (; number; number >>= 1, steps++)
        if (number & 1)
            *cell = (struct cell){cell->m | steps->m, cell->n | steps->n, cell->k | steps->k,
                                  cell->product | steps->product};
}

struct cell fragment_cell(const struct fragment *fragment, uint32_t lane, uint32_t element) {
    struct cell cell = {0};
    add_steps(&cell, fragment->lane_steps, lane);
    add_steps(&cell, fragment->element_steps, element);
    return cell;
}
