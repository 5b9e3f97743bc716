/* Special registers. A kernel is decoded once for all its launches, so each that it reads gets a
 * row: one for each warp if the lanes differ, and otherwise one for the block. */
#include "device/cpu/loader.h"
#include "device/cpu/machine.h"

/* Cooperative groups find the workspace of a grid barrier in these two %envreg. */
enum { ENVREG_WORKSPACE_HIGH = 1, ENVREG_WORKSPACE_LOW = 2 };

static const uint32_t FIRST_ROWS[] = {[BANK_WARP] = WARP_ROW_COUNT, [BANK_BLOCK] = BLOCK_ROW_COUNT};

void special_place(struct code_loader *loader, struct special_use use, struct row_slot *slot) {
    const bool is_by_lane =
        use.special == SPECIAL_TID || use.special == SPECIAL_LANEID ||
        use.special == SPECIAL_WARPID ||
        (use.special >= SPECIAL_LANEMASK_EQ && use.special <= SPECIAL_LANEMASK_GT);
    slot->bank = is_by_lane ? BANK_WARP : BANK_BLOCK;
    struct device_code *program = loader->program;
    uint32_t i = 0;
    while (i < program->specials[slot->bank].count &&
           memcmp(&program->specials[slot->bank].items[i], &use, sizeof use) != 0)
        i++;
    if (i == program->specials[slot->bank].count)
        VECTOR_PUSH(loader->arena, &program->specials[slot->bank], use);
    slot->row = FIRST_ROWS[slot->bank] + i;
}

bool special_decode(struct decoder *decoder, const struct operand *operand, uint32_t axis,
                    struct row_slot *slot) {
    struct code_loader *loader = decoder->loader;
    const struct text name = module_text(loader->module, operand_span(operand));
    struct special_use use = {(enum special)operand->value, 0};
    if (special_facts(use.special)->length > 1)
        use.part = axis;
    if (use.part >= 3)
        return axis != NO_INDEX; /* .w is 0 */
    switch (use.special) {
    case SPECIAL_PM:
    case SPECIAL_PM_64:
    case SPECIAL_LOCALITY_DOMAIN_ID:
    case SPECIAL_PERCTAMEMORYOFFSET:
    case SPECIAL_PERCTAMEMORYSIZE:
        return false;
    case SPECIAL_RESERVED_SMEM_OFFSET:
    case SPECIAL_RESERVED_SMEM_OFFSET_BEGIN:
    case SPECIAL_RESERVED_SMEM_OFFSET_END:
        *loader->uses_reserved = true;
        slot->addend +=
            loader->reserved_address +
            (use.special == SPECIAL_RESERVED_SMEM_OFFSET_END ? RESERVED_SHARED_BYTES : 0);
        slot->is_plain = false;
        use.special = SPECIAL_NONE;
        break;
    case SPECIAL_ENVREG:
        use.part = text_is(name, "%envreg1")   ? ENVREG_WORKSPACE_HIGH
                   : text_is(name, "%envreg2") ? ENVREG_WORKSPACE_LOW
                                               : 0;
        loader->program->reads_workspace |= use.part != 0;
        break;
    default:
        if (text_starts_with(name, "%clock") || text_starts_with(name, "%globaltimer"))
            decoder->instruction->modifiers |= MOD_READS_CLOCK;
    }
    special_place(loader, use, slot);
    return true;
}

static uint64_t block_value(const struct block *block, struct special_use use) {
    enum { SHARED_ALLOCATION_UNIT = 128, MOST_WARPS = 64 };
    const struct machine *machine = block->cluster->machine;
    const struct grid *grid = machine->grid;
    const struct launch *launch = grid->launch;
    const uint32_t axis = use.part;
    if (use.special == SPECIAL_CTAID) /* which nearly every block reads */
        return block->id[axis];
    if (use.special == SPECIAL_NTID)
        return launch->block[axis];
    const uint64_t shared_bytes = aligned_up(
        grid->program->static_shared_bytes + launch->shared_bytes, SHARED_ALLOCATION_UNIT);
    const uint64_t values[] = {
        [SPECIAL_NONE] = block_shared_base(block),
        [SPECIAL_NCTAID] = launch->grid[axis],
        [SPECIAL_NWARPID] = MOST_WARPS,
        [SPECIAL_NSMID] = grid->memory->settings->multiprocessors,
        [SPECIAL_GRIDID] = grid->id,
        [SPECIAL_IS_EXPLICIT_CLUSTER] = grid->has_explicit_cluster,
        [SPECIAL_CLUSTERID] = block->id[axis] / grid->cluster[axis],
        [SPECIAL_NCLUSTERID] = grid->clusters[axis],
        [SPECIAL_CLUSTER_CTAID] = block->id[axis] % grid->cluster[axis],
        [SPECIAL_CLUSTER_NCTAID] = grid->cluster[axis],
        [SPECIAL_CLUSTER_CTARANK] = block->rank,
        [SPECIAL_CLUSTER_NCTARANK] = block->cluster->block_count,
        [SPECIAL_CLOCK] = machine->clock,
        [SPECIAL_CLOCK_HI] = machine->clock >> 32,
        [SPECIAL_CLOCK64] = machine->clock,
        [SPECIAL_GLOBALTIMER] = machine->clock,
        [SPECIAL_GLOBALTIMER_LO] = machine->clock,
        [SPECIAL_GLOBALTIMER_HI] = machine->clock >> 32,
        [SPECIAL_ENVREG] = use.part == ENVREG_WORKSPACE_HIGH ? grid->workspace >> 32
                           : use.part                        ? (uint32_t)grid->workspace
                                                             : 0,
        [SPECIAL_RESERVED_SMEM_OFFSET_CAP] = RESERVED_SHARED_BYTES,
        [SPECIAL_TOTAL_SMEM_SIZE] = shared_bytes,
        [SPECIAL_AGGR_SMEM_SIZE] = shared_bytes + RESERVED_SHARED_BYTES,
        [SPECIAL_DYNAMIC_SMEM_SIZE] = launch->shared_bytes,
    };
    return use.special < COUNT_OF(values) ? values[use.special] : 0;
}

void specials_start_block(struct block *block) {
    const struct device_code *program = &block->cluster->machine->program;
    for (uint32_t i = 0; i < program->specials[BANK_BLOCK].count; i++)
        row_fill(&block->warps->banks[BANK_BLOCK][BLOCK_ROW_COUNT + i],
                 block_value(block, program->specials[BANK_BLOCK].items[i]));
}

static uint32_t lane_value(const struct warp *warp, uint32_t lane, struct special_use use) {
    const uint32_t own = lane_bit(lane), below = own - 1;
    uint32_t tid[3];
    split_index(warp->index * WARP_SIZE + lane, warp->machine->launch->block, tid);
    const uint32_t values[] = {
        [SPECIAL_TID] = tid[use.part],       [SPECIAL_LANEID] = lane,
        [SPECIAL_WARPID] = warp->index,      [SPECIAL_LANEMASK_EQ] = own,
        [SPECIAL_LANEMASK_LE] = below | own, [SPECIAL_LANEMASK_LT] = below,
        [SPECIAL_LANEMASK_GE] = ~below,      [SPECIAL_LANEMASK_GT] = ~(below | own)};
    return values[use.special];
}

void specials_number_lanes(struct warp *warp) {
    struct machine *machine = warp->machine;
    warp->banks[BANK_BLOCK] = warp->block->warps->banks[BANK_BLOCK];
    for (enum bank bank = BANK_WARP; bank <= (warp->index ? BANK_WARP : BANK_BLOCK); bank++) {
        const uint32_t count = FIRST_ROWS[bank] + machine->program.specials[bank].count;
        machine_reserve(machine, count * sizeof(struct row));
        warp->banks[bank] =
            rows_new(machine->arena, count,
                     bank == BANK_BLOCK ? machine->program.block_rows : WARP_ROW_COUNT);
        memset(warp->banks[bank] + FIRST_ROWS[bank], 0,
               (count - FIRST_ROWS[bank]) * sizeof(struct row));
    }
    for (uint32_t i = 0; i < machine->program.specials[BANK_WARP].count; i++)
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            warp->banks[BANK_WARP][WARP_ROW_COUNT + i].low[lane] =
                lane_value(warp, lane, machine->program.specials[BANK_WARP].items[i]);
}
