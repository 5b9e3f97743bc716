#include "device/cpu/together.h"
#include "device/cpu/races.h"

/* Whether `size` bytes at each offset are aligned, and end within `limit`, which is below 2^31. */
static bool reach_is_within(const struct reach *reach, uint32_t size, uint32_t alignment,
                            uint32_t limit) {
    const uint32_t sign = UINT32_C(1) << 31, last = limit - size;
    if (reach->spread != SPREAD_OTHER)
        return (uint64_t)reach->offsets[WARP_SIZE - 1] + size <= limit &&
               (reach->spread == SPREAD_NONE || size % alignment == 0);
    octet odd = {0}, beyond = {0};
    FOR_EACH_OCTET(i) {
        const octet offsets = ((const octet *)reach->offsets)[i];
        odd |= offsets - reach->offsets[0];
        beyond |= offsets | (last - offsets);
    }
    odd = (odd & ~sign) | (beyond & sign);
    return size <= limit && !octet_has_any(&odd, sign | (alignment - 1));
}

/* Idle lanes get the first one's offset. False if 32 bits are too few for the distances. */
static ALWAYS_INLINE bool measure(struct reach *reach, const struct row *row, bool is_long,
                                  uint32_t lanes, uint32_t size, uint32_t first_offset) {
    static const octet ORDER = {0, 1, 2, 3, 4, 5, 6, 7};
    const uint32_t low = row->low[lowest_lane(lanes)], high = row->high[lowest_lane(lanes)];
    octet apart = {0}, off_the_run = {0}, far = {0}, run = ORDER * size;
    FOR_EACH_OCTET(i) {
        const octet distances = (((const octet *)row->low)[i] - low) & OCTET_MASK(lanes, i);
        apart |= distances;
        off_the_run |= distances ^ run;
        run += 8 * size;
        ((octet *)reach->offsets)[i] = distances + first_offset;
    }
    if (is_long) {
        FOR_EACH_OCTET(i) {
            far |= ((((const octet *)row->high)[i] ^ high) |
                    (((const octet *)row->low)[i] ^ low) >> 31) &
                   OCTET_MASK(lanes, i);
        }
        if (octet_has_any(&far, UINT32_MAX))
            return false;
    }
    reach->spread = !octet_has_any(&apart, UINT32_MAX)                               ? SPREAD_NONE
                    : lanes == ALL_LANES && !octet_has_any(&off_the_run, UINT32_MAX) ? SPREAD_RUN
                                                                                     : SPREAD_OTHER;
    return true;
}

static bool reach_measure(struct reach *reach, const struct row *row, bool is_long, uint32_t lanes,
                          uint32_t size, uint32_t first_offset) {
    /* The first copy needs no masks. */
    return lanes == ALL_LANES ? measure(reach, row, is_long, ALL_LANES, size, first_offset)
                              : measure(reach, row, is_long, lanes, size, first_offset);
}

/* For a local address. Each lane has the variable at the same place in its own stack. */
static bool together_on_stack(const struct memory_access *access, const struct row *row,
                              bool is_long, uint64_t address, uint32_t lanes, struct reach *reach) {
    const struct warp *warp = access->warp;
    const uint32_t size = (uint32_t)access->size, first = lowest_lane(lanes);
    struct stack_frame *frame = lane_frame(warp, first);
    while (frame->depth > 0 && frame->address > address)
        frame = frame_below(frame, first);
    const struct region *region = area_nearest(&frame->routine->locals, address - frame->address);
    if (!region || frame->is_alloca || (lanes & ~frame->lanes) || access->kind == ACCESS_UPDATE ||
        (access->space == SPACE_PARAM && region->space != SPACE_PARAM))
        return false;
    const uint64_t offset = address - frame->address - region->address;
    if (offset >= region->size ||
        !reach_measure(reach, row, is_long, lanes, size, (uint32_t)offset) ||
        !reach_is_within(reach, size, (uint32_t)access->alignment, (uint32_t)region->size))
        return false;
    const uint32_t stride = warp->stack_size;
    FOR_ALL_LANES(lane) {
        reach->offsets[lane] += (first ^ ((first ^ lane) & lane_fill(lanes, lane))) * stride;
    }
    reach->bytes = warp->stacks + frame->offset + region->offset;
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
    if (reach->spread != SPREAD_OTHER) {
        memset(written + reach->offsets[0], true,
               reach->offsets[WARP_SIZE - 1] - reach->offsets[0] + size);
        return;
    }
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        if (size <= sizeof(uint64_t))
            copy_scalar(written + reach->offsets[lane], "\1\1\1\1\1\1\1\1", size);
        else
            memset(written + reach->offsets[lane], true, size);
    }
}

static bool record(const struct memory_access *access, struct region *region, uint32_t lanes,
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
        races_note_lanes(access, region, lanes, reach);
    if (marks && region->written)
        mark_written(region->written, reach, size);
    return true;
}

/* The addresses are the row's values plus a constant; `address` is that of the first lane. */
static bool together(const struct memory_access *access, const struct row *row, bool is_long,
                     uint64_t address, uint32_t lanes, struct reach *reach) {
    const uint32_t size = (uint32_t)access->size, alignment = (uint32_t)access->alignment;
    const uint32_t key = recent_key(access->space, access->kind, alignment);
    struct recent_region *recent = recent_region(access->warp, access->kind);
    if (address & (alignment - 1))
        return false;
    if (recent->key != key || address - recent->start >= recent->size) {
        const bool is_generic = access->space == SPACE_GENERIC;
        const uint64_t local = address - (is_generic ? space_window(SPACE_LOCAL) : 0);
        if ((is_generic || access->space == SPACE_LOCAL || access->space == SPACE_PARAM) &&
            local - LOCAL_START < CONST_START - LOCAL_START)
            return together_on_stack(access, row, is_long, local, lanes, reach);
        recent->key = 0;
        recent->region = plain_region(access, address, &recent->start);
        if (!recent->region)
            return false;
        /* malloc and free move the heap's regions. In a region that starts at an odd address, an
         * aligned offset is no aligned address. Neither kind is remembered. */
        const bool is_heap = address - HEAP_START < HEAP_END - HEAP_START;
        recent->key = is_heap || (recent->start & (alignment - 1)) ? 0 : key;
        recent->size = (uint32_t)recent->region->size;
    }
    reach->bytes = recent->region->bytes;
    return reach_measure(reach, row, is_long, lanes, size, (uint32_t)(address - recent->start)) &&
           reach_is_within(reach, size, alignment, recent->size) &&
           record(access, recent->region, lanes, reach);
}

bool access_together(const struct memory_access *access, const struct row_slot *address,
                     uint32_t lanes, struct reach *reach) {
    const struct warp *warp = access->warp;
    const bool is_long = address->mask > UINT32_MAX;
    if (warp->current->index || (is_long ? address->wraps : (uint32_t)(address->mask + 1) > 1))
        return false;
    return together(access, slot_row(warp, address), is_long,
                    slot_address(warp, address, lowest_lane(lanes)), lanes, reach);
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
