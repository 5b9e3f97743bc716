/* Computes once for a launch what a thread would compute alike in every block. In
 *
 *     mov.u32      %r1, %tid.x;
 *     mul.wide.u32 %rd1, %r1, 4;
 *     setp.lt.u32  %p1, %r1, 128;
 *     mad.lo.u32   %r3, %r2, 256, %r1;     // %r2 holds %ctaid.x
 *
 * the first three are such invariants. Their registers move to BANK_LAUNCH, which the warps of the
 * same index in all blocks share, and the interpreter steps over them. They still count towards
 * the clocks. Kernels with barriers gain most, as their shared addresses and their branches mostly
 * follow from %tid alone. */
#include "device/cpu/machine.h"
#include "device/cpu/rows.h"

/* More would cost more in cache misses, and at the start of a short launch, than they save. */
#define MOST_INVARIANTS 96

static bool is_same_in_all_blocks(const struct device_code *program, const struct row_slot *slot) {
    if (!slot->mask || slot->bank == BANK_LAUNCH)
        return true;
    if (slot->bank == BANK_FRAME)
        return slot->row == ROW_FRAME_ADDRESS;
    if (slot->bank == BANK_WARP)
        return true; /* %tid, %laneid and the like */
    if (slot->row < BLOCK_ROW_COUNT)
        return false;
    const enum special special =
        program->specials[BANK_BLOCK].items[slot->row - BLOCK_ROW_COUNT].special;
    return special == SPECIAL_NTID || special == SPECIAL_NCTAID;
}

/* An ld.param that names one of the kernel's parameters, and that cannot fault. */
static bool loads_parameter(const struct device_code *program, const struct instruction *at) {
    if (!at->is_transfer || at->space != SPACE_PARAM || at->sources->mask || at->index)
        return false;
    const uint64_t address = at->sources->addend;
    const struct region *parameter = area_nearest(&program->parameters, address);
    return parameter && address - parameter->address < parameter->size &&
           address - parameter->address + at->size <= parameter->size && address % at->size == 0;
}

/* Whether the instruction only writes one result, which is the same in every block. */
static bool computes_invariant(const struct device_code *program, const struct instruction *at) {
    if (at->problem || at->guarded || at->reached || at->result_count != 1 ||
        (at->modifiers & MOD_STRONG))
        return false;
    for (uint32_t i = 0; i < at->source_count; i++)
        if (!is_same_in_all_blocks(program, &at->sources[i]))
            return false;
    return at->execute == program->handler_set->execute_handler || loads_parameter(program, at);
}

/* For each register, the position of the one instruction that writes it; NO_INDEX if there are
 * several, or if a thread may read the register first. Such a thread has a bug, which computing the
 * value in advance would hide. */
static const uint32_t *find_sole_definitions(struct arena *arena, const struct routine *kernel,
                                             const struct cfg *cfg, mention_vector mentions) {
    const struct dominance tree =
        dominance_build(arena, cfg->block_count, CFG_ENTRY, cfg->successors, cfg->predecessors);
    const struct statement *statements = kernel->function->body.statements;
    uint32_t *positions = NEW_ARRAY(arena, uint32_t, kernel->row_count);
    for (const struct mention *use = mentions.items; use < mentions.items + mentions.count; use++) {
        uint32_t *position = &positions[use->slot->row];
        if (*position == 0) {
            *position = use->defines ? use->position : NO_INDEX;
        } else if (*position != NO_INDEX) {
            const uint32_t own = cfg->block_of[kernel->code[*position - 1].statement - statements];
            const uint32_t here =
                cfg->block_of[kernel->code[use->position - 1].statement - statements];
            *position = dominance_holds(&tree, own, here) && !use->writes ? *position : NO_INDEX;
        }
    }
    return positions;
}

void invariants_find(struct code_loader *loader, struct arena *arena, const struct routine *kernel,
                     const struct cfg *cfg, mention_vector *mentions) {
    struct device_code *program = loader->program;
    const uint32_t *definitions = find_sole_definitions(arena, kernel, cfg, *mentions);
    /* By register: its row in BANK_LAUNCH plus 1, or 0. */
    uint32_t *moved = NEW_ARRAY(arena, uint32_t, kernel->row_count);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < mentions->count; i++) {
        const struct mention use = mentions->items[i];
        if (use.defines && definitions[use.slot->row] == use.position &&
            program->invariants.count < MOST_INVARIANTS &&
            computes_invariant(program, &kernel->code[use.position - 1])) {
            VECTOR_PUSH(loader->arena, &program->invariants, &kernel->code[use.position - 1]);
            moved[use.slot->row] = program->invariants.count;
        }
        if (moved[use.slot->row]) {
            use.slot->bank = BANK_LAUNCH;
            use.slot->row = moved[use.slot->row] - 1;
        } else {
            mentions->items[kept++] = use;
        }
    }
    mentions->count = kept;
}

void invariants_compute(struct warp *warp) {
    struct machine *machine = warp->machine;
    const uint32_t count = machine->program.invariants.count;
    warp->banks[BANK_LAUNCH] = machine->invariants[warp->index];
    if (warp->banks[BANK_LAUNCH])
        return;
    struct row *rows = rows_new(machine->arena, count, count);
    warp->banks[BANK_LAUNCH] = machine->invariants[warp->index] = rows;
    const struct instruction *current = warp->current;
    warp_use_frame(warp, 0);
    for (uint32_t i = 0; i < count; i++) {
        const struct instruction *at = warp->current = machine->program.invariants.items[i];
        at->execute(warp, at, ALL_LANES);
        rows[i].ballot = words_ballot(rows[i].low);
    }
    warp->current = current;
}
