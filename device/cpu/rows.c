/* Cuts a function's code into runs, and gives its registers their rows.
 *
 * A run is straight code that lanes enter only at its start and leave only at its end. Compilers
 * use a new register for every value, so most registers live within one run. Such a register is a
 * temporary: no other lane can need what its row holds. So it is written without a mask, and all
 * warps of a block use the same few rows, which stay in the processor's cache.
 *
 * The other registers lie in the frame, where short-lived ones share rows. */
#include "device/cpu/rows.h"

struct lifetime {
    uint32_t first, row; /* the row is 0 until it has one */
    const struct mention *last;
    bool is_read;
    bool is_short; /* it is defined at `first`, and no jump lands between there and `last` */
    bool is_temporary;
};

/* Whether the active lanes always go on to the next instruction at once. A volatile load may use up
 * their turn, but they need not stop before the end of the run. */
static bool is_straight(const struct instruction *at) {
    return !at->problem && !(at->modifiers & (MOD_SYNC | MOD_ALIGNED | MOD_READS_CLOCK)) &&
           (at->handle || at->is_transfer);
}

static void add_slots(struct arena *arena, mention_vector *mentions, struct mention mention,
                      const struct row_slot *slots, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        mention.slot = (struct row_slot *)&slots[i];
        if (slots[i].bank == BANK_FRAME && slots[i].row != ROW_FRAME_ADDRESS)
            VECTOR_PUSH(arena, mentions, mention);
    }
}

/* For the operands of a call, which writes its results and reads its arguments. A signature has
 * position 0: its registers all count as read, so they stay in the frame. */
static void add_layout(struct arena *arena, mention_vector *mentions, struct mention mention,
                       const struct call_layout *layout) {
    for (uint32_t i = 0; i < layout->count; i++) {
        mention.reads = i >= layout->result_count || mention.position == 0;
        mention.writes = i < layout->result_count;
        add_slots(arena, mentions, mention, layout->items[i].slots, layout->items[i].slot_count);
    }
}

static const bool *find_targets(struct arena *arena, const struct routine *routine) {
    const struct instruction *code = routine->code;
    const uint32_t count = routine->code_length + 1;
    bool *is_target = NEW_ARRAY(arena, bool, count);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < code[i].target_count && !code[i].problem; j++)
            is_target[code[i].targets[j] - code] = true;
    return is_target;
}

void rows_cut_runs(struct arena *arena, const struct routine *routine, struct instruction *code) {
    const bool *is_target = find_targets(arena, routine);
    /* Lanes may wait for each other before an .aligned instruction, so it starts a run. */
    for (uint32_t i = routine->code_length + 1; i-- > 0;) {
        const bool is_last =
            !is_straight(&code[i]) || is_target[i + 1] || (code[i + 1].modifiers & MOD_ALIGNED);
        code[i].run_length = is_last ? 1 : code[i + 1].run_length + 1;
        code[i].run_end = &code[i + code[i].run_length];
    }
}

mention_vector rows_list_mentions(struct arena *arena, const struct routine *routine) {
    const bool *is_target = find_targets(arena, routine);
    const struct instruction *code = routine->code;
    mention_vector mentions = {0};
    struct mention read = {.reads = true};
    add_layout(arena, &mentions, read, &routine->signature);
    for (const struct instruction *at = code; at <= code + routine->code_length; at++) {
        read.position++;
        read.target = is_target[at - code] ? read.position : read.target;
        read.start = at == code || at[-1].run_length == 1 ? read.position : read.start;
        read.allows_temporary = is_straight(at) || statement_is(at->statement, OP_BRA);
        add_slots(arena, &mentions, read, &at->guard, at->guarded);
        add_slots(arena, &mentions, read, at->index, at->index != NULL);
        add_slots(arena, &mentions, read, at->sources, at->source_count);
        add_layout(arena, &mentions, read, &at->call);
        struct mention written = read;
        written.reads = statement_is(at->statement, OP_WGMMA); /* it adds to its results */
        written.writes = true;
        written.defines = !at->guarded && (at->handle || at->is_transfer);
        add_slots(arena, &mentions, written, at->results, at->result_count);
    }
    return mentions;
}

static struct lifetime *find_lifetimes(struct arena *arena, mention_vector mentions,
                                       uint32_t row_count) {
    struct lifetime *lifetimes = NEW_ARRAY(arena, struct lifetime, row_count);
    for (uint32_t i = 0; i < mentions.count; i++) {
        const struct mention *use = &mentions.items[i];
        struct lifetime *lifetime = &lifetimes[use->slot->row];
        if (!lifetime->last)
            *lifetime = (struct lifetime){use->position, .is_short = use->defines,
                                          .is_temporary = use->defines};
        lifetime->last = use;
        lifetime->is_read |= use->reads;
        lifetime->is_short &= use->target <= lifetime->first;
        lifetime->is_temporary &= use->start <= lifetime->first && use->allows_temporary;
    }
    return lifetimes;
}

static void mark_unused_result(struct instruction *at, const struct lifetime *lifetimes) {
    bool is_read = false;
    for (uint32_t i = 0; i < at->result_count; i++)
        is_read |= at->results[i].bank == BANK_FRAME && lifetimes[at->results[i].row].is_read;
    if (!is_read && (statement_is(at->statement, OP_ATOM) || statement_is(at->statement, OP_RED)))
        at->modifiers |= MOD_RESULT_UNUSED;
}

uint32_t rows_assign(struct arena *arena, struct routine *routine, struct instruction *code,
                     mention_vector mentions) {
    struct lifetime *lifetimes = find_lifetimes(arena, mentions, routine->row_count);
    for (uint32_t i = 0; i < routine->code_length; i++)
        mark_unused_result(&code[i], lifetimes);
    /* By bank: the first row that was never used, and those that can be used again. */
    uint32_t next[] = {[BANK_BLOCK] = ROW_FIRST_TEMPORARY, [BANK_FRAME] = ROW_FRAME_ADDRESS + 1};
    index_vector free_rows[BANK_COUNT] = {0};
    for (uint32_t i = 0, ended = 0; i < mentions.count; i++) {
        struct mention *use = &mentions.items[i];
        for (; mentions.items[ended].position < use->position; ended++) {
            const struct row_slot *slot = mentions.items[ended].slot;
            if (mentions.items[ended].is_last)
                VECTOR_PUSH(arena, &free_rows[slot->bank], slot->row);
        }
        struct lifetime *lifetime = &lifetimes[use->slot->row];
        if (!lifetime->row && !free_rows[BANK_BLOCK].count && next[BANK_BLOCK] == BLOCK_ROW_COUNT)
            lifetime->is_temporary = false;
        const enum bank bank = lifetime->is_temporary ? BANK_BLOCK : BANK_FRAME;
        if (!lifetime->row)
            lifetime->row = lifetime->is_short && free_rows[bank].count > 0
                                ? free_rows[bank].items[--free_rows[bank].count]
                                : next[bank]++;
        use->is_last = lifetime->is_short && lifetime->last == use;
        use->slot->row = lifetime->row;
        use->slot->bank = (uint8_t)bank;
    }
    routine->row_count = next[BANK_FRAME];
    return next[BANK_BLOCK];
}

/* ---- Liveness ---- */

/* For 32 rows at a time. Each has a bit for its low word and one for its high. */
struct liveness {
    uint64_t read, written; /* by the instruction */
    uint64_t before, after;
};

static void find_liveness(const struct routine *routine, struct liveness *live) {
    enum { MOST_PASSES = 4 }; /* more would only find a few more in deeply nested loops */
    const struct instruction *code = routine->code;
    for (uint32_t pass = 0; pass < MOST_PASSES; pass++) {
        for (uint32_t i = routine->code_length; i-- > 0;) {
            const bool leaves = code[i].target_count || code[i].execute == execute_return ||
                                statement_is(code[i].statement, OP_EXIT);
            live[i].after = leaves && !code[i].guarded ? 0 : live[i + 1].before;
            for (uint32_t j = 0; j < code[i].target_count && !code[i].problem; j++)
                live[i].after |= live[code[i].targets[j] - code].before;
            live[i].before = (live[i].after & ~live[i].written) | live[i].read;
        }
    }
}

uint32_t rows_live_across_calls(struct arena *arena, const struct routine *routine) {
    enum { MOST_ROWS = 4096 };
    const uint32_t count = routine->code_length;
    const mention_vector mentions = rows_list_mentions(arena, routine);
    struct liveness *live = NEW_ARRAY(arena, struct liveness, count + 1);
    uint32_t *words = NEW_ARRAY(arena, uint32_t, count + 1), most = NO_INDEX;
    for (uint32_t first = 0; first < routine->row_count && first < MOST_ROWS; first += 32) {
        memset(live, 0, count * sizeof *live);
        for (const struct mention *use = mentions.items; use < mentions.items + mentions.count;
             use++) {
            const uint32_t row = use->slot->row - first, i = use->position - 1;
            if (row >= 32 || i >= count ||
                use->slot->mask == 1) /* predicates take next to nothing */
                continue;
            if (use->reads)
                live[i].read |= (slot_is_long(use->slot) ? UINT64_C(3) : 1) << 2 * row;
            else if (!routine->code[i].guarded)
                live[i].written |= UINT64_C(3) << 2 * row;
        }
        find_liveness(routine, live);
        for (uint32_t i = 0; i < count; i++) {
            words[i] += (uint32_t)__builtin_popcountll(live[i].after & ~live[i].written);
            if (routine->code[i].execute == execute_call && (most == NO_INDEX || words[i] > most))
                most = words[i];
        }
    }
    return most;
}
