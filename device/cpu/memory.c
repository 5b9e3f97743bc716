/* Finds the region behind an address, and checks that an access may go there. */
#include "device/cpu/memory.h"
#include "device/cpu/races.h"

/* The area of an address in a named space; NULL if it is on a stack. */
static const struct area *area_of(const struct warp *warp, enum space space, uint64_t address) {
    const struct machine *machine = warp->machine;
    switch (space) {
    case SPACE_SHARED:
        return &shared_owner(warp, address)->shared;
    case SPACE_LOCAL:
        return NULL;
    case SPACE_CONST:
        if (machine->program.has_constant_pointers && address > UINT32_MAX)
            return area_of(warp, SPACE_GLOBAL, address);
        return machine->program.constant;
    case SPACE_PARAM:
        /* A function's parameters are in its frame, and have local addresses. */
        return space_of_range(address) == SPACE_LOCAL ? NULL : &machine->program.parameters;
    default:
        return is_near_heap(address) ? global_heap(warp->machine, address)
                                     : &machine->grid->memory->mapped;
    }
}

/* The space that an access reaches. The window of a kernel's parameters lies in global memory,
 * which is how a __grid_constant__ is read. */
static enum space reached_space(enum space space, uint64_t address, uint64_t *window) {
    const bool has_windows = space == SPACE_GENERIC || space == SPACE_GLOBAL;
    const enum space own = has_windows ? space_of_generic(address) : space;
    const enum space reached = space == SPACE_GENERIC || own == SPACE_PARAM ? own : space;
    *window = reached == space ? 0 : space_window(reached);
    return reached;
}

struct region_view memory_view_near(const struct warp *warp, uint32_t lane, enum space space,
                                    uint64_t address) {
    uint64_t window;
    space = reached_space(space, address, &window);
    address -= window;
    const struct area *area = area_of(warp, space, address);
    if (area) {
        const bool is_negative = space == SPACE_SHARED && address >= UINT32_MAX - LOCAL_START;
        struct region *region = area_nearest(area, is_negative ? 0 : address);
        if (!region)
            return (struct region_view){.address = window};
        return (struct region_view){region->label,   region->space,       region->address + window,
                                    region->size,    region->padded_size, region->bytes,
                                    .region = region};
    }
    struct stack_frame *frame = lane_frame(warp, lane);
    while (frame->depth > 0 && frame->address > address)
        frame = frame_below(frame, lane);
    const uint64_t start = frame->address + window, size = frame->end_offset - frame->offset;
    uint8_t *bytes = warp->stacks + frame->offset;
    if (frame->is_alloca && space != SPACE_PARAM)
        return (struct region_view){"an alloca", SPACE_LOCAL,           start, size, size,
                                    bytes,       .owners = frame->lanes};
    const uint64_t within = address < frame->address ? 0 : address - frame->address;
    const struct region *variable = area_nearest(&frame->routine->locals, within);
    if (!variable || frame->is_alloca || (space == SPACE_PARAM && variable->space != SPACE_PARAM))
        return (struct region_view){.address = window};
    const bool is_limited = frame->is_dynamic && variable->space == SPACE_LOCAL;
    return (struct region_view){variable->label,
                                variable->space,
                                start + variable->address,
                                variable->size,
                                variable->padded_size,
                                bytes + variable->offset,
                                NULL,
                                is_limited ? frame->gpu_bytes : 0,
                                frame->lanes};
}

/* ---- One lane ---- */

static void find_region(struct memory_access *access, uint32_t lane, uint64_t address) {
    access->last = memory_view_near(access->warp, lane, access->space, address);
    const struct region_view *view = &access->last;
    if (address - view->address >= view->size)
        fault_outside(access, lane, address);
    if (!view->bytes)
        fault_at(access, lane, address, "use-after-free", "comes after free", NULL);
    stack_check(access->warp, lane, view->gpu_stack_bytes, "this recursion");
    if (view->space == SPACE_SHARED)
        check_peer_access(access, lane, address);
    const bool is_kernel_parameter = view->space == SPACE_PARAM && !view->owners;
    if ((access->kind & ACCESS_STORE) && (view->space == SPACE_CONST || is_kernel_parameter))
        fault_at(access, lane, address, "read-only", "is to read-only memory", NULL);
    if (access->kind == ACCESS_UPDATE && view->space != SPACE_GLOBAL && view->space != SPACE_SHARED)
        fault_at(access, lane, address, "address-space", "needs .global or .shared memory", NULL);
}

/* Only the first such access of a launch is of interest. */
static bool is_underaligned(const struct memory_access *access, const struct region *region) {
    return region->declared_alignment && region->declared_alignment < access->alignment &&
           !access->warp->machine->underaligned.message;
}

static void check_history(const struct memory_access *access, uint32_t lane, uint64_t address) {
    struct region *region = access->last.region;
    const uint64_t offset = address - access->last.address;
    if (region->space == SPACE_GLOBAL)
        global_note(access->warp, region, access->kind, &(uint32_t){0}, 1, offset, access->size);
    if (access->warp->machine->races)
        races_note(access, region, lane, offset);
    if (region->space == SPACE_SHARED && (access->kind & ACCESS_LOAD) && !region->written[offset])
        check_unwritten(access, lane, address);
    if (is_underaligned(access, region))
        fault_suspect_alignment(access, lane, address);
    if ((access->warp->current->modifiers & MOD_NONCOHERENT) && region->written &&
        memchr(region->written + offset, true, access->size))
        fault_at(access, lane, address, "stale-read", "uses .nc on what this kernel wrote",
                 ".nc goes through a cache that stores do not update, so a GPU may give the old "
                 "value: drop the .nc");
    if ((access->kind & ACCESS_STORE) && access->stage != STAGE_STARTED && region->written)
        memset(region->written + offset, true, access->size);
}

uint8_t *access_bytes(struct memory_access *access, uint32_t lane, uint64_t address) {
    const struct region_view *view = &access->last;
    if (address - view->address >= view->size || (view->owners && !(view->owners & lane_bit(lane))))
        find_region(access, lane, address);
    const uint64_t offset = address - view->address;
    if (offset + access->size > (access->kind == ACCESS_LOAD ? view->padded_size : view->size))
        fault_outside(access, lane, address);
    if (address & (access->alignment - 1))
        fault_misaligned(access, lane, address);
    access_count(access, view->space);
    if (view->region)
        check_history(access, lane, address);
    return view->bytes + offset + (view->owners ? (size_t)lane * access->warp->stack_size : 0);
}

bool memory_view_is_plain(const struct memory_access *access, const struct region_view *view) {
    const struct warp *warp = access->warp;
    if (!view->region)
        return access->kind != ACCESS_UPDATE &&
               view->gpu_stack_bytes <= warp->machine->grid->memory->settings->stack_bytes;
    if (!view->bytes || view->size > INT32_MAX || is_underaligned(access, view->region))
        return false;
    return view->space == SPACE_SHARED ? shared_owner(warp, view->region->address) == warp->block
                                       : view->space == SPACE_GLOBAL || access->kind == ACCESS_LOAD;
}

uint64_t memory_load(struct warp *warp, uint32_t lane, uint64_t address, uint32_t size) {
    struct memory_access access = access_of(warp, SPACE_GENERIC, ACCESS_LOAD, size);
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
