#include "device/cpu/together.h"
#include "device/cpu/races.h"

bool together_find(struct warp *warp, enum space space, enum access_kind kind, uint32_t alignment,
                   uint64_t address, struct recent_region *recent) {
    const struct memory_access access = access_of(warp, space, kind, alignment);
    recent->region = space == SPACE_LOCAL ? NULL : plain_region(&access, address, &recent->start);
    /* malloc and free move the heap's regions, so those are not remembered. */
    const bool stays = recent->region && address - HEAP_START >= HEAP_END - HEAP_START;
    recent->size = stays ? (uint32_t)recent->region->size : 0;
    return recent->region;
}

/* The offsets come in as distances from the first lane's address. */
bool together_on_stack(struct warp *warp, enum space space, uint32_t size, uint64_t address,
                       uint32_t lanes, struct reach *reach) {
    const struct region_view view = view_near(warp, lowest_lane(lanes), space, address);
    if ((lanes & ~view.owners) || address - view.address >= view.size)
        return false;
    FOR_ALL_LANES(lane) {
        reach->offsets[lane] += (uint32_t)(address - view.address);
    }
    if (!reach_is_within(reach, size, size, (uint32_t)view.size))
        return false;
    const uint32_t stride = warp->stack_size, first = lowest_lane(lanes);
    FOR_ALL_LANES(lane) {
        reach->offsets[lane] += (first ^ ((first ^ lane) & lane_fill(lanes, lane))) * stride;
    }
    reach->bytes = view.bytes;
    reach->size = 0;
    reach->spread = SPREAD_OTHER;
    warp->block->accesses++;
    return true;
}

/* Most arrays are filled from their start, and then need no look at each byte's flag. */
static bool is_in_written_prefix(struct region *region, const struct reach *reach, uint32_t size) {
    if (region->written[region->written_prefix]) {
        const uint8_t *flags = region->written + region->written_prefix;
        region->written_prefix += strlen((const char *)flags);
    }
    return reach_is_within(reach, size, 1, (uint32_t)region->written_prefix);
}

static bool is_written(const struct region *region, const uint32_t *offsets) {
    uint8_t all = true;
    FOR_ALL_LANES(lane) {
        all &= region->written[offsets[lane]];
    }
    return all;
}

static void mark_written(uint8_t *written, const struct reach *reach, uint32_t size) {
    static const uint8_t FLAGS[] = {1, 1, 1, 1, 1, 1, 1, 1};
    if (reach->spread != SPREAD_OTHER) {
        memset(written + reach->offsets[0], true,
               reach->offsets[WARP_SIZE - 1] - reach->offsets[0] + size);
        return;
    }
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        if (size <= sizeof FLAGS)
            copy_scalar(written + reach->offsets[lane], FLAGS, size);
        else if (size == 16)
            memset(written + reach->offsets[lane], true, 16);
        else
            memset(written + reach->offsets[lane], true, size);
    }
}

bool together_record(const struct memory_access *access, struct region *region, uint32_t lanes,
                     const struct reach *reach) {
    struct warp *warp = access->warp;
    const uint32_t size = (uint32_t)access->size, *offsets = reach->offsets;
    bool marks = (access->kind & ACCESS_STORE) && access->stage != STAGE_STARTED;
    if (region->space == SPACE_GLOBAL) {
        if ((warp->current->modifiers & MOD_NONCOHERENT) && region->written)
            return false;
        if (reach->spread == SPREAD_OTHER)
            global_note(warp, region, access->kind, offsets, WARP_SIZE, 0, size);
        else
            global_note(warp, region, access->kind, offsets, 1, 0,
                        offsets[WARP_SIZE - 1] - offsets[0] + size);
    } else if (region->space != SPACE_SHARED || is_in_written_prefix(region, reach, size)) {
        marks = false;
    } else if ((access->kind & ACCESS_LOAD) && !is_written(region, offsets)) {
        return false;
    }
    warp->block->accesses++;
    if (warp->machine->races)
        races_note_lanes(access, region, lanes, offsets);
    if (marks && region->written)
        mark_written(region->written, reach, size);
    return true;
}

void slot_read_addresses(const struct warp *warp, const struct row_slot *slot,
                         struct row *addresses) {
    const struct instruction *instruction = warp->current;
    slot_stage(warp, slot, addresses);
    FOR_EACH_LANE(lane, instruction->index ? ALL_LANES : 0) {
        const uint64_t index = slot_read(warp, instruction->index, lane);
        row_set(addresses, lane, row_get(addresses, lane) + instruction->index_scale * index);
    }
    if (slot->wraps)
        words_fill(addresses->high, 0);
}

void access_row(struct memory_access *access, const struct row *addresses, uint32_t lanes,
                uint8_t *bytes[WARP_SIZE]) {
    struct reach reach;
    if (lanes && access->size <= INT32_MAX / WARP_SIZE &&
        together(access, addresses, true, row_get(addresses, lowest_lane(lanes)), lanes, &reach)) {
        INDEPENDENT FOR_ALL_LANES(lane) {
            bytes[lane] = reach.bytes + reach.offsets[lane];
        }
        return;
    }
    FOR_EACH_LANE(lane, lanes) {
        bytes[lane] = access_bytes(access, lane, row_get(addresses, lane));
    }
}

void access_lanes(struct memory_access *access, const struct row_slot *address, uint32_t lanes,
                  uint8_t *bytes[WARP_SIZE]) {
    struct row addresses;
    slot_read_addresses(access->warp, address, &addresses);
    access_row(access, &addresses, lanes, bytes);
}
