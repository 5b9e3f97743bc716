/* Finds the region behind an address, and says what is wrong if an access may not go there. */
#include "device/cpu/memory.h"

#include <inttypes.h>

#define NEAR_BYTES (UINT64_C(1) << 32) /* further off than this, naming a region would mislead */
#define NULL_PAGE_BYTES 4096
#define PADDING_GRAIN 8
#define COPY_REACH 16 /* in instructions */

static struct view view_of(const struct region *region) {
    if (!region)
        return (struct view){0};
    return (struct view){.label = region->label,
                         .space = region->space,
                         .address = region->address,
                         .size = region->size,
                         .padded_size = region->padded_size,
                         .bytes = region->bytes};
}

static struct view local_view(const struct thread *thread, uint64_t address) {
    uint32_t depth = thread->frames.count - 1;
    while (depth > 0 && thread->frames.items[depth].address > address)
        depth--;
    const struct frame *frame = &thread->frames.items[depth];
    const uint64_t size = frame->end_offset - frame->offset;
    const struct region whole = {"an alloca", SPACE_LOCAL, 0, size, size, 0, NULL};
    const uint64_t within = address < frame->address ? 0 : address - frame->address;
    const struct region *region =
        frame->is_alloca ? &whole : area_nearest(&frame->routine->locals, within);
    struct view view = view_of(region);
    if (region) {
        view.address += frame->address;
        view.bytes = thread->storage.items + frame->offset + region->offset;
        view.owner = thread;
        view.depth = depth;
    }
    return view;
}

/* Lanes that run together mostly have stacks of one shape, which saves looking again. */
static bool adopt_view(struct view *view, const struct thread *thread) {
    if (!view->owner || view->depth >= thread->frames.count)
        return false;
    const struct frame *theirs = &view->owner->frames.items[view->depth];
    const struct frame *ours = &thread->frames.items[view->depth];
    if (ours->routine != theirs->routine || ours->address != theirs->address ||
        ours->offset != theirs->offset || ours->is_alloca || theirs->is_alloca)
        return false;
    view->bytes = thread->storage.items + (view->bytes - view->owner->storage.items);
    view->owner = thread;
    return true;
}

static struct view shared_view(const struct warp *warp, uint64_t address) {
    const bool negative = address >= UINT32_MAX - LOCAL_START;
    const struct region *region =
        area_nearest(&warp->machine->program.shared, negative ? 0 : address);
    struct view view = view_of(region);
    if (region) {
        view.bytes = warp->block->shared + region->offset;
        view.written = warp->block->written + region->offset;
    }
    return view;
}

/* The region of a named space that is nearest to one of its own addresses. */
static struct view nearest_in(const struct warp *warp, uint32_t lane, enum space space,
                              uint64_t address) {
    const struct program *program = &warp->machine->program;
    if (space == SPACE_CONST && program->has_constant_pointers && address >= BUFFER_START)
        space = SPACE_GLOBAL;
    switch (space) {
    case SPACE_SHARED:
        return shared_view(warp, address);
    case SPACE_LOCAL:
        return local_view(&warp->threads[lane], address);
    case SPACE_CONST:
        return view_of(area_nearest(&program->constant, address));
    case SPACE_PARAM:
        if (space_of_range(address) != SPACE_LOCAL)
            return view_of(area_nearest(&program->parameters, address));
        /* A function's parameters are in its frame, and have local addresses. */
        const struct view view = local_view(&warp->threads[lane], address);
        return view.space == SPACE_PARAM ? view : (struct view){0};
    default:
        return view_of(area_nearest(address < GLOBAL_START - NEAR_BYTES ? warp->machine->buffers
                                                                        : &program->global,
                                    address));
    }
}

static struct view nearest_view(const struct warp *warp, uint32_t lane, enum space space,
                                uint64_t address) {
    if (space != SPACE_GENERIC)
        return nearest_in(warp, lane, space, address);
    space = space_of_generic(address);
    const uint64_t window = space_window(space);
    struct view view = nearest_in(warp, lane, space, address - window);
    view.address += window;
    return view;
}

static bool view_holds(const struct view *view, uint64_t address) {
    return address - view->address < view->size;
}

static const char *space_word(enum space space) {
    return space == SPACE_GENERIC ? "generic" : space_name(space);
}

/* Such as ".global store of 4 bytes". */
static const char *describe(const struct access *access) {
    static const char *const KINDS[] = {
        [ACCESS_LOAD] = "load", [ACCESS_STORE] = "store", [ACCESS_UPDATE] = "atomic"};
    return text_format(access->warp->machine->arena, "%s %s of %" PRIu64 " byte%s",
                       space_word(access->space), KINDS[access->kind], access->size,
                       access->size == 1 ? "" : "s");
}

static _Noreturn void fault_at(const struct access *access, uint32_t lane, uint64_t address,
                               const char *code, const char *problem, const char *remedy) {
    const struct view *view = &access->last;
    /* Shared offsets wrap at 32 bits. */
    const int64_t offset = access->space == SPACE_SHARED
                               ? (int32_t)(uint32_t)(address - view->address)
                               : (int64_t)(address - view->address);
    fault(access->warp, lane, code, remedy,
          "%s %s: offset %" PRId64 " of %s (%" PRIu64 " bytes of %s memory)", describe(access),
          problem, offset, view->label, view->size, space_name(view->space));
}

/* Stops if `original`, from which the address may have been made, points into some space. */
static void check_origin(const struct access *access, uint32_t lane, uint64_t original,
                         const char *history) {
    const enum space own = space_of_range(original);
    const struct view view = nearest_view(access->warp, lane, own, original);
    if (!view.label || original - view.address > view.size)
        return;
    const bool is_right = own == access->space ||
                          (own == SPACE_LOCAL && view.space == access->space) ||
                          (own == SPACE_GLOBAL && access->space == SPACE_GENERIC);
    if (is_right && !*history)
        return;
    const char *remedy = text_format(
        access->warp->machine->arena, "%s%s",
        "name the memory's own space in the instruction, or convert the address with cvta",
        original < NULL_PAGE_BYTES ? " (a null pointer looks the same: shared offsets start at 0)"
                                   : "");
    fault(access->warp, lane, "address-space", remedy,
          "%s through the %s address of %s, which is %s memory%s", describe(access),
          space_word(own), view.label, space_name(view.space), history);
}

static void check_space(const struct access *access, uint32_t lane, uint64_t address) {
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

static _Noreturn void fault_outside(const struct access *access, uint32_t lane, uint64_t address) {
    const struct view *view = &access->last;
    check_space(access, lane, address);
    if (view->label && address - view->address + NEAR_BYTES < 2 * NEAR_BYTES + view->size)
        fault_at(access, lane, address, "out-of-bounds", "is out of bounds",
                 view->space == SPACE_SHARED
                     ? "check the index; --shared-bytes sets the size of an unsized array"
                     : "check the index, and the size that the memory was given");
    fault(access->warp, lane, "out-of-bounds", "check where the pointer comes from",
          "%s is out of bounds: address 0x%" PRIx64 " is %s", describe(access), address,
          address < NULL_PAGE_BYTES ? "a null pointer, or just above one"
                                    : "in no buffer or variable");
}

static void find_region(struct access *access, uint32_t lane, uint64_t address) {
    access->last = nearest_view(access->warp, lane, access->space, address);
    const struct view *view = &access->last;
    if (!view_holds(view, address))
        fault_outside(access, lane, address);
    if (!view->bytes)
        fault_at(access, lane, address, "use-after-free", "comes after free", NULL);
    const bool is_kernel_parameter = view->space == SPACE_PARAM && !view->owner;
    if ((access->kind & ACCESS_STORE) && (view->space == SPACE_CONST || is_kernel_parameter))
        fault_at(access, lane, address, "read-only", "is to read-only memory", NULL);
    if (access->kind == ACCESS_UPDATE && view->space != SPACE_GLOBAL && view->space != SPACE_SHARED)
        fault_at(access, lane, address, "address-space", "needs .global or .shared memory", NULL);
}

/* Whether a load nearby reads the bytes just below the current one's, through the same register. */
static bool follows_a_member(const struct warp *warp, uint32_t lane) {
    const struct thread *thread = &warp->threads[lane];
    const struct routine *routine = thread->frames.items[thread->frames.count - 1].routine;
    const struct slot *address = warp->current->sources;
    const uint32_t here = (uint32_t)(warp->current - routine->code);
    for (uint32_t i = here > COPY_REACH ? here - COPY_REACH : 0;
         i < here + COPY_REACH && i < routine->code_length; i++) {
        const struct instruction *other = &routine->code[i];
        if (other->execute == warp->current->execute && other->sources->row == address->row &&
            other->sources->in_frame == address->in_frame &&
            address->addend - other->sources->addend - 1 < PADDING_GRAIN - 1)
            return true;
    }
    return false;
}

/* Compilers copy a structure's padding with it: in one wide load, in bytes, or member by member.
 * Padding shares an aligned 8 bytes with a member, which has been written. */
static bool may_be_padding(const struct access *access, uint32_t lane, uint64_t offset) {
    const struct view *view = &access->last;
    const uint64_t grain = offset - offset % PADDING_GRAIN;
    if (memchr(view->written + offset, true, access->size))
        return true;
    return access->kind == ACCESS_LOAD && memchr(view->written + grain, true, offset - grain) &&
           (access->size < 4 || follows_a_member(access->warp, lane));
}

static void track_shared(const struct access *access, uint32_t lane, uint64_t address) {
    const uint64_t offset = address - access->last.address;
    uint8_t *written = access->last.written + offset;
    if ((access->kind & ACCESS_LOAD) && !written[0] && !may_be_padding(access, lane, offset))
        fault_at(access, lane, address, "uninitialized", "reads memory that nothing wrote",
                 "shared memory starts undefined: write it first, with a barrier between if "
                 "another thread does");
    if (access->kind & ACCESS_STORE)
        memset(written, true, access->size);
}

uint8_t *access_bytes_anywhere(struct access *access, uint32_t lane, uint64_t address) {
    const struct view *view = &access->last;
    if (!view_holds(view, address) || !adopt_view(&access->last, &access->warp->threads[lane]))
        find_region(access, lane, address);
    const uint64_t offset = address - view->address;
    if (offset + access->size > (access->kind == ACCESS_LOAD ? view->padded_size : view->size))
        fault_outside(access, lane, address);
    if (address & (access->alignment - 1))
        fault_at(access, lane, address, "misaligned", "is misaligned",
                 "an address must be a multiple of the size of the access");
    if (view->written)
        track_shared(access, lane, address);
    if (!view->owner && view->size >= access->size)
        access->last.reusable = view->size - access->size + 1;
    return view->bytes + offset;
}

static void read_addresses(const struct warp *warp, const struct slot *slot, uint32_t lanes,
                           uint64_t *restrict addresses) {
    const struct instruction *instruction = warp->current;
    if (slot->wraps) {
        const struct row *row = slot_row(warp, slot);
        FOR_ALL_LANES(lane) {
            addresses[lane] = slot_apply_word(slot, row->low[lane]);
        }
    } else {
        slot_read_longs(warp, slot, addresses);
    }
    FOR_EACH_LANE(lane, instruction->index ? lanes : 0) {
        addresses[lane] += instruction->index_scale * slot_read(warp, instruction->index, lane);
    }
}

/* Whether every address is aligned, and at an offset that the view is good for. */
static bool all_suit_view(const struct access *access, const uint64_t *addresses) {
    const uint64_t start = access->last.address, last = access->last.reusable - 1;
    uint64_t bits = 0, outside = 0;
    FOR_ALL_LANES(lane) {
        const uint64_t offset = addresses[lane] - start;
        bits |= addresses[lane];
        outside |=
            offset | (last - offset); /* negative if it is before the first or past the last */
    }
    return (int64_t)outside >= 0 && !(bits & (access->alignment - 1));
}

/* The first lane finds the region. The others mostly lie in it too, which one pass shows. */
void access_lanes(struct access *access, const struct slot *address, uint32_t lanes,
                  uint8_t *bytes[WARP_SIZE]) {
    const uint32_t first = lowest_lane(lanes);
    uint64_t addresses[WARP_SIZE];
    read_addresses(access->warp, address, lanes, addresses);
    bytes[first] = access_bytes_anywhere(access, first, addresses[first]);
    if (lanes == lane_bit(first))
        return;
    FOR_EACH_LANE(lane, ~lanes) {
        addresses[lane] = addresses[first];
    }
    const struct view view = access->last;
    bool is_plain = all_suit_view(access, addresses);
    if (is_plain && view.written && (access->kind & ACCESS_LOAD)) {
        uint8_t all_written = true;
        FOR_ALL_LANES(lane) {
            all_written &= view.written[addresses[lane] - view.address];
        }
        is_plain = all_written;
    }
    if (!is_plain) {
        FOR_EACH_LANE(lane, lanes & ~lane_bit(first)) {
            bytes[lane] = access_bytes(access, lane, addresses[lane]);
        }
        return;
    }
    FOR_ALL_LANES(lane) {
        bytes[lane] = view.bytes + (addresses[lane] - view.address);
    }
    FOR_EACH_LANE(lane, view.written && (access->kind & ACCESS_STORE) ? lanes : 0) {
        static const uint8_t FLAGS[] = {1, 1, 1, 1, 1, 1, 1, 1};
        uint8_t *written = view.written + (addresses[lane] - view.address);
        if (access->size <= sizeof FLAGS)
            copy_scalar(written, FLAGS, access->size);
        else
            memset(written, true, access->size);
    }
}

const uint8_t *matrix_operand_bytes(struct warp *warp, uint64_t address, uint32_t size) {
    struct access access = access_of(warp, SPACE_SHARED, ACCESS_LOAD, size);
    access.alignment = 16;
    return access_bytes_anywhere(&access, 0, address);
}

uint64_t memory_load(struct warp *warp, uint32_t lane, uint64_t address, uint32_t size) {
    struct access access = {warp, SPACE_GENERIC, ACCESS_LOAD, size, size, {0}};
    return scalar_at(access_bytes(&access, lane, address), size);
}

const char *memory_string(struct warp *warp, uint32_t lane, uint64_t address, uint64_t limit,
                          struct arena *arena) {
    struct builder string = {.arena = arena};
    while (string.size < limit) {
        const char byte = (char)memory_load(warp, lane, address + string.size, 1);
        if (!byte)
            break;
        builder_repeat(&string, byte, 1);
    }
    return builder_text(&string).data;
}
