/* From a matrix instruction to its plan, and between registers and matrices. */
#include "device/cpu/product.h"

static uint16_t offset_of(const struct matrix_product *shape, bool is_interleaved,
                          enum matrix matrix, struct cell cell) {
    /* The values of k that are summed together come to lie together. */
    if (is_interleaved)
        cell.k = (uint8_t)(cell.k / 2U % 2 * shape->k / 2 + cell.k / 4U * 2 + cell.k % 2U);
    if (matrix == MATRIX_A)
        return (uint16_t)((cell.product * shape->m + cell.m) * shape->k + cell.k);
    const uint32_t rows = matrix == MATRIX_B ? shape->k : shape->m;
    const uint32_t strip = cell.product + cell.n / STRIP;
    return (uint16_t)((strip * rows + cell.m + cell.k) * STRIP + cell.n % STRIP);
}

static struct placement placement_of(const struct matrix_product *shape, bool is_interleaved,
                                     enum matrix matrix) {
    const struct fragment fragment = fragment_of(shape, matrix);
    struct placement placement = {.element_count = fragment.element_count,
                                  .bits = type_bits(shape->types[matrix])};
    FOR_ALL_LANES(lane) {
        placement.lanes[lane] =
            offset_of(shape, is_interleaved, matrix, fragment_cell(&fragment, lane, 0));
    }
    for (uint32_t i = 0; i < fragment.element_count; i++)
        placement.elements[i] =
            offset_of(shape, is_interleaved, matrix, fragment_cell(&fragment, 0, i));
    return placement;
}

/* ptxas splits some forms into several sm_90 instructions, and the rounding here follows that. */
static void plan_floats(struct product_plan *plan, enum mnemonic mnemonic) {
    const struct matrix_product *shape = &plan->shape;
    const bool is_fp8 = type_bits(shape->types[MATRIX_A]) == 8;
    plan->method = shape->types[MATRIX_A] == TYPE_F64 ? DOUBLE_CHAIN
                   : shape->count > 1                 ? FLOAT_CHAIN
                                                      : FUSED_SUM;
    plan->sum_type = shape->types[MATRIX_C] == TYPE_F32 ? TYPE_F32 : shape->types[MATRIX_D];
    plan->kept_bits = is_fp8 && mnemonic == OP_WGMMA ? 13 : 25;
    /* mma widens fp8 to f16, and multiplies the low halves of the registers, then the high. */
    plan->adds_last = is_fp8 && mnemonic == OP_MMA;
    const bool is_halved =
        plan->adds_last || (shape->is_wmma && shape->types[MATRIX_A] == TYPE_TF32);
    plan->depth = is_halved ? shape->k / 2 : shape->k;
}

struct product_plan product_plan_of(const struct opcode *opcode) {
    struct product_plan plan = {.shape = matrix_product_of(opcode), .method = INTEGER_SUM};
    struct matrix_product *shape = &plan.shape;
    if (shape->types[MATRIX_A] == TYPE_B1) {
        plan.method = BIT_COUNT;
        shape->types[MATRIX_A] = shape->types[MATRIX_B] = TYPE_U8;
        shape->k /= 8;
    } else if (type_class(shape->types[MATRIX_A]) == CLASS_FLOAT) {
        plan_floats(&plan, opcode->mnemonic);
    }
    struct matrix_product part = *shape;
    if (opcode->mnemonic == OP_WGMMA) {
        part.m /= WARPGROUP_WARPS;
        part.n = STRIP;
    }
    for (enum matrix matrix = MATRIX_A; matrix < MATRIX_COUNT; matrix++)
        plan.placements[matrix] = placement_of(&part, plan.adds_last, matrix);
    return plan;
}

static uint32_t per_register(const struct placement *placement) {
    return placement->bits < 32 ? 32 / placement->bits : 1;
}

/* Each bit of a lane's number adds its own step, so four lanes share one look at the table. */
static ALWAYS_INLINE void place_elements(uint64_t *first, const struct placement *placement,
                                         const uint64_t *elements) {
    const size_t second = placement->lanes[1], third = placement->lanes[2];
    UNROLLED for (size_t lane = 0; lane < WARP_SIZE; lane += 4) {
        uint64_t *group = first + placement->lanes[lane];
        group[0] = elements[lane];
        group[second] = elements[lane + 1];
        group[third] = elements[lane + 2];
        group[second + third] = elements[lane + 3];
    }
}

void fragment_gather(const struct warp *warp, const struct placement *placement,
                     const struct row_slot *slots, uint64_t *matrix) {
    const uint64_t mask = low_bits(placement->bits);
    for (uint32_t element = 0; element < placement->element_count;) {
        struct row values;
        slot_stage(warp, slots++, &values);
        for (uint32_t i = 0; i < per_register(placement); i++) {
            uint64_t *first = matrix + placement->elements[element++];
            uint64_t elements[WARP_SIZE];
            const uint32_t shift = i * placement->bits;
            FOR_ALL_LANES(lane) {
                elements[lane] = row_get(&values, lane) >> shift & mask;
            }
            place_elements(first, placement, elements);
        }
    }
}

void fragment_scatter(struct warp *warp, const struct placement *placement,
                      const struct row_slot *slots, const uint64_t *matrix) {
    for (uint32_t element = 0; element < placement->element_count;) {
        if (placement->bits == 32 && !slots->is_wider) {
            const uint64_t *first = matrix + placement->elements[element++];
            uint32_t *words = slot_target(warp, slots++)->low;
            FOR_ALL_LANES(lane) {
                words[lane] = (uint32_t)first[placement->lanes[lane]];
            }
            continue;
        }
        struct row values = {0};
        for (uint32_t i = 0; i < per_register(placement); i++) {
            const uint64_t *first = matrix + placement->elements[element++];
            const uint32_t shift = i * placement->bits;
            FOR_ALL_LANES(lane) {
                row_set(&values, lane,
                        row_get(&values, lane) | first[placement->lanes[lane]] << shift);
            }
        }
        slot_write_row(warp, slots++, ALL_LANES, &values);
    }
}
