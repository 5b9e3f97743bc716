/* Says what is wrong with an access, in terms of the memory that was probably meant. */
#include "analysis/flow.h"
#include "device/cpu/memory.h"

#include <inttypes.h>

#define NEAR_NULL_BYTES (1 << 20)
#define PADDING_GRAIN 8
#define COPY_REACH 16 /* in instructions */

static const char *space_word(enum space space) {
    return space == SPACE_GENERIC ? "generic" : space_name(space);
}

/* Such as ".global store of 4 bytes". */
static const char *describe(const struct memory_access *access) {
    static const char *const KINDS[] = {
        [ACCESS_LOAD] = "load", [ACCESS_STORE] = "store", [ACCESS_UPDATE] = "atomic"};
    return text_format(access->warp->machine->arena, "%s %s of %" PRIu64 " byte%s",
                       space_word(access->space), KINDS[access->kind], access->size,
                       access->size == 1 ? "" : "s");
}

static const char *describe_at(const struct memory_access *access, uint64_t address,
                               const char *problem) {
    const struct region_view *view = &access->last;
    /* Shared offsets wrap at 32 bits. */
    const int64_t offset = access->space == SPACE_SHARED
                               ? (int32_t)(uint32_t)(address - view->address)
                               : (int64_t)(address - view->address);
    return text_format(access->warp->machine->arena,
                       "%s %s: offset %" PRId64 " of %s (%" PRIu64 " bytes of %s memory)",
                       describe(access), problem, offset, view->label, view->size,
                       space_name(view->space));
}

void fault_at(const struct memory_access *access, uint32_t lane, uint64_t address, const char *code,
              const char *problem, const char *remedy) {
    fault_raise(access->warp, lane, code, remedy, "%s", describe_at(access, address, problem));
}

static struct suspect suspect_at(const struct memory_access *access, uint32_t lane,
                                 uint64_t address, const char *problem, const char *remedy) {
    const struct warp *warp = access->warp;
    const struct machine *machine = warp->machine;
    return (struct suspect){
        instruction_place(machine, warp->current),
        text_format(machine->job->arena, "%s, in %s", describe_at(access, address, problem),
                    thread_name(machine, warp->block->index, warp->index * WARP_SIZE + lane)),
        text_copy(machine->job->arena, text_of(remedy)), machine->chunk_index};
}

static const char *alignment_remedy(const struct memory_access *access) {
    return text_format(access->warp->machine->arena,
                       "%s need not start at a multiple of %" PRIu64
                       ": declare it with .align %" PRIu64,
                       access->last.label, access->alignment, access->alignment);
}

void fault_suspect_alignment(const struct memory_access *access, uint32_t lane, uint64_t address) {
    access->warp->machine->underaligned =
        suspect_at(access, lane, address, "needs more alignment than its variable declares",
                   alignment_remedy(access));
}

void fault_misaligned(const struct memory_access *access, uint32_t lane, uint64_t address) {
    const struct region_view *view = &access->last;
    const char *remedy = "an address must be a multiple of the size of the access";
    if (view->address & (access->alignment - 1))
        remedy = alignment_remedy(access);
    fault_at(access, lane, address, "misaligned", "is misaligned", remedy);
}

/* Stops if `original`, from which the address may have been made, points into some space. */
static void check_origin(const struct memory_access *access, uint32_t lane, uint64_t original,
                         const char *history) {
    const enum space own = space_of_range(original);
    const struct region_view view = memory_view_near(access->warp, lane, own, original);
    if (!view.label || original - view.address > view.size)
        return;
    const bool is_right = own == access->space ||
                          (own == SPACE_LOCAL && view.space == access->space) ||
                          (own == SPACE_GLOBAL && access->space == SPACE_GENERIC);
    if (is_right && !*history)
        return;
    fault_raise(access->warp, lane, "address-space",
                "name the memory's own space in the instruction, or convert the address with cvta",
                "%s through the %s address of %s, which is %s memory%s", describe(access),
                space_word(own), view.label, space_name(view.space), history);
}

static void check_space(const struct memory_access *access, uint32_t lane, uint64_t address) {
    static const enum space WINDOWED[] = {SPACE_SHARED, SPACE_LOCAL, SPACE_CONST, SPACE_PARAM};
    check_origin(access, lane, address, "");
    for (size_t i = 0; i < COUNT_OF(WINDOWED); i++) {
        struct arena *arena = access->warp->machine->arena;
        const char *name = space_name(WINDOWED[i]);
        const uint64_t window = space_window(WINDOWED[i]);
        if (space_of_range(address - window) != WINDOWED[i])
            check_origin(access, lane, address - window,
                         text_format(arena, ", after cvta%s", name));
        if (space_of_generic(address + window) != WINDOWED[i])
            check_origin(access, lane, address + window,
                         text_format(arena, ", after cvta.to%s", name));
    }
}

static void check_cut_pointer(const struct memory_access *access, uint32_t lane, uint64_t address) {
    const struct global_memory *memory = access->warp->machine->grid->memory;
    const struct area *const areas[] = {&memory->mapped, global_heap(access->warp->machine, 0)};
    for (size_t i = 0; i < COUNT_OF(areas) && address <= UINT32_MAX; i++) {
        for (uint32_t j = 0; j < areas[i]->regions.count; j++) {
            const struct region *region = &areas[i]->regions.items[j];
            if ((uint32_t)(address - region->address) < region->size)
                fault_raise(
                    access->warp, lane, "address-space",
                    "keep a global pointer in 64 bits, and use it with .global or generically",
                    "%s through the address of %s, which is .global memory, cut to 32 bits",
                    describe(access), region->label);
        }
    }
}

/* Shared offsets start at 0, so only where a small address came from tells them from null. */
static bool is_null(const struct memory_access *access, uint32_t lane, uint64_t address) {
    const struct warp *warp = access->warp;
    if (access->space != SPACE_GENERIC && address + space_window(access->space) < NEAR_NULL_BYTES &&
        address >= NEAR_NULL_BYTES)
        return true; /* after cvta.to */
    if (address >= NEAR_NULL_BYTES || access->space == SPACE_SHARED)
        return false;
    const struct statement *statement = warp->current->statement;
    const bool is_copy_source = statement_is(statement, OP_CP) && access->kind == ACCESS_LOAD;
    const struct operand *operand =
        is_copy_source ? &statement->operands[1] : statement_address(statement);
    if (!operand || warp->block->shared.regions.count == 0)
        return true;
    struct arena *arena = warp->machine->job->arena;
    const struct flow_plan plan = flow_plan(arena, warp->machine->program.module, NULL);
    const struct flow *flow = flow_of_module(arena, &plan);
    const struct function *function = lane_frame(warp, lane)->routine->function;
    return !(flow_facts(flow, function, operand) & ADDRESS_SHARED);
}

static void check_rank(const struct memory_access *access, uint32_t lane, uint64_t address) {
    const uint64_t own = shared_in_block(address & ~SHARED_BAD_RANK, access->warp->block->rank);
    const struct region_view view = memory_view_near(access->warp, lane, access->space, own);
    if (view.space == SPACE_SHARED && own - view.address < view.size && own != address)
        fault_raise(access->warp, lane, "out-of-bounds",
                    "check the rank that mapa was given, and --cluster",
                    "%s is to a block that is not in this cluster of %u", describe(access),
                    access->warp->block->cluster->block_count);
}

void fault_outside(const struct memory_access *access, uint32_t lane, uint64_t address) {
    const struct region_view *view = &access->last;
    if (is_null(access, lane, address))
        fault_raise(access->warp, lane, "out-of-bounds", "check where the pointer comes from",
                    "%s is out of bounds: address 0x%" PRIx64
                    " is a null pointer, or just above one",
                    describe(access), address % NEAR_NULL_BYTES);
    check_space(access, lane, address);
    check_cut_pointer(access, lane, address);
    check_rank(access, lane, address);
    if (view->label && address - view->address + NEAR_BYTES < 2 * NEAR_BYTES + view->size)
        fault_at(access, lane, address, "out-of-bounds", "is out of bounds",
                 view->space == SPACE_SHARED
                     ? "check the index; --shared-bytes sets the size of an unsized array"
                     : "check the index, and the size that the memory was given");
    fault_raise(access->warp, lane, "out-of-bounds", "check where the pointer comes from",
                "%s is out of bounds: address 0x%" PRIx64 " is in no buffer or variable",
                describe(access), address);
}

static const struct operand *base_of(const struct routine *routine,
                                     const struct instruction *load) {
    return operand_location(&routine->function->body, statement_address(load->statement)).base;
}

/* Whether a load nearby reads the bytes just below the current one's, through the same register. */
static bool follows_a_member(const struct warp *warp, uint32_t lane) {
    const struct routine *routine = lane_frame(warp, lane)->routine;
    const struct module *module = warp->machine->program.module;
    const struct instruction *load = warp->current;
    const uint32_t here = (uint32_t)(load - routine->code);
    for (uint32_t i = here > COPY_REACH ? here - COPY_REACH : 0;
         i < here + COPY_REACH && i < routine->code_length; i++) {
        const struct instruction *other = &routine->code[i];
        if (statement_is(load->statement, OP_LD) && statement_is(other->statement, OP_LD) &&
            !other->problem &&
            load->sources->addend - other->sources->addend - 1 < PADDING_GRAIN - 1 &&
            text_equal(module_text(module, operand_span(base_of(routine, load))),
                       module_text(module, operand_span(base_of(routine, other)))))
            return true;
    }
    return false;
}

/* Compilers copy a structure's padding with it: in one wide load, in bytes, or member by member.
 * Padding shares an aligned 8 bytes with a member, which has been written. */
static bool may_be_padding(const struct memory_access *access, uint32_t lane, uint64_t offset) {
    const uint8_t *written = access->last.region->written;
    const uint64_t grain = offset - offset % PADDING_GRAIN;
    if (memchr(written + offset, true, access->size))
        return true;
    return access->kind == ACCESS_LOAD && memchr(written + grain, true, offset - grain) &&
           (access->size < 4 || follows_a_member(access->warp, lane));
}

static uint8_t garbage_at(enum garbage garbage, uint64_t address) {
    static const uint8_t UNIFORM[] = {
        [GARBAGE_ZEROS] = 0, [GARBAGE_ONES] = 0xff, [GARBAGE_LARGE] = 0x7f};
    return garbage == GARBAGE_MIXED ? (uint8_t)checksum_add(0, &address, sizeof address)
                                    : UNIFORM[garbage];
}

void check_unwritten(const struct memory_access *access, uint32_t lane, uint64_t address) {
    static const char PROBLEM[] = "reads memory that nothing wrote";
    struct machine *machine = access->warp->machine;
    const uint64_t offset = address - access->last.address;
    if (may_be_padding(access, lane, offset))
        return;
    if (access->is_mbarrier)
        fault_at(access, lane, address, "uninitialized", PROBLEM,
                 "run mbarrier.init first, with a barrier between if another thread does");
    for (uint64_t i = offset; i < offset + access->size; i++)
        access->last.bytes[i] =
            garbage_at(machine->grid->garbage, access->last.region->address + i);
    if (machine->unwritten.message)
        return;
    machine->unwritten = suspect_at(
        access, lane, address, PROBLEM,
        copies_are_pending(access->warp->block)
            ? "an asynchronous copy has written nothing until it is waited for; shared memory "
              "starts undefined"
            : "shared memory starts undefined: write it first, with a barrier between if "
              "another thread does");
}
