/* The matrix instructions of one warp: mma and wmma. */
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
    barriers_require_whole_warp(warp, lanes);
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
struct position {
    uint32_t line, place;
};

struct transfer {
    /* An element's position is that of its lane plus its own. */
    struct position lanes[WARP_SIZE], elements[MOST_LANE_ELEMENTS];
    uint32_t element_count, bits, line_length;
    bool is_column_major;
};

static struct position position_of(enum matrix matrix, bool is_column_major, struct cell cell) {
    const uint32_t row = matrix == MATRIX_B ? cell.k : cell.m;
    const uint32_t column = matrix == MATRIX_A ? cell.k : cell.n;
    return is_column_major ? (struct position){column, row} : (struct position){row, column};
}

static PREPARER(prepare_transfer) {
    const struct opcode *opcode = instruction->statement->opcode;
    const struct matrix_product shape = matrix_product_of(opcode);
    const enum matrix matrix = opcode_has(opcode, ".a")   ? MATRIX_A
                               : opcode_has(opcode, ".b") ? MATRIX_B
                                                          : MATRIX_C;
    const struct fragment fragment = fragment_of(&shape, matrix);
    const bool by_columns = shape.is_column_major[matrix];
    const struct cell beyond = {(uint8_t)shape.m, (uint8_t)shape.n, (uint8_t)shape.k, 0};
    struct transfer transfer = {.element_count = fragment.element_count,
                                .bits = type_bits(shape.types[matrix]),
                                .line_length = position_of(matrix, by_columns, beyond).place,
                                .is_column_major = by_columns};
    for (uint32_t i = 0; i < WARP_SIZE; i++) {
        transfer.lanes[i] = position_of(matrix, by_columns, fragment_cell(&fragment, i, 0));
        transfer.elements[i] = position_of(matrix, by_columns,
                                           fragment_cell(&fragment, 0, i % fragment.element_count));
    }
    instruction->detail = arena_copy(arena, &transfer, 1, sizeof transfer);
}

/* Gives each lane the address of its first element, and its stride in bytes. The ISA wants each
 * line aligned to the fragment's size, but no GPU moves more than 16 bytes at once. */
static void locate_lanes(struct warp *warp, const struct instruction *instruction, uint64_t *starts,
                         uint64_t *strides) {
    const struct transfer *transfer = instruction->detail;
    const uint32_t bits = transfer->bits, size = transfer->element_count * bits / 8;
    const uint32_t alignment = size < 16 ? size : 16;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        const uint64_t address = slot_address(warp, instruction->sources, lane);
        const uint64_t stride = instruction->statement->operand_count > 2
                                    ? slot_read(warp, instruction->operands[2].slots, lane)
                                    : transfer->line_length;
        if ((address & (alignment - 1)) || (stride * bits & (8 * alignment - 1)))
            fault_raise(warp, lane, "misaligned", "check the matrix's address and its stride",
                        "the %s of this matrix are not aligned to %" PRIu32 " bytes",
                        transfer->is_column_major ? "columns" : "rows", alignment);
        strides[lane] = stride * bits / 8;
        starts[lane] = address + transfer->lanes[lane].line * strides[lane] +
                       transfer->lanes[lane].place * bits / 8;
    }
}

static void execute_transfer(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes) {
    const struct transfer *transfer = instruction->detail;
    const bool loads = instruction->result_count > 0;
    const struct operand_slots registers = instruction->operands[!loads];
    barriers_require_whole_warp(warp, lanes);
    /* Elements that follow each other in memory go a register's worth at a time. */
    const uint32_t bits = transfer->bits, register_bits = bits == 64 ? 64 : 32;
    const uint32_t last = register_bits / bits - 1;
    const uint32_t size = (transfer->elements[last].place == last ? register_bits : bits) / 8;
    const uint32_t distinct = transfer->element_count * bits / register_bits;
    struct memory_access access =
        access_of(warp, instruction->space, loads ? ACCESS_LOAD : ACCESS_STORE, size);
    uint64_t starts[WARP_SIZE], strides[WARP_SIZE];
    locate_lanes(warp, instruction, starts, strides);
    for (uint32_t i = 0; i < registers.count; i++) {
        struct row values = {0}, addresses;
        /* An f16 fragment has each element twice. */
        if (!loads || i >= distinct)
            slot_stage(warp, &registers.slots[loads ? i - distinct : i], &values);
        for (uint32_t shift = 0; i < distinct && shift < register_bits; shift += 8 * size) {
            const struct position at = transfer->elements[(i * register_bits + shift) / bits];
            uint8_t *bytes[WARP_SIZE];
            for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
                row_set(&addresses, lane,
                        starts[lane] + at.line * strides[lane] + at.place * bits / 8);
            access_row(&access, &addresses, ALL_LANES, bytes);
            for (uint32_t lane = 0; loads && lane < WARP_SIZE; lane++)
                row_set(&values, lane, LONG(&values) | scalar_at(bytes[lane], size) << shift);
            for (uint32_t lane = 0; !loads && lane < WARP_SIZE; lane++)
                copy_scalar(bytes[lane], &(uint64_t){LONG(&values) >> shift}, size);
        }
        if (loads)
            slot_write_row(warp, &registers.slots[i], ALL_LANES, &values);
    }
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
    {0},
};
