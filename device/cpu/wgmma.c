/* wgmma.mma_async, which completes at once. Each of the four warps has 16 rows of A and of D. */
#include "device/cpu/product.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

enum {
    ROWS = 64,
    WARP_ROWS = ROWS / WARPGROUP_WARPS,
    CHUNK_BYTES = 16, /* what a swizzle moves as one */
};

/* A or B in shared memory. Its lines, the rows of A or the columns of B, come in groups of eight.
 */
struct descriptor {
    uint32_t start, leading, stride; /* in bytes */
    uint32_t base;                   /* where the swizzle's pattern starts, in 128 bytes */
    uint32_t width;                  /* of the swizzle in bytes; CHUNK_BYTES for none */
    uint32_t element_size;
    bool is_transposed; /* a chunk runs across the lines, not along k */
};

struct warpgroup_product {
    struct product_plan plan;
    bool has_a_in_registers;
    uint64_t signs[2]; /* the bit to flip in each element of A and of B, or 0 */
    bool is_transposed[2];
};

/* The operands are D, A, B, whether to add D, then any signs and any transpositions. */
static PREPARER(prepare_product) {
    const struct statement *statement = instruction->statement;
    struct warpgroup_product *product = NEW(arena, struct warpgroup_product);
    product->plan = product_plan_of(statement->opcode);
    product->has_a_in_registers = instruction->operands[1].count > 1;
    uint32_t next = 4;
    for (enum matrix matrix = MATRIX_A; matrix <= MATRIX_B && next < statement->operand_count;
         matrix++)
        if (instruction->operands[next++].slots->addend != 1)
            product->signs[matrix] = top_bit(product->plan.placements[matrix].bits);
    for (size_t i = product->has_a_in_registers; i <= MATRIX_B && next < statement->operand_count;
         i++)
        product->is_transposed[i] = instruction->operands[next++].slots->addend;
    instruction->detail = product;
}

static struct descriptor descriptor_of(const struct warp *warp,
                                       const struct instruction *instruction, enum matrix matrix) {
    static const uint32_t WIDTHS[] = {CHUNK_BYTES, 128, 64, 32};
    const struct warpgroup_product *product = instruction->detail;
    const uint64_t bits = slot_read(warp, instruction->operands[1 + matrix].slots, 0);
    return (struct descriptor){.start = (uint32_t)(bits & 0x3fff) << 4,
                               .leading = (uint32_t)(bits >> 16 & 0x3fff) << 4,
                               .stride = (uint32_t)(bits >> 32 & 0x3fff) << 4,
                               .base = bits >> 49 & 7,
                               .width = WIDTHS[bits >> 62],
                               .element_size = product->plan.placements[matrix].bits / 8,
                               .is_transposed = product->is_transposed[matrix]};
}

/* Of the chunk that starts at that line and that k. */
static uint32_t chunk_address(const struct descriptor *from, uint32_t line, uint32_t k) {
    const uint32_t along = (from->is_transposed ? line : k) * from->element_size;
    const uint32_t across = from->is_transposed ? k : line;
    const bool swaps = from->is_transposed && from->width == CHUNK_BYTES;
    const uint32_t address = from->start + along % from->width + across % 8 * from->width +
                             along / from->width * (swaps ? from->stride : from->leading) +
                             across / 8 * (swaps ? from->leading : from->stride);
    const uint32_t pattern = ((address >> 7) - from->base) & (from->width / CHUNK_BYTES - 1);
    return (address ^ pattern << 4) & 0x3ffff;
}

/* Where lines go in an array: element k of line i at i * line_step + k * k_step. */
struct lines {
    uint32_t first, count, depth;
    size_t line_step, k_step;
};

/* The product is computed at once, but under --races its operands count as read until the wait. */
static void read_lines(struct warp *warp, const struct descriptor *from, struct lines lines,
                       uint64_t *elements) {
    const uint32_t size = from->element_size, per_chunk = CHUNK_BYTES / size;
    const size_t step = from->is_transposed ? lines.line_step : lines.k_step;
    struct memory_access access = access_of(warp, SPACE_SHARED, ACCESS_LOAD, CHUNK_BYTES);
    access.stage = STAGE_MATRIX_OPERAND;
    access.completion = order_products(warp);
    for (uint32_t i = 0; i < lines.count; i += from->is_transposed ? per_chunk : 1) {
        for (uint32_t k = 0; k < lines.depth; k += from->is_transposed ? 1 : per_chunk) {
            const uint8_t *bytes = access_bytes(&access, 0,
                                                block_shared_base(warp->block) +
                                                    chunk_address(from, lines.first + i, k));
            uint64_t *to = elements + i * lines.line_step + k * lines.k_step;
            for (size_t j = 0; j < per_chunk; j++)
                to[j * step] = size == 1   ? bytes[j]
                               : size == 2 ? scalar_at(bytes + 2 * j, 2)
                                           : scalar_at(bytes + 4 * j, 4);
        }
    }
}

static void read_factor(const struct warpgroup_product *product, enum matrix matrix, uint64_t *bits,
                        uint32_t count, struct factor *factor) {
    for (uint32_t i = 0; product->signs[matrix] && i < count; i++)
        bits[i] ^= product->signs[matrix];
    factor_read(factor, product->plan.shape.types[matrix], bits, count);
}

static void read_a(struct warp *warps, const struct instruction *instruction, uint64_t *bits) {
    const struct warpgroup_product *product = instruction->detail;
    const uint32_t depth = product->plan.shape.k;
    for (uint32_t i = 0; i < WARPGROUP_WARPS; i++, bits += (size_t)WARP_ROWS * depth) {
        if (product->has_a_in_registers) {
            fragment_gather(&warps[i], &product->plan.placements[MATRIX_A],
                            instruction->operands[1].slots, bits);
        } else {
            const struct descriptor from = descriptor_of(&warps[i], instruction, MATRIX_A);
            read_lines(&warps[i], &from, (struct lines){i * WARP_ROWS, WARP_ROWS, depth, depth, 1},
                       bits);
        }
    }
}

static void accumulate_strip(struct warp *warps, const struct instruction *instruction,
                             const struct factor *a, const struct factor *b, size_t strip) {
    const struct product_plan *plan =
        &((const struct warpgroup_product *)instruction->detail)->plan;
    const struct placement *placement = &plan->placements[MATRIX_D];
    const struct row_slot *slots =
        instruction->results + strip * placement->element_count * placement->bits / 32;
    uint64_t sums[WARPGROUP_WARPS * WARP_ROWS * STRIP] = {0};
    for (size_t i = 0; i < WARPGROUP_WARPS; i++)
        if (slot_read(&warps[i], instruction->operands[3].slots, 0))
            fragment_gather(&warps[i], placement, slots, sums + i * WARP_ROWS * STRIP);
    product_accumulate(instruction, plan, a, b, ROWS, sums);
    for (size_t i = 0; i < WARPGROUP_WARPS; i++)
        fragment_scatter(&warps[i], placement, slots, sums + i * WARP_ROWS * STRIP);
}

static void execute_product(struct warp *warp, const struct instruction *instruction,
                            uint32_t lanes) {
    struct warp *warps = warpgroup_gather(warp, instruction, lanes);
    if (!warps)
        return;
    const struct warpgroup_product *product = instruction->detail;
    const uint32_t depth = product->plan.shape.k;
    uint64_t a_bits[MOST_A_ELEMENTS], b_bits[MOST_DEPTH * STRIP];
    struct factor a, b;
    read_a(warps, instruction, a_bits);
    read_factor(product, MATRIX_A, a_bits, ROWS * depth, &a);
    const struct descriptor from = descriptor_of(warp, instruction, MATRIX_B);
    for (uint32_t column = 0; column < product->plan.shape.n; column += STRIP) {
        read_lines(warp, &from, (struct lines){column, STRIP, depth, 1, STRIP}, b_bits);
        read_factor(product, MATRIX_B, b_bits, depth * STRIP, &b);
        accumulate_strip(warps, instruction, &a, &b, column / STRIP);
    }
}

#define FACTOR "f16|bf16|tf32|b1|" SET_INT8 "|" SET_FP8

const struct semantics WGMMA_SEMANTICS[] = {
    {"wgmma",
     "mma_async sync aligned " SET_K8 "|" SET_K16 "|" SET_K32 "|" SET_K256
     " [satfinite] [and] [popc] "
     "f16|f32|s32 " FACTOR " " FACTOR,
     .execute = execute_product, .prepare = prepare_product},
    {0},
};
