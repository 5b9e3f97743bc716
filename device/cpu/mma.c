/* The matrix instructions of one warp: mma, wmma and movmatrix. */
#include "device/cpu/memory.h"
#include "device/cpu/product.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

enum { MOST_ELEMENTS = MOST_LANE_ELEMENTS * WARP_SIZE };

static PREPARER(prepare_product) {
    const struct product_plan plan = product_plan_of(instruction->statement->opcode);
    instruction->detail = arena_copy(arena, &plan, 1, sizeof plan);
}

/* The operands are D, A, B and C. */
static void execute_product(struct warp *warp, const struct instruction *instruction,
                            uint32_t lanes) {
    const struct product_plan *plan = instruction->detail;
    const struct matrix_product *shape = &plan->shape;
    require_whole_warp(warp, lanes);
    uint64_t matrices[MATRIX_D][MOST_ELEMENTS];
    for (enum matrix matrix = MATRIX_A; matrix < MATRIX_D; matrix++)
        fragment_gather(warp, &plan->placements[matrix], instruction->operands[1 + matrix].slots,
                        matrices[matrix]);
    struct factor a, b;
    const uint32_t a_size = shape->m * shape->k, b_size = shape->k * STRIP;
    for (size_t strip = 0; strip < shape->count * shape->n / STRIP; strip++) {
        if (strip < shape->count)
            factor_read(&a, shape->types[MATRIX_A], matrices[MATRIX_A] + strip * a_size, a_size);
        factor_read(&b, shape->types[MATRIX_B], matrices[MATRIX_B] + strip * b_size, b_size);
        product_accumulate(instruction, plan, &a, &b, shape->m,
                           matrices[MATRIX_C] + strip * shape->m * STRIP);
    }
    fragment_scatter(warp, &plan->placements[MATRIX_D], instruction->results, matrices[MATRIX_C]);
}

/* ---- wmma.load and wmma.store ---- */

/* In memory a matrix is lines, rows or columns, that are a stride apart. */
struct transfer {
    /* An element's line, and its place in the line, are the lane's plus the element's own. */
    uint32_t lane_lines[WARP_SIZE], lane_places[WARP_SIZE];
    uint32_t element_lines[MOST_LANE_ELEMENTS], element_places[MOST_LANE_ELEMENTS];
    uint32_t element_count;
    bool is_column_major;
    uint32_t bits, line_length;
    const struct operand_slots *registers;
    const struct row_slot *address, *stride; /* the second may be NULL */
};

static void locate(const struct transfer *transfer, enum matrix matrix, struct cell cell,
                   uint32_t *line, uint32_t *place) {
    const uint32_t row = matrix == MATRIX_B ? cell.k : cell.m;
    const uint32_t column = matrix == MATRIX_A ? cell.k : cell.n;
    *line = transfer->is_column_major ? column : row;
    *place = transfer->is_column_major ? row : column;
}

static PREPARER(prepare_transfer) {
    const struct opcode *opcode = instruction->statement->opcode;
    const struct matrix_product shape = matrix_product_of(opcode);
    const enum matrix matrix = opcode_has(opcode, ".a")   ? MATRIX_A
                               : opcode_has(opcode, ".b") ? MATRIX_B
                                                          : MATRIX_C;
    const bool stores = instruction->result_count == 0;
    const uint32_t rows = matrix == MATRIX_B ? shape.k : shape.m;
    const uint32_t columns = matrix == MATRIX_A ? shape.k : shape.n;
    const struct fragment fragment = fragment_of(&shape, matrix);
    struct transfer transfer = {
        .element_count = fragment.element_count,
        .is_column_major = shape.is_column_major[matrix],
        .bits = type_bits(shape.types[matrix]),
        .line_length = shape.is_column_major[matrix] ? rows : columns,
        .registers = &instruction->operands[stores],
        .address = instruction->operands[!stores].slots,
        .stride = instruction->statement->operand_count > 2 ? instruction->operands[2].slots : NULL,
    };
    for (uint32_t i = 0; i < WARP_SIZE; i++) {
        locate(&transfer, matrix, fragment_cell(&fragment, i, 0), &transfer.lane_lines[i],
               &transfer.lane_places[i]);
        locate(&transfer, matrix, fragment_cell(&fragment, 0, i & (fragment.element_count - 1)),
               &transfer.element_lines[i], &transfer.element_places[i]);
    }
    instruction->detail = arena_copy(arena, &transfer, 1, sizeof transfer);
}

/* The ISA wants each line aligned to the fragment's size. No GPU moves more than 16 bytes at once.
 */
static void check_lines(struct warp *warp, uint32_t lane, const struct transfer *transfer,
                        uint64_t address, uint64_t stride) {
    const uint32_t size = transfer->element_count * transfer->bits / 8;
    const uint32_t alignment = size < 16 ? size : 16;
    if ((address & (alignment - 1)) || (stride * transfer->bits & (8 * alignment - 1)))
        fault_raise(warp, lane, "misaligned", "check the matrix's address and its stride",
                    "the %s of this matrix are not aligned to %" PRIu32 " bytes",
                    transfer->is_column_major ? "columns" : "rows", alignment);
}

/* Moves one piece, at bit `shift` of `values`, in every lane. */
static ALWAYS_INLINE void move_pieces(uint8_t *const *bytes, bool loads, uint32_t size,
                                      uint32_t shift, struct row *values) {
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        uint64_t piece = loads ? 0 : LONG(values) >> shift;
        memcpy(loads ? (void *)&piece : bytes[lane], loads ? (void *)bytes[lane] : &piece, size);
        if (loads)
            row_set(values, lane, LONG(values) | piece << shift);
    }
}

static void execute_transfer(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes) {
    const struct transfer *transfer = instruction->detail;
    const bool loads = instruction->result_count > 0;
    require_whole_warp(warp, lanes);
    /* Elements that follow each other in memory go a register's worth at a time. */
    const uint32_t bits = transfer->bits, register_bits = bits == 64 ? 64 : 32;
    const uint32_t last = register_bits / bits - 1;
    const uint32_t size = (transfer->element_places[last] == last ? register_bits : bits) / 8;
    struct memory_access access =
        access_of(warp, instruction->space, loads ? ACCESS_LOAD : ACCESS_STORE, size);
    uint64_t starts[WARP_SIZE], strides[WARP_SIZE];
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        const uint64_t address = slot_address(warp, transfer->address, lane);
        strides[lane] =
            transfer->stride ? slot_read(warp, transfer->stride, lane) : transfer->line_length;
        check_lines(warp, lane, transfer, address, strides[lane]);
        strides[lane] = strides[lane] * bits / 8;
        starts[lane] = address + transfer->lane_lines[lane] * strides[lane] +
                       transfer->lane_places[lane] * bits / 8;
    }
    for (uint32_t i = 0; i < transfer->registers->count; i++) {
        const struct row_slot *slot = &transfer->registers->slots[i];
        const uint32_t distinct = transfer->element_count * bits / register_bits;
        struct row values = {0};
        /* An f16 fragment has each element twice. */
        if (!loads || i >= distinct)
            slot_stage(warp, loads ? slot - distinct : slot, &values);
        for (uint32_t shift = 0; i < distinct && shift < register_bits; shift += 8 * size) {
            const uint32_t element = (i * register_bits + shift) / bits;
            const uint32_t line = transfer->element_lines[element],
                           place = transfer->element_places[element] * bits / 8;
            struct row addresses;
            uint8_t *bytes[WARP_SIZE];
            for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
                row_set(&addresses, lane, starts[lane] + line * strides[lane] + place);
            access_row(&access, &addresses, ALL_LANES, bytes);
            if (size == 4 && loads)
                move_pieces(bytes, true, 4, shift, &values);
            else if (size == 2 && loads)
                move_pieces(bytes, true, 2, shift, &values);
            else
                move_pieces(bytes, loads, size, shift, &values);
        }
        if (loads)
            slot_write_row(warp, slot, ALL_LANES, &values);
    }
}

/* ---- movmatrix: lane 4r+c holds columns 2c and 2c+1 of row r ---- */

static void execute_transpose(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes) {
    struct row staged;
    uint32_t to[WARP_SIZE];
    require_whole_warp(warp, lanes);
    const uint32_t *from = slot_stage(warp, instruction->sources, &staged)->low;
    FOR_ALL_LANES(lane) {
        const uint32_t source = lane % 4 * 8 + lane / 8, shift = lane / 4 % 2 * 16;
        to[lane] = (from[source] >> shift & UINT16_MAX) | from[source + 4] >> shift << 16;
    }
    slot_write_words(warp, instruction->results, lanes, to);
}

#define SHAPES                                                                                     \
    "m8n8k4|m8n8k16|m8n8k32|m8n8k128|m16n8k4|m16n8k8|m16n8k16|m16n8k32|m16n8k64|m16n8k128|"        \
    "m16n8k256|m16n16k8|" SET_WMMA_SHAPE
#define ELEMENTS "f16|bf16|tf32|f32|f64|s32|b1|" SET_INT8 "|" SET_INT4 "|" SET_FP8
#define MATRIX "sync [aligned] " SET_LAYOUT " " SHAPES " " ELEMENTS " "
#define PRODUCT                                                                                    \
    MATRIX SET_LAYOUT " [" SET_ROUND "] [xor|and] [popc] " ELEMENTS " [" ELEMENTS "] [" ELEMENTS "]"

const struct semantics MMA_SEMANTICS[] = {
    {"mma|wmma", "[mma] " PRODUCT, .execute = execute_product, .prepare = prepare_product},
    {"mma|wmma", "[mma] satfinite s32 " PRODUCT, .execute = execute_product,
     .prepare = prepare_product},
    {"wmma", "load|store a|b|c|d " MATRIX "[global|" SET_SHARED_CTA "]",
     .execute = execute_transfer, .prepare = prepare_transfer},
    {"movmatrix", "sync aligned m8n8 trans b16", .execute = execute_transpose},
    {0},
};
