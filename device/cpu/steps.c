/* A step is the function that the interpreter's loop calls for an instruction, with all the active
 * lanes. step_generally can run any instruction: it applies the guard, and calls `execute`. Most
 * instructions have no guard and only plain operands, and get a cheaper step. */
#include "device/cpu/machine.h"
#include "device/cpu/numbers.h"
#include "device/cpu/semantics.h"

void execute_handler(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct sources in;
    _Alignas(32) struct row out;
    sources_read(warp, instruction, lanes, &in);
    const bool is_in_place = may_write_all(warp, instruction, lanes) && !(instruction->staged & 1);
    rounding_set(instruction->rounding, FE_TONEAREST);
    instruction->handle(is_in_place ? operand_row(warp, instruction, 0) : &out, in.rows[0],
                        in.rows[1], in.rows[2], lanes, instruction);
    rounding_set(FE_TONEAREST, instruction->rounding);
    if (!is_in_place)
        slot_write_row(warp, instruction->results, lanes, &out);
}

void execute_operation(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        slot_write(warp, instruction->results, lane, instruction->compute(instruction, in));
    }
}

/* For `setp.lt.u16` and the like: the sources are only to be extended to 32 bits. */
static void step_narrow(struct warp *warp, const struct instruction *at, uint32_t lanes) {
    _Alignas(32) struct row buffers[2];
    const struct row *rows[] = {operand_row(warp, at, 1), operand_row(warp, at, 2)};
    UNROLLED for (uint32_t i = 0; i < COUNT_OF(rows); i++) {
        if (!(at->staged & 2U << i))
            continue;
        const struct row_slot slot = at->sources[i];
        if (is_one_lane(lanes)) {
            buffers[i].low[lowest_lane(lanes)] =
                slot_apply_word(&slot, rows[i]->low[lowest_lane(lanes)]);
        } else {
            FOR_ALL_LANES(lane) {
                buffers[i].low[lane] = slot_apply_word(&slot, rows[i]->low[lane]);
            }
        }
        rows[i] = &buffers[i];
    }
    at->handle(operand_row(warp, at, 0), rows[0], rows[1], operand_row(warp, at, 3), lanes, at);
}

/* While some live lanes are idle, their words of the result must stay as they are. */
static void step_masked(struct warp *warp, const struct instruction *at, uint32_t lanes) {
    _Alignas(32) struct row out;
    call_handler(warp, at, lanes, &out);
    struct row *result = operand_row(warp, at, 0);
    words_merge(result->low, lanes, out.low);
    if (slot_is_long(at->results))
        words_merge(result->high, lanes, out.high);
}

static void step_generally(struct warp *warp, const struct instruction *at, uint32_t lanes) {
    /* An .aligned instruction must wait for the lanes that gave up their turn while polling. */
    if ((at->modifiers & MOD_ALIGNED) && (warp->ready & warp->deferred & ~lanes)) {
        warp->deferred |= lanes;
        warp_divert(warp, lanes, at);
        return;
    }
    if (at->modifiers & MOD_READS_CLOCK)
        specials_start_block(warp->block);
    lanes = guarded_lanes(warp, at, lanes);
    if (!lanes)
        return;
    if (at->reached && !__atomic_load_n(at->reached, __ATOMIC_RELAXED)) /* all threads share it */
        __atomic_store_n(at->reached, true, __ATOMIC_RELAXED);
    at->execute(warp, at, lanes);
}

/* Such as `bar.sync 0`: it has no count of threads, and its number is a valid constant. */
static bool is_plain_barrier(const struct instruction *at) {
    return at->execute == execute_barrier && at->source_count == 1 && !at->sources->mask &&
           at->sources->addend < BARRIER_COUNT;
}

static void choose_unguarded_steps(struct instruction *at) {
    enum { FIRST_TWO_SOURCES = 2 | 4 }; /* in `staged`, where 1 is the result */
    at->steps[0] = at->steps[1] = at->execute;
    if (at->execute != execute_handler || at->rounding != FE_TONEAREST)
        return;
    if (!at->staged) {
        at->steps[0] = NULL;
        at->steps[1] = step_masked;
    } else if (!(at->staged & ~FIRST_TWO_SOURCES) && at->source_type.bits <= 16) {
        at->steps[0] = step_narrow;
    }
    if (at->has_temporary_results)
        at->steps[1] = at->steps[0];
}

void steps_choose(struct instruction *at) {
    const bool is_special = at->reached || (at->modifiers & (MOD_ALIGNED | MOD_READS_CLOCK));
    at->has_temporary_results = at->result_count > 0;
    for (uint32_t i = 0; i < at->result_count; i++)
        at->has_temporary_results &= at->results[i].bank == BANK_BLOCK && !at->guarded;
    at->guard_offset = at->guard.row * sizeof(struct row);
    at->guard_flip = -((uint32_t)(at->guard.flip ^ at->guard.addend) & 1);
    if (statement_is(at->statement, OP_BRA) && !at->problem)
        at->ending = ENDS_IN_BRANCH;
    else if (is_plain_barrier(at) && !is_special && !at->guarded)
        at->ending = ENDS_IN_BARRIER;
    if (at->ending != ENDS_IN_STEP)
        at->steps[0] = at->steps[1] = at->reached ? step_generally : NULL;
    else if (is_special || at->guarded)
        at->steps[0] = at->steps[1] = step_generally;
    else
        choose_unguarded_steps(at);
}
