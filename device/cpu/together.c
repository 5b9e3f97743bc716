#include "device/cpu/together.h"
#include "device/cpu/races.h"

/* ---- The shape of a row of addresses ---- */

/* Here and below, `apart` collects the bits in which any lane differs from the first, and
 * `off_the_run` those in which any differs from where it would be in a run. Either is 0 only if all
 * lanes have that pattern. */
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

/* Works with each lane's distance from the first active one. For example, lanes at 108, 100 and 116
 * that access 4 bytes have the distances 0, -8 and 8, so the lowest address is 100 and the extent
 * 20. That needs distances that fit into 32 bits; `far` collects signs that they may not. It also
 * needs all lanes aligned alike, as only the lowest address is tested for alignment later. */
static ALWAYS_INLINE void measure(struct row *row, bool is_long, uint32_t lanes, uint32_t size,
                                  uint32_t alignment) {
    const uint32_t first = lowest_lane(lanes), low = row->low[first], high = row->high[first];
    struct shape *shape = &row->shape;
    *shape = shape_of_lane(row, is_long, first, size);
    shape->key = shape_key(lanes, size);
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

/* Shared memory has a flag for each byte, which says that this block has written it. Most arrays
 * are filled from their start, so the region keeps the length of the part whose flags are all set.
 * This brings that length up to date, and tells whether it reaches `end`. */
static bool is_in_written_prefix(struct region *region, uint64_t end) {
    if (end > region->written_prefix && region->written[region->written_prefix])
        region->written_prefix += strlen((const char *)region->written + region->written_prefix);
    return end <= region->written_prefix;
}

/* The ranges that an access covers: one for each active lane, or one for all if they leave no gaps.
 * Offsets count from the start of the region. */
struct pieces {
    _Alignas(32) uint32_t offsets[WARP_SIZE];
    uint32_t count, size;
};

/* `offset` is that of the lowest address. */
static ALWAYS_INLINE void find_pieces(struct pieces *pieces, const struct row *row, uint32_t offset,
                                      uint32_t lanes, uint32_t size) {
    const uint32_t shift = offset - (uint32_t)row->shape.lowest;
    pieces->count = 0;
    pieces->size = size;
    if (shape_has_no_gaps(&row->shape)) {
        pieces->offsets[pieces->count++] = offset;
        pieces->size = row->shape.extent;
    } else if (lanes == ALL_LANES) {
        FOR_EACH_OCTET(i) {
            ((octet *)pieces->offsets)[i] = ((const octet *)row->low)[i] + shift;
        }
        pieces->count = WARP_SIZE;
    } else {
        uint32_t count = 0;
        FOR_EACH_LANE(lane, lanes) {
            pieces->offsets[count++] = row->low[lane] + shift;
        }
        pieces->count = count;
    }
}

/* Whether something has written the first byte of each lane's element. */
static bool is_written(const struct region *region, const struct pieces *pieces, uint32_t size) {
    uint8_t all = true;
    for (uint32_t skip = 0; skip < pieces->size; skip += size) {
        const uint8_t *flags = region->written + skip;
        UNROLLED for (uint32_t i = 0; i < pieces->count; i++) all &= flags[pieces->offsets[i]];
    }
    return all;
}

static void mark_written(uint8_t *flags, const struct pieces *pieces) {
    const uint32_t size = pieces->size;
    for (uint32_t i = 0, count = pieces->count; i < count; i++) {
        if (size <= sizeof(uint64_t))
            copy_scalar(flags + pieces->offsets[i], "\1\1\1\1\1\1\1\1", size);
        else
            memset(flags + pieces->offsets[i], true, size);
    }
}

/* Tells the journal, the race detector and the flags of written bytes about an access. Returns
 * false, with nothing recorded, if some lane needs a closer look. */
static bool record(const struct memory_access *access, struct region *region, const struct row *row,
                   uint32_t offset, uint32_t lanes) {
    struct warp *warp = access->warp;
    const uint32_t size = (uint32_t)access->size, extent = row->shape.extent;
    struct pieces pieces;
    find_pieces(&pieces, row, offset, lanes, size);
    bool marks = (access->kind & ACCESS_STORE) && access->stage != STAGE_STARTED;
    if (region->space == SPACE_GLOBAL) {
        if ((warp->current->modifiers & MOD_NONCOHERENT) && region->written)
            return false;
        global_note(warp, region, access->kind, pieces.offsets, pieces.count, 0, pieces.size);
    } else if (region->space != SPACE_SHARED || is_in_written_prefix(region, offset + extent)) {
        marks = false;
    } else if ((access->kind & ACCESS_LOAD) && !is_written(region, &pieces, size)) {
        return false;
    }
    access_count(access, region->space);
    if (warp->machine->races)
        races_note_lanes(access, region, &(struct reach){row, offset, extent, lanes});
    if (marks && region->written)
        mark_written(region->written, &pieces);
    return true;
}

/* A plain load or store has one entry of the cache. Any other instruction has one for each kind of
 * access, as a copy both loads and stores. */
static ALWAYS_INLINE struct recent_region *
recent_region(const struct warp *warp, const struct instruction *at, enum access_kind kind) {
    const uint32_t index = at->is_transfer ? at->recent : at->recent + kind - 1;
    return &warp->block->recent[index % COUNT_OF(warp->block->recent)];
}

/* Caches a variable of the innermost frame. The entry counts from the frame's start, so it also
 * serves later calls of the function. */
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

/* ---- For atomics, copies and the like, which want a pointer for each lane ---- */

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
    if (is_one_lane(lanes)) {
        bytes[lowest_lane(lanes)] = landing.bytes + (size_t)lowest_lane(lanes) * landing.stride;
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
