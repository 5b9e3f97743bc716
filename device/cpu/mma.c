/* The matrix instructions of one warp: mma, wmma and movmatrix. */
#include "device/cpu/memory.h"
#include "device/cpu/product.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

enum { MOST_ELEMENTS = MOST_LANE_ELEMENTS * WARP_SIZE };

static void prepare_product(struct arena *arena, const struct body *body,
                            struct instruction *instruction) {
    (void)body;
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
    struct fragment fragment;
    enum matrix matrix;
    bool is_column_major;
    uint32_t bits, line_length;
    const struct operand_slots *registers;
    const struct row_slot *address, *stride; /* the second may be NULL */
};

static void prepare_transfer(struct arena *arena, const struct body *body,
                             struct instruction *instruction) {
    (void)body;
    const struct opcode *opcode = instruction->statement->opcode;
    const struct matrix_product shape = matrix_product_of(opcode);
    const enum matrix matrix = opcode_has(opcode, ".a")   ? MATRIX_A
                               : opcode_has(opcode, ".b") ? MATRIX_B
                                                          : MATRIX_C;
    const bool stores = instruction->result_count == 0;
    const uint32_t rows = matrix == MATRIX_B ? shape.k : shape.m;
    const uint32_t columns = matrix == MATRIX_A ? shape.k : shape.n;
    const struct transfer transfer = {
        .fragment = fragment_of(&shape, matrix),
        .matrix = matrix,
        .is_column_major = shape.is_column_major[matrix],
        .bits = type_bits(shape.types[matrix]),
        .line_length = shape.is_column_major[matrix] ? rows : columns,
        .registers = &instruction->operands[stores],
        .address = instruction->operands[!stores].slots,
        .stride = instruction->statement->operand_count > 2 ? instruction->operands[2].slots : NULL,
    };
    instruction->detail = arena_copy(arena, &transfer, 1, sizeof transfer);
}

/* In bytes from the matrix's start. */
static uint64_t element_offset(const struct transfer *transfer, uint32_t lane, uint32_t element,
                               uint64_t stride) {
    const struct cell cell =
        fragment_cell(&transfer->fragment, lane, element & (transfer->fragment.element_count - 1));
    const uint64_t row = transfer->matrix == MATRIX_B ? cell.k : cell.m;
    const uint64_t column = transfer->matrix == MATRIX_A ? cell.k : cell.n;
    return (transfer->is_column_major ? column * stride + row : row * stride + column) *
           transfer->bits / 8;
}

/* The ISA wants each line aligned to the fragment's size. No GPU moves more than 16 bytes at once.
 */
static void check_lines(struct warp *warp, uint32_t lane, const struct transfer *transfer,
                        uint64_t address, uint64_t stride) {
    const uint32_t size = transfer->fragment.element_count * transfer->bits / 8;
    const uint32_t alignment = size < 16 ? size : 16;
    if (address % alignment || stride * transfer->bits % (UINT64_C(8) * alignment))
        fault(warp, lane, "misaligned", "check the matrix's address and its stride",
              "the %s of this matrix are not aligned to %" PRIu32 " bytes",
              transfer->is_column_major ? "columns" : "rows", alignment);
}

static void transfer_lane(struct memory_access *access, const struct transfer *transfer,
                          uint32_t lane) {
    struct warp *warp = access->warp;
    const uint64_t address = slot_address(warp, transfer->address, lane);
    const uint64_t stride =
        transfer->stride ? slot_read(warp, transfer->stride, lane) : transfer->line_length;
    const uint32_t piece_bits = 8 * (uint32_t)access->size,
                   register_bits = piece_bits == 64 ? 64 : 32;
    check_lines(warp, lane, transfer, address, stride);
    for (uint32_t i = 0; i < transfer->registers->count; i++) {
        const struct row_slot *slot = &transfer->registers->slots[i];
        uint64_t value = access->kind == ACCESS_STORE ? slot_read(warp, slot, lane) : 0;
        for (uint32_t shift = 0; shift < register_bits; shift += piece_bits) {
            const uint32_t element = (i * register_bits + shift) / transfer->bits;
            uint8_t *bytes = access_bytes(
                access, lane, address + element_offset(transfer, lane, element, stride));
            if (access->kind == ACCESS_STORE)
                little_endian_store(bytes, access->size, value >> shift);
            else
                value |= scalar_at(bytes, access->size) << shift;
        }
        if (access->kind == ACCESS_LOAD)
            slot_write(warp, slot, lane, value);
    }
}

static void execute_transfer(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes) {
    const struct transfer *transfer = instruction->detail;
    require_whole_warp(warp, lanes);
    /* Elements of less than a byte lie together, a register's worth at a time. */
    struct memory_access access =
        access_of(warp, instruction->space, instruction->result_count ? ACCESS_LOAD : ACCESS_STORE,
                  transfer->bits < 8 ? 4 : transfer->bits / 8);
    FOR_ALL_LANES(lane) {
        transfer_lane(&access, transfer, lane);
    }
}

/* ---- movmatrix: lane 4r+c holds columns 2c and 2c+1 of row r ---- */

static void execute_transpose(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes) {
    uint32_t from[WARP_SIZE], to[WARP_SIZE];
    require_whole_warp(warp, lanes);
    slot_read_words(warp, instruction->sources, from);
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
