/* mov, ld and st. A load or a store takes the first of these ways that fits:
 *
 *   - land_quietly or land_on_stack: it goes to the same buffer or variable as last time, and stays
 *     inside it;
 *   - land_with_checks: all its lanes go to one buffer or variable, which together.c looks up;
 *   - transfer_each: each lane is checked by itself. Only this way reports faults. */
#include "device/cpu/gather.h"
#include "device/cpu/semantics.h"
#include "device/cpu/shadow.h"
#include "device/cpu/speculation.h"

/* ---- A value in one register or several, as the 32-bit words that memory would hold ---- */

#define MOST_WORDS 8

struct value_words {
    uint32_t *words[MOST_WORDS];
    _Alignas(32) struct row buffers[MOST_WORDS];
};

/* Packs slots of `piece` bytes each into words. Unless it `must_copy`, `value` may point into the
 * registers themselves. */
static ALWAYS_INLINE void words_from_slots(const struct warp *warp, struct operand_slots from,
                                           uint32_t piece, bool must_copy,
                                           struct value_words *value) {
    for (uint32_t i = 0, at = 0; i < from.count; i++, at += piece) {
        struct row *row = (struct row *)slot_row(warp, &from.slots[i]);
        if (!from.slots[i].is_plain || must_copy || piece < 4) {
            row_apply(&value->buffers[i], row, &from.slots[i]);
            row = &value->buffers[i];
        }
        if (piece == 8)
            value->words[at / 4 + 1] = row->high;
        if (at % 4 == 0) {
            value->words[at / 4] = row->low;
            continue;
        }
        uint32_t *words = value->words[at / 4];
        INDEPENDENT FOR_ALL_LANES(lane) {
            words[lane] = (words[lane] & ~(UINT32_MAX << at % 4 * 8)) | WORD(row) << at % 4 * 8;
        }
    }
}

static void words_to_slots(struct warp *warp, struct operand_slots to, uint32_t piece,
                           uint32_t lanes, uint32_t *const *words) {
    for (uint32_t i = 0, at = 0; i < to.count; i++, at += piece) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the words fill the size */
        const uint32_t *low = words[at / 4], *high = words[(at + piece - 1) / 4];
        _Alignas(32) struct row row;
        FOR_ALL_LANES(lane) {
            row.low[lane] = low[lane] >> at % 4 * 8;
            row.high[lane] = high[lane];
        }
        slot_write_row(warp, &to.slots[i], lanes, &row);
    }
}

HALVES_OF(copy, 0, A)
const struct handlers COPY = {BY_SIZE(copy)};

/* A mov that packs or unpacks. */
static void execute_move(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const struct operand_slots to = instruction->operands[0], from = instruction->operands[1];
    struct value_words value;
    words_from_slots(warp, from, instruction->size / from.count, true, &value);
    words_to_slots(warp, to, instruction->size / to.count, lanes, value.words);
}

static PREPARER(prepare_move) {
    if (instruction->result_count + instruction->source_count > 2)
        instruction->execute = execute_move;
}

/* ---- Loads and stores ---- */

/* The slow path: one lane at a time, which reports any fault. */
static void transfer_each(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    const enum access_kind kind = instruction->result_count ? ACCESS_LOAD : ACCESS_STORE;
    struct memory_access access = access_of(warp, instruction->space, kind, instruction->size);
    const struct operand_slots value = instruction->operands[kind == ACCESS_STORE];
    const uint32_t piece = piece_size(instruction);
    uint8_t *bytes[WARP_SIZE];
    access_lanes(&access, instruction->sources, lanes, bytes);
    FOR_EACH_LANE(lane, lanes) {
        if (kind == ACCESS_STORE)
            slots_to_bytes(warp, lane, value.slots, value.count, bytes[lane], piece);
        else
            slots_from_bytes(warp, lane, value.slots, value.count, bytes[lane], piece);
    }
}

/* Whether the journal has saved all pages of a range. False for a long range, unsearched. */
static ALWAYS_INLINE bool is_saved(const struct region *region, uint64_t offset, uint32_t extent) {
    if (offset + extent > region->size || extent > WARP_SIZE * JOURNAL_PAGE_BYTES)
        return false;
    for (uint64_t page = offset / JOURNAL_PAGE_BYTES; page * JOURNAL_PAGE_BYTES < offset + extent;
         page++)
        if (!region->touch->journal[page])
            return false;
    return true;
}

/* How many bytes from the start of a region the instruction may access without land_with_checks.
 * 0 sends the access there. The caller sees to --races. */
static ALWAYS_INLINE uint64_t quiet_size(const struct warp *warp, const struct instruction *at,
                                         const struct region *region, enum access_kind kind,
                                         uint64_t address, const struct row *row) {
    if (region->space == SPACE_SHARED)
        return region->written_prefix;
    if (region->space != SPACE_GLOBAL)
        return region->size;
    const struct touch *touch = region->touch;
    struct machine *machine = warp->machine;
    if (!touch)
        return 0;
    if (at->modifiers & MOD_STRONG) {
        /* It may synchronize threads. Chunks on other cores, the race detector and grid barriers
         * each need to know that. */
        if (machine->chunk || machine->races || machine->grid->residents)
            return 0;
        machine->has_polled |= kind == ACCESS_LOAD;
    }
    if (kind == ACCESS_LOAD) {
        machine->last_load = address;
        const bool may_be_stale = (at->modifiers & MOD_NONCOHERENT) && touch->journal;
        const bool needs_record = machine->chunk && !touch->has_unrecorded_reads &&
                                  !speculation_note_quickly(machine, region, kind, address, row);
        return may_be_stale || needs_record ? 0 : region->size;
    }
    /* If the launch may be undone, the pages must have been saved before a store. On several
     * threads, speculation_note_quickly succeeds only where an earlier store has had them saved.
     * Under --races, an earlier load is enough for it. */
    machine->global_writes++;
    const bool may_be_unsaved =
        machine->chunk ? machine->races != NULL : machine->grid->may_be_undone;
    if (!touch->journal || region->written ||
        (may_be_unsaved && !is_saved(region, address - region->address, row->shape.extent)))
        return 0;
    return !machine->chunk || speculation_note_quickly(machine, region, kind, address, row)
               ? region->size
               : 0;
}

static __attribute__((noinline)) void check_for_races(struct warp *warp, struct region *region,
                                                      enum access_kind kind, uint64_t offset) {
    const struct instruction *at = warp->current;
    const struct row *row = operand_row(warp, at, 1);
    const struct memory_access access = access_of(warp, at->space, kind, at->size);
    races_note_lanes(&access, region,
                     &(struct reach){row, offset, row->shape.extent, (uint32_t)row->shape.key});
}

static __attribute__((noinline)) struct landing
land_with_checks(struct warp *warp, enum access_kind kind, uint64_t address, uint32_t lanes) {
    const struct instruction *at = warp->current;
    const struct memory_access access = access_of(warp, at->space, kind, at->size);
    return access_together(&access, operand_row(warp, at, 1), address, lanes);
}

static ALWAYS_INLINE uint64_t lowest_address(const struct instruction *at, const struct row *row) {
    const uint64_t address = row->shape.lowest + at->sources->addend;
    return at->sources->wraps ? (uint32_t)address : address;
}

/* Most shared arrays are filled in order, as by `s[threadIdx.x] = x`. If a whole warp stores right
 * after the bytes that are known to be written, this marks its bytes too. */
static ALWAYS_INLINE bool extends_written_prefix(struct region *region, const struct row *row,
                                                 uint64_t offset, uint32_t size) {
    const uint32_t extent = WARP_SIZE * size;
    if (region->space != SPACE_SHARED || offset != region->written_prefix ||
        row->shape.key != shape_key(ALL_LANES, size) || row->shape.pattern != PATTERN_RUN ||
        offset + extent > region->size)
        return false;
    for (uint32_t i = 0; i < size; i++)
        ((octet *)(region->written + offset))[i] = (octet){0} + 0x01010101;
    region->written_prefix += extent;
    return true;
}

/* In `for (i = threadIdx.x; i < n; i += blockDim.x)`, one warp runs the whole loop before the next
 * starts. So it goes through memory in leaps that the processor does not foresee. This assumes that
 * the next leap is as long as the last. */
static ALWAYS_INLINE void prefetch_next(struct recent_region *recent, uint32_t offset,
                                        uint32_t size) {
    const uintptr_t next = (uintptr_t)recent->region->bytes + offset + offset - recent->last_offset;
    recent->last_offset = offset;
    UNROLLED for (uint32_t i = 0; i < WARP_SIZE * size; i += ROW_ALIGNMENT)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the region */
        __builtin_prefetch((const void *)(next + i));
}

/* Returns the host's address for an access that goes to the same region as the instruction's last
 * one, and needs no record; otherwise NULL. If --races must see the access, that takes a call, so
 * it also gives NULL unless it `may_call`. The row's shape must be up to date. */
static ALWAYS_INLINE uint8_t *land_quietly(struct warp *warp, const struct instruction *at,
                                           const struct row *row, enum access_kind kind,
                                           enum space space, uint32_t size, bool may_call) {
    struct recent_region *recent = &warp->block->recent[at->recent];
    const uint64_t address = lowest_address(at, row), offset = address - recent->start;
    if (recent->key != recent_key(space, kind, size) || (address & (size - 1)) ||
        offset > INT32_MAX)
        return NULL;
    struct region *region = recent->region;
    /* Neither can happen once the key has matched. Saying so lets the compiler drop some tests. */
    if (!region->bytes || (space == SPACE_SHARED && region->space != SPACE_SHARED))
        __builtin_unreachable();
    const bool may_race =
        warp->block->order && !shadow_skips(warp, region, kind, offset, row->shape.extent);
    if (may_race && !may_call)
        return NULL;
    if (offset + row->shape.extent > quiet_size(warp, at, region, kind, address, row) &&
        !(kind == ACCESS_STORE && extends_written_prefix(region, row, offset, size)))
        return NULL;
    if (may_race)
        check_for_races(warp, region, kind, offset);
    if (space != SPACE_SHARED && row->shape.pattern == PATTERN_RUN)
        prefetch_next(recent, (uint32_t)offset, size);
    warp->block->accesses++;
    return region->bytes + offset;
}

/* Likewise for a variable in the innermost frame: a local array, or a parameter of a call. */
static ALWAYS_INLINE uint8_t *land_on_stack(struct warp *warp, const struct instruction *at,
                                            const struct row *row, uint32_t lanes,
                                            enum access_kind kind, uint32_t size) {
    const struct recent_region *recent = &warp->block->recent[at->recent];
    if (recent->key != (recent_key(at->space, kind, size) | RECENT_ON_STACK))
        return NULL;
    const struct stack_frame *frame = lane_frame(warp, lowest_lane(lanes));
    const uint64_t address = lowest_address(at, row);
    const uint64_t offset = address - frame->address - recent->start;
    const bool may_overflow =
        frame->is_dynamic && frame->gpu_bytes > warp->machine->grid->memory->settings->stack_bytes;
    if (frame->routine != recent->owner || frame->is_alloca || (lanes & ~frame->lanes) ||
        may_overflow || (address & (size - 1)) || offset > INT32_MAX ||
        offset + row->shape.extent > recent->size)
        return NULL;
    warp->block->accesses++;
    return warp->stacks + frame->offset + recent->offset + offset;
}

static ALWAYS_INLINE struct landing land(struct warp *warp, const struct instruction *at,
                                         struct row *row, uint32_t lanes, enum access_kind kind,
                                         uint32_t size) {
    shape_update(row, !at->sources->wraps, lanes, size);
    uint8_t *bytes = land_quietly(warp, at, row, kind, at->space, size, true);
    if (bytes)
        return (struct landing){.bytes = bytes};
    bytes = land_on_stack(warp, at, row, lanes, kind, size);
    return bytes ? (struct landing){bytes, warp->stack_size}
                 : land_with_checks(warp, kind, lowest_address(at, row), lanes);
}

static ALWAYS_INLINE void load(struct warp *warp, const struct instruction *at, uint32_t lanes,
                               uint32_t size) {
    struct row *addresses = operand_row(warp, at, 1);
    const struct landing landing = land(warp, at, addresses, lanes, ACCESS_LOAD, size);
    if (!landing.bytes) {
        transfer_each(warp, at, lanes);
        return;
    }
    if (is_one_lane(lanes)) {
        const uint32_t lane = lowest_lane(lanes);
        const uint8_t *bytes = landing.bytes + (size_t)lane * landing.stride;
        if (size <= 8 && at->result_count == 1)
            slot_write(warp, at->results, lane, scalar_at(bytes, size));
        else
            slots_from_bytes(warp, lane, at->results, at->result_count, bytes, piece_size(at));
        return;
    }
    if (size <= 4 && at->loads_words && may_write_all(warp, at, lanes)) {
        gather(landing, addresses, lanes, size, &operand_row(warp, at, 0)->low);
        return;
    }
    const uint32_t count = (size + 3) / 4;
    _Alignas(32) uint32_t words[MOST_WORDS][WARP_SIZE];
    gather(landing, addresses, lanes, size, words);
    if (!at->loads_words) {
        uint32_t *pointers[MOST_WORDS];
        for (uint32_t i = 0; i < count; i++)
            pointers[i] = words[i];
        words_to_slots(warp, at->operands[0], piece_size(at), lanes, pointers);
        return;
    }
    const bool is_long = count > 1 && at->result_count < count;
    UNROLLED for (uint32_t i = 0; i < count; i++) {
        struct row *row =
            i ? slot_target(warp, &at->results[i >> is_long]) : operand_row(warp, at, 0);
        if (may_write_all(warp, at, lanes))
            words_copy(is_long && i % 2 ? row->high : row->low, words[i]);
        else
            words_merge(is_long && i % 2 ? row->high : row->low, lanes, words[i]);
    }
}

static ALWAYS_INLINE void store(struct warp *warp, const struct instruction *at, uint32_t lanes,
                                uint32_t size) {
    struct row *addresses = operand_row(warp, at, 1);
    const struct landing landing = land(warp, at, addresses, lanes, ACCESS_STORE, size);
    if (!landing.bytes) {
        transfer_each(warp, at, lanes);
        return;
    }
    if (is_one_lane(lanes)) {
        const uint32_t lane = lowest_lane(lanes);
        const struct operand_slots from = at->operands[1];
        uint8_t *bytes = landing.bytes + (size_t)lane * landing.stride;
        if (size <= 8 && from.count == 1)
            slots_to_bytes(warp, lane, from.slots, 1, bytes, size);
        else
            slots_to_bytes(warp, lane, from.slots, from.count, bytes, piece_size(at));
        return;
    }
    struct value_words value;
    if (size <= 4 && at->source_count == 2 && !at->staged)
        value.words[0] = operand_row(warp, at, 2)->low;
    else
        words_from_slots(warp, at->operands[1], piece_size(at), false, &value);
    scatter(landing, addresses, lanes, size, value.words);
}

#define EXECUTOR(name, call)                                                                       \
    static __attribute__((noinline)) void name(                                                    \
        struct warp *warp, const struct instruction *instruction, uint32_t lanes UNUSED) {         \
        call;                                                                                      \
    }
#define SIZED(size)                                                                                \
    EXECUTOR(load_##size, load(warp, instruction, lanes, size))                                    \
    EXECUTOR(store_##size, store(warp, instruction, lanes, size))
SIZED(1)
SIZED(2)
SIZED(4)
SIZED(8)
SIZED(16)
SIZED(32)

/* ---- The commonest accesses: a word for each lane, in shared or global memory, with nothing to
 * record. Where land_quietly fails, they pass the access on to load_4 or store_4. They do their
 * other rare work in tail calls too, so that they have few registers to save. ---- */

static ALWAYS_INLINE void move_words_generally(struct warp *warp, const struct instruction *at,
                                               uint32_t lanes, enum access_kind kind) {
    if (kind == ACCESS_LOAD)
        load_4(warp, at, lanes);
    else
        store_4(warp, at, lanes);
}

/* For so few lanes that plain loops are quicker than vectors. `is_alone` says that there is one. */
static ALWAYS_INLINE void move_few_words(struct warp *warp, const struct instruction *at,
                                         uint32_t lanes, enum access_kind kind, enum space space,
                                         bool is_alone) {
    struct row *row = operand_row(warp, at, 1);
    if (is_alone)
        row->shape = shape_of_lane(row, !at->sources->wraps, lowest_lane(lanes), 4);
    else if (row->shape.key != shape_key(lanes, 4))
        row->shape = shape_of_few(row, !at->sources->wraps, lanes, 4);
    uint8_t *bytes = land_quietly(warp, at, row, kind, space, 4, false);
    if (!bytes) {
        move_words_generally(warp, at, lanes, kind);
        return;
    }
    const uint32_t lowest = (uint32_t)row->shape.lowest;
    uint32_t *words = operand_row(warp, at, kind == ACCESS_LOAD ? 0 : 2)->low;
    do {
        const uint32_t lane = lowest_lane(lanes);
        any_word *word = (any_word *)(is_alone ? bytes : bytes + (row->low[lane] - lowest));
        if (kind == ACCESS_LOAD)
            words[lane] = *word;
        else
            *word = words[lane];
    } while (!is_alone && (lanes &= lanes - 1));
}

/* For a whole warp whose addresses have no pattern. */
static __attribute__((noinline)) void move_scattered_words(struct landing landing,
                                                           const struct row *row, uint32_t *words,
                                                           enum access_kind kind) {
    if (kind == ACCESS_LOAD)
        gather(landing, row, ALL_LANES, 4, (uint32_t(*)[WARP_SIZE])words);
    else
        scatter(landing, row, ALL_LANES, 4, &words);
}

static __attribute__((noinline)) void measure_first(struct warp *warp, const struct instruction *at,
                                                    executor *then) {
    shape_measure(operand_row(warp, at, 1), !at->sources->wraps, ALL_LANES, 4);
    then(warp, at, ALL_LANES);
}

/* For all 32 lanes. `self` is the executor that inlines this, which starts again once the addresses
 * are measured. */
static ALWAYS_INLINE void move_all_words(struct warp *warp, const struct instruction *at,
                                         enum access_kind kind, enum space space, executor *self) {
    struct row *row = operand_row(warp, at, 1);
    if (row->shape.key != shape_key(ALL_LANES, 4) && !shape_try_run(row, !at->sources->wraps, 4)) {
        measure_first(warp, at, self);
        return;
    }
    const struct landing landing = {.bytes = land_quietly(warp, at, row, kind, space, 4, false)};
    if (!landing.bytes) {
        move_words_generally(warp, at, ALL_LANES, kind);
        return;
    }
    struct row *value = operand_row(warp, at, kind == ACCESS_LOAD ? 0 : 2);
    if (kind == ACCESS_STORE && row->shape.pattern == PATTERN_RUN)
        words_copy((uint32_t *)landing.bytes, value->low);
    else if (kind == ACCESS_STORE || !gather_in_pattern(landing, row, ALL_LANES, 4, &value->low))
        move_scattered_words(landing, row, value->low, kind);
}

/* Defines the executor `name`, which only chooses among copies. Those for a whole warp with and
 * without --races are the same code, but the compiler drops the detector's tests from one. */
#define FEW_LANES 4
#define WORD_MOVER(name, kind, space)                                                              \
    EXECUTOR(name##_alone, move_few_words(warp, instruction, lanes, kind, space, true))            \
    EXECUTOR(name##_few, move_few_words(warp, instruction, lanes, kind, space, false))             \
    EXECUTOR(name##_for_races, move_all_words(warp, instruction, kind, space, name##_for_races))   \
    EXECUTOR(name##_whole, warp->block->order                                                      \
                               ? name##_for_races(warp, instruction, lanes)                        \
                               : move_all_words(warp, instruction, kind, space, name##_whole))     \
    static void name(struct warp *warp, const struct instruction *at, uint32_t lanes) {            \
        if (lanes == ALL_LANES)                                                                    \
            name##_whole(warp, at, lanes);                                                         \
        else if (is_one_lane(lanes))                                                               \
            name##_alone(warp, at, lanes);                                                         \
        else if (__builtin_popcount(lanes) <= FEW_LANES)                                           \
            name##_few(warp, at, lanes);                                                           \
        else                                                                                       \
            move_words_generally(warp, at, lanes, kind);                                           \
    }
WORD_MOVER(load_shared_words, ACCESS_LOAD, SPACE_SHARED)
WORD_MOVER(store_shared_words, ACCESS_STORE, SPACE_SHARED)
WORD_MOVER(load_global_words, ACCESS_LOAD, SPACE_GLOBAL)
WORD_MOVER(store_global_words, ACCESS_STORE, SPACE_GLOBAL)

/* A volatile access, or one with an ordering. `detail` points to the executor of a plain one. */
static void transfer_strongly(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes) {
    const bool finds_races = warp->machine->races;
    if (instruction->result_count && finds_races)
        order_before_access(warp, lanes);
    if (instruction->result_count)
        warp_poll(warp);
    (*(executor *const *)instruction->detail)(warp, instruction, lanes);
    if (!instruction->result_count && finds_races)
        order_after_access(warp, lanes);
}

static PREPARER(prepare_transfer) {
    static executor *const BY_SIZE[][2] = {{store_1, load_1},   {store_2, load_2},
                                           {store_4, load_4},   {store_8, load_8},
                                           {store_16, load_16}, {store_32, load_32}};
    const uint32_t order = lowest_lane(instruction->size), count = instruction->result_count;
    instruction->is_transfer = true;
    /* A narrow value comes with zeros above it, which suits a register of up to 32 bits. */
    instruction->loads_words = count == 1 || (count > 1 && piece_size(instruction) >= 4);
    for (const struct row_slot *slot = instruction->results; slot < instruction->results + count;
         slot++)
        instruction->loads_words &= !slot->is_wider || (!slot->is_long && !slot->flip);
    const struct row_slot *address = instruction->sources;
    const bool is_whole_row =
        !address->mask || address->mask == (address->wraps ? UINT32_MAX : UINT64_MAX);
    const bool moves_words =
        instruction->size == 4 &&
        (count ? instruction->loads_words
               : instruction->source_count == 2 && (address[1].is_plain || !address[1].mask));
    if (order >= COUNT_OF(BY_SIZE))
        instruction->problem = " with a vector of that size";
    else if (instruction->index || !is_whole_row)
        instruction->execute = transfer_each;
    else if (moves_words && instruction->space == SPACE_SHARED)
        instruction->execute = count ? load_shared_words : store_shared_words;
    else if (moves_words && instruction->space == SPACE_GLOBAL)
        instruction->execute = count ? load_global_words : store_global_words;
    else
        instruction->execute = BY_SIZE[order][count > 0];
    if (instruction->modifiers & MOD_STRONG) {
        instruction->detail = arena_copy(arena, &instruction->execute, 1, sizeof(executor *));
        instruction->execute = transfer_strongly;
    }
}

#define ACCESS ORDERED HINTS "[" SET_WINDOW "|param::func] [v2|v4|v8] "

const struct semantics TRANSFER_SEMANTICS[] = {
    {"mov", "[v2|v4] pred|" SET_STORABLE, .handlers = &COPY, .prepare = prepare_move},
    {"ld|ldu", ACCESS "[nc] " SET_STORABLE, .prepare = prepare_transfer},
    {"st", ACCESS SET_STORABLE, .prepare = prepare_transfer},
    {0},
};
