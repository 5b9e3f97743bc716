/* mov, ld and st. */
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"
#include "device/cpu/together.h"

/* ---- A value in one register or several, as the 32-bit words that memory would hold ---- */

#define MOST_WORDS 8

struct value_words {
    uint32_t *words[MOST_WORDS];
    _Alignas(32) struct row buffers[MOST_WORDS];
};

/* Each slot has `piece` bytes. Unless it `must_copy`, a word may be the register itself. */
static ALWAYS_INLINE void words_from_slots(const struct warp *warp, struct operand_slots from,
                                           uint32_t piece, bool must_copy,
                                           struct value_words *value) {
    for (uint32_t i = 0, at = 0; i < from.count; i++, at += piece) {
        struct row *row = slot_row(warp, &from.slots[i]);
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
                           uint32_t lanes, const struct value_words *value) {
    for (uint32_t i = 0, at = 0; i < to.count; i++, at += piece) {
        const uint32_t *low = value->words[at / 4], *high = value->words[(at + piece - 1) / 4];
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
    words_to_slots(warp, to, instruction->size / to.count, lanes, &value);
}

static PREPARER(prepare_move) {
    if (instruction->result_count + instruction->source_count > 2)
        instruction->execute = execute_move;
}

/* ---- Loads and stores ---- */

/* Item `index` of an array whose items have `width` bytes: 1, 2 or 4. */
typedef uint16_t any_half __attribute__((aligned(1), may_alias));
typedef uint32_t any_word __attribute__((aligned(1), may_alias));

static ALWAYS_INLINE uint32_t narrow_at(const uint8_t *bytes, size_t index, uint32_t width) {
    return width == 4   ? ((const any_word *)bytes)[index]
           : width == 2 ? ((const any_half *)bytes)[index]
                        : bytes[index];
}

static ALWAYS_INLINE void narrow_set(uint8_t *bytes, size_t index, uint32_t width, uint32_t value) {
    if (width == 4)
        ((any_word *)bytes)[index] = value;
    else if (width == 2)
        ((any_half *)bytes)[index] = (uint16_t)value;
    else
        bytes[index] = (uint8_t)value;
}

#ifdef __AVX2__
/* Transposes each half of four vectors as a matrix of 4 by 4. */
static ALWAYS_INLINE void transpose(__m256i *v) {
    const __m256i a = _mm256_unpacklo_epi32(v[0], v[1]), b = _mm256_unpacklo_epi32(v[2], v[3]);
    const __m256i c = _mm256_unpackhi_epi32(v[0], v[1]), d = _mm256_unpackhi_epi32(v[2], v[3]);
    v[0] = _mm256_unpacklo_epi64(a, b), v[1] = _mm256_unpackhi_epi64(a, b);
    v[2] = _mm256_unpacklo_epi64(c, d), v[3] = _mm256_unpackhi_epi64(c, d);
}
#endif

static ALWAYS_INLINE void gather(const struct reach *reach, uint32_t size, uint32_t *const *words) {
    const uint32_t count = (size + 3) / 4, width = size < 4 ? size : 4;
    const uint8_t *bytes = reach->bytes, *first = bytes + reach->offsets[0];
    if (reach->spread == SPREAD_NONE) {
        UNROLLED for (size_t i = 0; i < count; i++)
            words_fill(words[i], narrow_at(first, i, width));
    } else if (reach->spread == SPREAD_RUN && count <= 2) {
        uint32_t *low = words[0], *high = words[count - 1];
        INDEPENDENT FOR_ALL_LANES(lane) {
            high[lane] = narrow_at(first, (size_t)lane * count + count - 1, width);
            low[lane] = narrow_at(first, (size_t)lane * count, width);
        }
    } else if (size < 4) {
        FOR_ALL_LANES(lane) {
            words[0][lane] = narrow_at(bytes + reach->offsets[lane], 0, width);
        }
#ifdef __AVX2__
    } else if (size == 16) {
        FOR_EACH_OCTET(i) {
            const uint32_t *at = reach->offsets + 8 * i;
            __m256i v[4];
            UNROLLED for (size_t j = 0; j < 4; j++) v[j] = _mm256_loadu2_m128i(
                (const void *)(bytes + at[j + 4]), (const void *)(bytes + at[j]));
            transpose(v);
            UNROLLED for (size_t j = 0; j < 4; j++)((octet *)words[j])[i] = (octet)v[j];
        }
#endif
    } else {
        for (size_t i = 0; i < count; i++)
            words_gather(words[i], bytes + 4 * i, reach->offsets);
    }
}

/* Where several lanes go to one address, the highest stays. */
static ALWAYS_INLINE void scatter(const struct reach *reach, uint32_t size, uint32_t lanes,
                                  uint32_t *const *words) {
    const uint32_t count = (size + 3) / 4, width = size < 4 ? size : 4;
    uint8_t *bytes = reach->bytes, *first = bytes + reach->offsets[0];
    if (reach->spread == SPREAD_RUN && count <= 2) {
        const uint32_t *low = words[0], *high = words[count - 1];
        INDEPENDENT FOR_ALL_LANES(lane) {
            narrow_set(first, (size_t)lane * count + count - 1, width, high[lane]);
            narrow_set(first, (size_t)lane * count, width, low[lane]);
        }
#ifdef __AVX2__
    } else if (size == 16 && lanes == ALL_LANES) {
        FOR_EACH_OCTET(i) {
            const uint32_t *at = reach->offsets + 8 * i;
            __m256i v[4];
            UNROLLED for (size_t j = 0; j < 4; j++) v[j] = (__m256i)((const octet *)words[j])[i];
            transpose(v);
            UNROLLED for (size_t j = 0; j < 8; j++) _mm_storeu_si128(
                (void *)(bytes + at[j]),
                j < 4 ? _mm256_castsi256_si128(v[j]) : _mm256_extracti128_si256(v[j - 4], 1));
        }
#endif
    } else if (lanes == ALL_LANES && count == 1) {
        const uint32_t *low = words[0];
        FOR_ALL_LANES(lane) {
            narrow_set(bytes + reach->offsets[lane], 0, width, low[lane]);
        }
    } else {
        FOR_EACH_LANE(lane, lanes) {
            UNROLLED for (size_t i = 0; i < count; i++)
                /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the slots fill the size */
                narrow_set(bytes + reach->offsets[lane], i, width, words[i][lane]);
        }
    }
}

/* The slow path: one lane at a time, which reports any fault. */
static void transfer_each(struct warp *warp, const struct instruction *instruction, uint32_t lanes,
                          enum access_kind kind) {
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

/* `piece` is 4 or 8 if the registers take the words as they are, and otherwise 0. */
static ALWAYS_INLINE void load(struct warp *warp, const struct instruction *instruction,
                               uint32_t lanes, uint32_t size, uint32_t piece) {
    const struct memory_access access = access_of(warp, instruction->space, ACCESS_LOAD, size);
    struct reach reach;
    struct value_words value;
    if (instruction->modifiers & MOD_STRONG) {
        order_before_access(warp, lanes);
        warp_poll(warp);
    }
    if (!access_together(&access, instruction->sources, lanes, &reach)) {
        transfer_each(warp, instruction, lanes, ACCESS_LOAD);
        return;
    }
    const bool is_in_place = piece && lanes == warp->live;
    UNROLLED for (uint32_t i = 0; i < (size + 3) / 4; i++) {
        struct row *row = is_in_place
                              ? slot_row(warp, &instruction->results[piece == 8 ? i / 2 : i])
                              : &value.buffers[i];
        value.words[i] = piece == 8 && i % 2 ? row->high : row->low;
    }
    gather(&reach, size, value.words);
    if (!is_in_place)
        words_to_slots(warp, instruction->operands[0], piece_size(instruction), lanes, &value);
}

static ALWAYS_INLINE void store(struct warp *warp, const struct instruction *instruction,
                                uint32_t lanes, uint32_t size) {
    const struct memory_access access = access_of(warp, instruction->space, ACCESS_STORE, size);
    struct reach reach;
    struct value_words value;
    if (access_together(&access, instruction->sources, lanes, &reach)) {
        words_from_slots(warp, instruction->operands[1], piece_size(instruction), false, &value);
        scatter(&reach, size, lanes, value.words);
    } else {
        transfer_each(warp, instruction, lanes, ACCESS_STORE);
    }
    if (instruction->modifiers & MOD_STRONG)
        order_after_access(warp, lanes);
}

#define EXECUTOR(name, call)                                                                       \
    static __attribute__((noinline)) void name(                                                    \
        struct warp *warp, const struct instruction *instruction, uint32_t lanes) {                \
        call;                                                                                      \
    }
#define SIZED(size)                                                                                \
    EXECUTOR(load_##size,                                                                          \
             load(warp, instruction, lanes, size, size < 4 ? 0 : instruction->whole_piece))        \
    EXECUTOR(store_##size, store(warp, instruction, lanes, size))
SIZED(1)
SIZED(2)
SIZED(4)
SIZED(8)
SIZED(16)
SIZED(32)

/* How much of the region the current load may read with nothing to check or to record. */
static ALWAYS_INLINE uint32_t quiet_size(const struct warp *warp,
                                         const struct recent_region *recent) {
    const struct region *region = recent->region;
    if (region->space == SPACE_SHARED)
        return (uint32_t)region->written_prefix;
    if (region->space != SPACE_GLOBAL)
        return recent->size;
    const struct touch *touch = region->touch;
    const bool may_be_stale =
        touch && touch->journal && (warp->current->modifiers & MOD_NONCOHERENT);
    warp->machine->last_load = recent->start + operand_row(warp, warp->current, 1)->low[0];
    return touch && !may_be_stale && (!warp->machine->chunk || touch->has_unrecorded_reads)
               ? recent->size
               : 0;
}

/* Whether the offset of each lane is the low word of its register, less that of `base`. */
static ALWAYS_INLINE bool lie_above(const struct row *row, uint64_t base, uint32_t size) {
    octet others = {0};
    FOR_EACH_OCTET(i) {
        others |= ((const octet *)row->high)[i] ^ (uint32_t)(base >> 32);
    }
    return (uint32_t)base <= ~size && !octet_has_any(&others, UINT32_MAX);
}

/* The rest of such a load, for a warp that has diverged, or under --races. */
static __attribute__((noinline)) void finish_load(struct warp *warp, uint32_t lanes, uint32_t bias,
                                                  const uint32_t *words) {
    const struct instruction *instruction = warp->current;
    if (warp->block->order) {
        const struct memory_access access = access_of(warp, instruction->space, ACCESS_LOAD, 4);
        struct reach reach;
        reach.spread = SPREAD_OTHER;
        FOR_EACH_OCTET(i) {
            ((octet *)reach.offsets)[i] =
                ((const octet *)operand_row(warp, instruction, 1)->low)[i] + bias;
        }
        races_note_lanes(&access, recent_region(warp, ACCESS_LOAD)->region, lanes, &reach);
    }
    words_merge(operand_row(warp, instruction, 0)->low, lanes, words);
}

/* The commonest load of all: a word, from the same region as last time, near those of the
 * neighbouring lanes. Idle lanes read too, so their addresses must pass as well. */
static ALWAYS_INLINE bool load_near(struct warp *warp, const struct instruction *instruction,
                                    bool is_shared, uint32_t *words, uint32_t *bias) {
    const struct recent_region *recent = recent_region(warp, ACCESS_LOAD);
    const struct row *row = operand_row(warp, instruction, 1);
    const uint64_t base = recent->start - instruction->sources->addend;
    *bias = -(uint32_t)base;
    if (recent->key != recent_key(is_shared ? SPACE_SHARED : instruction->space, ACCESS_LOAD, 4) ||
        !(is_shared || lie_above(row, base, recent->size)) ||
        !words_gather_near(words, recent->region->bytes, row->low, *bias,
                           is_shared ? (uint32_t)recent->region->written_prefix
                                     : quiet_size(warp, recent)))
        return false;
    /* The next warps mostly read what follows, and so much runs between two loads that the
     * processor does not see it coming. */
    if (!is_shared) {
        __builtin_prefetch(recent->region->bytes + (row->low[WARP_SIZE - 1] + *bias) + 64);
        __builtin_prefetch(recent->region->bytes + (row->low[WARP_SIZE - 1] + *bias) + 128);
    }
    warp->block->accesses++;
    return true;
}

#define NEAR_LOAD(name, is_shared)                                                                 \
    static __attribute__((noinline)) void name##_apart(                                            \
        struct warp *warp, const struct instruction *instruction, uint32_t lanes) {                \
        uint32_t words[WARP_SIZE], bias;                                                           \
        if (load_near(warp, instruction, is_shared, words, &bias))                                 \
            finish_load(warp, lanes, bias, words);                                                 \
        else                                                                                       \
            load_4(warp, instruction, lanes);                                                      \
    }                                                                                              \
    static void name(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {   \
        uint32_t bias;                                                                             \
        if (lanes != warp->live || warp->block->order)                                             \
            name##_apart(warp, instruction, lanes);                                                \
        else if (!load_near(warp, instruction, is_shared, operand_row(warp, instruction, 0)->low,  \
                            &bias))                                                                \
            load_4(warp, instruction, lanes);                                                      \
    }
NEAR_LOAD(load_shared_word, true) /* through a register of 32 bits */
NEAR_LOAD(load_word, false)       /* through one of 64 */

/* The next commonest: one value at a constant address, such as a parameter's. */
static void load_named(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const struct recent_region *recent = recent_region(warp, ACCESS_LOAD);
    const uint64_t offset = instruction->sources->addend - recent->start;
    const uint32_t size = instruction->size;
    if (recent->key != recent_key(instruction->space, ACCESS_LOAD, size) || lanes != warp->live ||
        offset >= recent->size || offset + size > recent->size ||
        (instruction->sources->addend & (size - 1))) {
        (size == 4 ? load_4 : load_8)(warp, instruction, lanes);
        return;
    }
    struct row *result = slot_row(warp, instruction->results);
    words_fill(result->low, narrow_at(recent->region->bytes + offset, 0, 4));
    if (size == 8)
        words_fill(result->high, narrow_at(recent->region->bytes + offset, 1, 4));
    warp->block->accesses++;
}

static PREPARER(prepare_transfer) {
    static executor *const LOADS[] = {load_1, load_2, load_4, load_8, load_16, load_32};
    static executor *const STORES[] = {store_1, store_2, store_4, store_8, store_16, store_32};
    const uint32_t piece = piece_size(instruction), order = lowest_lane(instruction->size);
    instruction->whole_piece = piece < 4 ? 0 : (uint8_t)piece;
    for (uint32_t i = 0; i < instruction->result_count; i++)
        if (!slot_takes_row(&instruction->results[i]))
            instruction->whole_piece = 0;
    const struct row_slot *address = instruction->sources;
    const bool is_simple = instruction->result_count == 1 && instruction->whole_piece &&
                           !instruction->index && !(instruction->modifiers & MOD_STRONG);
    const bool is_word = is_simple && piece == 4;
    const bool is_read_only =
        instruction->space == SPACE_PARAM || instruction->space == SPACE_CONST;
    if (order >= COUNT_OF(LOADS))
        instruction->problem = " with a vector of that size";
    else if (is_simple && is_read_only && address->mask == 0)
        instruction->execute = load_named;
    else if (is_word && address->wraps && address->mask == UINT32_MAX &&
             instruction->space == SPACE_SHARED)
        instruction->execute = load_shared_word;
    else if (is_word && !address->wraps && address->mask == UINT64_MAX &&
             instruction->space != SPACE_LOCAL && instruction->space != SPACE_PARAM)
        instruction->execute = load_word;
    else
        instruction->execute = instruction->result_count ? LOADS[order] : STORES[order];
}

#define ACCESS ORDERED HINTS "[" SET_WINDOW "|param::func] [v2|v4|v8] "

const struct semantics TRANSFER_SEMANTICS[] = {
    {"mov", "[v2|v4] pred|" SET_STORABLE, .handlers = &COPY, .prepare = prepare_move},
    {"ld|ldu", ACCESS "[nc] " SET_STORABLE, .prepare = prepare_transfer},
    {"st", ACCESS SET_STORABLE, .prepare = prepare_transfer},
    {0},
};
