#include "device/cpu/together.h"
#include "device/cpu/races.h"

/* ---- The shape of a row of addresses ---- */

static ALWAYS_INLINE enum pattern pattern_of_octets(const struct row *row, uint32_t size) {
    octet apart = {0}, off_the_run = {0};
    FOR_EACH_OCTET(i) {
        const octet distances = ((const octet *)row->low)[i] - row->low[8 * i];
        apart |= distances;
        off_the_run |= distances ^ OCTET_LANES(0) * size;
    }
    return !octet_has_any(&apart, UINT32_MAX)         ? PATTERN_SAME_OCTETS
           : !octet_has_any(&off_the_run, UINT32_MAX) ? PATTERN_RUN_OCTETS
                                                      : PATTERN_ANY;
}

/* The shape is unfit if the lanes differ in their alignment, or are too far apart for 32 bits. */
static ALWAYS_INLINE void measure(struct row *row, bool is_long, uint32_t lanes, uint32_t size,
                                  uint32_t alignment) {
    const uint32_t first = lowest_lane(lanes), low = row->low[first], high = row->high[first];
    struct shape *shape = &row->shape;
    *shape = (struct shape){shape_key(lanes, size), is_long ? row_get(row, first) : low, size,
                            PATTERN_SAME};
    if (lanes == lane_bit(first))
        return;
    _Alignas(32) int32_t distances[WARP_SIZE];
    octet apart = {0}, off_the_run = {0}, far = {0}, run = (OCTET_LANES(0) - first) * size;
    FOR_EACH_OCTET(i) {
        const octet lows = ((const octet *)row->low)[i];
        apart |= ((octet *)distances)[i] = (lows - low) & OCTET_MASK(lanes, i);
        off_the_run |= ((octet *)distances)[i] ^ (run & OCTET_MASK(lanes, i));
        run += 8 * size;
        if (is_long)
            far |= ((((const octet *)row->high)[i] ^ high) | (lows ^ low) >> 31) &
                   OCTET_MASK(lanes, i);
    }
    if (octet_has_any(&far, UINT32_MAX) || octet_has_any(&apart, alignment - 1)) {
        shape->extent = UINT32_MAX;
    } else if (!octet_has_any(&off_the_run, UINT32_MAX)) {
        shape->pattern = PATTERN_RUN;
        shape->extent = (WARP_SIZE - (uint32_t)__builtin_clz(lanes) - first) * size;
    } else if (octet_has_any(&apart, UINT32_MAX)) {
        int32_t least = 0, most = 0;
        FOR_ALL_LANES(lane) {
            least = distances[lane] < least ? distances[lane] : least;
            most = distances[lane] > most ? distances[lane] : most;
        }
        const uint64_t extent = (uint64_t)((int64_t)most - least) + size;
        shape->lowest += (uint64_t)(int64_t)least;
        shape->extent = extent < UINT32_MAX ? (uint32_t)extent : UINT32_MAX;
        shape->pattern = lanes == ALL_LANES ? pattern_of_octets(row, size) : PATTERN_ANY;
    }
}

/* Each of these four calls compiles to a copy without the tests that it does not need. */
void shape_measure(struct row *row, bool is_long, uint32_t lanes, uint32_t size) {
    if (lanes == ALL_LANES && is_long)
        measure(row, true, ALL_LANES, size, size);
    else if (lanes == ALL_LANES)
        measure(row, false, ALL_LANES, size, size);
    else if (is_long)
        measure(row, true, lanes, size, size);
    else
        measure(row, false, lanes, size, size);
}

/* ---- Checking and recording an access ---- */

/* Most arrays are filled from their start, and then need no look at each byte's flag. */
static bool is_in_written_prefix(struct region *region, uint64_t end) {
    if (end > region->written_prefix && region->written[region->written_prefix])
        region->written_prefix += strlen((const char *)region->written + region->written_prefix);
    return end <= region->written_prefix;
}

static bool is_written(const struct region *region, const uint32_t *offsets) {
    uint8_t all = true;
    FOR_ALL_LANES(lane) {
        all &= region->written[offsets[lane]];
    }
    return all;
}

/* False, with nothing recorded, if some lane needs a closer look. */
static bool record(const struct memory_access *access, struct region *region, const struct row *row,
                   uint32_t offset, uint32_t lanes) {
    struct warp *warp = access->warp;
    const uint32_t size = (uint32_t)access->size, extent = row->shape.extent;
    const uint32_t first = row->low[lowest_lane(lanes)];
    const bool has_no_gaps =
        row->shape.pattern == PATTERN_SAME ||
        (row->shape.pattern == PATTERN_RUN && extent == size * (uint32_t)__builtin_popcount(lanes));
    _Alignas(32) uint32_t offsets[WARP_SIZE]; /* an idle lane gets that of the first active one */
    FOR_EACH_OCTET(i) {
        ((octet *)offsets)[i] = ((((const octet *)row->low)[i] - first) & OCTET_MASK(lanes, i)) +
                                (first - (uint32_t)row->shape.lowest + offset);
    }
    bool marks = (access->kind & ACCESS_STORE) && access->stage != STAGE_STARTED;
    if (region->space == SPACE_GLOBAL) {
        if ((warp->current->modifiers & MOD_NONCOHERENT) && region->written)
            return false;
        /* Idle lanes would only repeat the first active one, so they are left out. */
        uint32_t active[WARP_SIZE], count = 0;
        FOR_EACH_LANE(lane, has_no_gaps ? lanes & -lanes : lanes != ALL_LANES ? lanes : 0) {
            active[count++] = offsets[lane];
        }
        global_note(warp, region, access->kind, count ? active : offsets, count ? count : WARP_SIZE,
                    0, has_no_gaps ? extent : size);
    } else if (region->space != SPACE_SHARED || is_in_written_prefix(region, offset + extent)) {
        marks = false;
    } else if ((access->kind & ACCESS_LOAD) && !is_written(region, offsets)) {
        return false;
    }
    access_count(access, region->space);
    if (warp->machine->races)
        races_note_lanes(access, region, &(struct reach){row, offset, extent, lanes});
    marks &= region->written != NULL;
    if (marks && has_no_gaps)
        memset(region->written + offset, true, extent);
    FOR_EACH_LANE(lane, marks && !has_no_gaps ? lanes : 0) {
        if (size <= sizeof(uint64_t))
            copy_scalar(region->written + offsets[lane], "\1\1\1\1\1\1\1\1", size);
        else
            memset(region->written + offsets[lane], true, size);
    }
    return true;
}

/* Remembers a variable if it is in the innermost frame, for the next call of the function too. */
static void remember_variable(struct recent_region *recent, uint32_t key,
                              const struct stack_frame *frame, const struct region_view *view,
                              const struct warp *warp) {
    if (frame->is_alloca || view->bytes < warp->stacks + frame->offset)
        return;
    *recent = (struct recent_region){
        .start = view->address - frame->address,
        .size = (uint32_t)view->size,
        .key = key | RECENT_ON_STACK,
        .offset = (uint32_t)(view->bytes - warp->stacks - (ptrdiff_t)frame->offset),
        .owner = frame->routine};
}

struct landing access_together(const struct memory_access *access, const struct row *row,
                               uint64_t address, uint32_t lanes) {
    const uint32_t alignment = (uint32_t)access->alignment;
    const uint32_t key = recent_key(access->space, access->kind, alignment);
    struct recent_region *recent = recent_region(access->warp, access->warp->current, access->kind);
    if (address & (alignment - 1))
        return (struct landing){0};
    if (recent->key != key || address - recent->start >= recent->size) {
        struct warp *warp = access->warp;
        const struct region_view view =
            memory_view_near(warp, lowest_lane(lanes), access->space, address);
        if (!memory_view_is_plain(access, &view) || address - view.address >= view.size ||
            address - view.address + row->shape.extent > view.size)
            return (struct landing){0};
        /* Each lane has a local variable at the same place in its own stack. */
        if (view.owners) {
            remember_variable(recent, key, lane_frame(warp, lowest_lane(lanes)), &view, warp);
            warp->block->accesses++;
            return (struct landing){lanes & ~view.owners ? NULL
                                                         : view.bytes + (address - view.address),
                                    warp->stack_size};
        }
        /* malloc and free move the heap's regions, so these are not remembered. */
        const bool is_heap = address - HEAP_START < HEAP_END - HEAP_START;
        *recent = (struct recent_region){view.address, (uint32_t)view.size, is_heap ? 0 : key,
                                         .region = view.region};
    }
    const uint64_t offset = address - recent->start;
    const bool fits = offset + row->shape.extent <= recent->size &&
                      record(access, recent->region, row, (uint32_t)offset, lanes);
    return (struct landing){.bytes = fits ? recent->region->bytes + offset : NULL};
}

/* ---- For instructions that take a pointer for each lane ---- */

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

void access_row(struct memory_access *access, struct row *addresses, uint32_t lanes,
                uint8_t *bytes[WARP_SIZE]) {
    struct landing landing = {0};
    if (lanes && access->size <= INT32_MAX / WARP_SIZE) {
        measure(addresses, true, lanes, (uint32_t)access->size, (uint32_t)access->alignment);
        landing = access_together(access, addresses, addresses->shape.lowest, lanes);
    }
    if (!landing.bytes) {
        FOR_EACH_LANE(lane, lanes) {
            bytes[lane] = access_bytes(access, lane, row_get(addresses, lane));
        }
        return;
    }
    uint32_t offsets[WARP_SIZE];
    landing_offsets(landing, addresses, lanes, offsets);
    FOR_ALL_LANES(lane) {
        bytes[lane] = landing.bytes + offsets[lane];
    }
}

void access_lanes(struct memory_access *access, const struct row_slot *address, uint32_t lanes,
                  uint8_t *bytes[WARP_SIZE]) {
    struct row addresses;
    slot_read_addresses(access->warp, address, &addresses);
    access_row(access, &addresses, lanes, bytes);
}
