/* Decides whether a load can read what another lane of the same warp has stored. Each address is
 * written as a sum of unknown values, and the two sums are subtracted. After a store to `a[tid]`,
 * the load can reach another lane's element only if that distance can be under 32 elements:
 *
 *     a[tid + n]                      can, as nothing is known of n
 *     a[tid + 128 * j]                cannot
 *     a[tid + j * %ntid.x]            cannot, as %tid.x is less than %ntid.x
 *     if (tid < n) a[tid + j * n]     cannot, as the guard keeps tid below n
 *
 * A distance that cannot is called "far" below. All arithmetic is modulo 2^32. */
#include "analysis/threads/search.h"

#include <stdlib.h>

#define MOST_ADDENDS 24
#define DEEPEST_EXPANSION 256
#define DEEPEST_MASK 4
/* The search has a budget of visits to trace points. So many steps here cost as much as one. */
#define STEPS_PER_VISIT 16

/* `scale * factors[0] * factors[1]`. The second factor is 1, except in a product of two unknowns.
 */
struct addend {
    struct traced_value factors[2];
    uint32_t scale;
    /* The addend is no product, but the unknown amount by which a loop or a branch changes the
     * register in factors[0]. */
    bool is_drift;
};

struct sum {
    struct addend addends[MOST_ADDENDS];
    uint32_t count, constant;
};

struct measurement {
    struct warp_search *search;
    const struct trace_point *store;
    int32_t stride;  /* the bytes from one lane's element to the next; 0 until that is known */
    uint64_t number; /* tells its cached answers from those of earlier measurements */
    uint32_t depth, steps;
    bool follows_merges, gave_up;
};

static const struct traced_value ONE = {NO_INDEX, {.root = CONSTANT_ROOT, .offset = 1}};

/* Whether the value can change between the two accesses, as a loop's counter does. */
static bool may_change(struct measurement *measurement, struct traced_value value) {
    const struct warp_search *search = measurement->search;
    uint32_t slice[TAINT_SLICE_LIMIT];
    const uint32_t count =
        value.node == NO_INDEX ? 0 : trace_slice(search->trace, value.node, slice);
    measurement->steps += count;
    for (uint32_t i = 0; i < count; i++)
        if (search->merge_points[slice[i]] != NO_INDEX &&
            set_has(&search->after, search->merge_points[slice[i]]))
            return true;
    return false;
}

/* Equal addends combine, so that they cancel in a difference, unless their value can change. */
static void add(struct measurement *measurement, struct sum *sum, struct addend new) {
    for (struct addend *old = sum->addends; old < sum->addends + sum->count; old++) {
        if (terms_equal(old->factors[0].term, new.factors[0].term) &&
            terms_equal(old->factors[1].term, new.factors[1].term) &&
            !may_change(measurement, new.factors[0]) && !may_change(measurement, new.factors[1])) {
            old->scale += new.scale;
            return;
        }
    }
    measurement->gave_up |= sum->count == MOST_ADDENDS;
    if (!measurement->gave_up)
        sum->addends[sum->count++] = new;
}

static bool is_far(struct measurement *measurement, struct traced_value to,
                   struct traced_value from, uint32_t scale);
static void expand(struct measurement *measurement, struct sum *sum, struct traced_value value,
                   uint32_t scale);

/* Expands a register that has several definitions, such as `i` in `for (i = tid; ...; i += 128)`.
 * No step brings that counter near another lane's, so its first value can stand for it. The proof
 * is by induction: while `i + 128` is examined, the `i` in it already counts as the first value.
 * If some step is not far, the sum gets a drift. */
static void expand_merge(struct measurement *measurement, struct sum *sum, struct definition *merge,
                         struct traced_value value, uint32_t scale) {
    const struct traced_value first =
        trace_register_value(merge->activation, merge->merged[merge->earliest]);
    if (measurement->stride && !merge->is_examined &&
        (merge->measurement != measurement->number || merge->scale != scale)) {
        bool drifts = false;
        merge->is_examined = true;
        for (uint32_t i = 0; i < merge->count && !drifts; i++)
            drifts = i != merge->earliest &&
                     !is_far(measurement, trace_register_value(merge->activation, merge->merged[i]),
                             first, scale);
        merge->is_examined = false;
        merge->measurement = measurement->number;
        merge->scale = scale;
        merge->drifts = drifts;
    }
    expand(measurement, sum, first, scale);
    if (measurement->stride && !merge->is_examined && merge->drifts)
        add(measurement, sum, (struct addend){{value, ONE}, scale, true});
}

static void expand_product(struct measurement *measurement, struct sum *sum,
                           const struct traced_value factors[2], uint32_t scale) {
    const bool is_second = factors[1].term.root == CONSTANT_ROOT;
    if (is_second || factors[0].term.root == CONSTANT_ROOT)
        expand(measurement, sum, factors[!is_second],
               scale * (uint32_t)factors[is_second].term.offset);
    else
        add(measurement, sum, (struct addend){{factors[0], factors[1]}, scale, false});
}

/* Adds `scale * value` to the sum, taken apart as far as its definitions go. */
static void expand(struct measurement *measurement, struct sum *sum, struct traced_value value,
                   uint32_t scale) {
    sum->constant += scale * (uint32_t)value.term.offset;
    value.term.offset = 0;
    measurement->gave_up |= measurement->depth == DEEPEST_EXPANSION ||
                            ++measurement->steps / STEPS_PER_VISIT > measurement->search->budget;
    if (value.term.root == CONSTANT_ROOT || measurement->gave_up)
        return;
    struct definition *definition = value.term.definition;
    const struct traced_value *in = definition ? definition->inputs : NULL;
    measurement->depth++;
    if (definition && definition->activation && measurement->follows_merges) {
        expand_merge(measurement, sum, definition, value, scale);
    } else if (!definition || definition->activation || definition->operation == OP_AND ||
               definition->operation == OP_SHR) {
        add(measurement, sum, (struct addend){{value, ONE}, scale, false});
    } else if (definition->operation == OP_MUL || definition->operation == OP_MAD) {
        expand_product(measurement, sum, in, scale);
        expand(measurement, sum, in[2], scale);
    } else if (definition->operation == OP_SHL) {
        expand(measurement, sum, in[0], scale << in[1].term.offset % 32);
    } else { /* compilers write `or` for a sum too */
        expand(measurement, sum, in[0], definition->operation == OP_NEG ? 0 - scale : scale);
        expand(measurement, sum, in[1], definition->operation == OP_SUB ? 0 - scale : scale);
    }
    measurement->depth--;
}

/* Whether %tid.x is less than the value in every lane that stores. */
static bool spans_lanes(struct measurement *measurement, struct traced_value value) {
    return value.term.root == NTID_X_ROOT ||
           (!may_change(measurement, value) &&
            search_is_bounded(measurement->search, measurement->store, bound_of_term(value.term)));
}

static bool skips_warps(struct measurement *measurement, struct addend addend);

/* Whether `scale * value`, times any number, is either 0 or at least a warp's width. */
static bool factor_skips_warps(struct measurement *measurement, struct traced_value value,
                               uint32_t scale) {
    struct sum sum = {.count = 0};
    expand(measurement, &sum, value, scale);
    bool skips = (int32_t)sum.constant % (measurement->stride * WARP_LANES) == 0;
    for (uint32_t i = 0; i < sum.count && skips; i++)
        skips = skips_warps(measurement, sum.addends[i]);
    return skips;
}

/* Whether the addend is either 0, or at least the width of a warp's elements. */
static bool skips_warps(struct measurement *measurement, struct addend addend) {
    const int32_t scale = (int32_t)addend.scale;
    if (scale == 0 || addend.is_drift)
        return scale == 0;
    if (scale % (measurement->stride * WARP_LANES) == 0)
        return true;
    if (addend.factors[1].node == NO_INDEX)
        return scale % measurement->stride == 0 && spans_lanes(measurement, addend.factors[0]);
    return factor_skips_warps(measurement, addend.factors[0], addend.scale) ||
           factor_skips_warps(measurement, addend.factors[1], addend.scale);
}

/* Whether `scale * (to - from)` keeps a lane off the elements of the others. Two things are taken
 * on trust: different pointers name different buffers, and the `j` of `a[16 * tid + j]` stays
 * within the lane's own part. */
static bool is_far(struct measurement *measurement, struct traced_value to,
                   struct traced_value from, uint32_t scale) {
    struct sum sum = {.count = 0};
    expand(measurement, &sum, to, scale);
    expand(measurement, &sum, from, 0 - scale);
    const int32_t stride = measurement->stride, constant = (int32_t)sum.constant;
    /* Where the address has %tid.y in it, a row of the block may be as short as 8 lanes. */
    const bool has_rows =
        taint_of(measurement->search, measurement->store->address.node) & TAINT_ROW;
    bool far =
        !constant || constant % stride || llabs(constant) / stride >= (has_rows ? 8 : WARP_LANES);
    bool has_pointer[2] = {false, false}; /* that of `from`, and that of `to` */
    for (const struct addend *each = sum.addends; each < sum.addends + sum.count; each++) {
        const bool is_unscaled = each->scale == 1 || each->scale == UINT32_MAX;
        const bool is_pointer =
            is_unscaled && !each->is_drift && each->factors[1].node == NO_INDEX &&
            (taint_of(measurement->search, each->factors[0].node) & TAINT_BUFFERS);
        const bool is_within_part =
            !is_unscaled && !each->is_drift && llabs((int32_t)each->scale) < stride;
        has_pointer[each->scale == 1] |= is_pointer;
        far = far && (is_within_part || skips_warps(measurement, *each));
    }
    return far || (has_pointer[0] && has_pointer[1]);
}

static bool is_lane(struct addend addend) {
    return term_is_lane(addend.factors[0].term) && addend.factors[1].node == NO_INDEX;
}

/* Takes the store's address apart, and returns the bytes from one lane's element to the next. */
static int32_t find_stride(struct measurement *measurement, struct sum *address) {
    uint32_t stride = 0;
    expand(measurement, address, measurement->store->address, 1);
    for (uint32_t i = 0; i < address->count; i++)
        stride += is_lane(address->addends[i]) ? address->addends[i].scale : 0;
    return llabs((int32_t)stride) < INT32_MAX / WARP_LANES ? (int32_t)stride : 0;
}

/* The bits that can be set in a value: 0x7 for `(x & 0x1c) >> 2`, and all if nothing is known. */
static uint32_t possible_bits(struct term term, uint32_t depth) {
    if (term.root == CONSTANT_ROOT)
        return (uint32_t)term.offset;
    const enum mnemonic operation = term.definition ? term.definition->operation : OP_UNKNOWN;
    if (term.offset || depth == DEEPEST_MASK || (operation != OP_AND && operation != OP_SHR))
        return UINT32_MAX;
    const uint32_t a = possible_bits(term.definition->inputs[0].term, depth + 1);
    const uint32_t b = possible_bits(term.definition->inputs[1].term, depth + 1);
    return operation == OP_AND ? a & b : a >> 31 ? UINT32_MAX : a >> b % 32;
}

uint32_t distance_own_column(struct warp_search *search, const struct trace_point *access) {
    struct measurement measurement = {.search = search, .store = access};
    struct sum sum = {.count = 0};
    const uint32_t stride = (uint32_t)find_stride(&measurement, &sum);
    const uint32_t low = stride * WARP_LANES - 1; /* the address's bits up to those of the lane */
    /* The most that everything but the lane adds to those bits. If that is less than the stride,
     * it cannot carry into the lane's bits. */
    uint64_t rest = sum.constant & low;
    for (const struct addend *each = sum.addends; each < sum.addends + sum.count; each++) {
        const bool is_single = each->factors[1].node == NO_INDEX;
        const bool is_variable = is_single && each->scale == 1 &&
                                 (taint_of(search, each->factors[0].node) &
                                  (TAINT_SHARED | TAINT_VARIES)) == TAINT_SHARED;
        const uint32_t step = each->scale & -each->scale;
        if (!is_lane(*each) && !is_variable)
            rest += (is_single && step == each->scale ? possible_bits(each->factors[0].term, 0)
                                                      : UINT32_MAX) *
                        step &
                    low;
    }
    search->budget -= measurement.steps / STEPS_PER_VISIT;
    return !measurement.gave_up && !(stride & (stride - 1)) && rest < stride ? stride : 0;
}

bool distance_may_be_short(struct warp_search *search, const struct trace_point *store,
                           const struct trace_point *load) {
    struct measurement measurement = {search, store, .number = (uint64_t)search->budget--,
                                      .follows_merges = true};
    measurement.stride = abs(find_stride(&measurement, &(struct sum){.count = 0}));
    const bool is_short =
        measurement.stride && !is_far(&measurement, load->address, store->address, 1);
    search->budget -= measurement.steps / STEPS_PER_VISIT;
    return is_short || measurement.gave_up;
}
