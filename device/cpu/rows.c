/* Lets short-lived registers share rows. Compilers use a new register for every value, and the rows
 * of a large kernel would then not stay in the processor's caches. */
#include "device/cpu/loader.h"

struct lifetime {
    uint32_t first, last; /* instructions, counted from 1; 0 if it is never named */
    uint32_t row;         /* its new one, or 0 */
    bool is_short;        /* it is written at `first`, and nothing jumps in from there to `last` */
};

struct packer {
    struct arena *arena;
    struct lifetime *lifetimes; /* by old row */
    uint32_t now, last_target, row_count;
    index_vector free_rows, ended;
    bool is_defining;
    bool *is_read; /* by row, for rows_read */
};

typedef void visitor(struct packer *packer, struct row_slot *slot);

static void visit_slots(struct packer *packer, const struct row_slot *slots, uint32_t count,
                        visitor *visit) {
    for (uint32_t i = 0; i < count; i++)
        if (slots[i].in_frame && slots[i].row != ROW_FRAME_ADDRESS)
            visit(packer, (struct row_slot *)&slots[i]);
}

static void visit_layout(struct packer *packer, const struct call_layout *layout, visitor *visit) {
    for (uint32_t i = 0; i < layout->count; i++)
        visit_slots(packer, layout->items[i].slots, layout->items[i].slot_count, visit);
}

static void visit_reads(struct packer *packer, const struct instruction *at, visitor *visit) {

    visit_slots(packer, &at->guard, at->guarded, visit);
    visit_slots(packer, at->index, at->index != NULL, visit);
    visit_slots(packer, at->sources, at->source_count, visit);
    visit_layout(packer, &at->call, visit);
}

static void visit_instruction(struct packer *packer, const struct instruction *at, visitor *visit) {
    packer->is_defining = false;
    visit_reads(packer, at, visit);
    packer->is_defining = !at->guarded && (at->handle || statement_is(at->statement, OP_LD));
    visit_slots(packer, at->results, at->result_count, visit);
}

static void mark_read(struct packer *packer, struct row_slot *slot) {
    packer->is_read[slot->row] = true;
}

const bool *rows_read(struct arena *arena, const struct routine *routine) {
    struct packer packer = {.is_read = NEW_ARRAY(arena, bool, routine->row_count)};
    visit_layout(&packer, &routine->signature, mark_read);
    for (const struct instruction *at = routine->code; at < routine->code + routine->code_length;
         at++) {
        visit_reads(&packer, at, mark_read);
        if (statement_is(at->statement, OP_WGMMA)) /* it adds to its results */
            visit_slots(&packer, at->results, at->result_count, mark_read);
    }
    return packer.is_read;
}

static void measure(struct packer *packer, struct row_slot *slot) {
    struct lifetime *lifetime = &packer->lifetimes[slot->row];
    if (!lifetime->first)
        *lifetime = (struct lifetime){packer->now, .is_short = packer->is_defining};
    lifetime->last = packer->now;
    lifetime->is_short &= packer->last_target <= lifetime->first;
}

static void assign(struct packer *packer, struct row_slot *slot) {
    struct lifetime *lifetime = &packer->lifetimes[slot->row];
    if (!lifetime->row)
        lifetime->row = lifetime->is_short && packer->free_rows.count > 0
                            ? packer->free_rows.items[--packer->free_rows.count]
                            : packer->row_count++;
    if (lifetime->is_short && lifetime->last == packer->now) {
        VECTOR_PUSH(packer->arena, &packer->ended, lifetime->row);
        lifetime->is_short = false;
    }
    slot->row = lifetime->row;
}

void rows_pack(struct arena *arena, struct routine *routine) {
    struct packer packer = {arena, NEW_ARRAY(arena, struct lifetime, routine->row_count), .now = 1,
                            .row_count = ROW_FRAME_ADDRESS + 1};
    const struct instruction *code = routine->code;
    bool *is_target = NEW_ARRAY(arena, bool, routine->code_length + 1);
    for (uint32_t i = 0; i < routine->code_length; i++)
        for (uint32_t j = 0; j < code[i].target_count && !code[i].problem; j++)
            is_target[code[i].targets[j] - code] = true;
    visit_layout(&packer, &routine->signature, measure);
    for (uint32_t i = 0; i < routine->code_length; i++, packer.now++) {
        packer.last_target = is_target[i] ? packer.now : packer.last_target;
        visit_instruction(&packer, &code[i], measure);
    }
    visit_layout(&packer, &routine->signature, assign);
    for (packer.now = 1; packer.now <= routine->code_length; packer.now++) {
        visit_instruction(&packer, &code[packer.now - 1], assign);
        while (packer.ended.count > 0)
            VECTOR_PUSH(arena, &packer.free_rows, packer.ended.items[--packer.ended.count]);
    }
    routine->row_count = packer.row_count;
}
