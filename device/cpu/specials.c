/* Special registers. A kernel is decoded once for all its launches, so those that describe the
 * launch or the block are rows, which are filled when a block starts. */
#include "device/cpu/loader.h"
#include "device/cpu/machine.h"

/* Cooperative groups find the workspace of a grid barrier in these two %envreg. */
enum { ENVREG_WORKSPACE_HIGH = 1, ENVREG_WORKSPACE_LOW = 2 };

uint32_t special_uniform_row(struct code_loader *loader, enum special special, uint32_t part) {
    struct device_code *program = loader->program;
    uint32_t i = 0;
    while (i < program->uniforms.count && (program->uniforms.items[i].special != special ||
                                           program->uniforms.items[i].part != part))
        i++;
    if (i == program->uniforms.count)
        VECTOR_PUSH(loader->arena, &program->uniforms, (struct uniform_special){special, part});
    return ROW_FIRST_UNIFORM + i;
}

static uint32_t envreg_number(const struct decoder *decoder, const struct operand *operand) {
    const struct text name = module_text(decoder->loader->module, operand_span(operand));
    return text_is(name, "%envreg1")   ? ENVREG_WORKSPACE_HIGH
           : text_is(name, "%envreg2") ? ENVREG_WORKSPACE_LOW
                                       : 0;
}

bool special_locate(struct decoder *decoder, const struct operand *operand, uint32_t axis,
                    uint32_t *row, uint64_t *addend) {
    static const struct {
        enum special special;
        enum fixed_row row;
        uint32_t constant;
    } FIXED[] = {
        {SPECIAL_TID, ROW_TID, 0},
        {SPECIAL_LANEID, ROW_LANEID, 0},
        {SPECIAL_WARPID, ROW_WARPID, 0},
        {SPECIAL_LANEMASK_EQ, ROW_LANEMASK_EQ, 0},
        {SPECIAL_LANEMASK_LE, ROW_LANEMASK_LE, 0},
        {SPECIAL_LANEMASK_LT, ROW_LANEMASK_LT, 0},
        {SPECIAL_LANEMASK_GE, ROW_LANEMASK_GE, 0},
        {SPECIAL_LANEMASK_GT, ROW_LANEMASK_GT, 0},
        {SPECIAL_CLOCK, ROW_CLOCK, 0},
        {SPECIAL_CLOCK64, ROW_CLOCK, 0},
        {SPECIAL_CLOCK_HI, ROW_CLOCK_HI, 0},
        {SPECIAL_GLOBALTIMER, ROW_CLOCK, 0},
        {SPECIAL_GLOBALTIMER_LO, ROW_CLOCK, 0},
        {SPECIAL_GLOBALTIMER_HI, ROW_CLOCK_HI, 0},
        {SPECIAL_NWARPID, ROW_ZERO, 64},
        {SPECIAL_SMID, ROW_ZERO, 0},
        {SPECIAL_CURRENT_GRAPH_EXEC, ROW_ZERO, 0},
        {SPECIAL_RESERVED_SMEM_OFFSET_CAP, ROW_ZERO, RESERVED_SHARED_BYTES},
    };
    struct code_loader *loader = decoder->loader;
    const enum special special = (enum special)operand->value;
    const bool has_axes = special_facts(special)->length > 1;
    *row = ROW_ZERO;
    *addend = 0;
    if (has_axes && axis >= 3)
        return axis != NO_INDEX;
    axis = has_axes ? axis : 0;
    for (size_t i = 0; i < COUNT_OF(FIXED); i++) {
        if (FIXED[i].special != special)
            continue;
        if (FIXED[i].row == ROW_CLOCK || FIXED[i].row == ROW_CLOCK_HI)
            decoder->instruction->modifiers |= MOD_READS_CLOCK;
        *row = FIXED[i].row + axis;
        *addend = FIXED[i].constant;
        return true;
    }
    switch (special) {
    case SPECIAL_RESERVED_SMEM_OFFSET:
    case SPECIAL_RESERVED_SMEM_OFFSET_BEGIN:
    case SPECIAL_RESERVED_SMEM_OFFSET_END:
        *row = loader_shared_row(loader);
        *addend = loader_reserved_shared(loader) +
                  (special == SPECIAL_RESERVED_SMEM_OFFSET_END ? RESERVED_SHARED_BYTES : 0);
        return true;
    case SPECIAL_ENVREG:
        *row = special_uniform_row(loader, special, envreg_number(decoder, operand));
        loader->program->reads_workspace |= envreg_number(decoder, operand) != 0;
        return true;
    case SPECIAL_PM:
    case SPECIAL_PM_64:
    case SPECIAL_LOCALITY_DOMAIN_ID:
    case SPECIAL_PERCTAMEMORYOFFSET:
    case SPECIAL_PERCTAMEMORYSIZE:
        return false;
    default:
        *row = special_uniform_row(loader, special, axis);
        return true;
    }
}

static uint64_t uniform_value(const struct block *block, struct uniform_special uniform) {
    enum { SHARED_ALLOCATION_UNIT = 128 };
    const struct grid *grid = block->cluster->machine->grid;
    const struct launch *launch = grid->launch;
    const uint32_t axis = uniform.part;
    const uint64_t shared_bytes = aligned_up(
        grid->program->static_shared_bytes + launch->shared_bytes, SHARED_ALLOCATION_UNIT);
    switch (uniform.special) {
    case SPECIAL_NONE:
        return block_shared_base(block);
    case SPECIAL_CTAID:
        return block->id[axis];
    case SPECIAL_NTID:
        return launch->block[axis];
    case SPECIAL_NCTAID:
        return launch->grid[axis];
    case SPECIAL_CLUSTERID:
        return block->id[axis] / grid->cluster[axis];
    case SPECIAL_NCLUSTERID:
        return grid->clusters[axis];
    case SPECIAL_CLUSTER_CTAID:
        return block->id[axis] % grid->cluster[axis];
    case SPECIAL_CLUSTER_NCTAID:
        return grid->cluster[axis];
    case SPECIAL_CLUSTER_CTARANK:
        return block->rank;
    case SPECIAL_CLUSTER_NCTARANK:
        return block->cluster->block_count;
    case SPECIAL_IS_EXPLICIT_CLUSTER:
        return grid->has_explicit_cluster;
    case SPECIAL_NSMID:
        return grid->memory->settings->multiprocessors;
    case SPECIAL_GRIDID:
        return grid->id;
    case SPECIAL_DYNAMIC_SMEM_SIZE:
        return launch->shared_bytes;
    case SPECIAL_TOTAL_SMEM_SIZE:
        return shared_bytes;
    case SPECIAL_AGGR_SMEM_SIZE:
        return shared_bytes + RESERVED_SHARED_BYTES;
    case SPECIAL_ENVREG:
        return uniform.part == ENVREG_WORKSPACE_HIGH  ? grid->workspace >> 32
               : uniform.part == ENVREG_WORKSPACE_LOW ? (uint32_t)grid->workspace
                                                      : 0;
    default:
        return 0;
    }
}

void specials_start_block(struct block *block) {
    const struct device_code *program = block->cluster->machine->grid->program;
    for (uint32_t i = 0; i < program->uniforms.count; i++)
        row_fill(&block->warps->banks[BANK_BLOCK][ROW_FIRST_UNIFORM + i],
                 uniform_value(block, program->uniforms.items[i]));
}

void specials_number_lanes(struct warp *warp) {
    struct arena *arena = warp->machine->arena;
    struct row *rows = warp->banks[BANK_WARP] = rows_new(arena, WARP_ROW_COUNT);
    const uint32_t count = warp->index ? 0 : BLOCK_ROW_COUNT;
    machine_reserve(warp->machine, (WARP_ROW_COUNT + count) * sizeof *rows);
    warp->banks[BANK_BLOCK] =
        count ? rows_new(arena, count) : warp->block->warps->banks[BANK_BLOCK];
    FOR_EACH_LANE(lane, ALL_LANES) {
        uint32_t tid[3];
        const uint32_t below = lane_bit(lane) - 1;
        split_index(warp->index * WARP_SIZE + lane, warp->machine->launch->block, tid);
        for (int axis = 0; axis < 3; axis++)
            rows[ROW_TID + axis].low[lane] = tid[axis];
        rows[ROW_LANEID].low[lane] = lane;
        rows[ROW_WARPID].low[lane] = warp->index;
        rows[ROW_LANEMASK_EQ].low[lane] = lane_bit(lane);
        rows[ROW_LANEMASK_LE].low[lane] = below | lane_bit(lane);
        rows[ROW_LANEMASK_LT].low[lane] = below;
        rows[ROW_LANEMASK_GE].low[lane] = ~below;
        rows[ROW_LANEMASK_GT].low[lane] = ~(below | lane_bit(lane));
    }
}
