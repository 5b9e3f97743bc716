/* Tracks what happens before what, for --races. Each warp has a vector clock (clocks.h), and the
 * instructions that synchronize pass clocks on. In the usual way to publish a result,
 *
 *     producer                        consumer
 *     st [data], 7;                   ld.volatile r, [flag];   // acquires into `observed`
 *     fence;                          fence;                   // joins `observed` into `now`
 *     st.volatile [flag], 1;          ld r, [data];
 *
 * the first fence takes a copy of the producer's clock, and the volatile store releases that copy
 * through the flag's address. After its own fence, the consumer's clock includes the producer's
 * time at `st [data]`, so the last load is no race. `.release` and `.acquire` each do two of these
 * steps at once. */
#include "device/cpu/races.h"

/* Only stamps need whole clocks. While all memory has tags, a warp just counts its own time. */
static bool is_tracked(const struct warp *warp) {
    return warp->machine->grid->tracks_order;
}

static struct clock_store *store_of(const struct warp *warp) {
    return &warp->machine->races->clocks;
}

/* ---- The start of a launch, and of a block ---- */

/* Most kernels have no agents but their warps, and their clocks are then far shorter. */
void races_start(struct machine *machine) {
    const struct device_code *program = &machine->program;
    struct races *races = machine->races = NEW(machine->arena, struct races);
    bool has_other_agents = program->has_proxy_reads;
    for (uint32_t i = 0; i < program->routines.count && machine->grid->tracks_order; i++) {
        const struct routine *routine = program->routines.items[i];
        for (uint32_t j = 0; j < routine->code_length; j++) {
            const struct instruction *at = &routine->code[j];
            if (!at->statement || !at->statement->opcode)
                continue;
            has_other_agents |= opcode_has_any(at->statement->opcode, "mbarrier|" SET_COMPLETE_TX);
            races->has_block_scope |= (at->modifiers & MOD_CTA) &&
                                      (at->result_count > 0 || (at->modifiers & MOD_ACQUIRE)) &&
                                      !statement_is(at->statement, OP_MBARRIER);
        }
    }
    const uint64_t blocks = volume(machine->launch->grid);
    const uint32_t warps = (uint32_t)(volume(machine->launch->block) + WARP_SIZE - 1) / WARP_SIZE;
    races->clocks =
        clock_store_new(machine->arena, blocks, has_other_agents ? CLOCK_ENTRIES : warps);
    races->block_bits = 63 - (uint32_t)__builtin_clzll(2 * blocks - 1);
}

static struct warp_order *warp_orders_new(struct clock_store *store, uint32_t count) {
    struct warp_order *orders = NEW_ARRAY(store->arena, struct warp_order, count);
    for (uint32_t i = 0; i < count; i++)
        orders[i] = (struct warp_order){.now = clock_new(store),
                                        .observed = clock_new(store),
                                        .observed_in_block = clock_new(store)};
    return orders;
}

static void warp_order_reset(struct clock_store *store, struct warp_order *order, uint32_t block) {
    clock_reset(store, &order->now, block);
    clock_reset(store, &order->observed, block);
    clock_reset(store, &order->observed_in_block, block);
    release_drop(store, order->fenced_for_block);
    release_drop(store, order->fenced_for_grid);
    order->fenced_for_block = order->fenced_for_grid = NULL;
}

void order_start(struct machine *machine, struct block *block) {
    if (!machine->races)
        return;
    struct clock_store *store = &machine->races->clocks;
    if (!block->order) {
        block->order = NEW(machine->arena, struct block_order);
        block->order->warps = warp_orders_new(store, block->warp_count);
        block->order->barriers = warp_orders_new(store, BARRIER_COUNT);
        block->order->lanes = NEW_ARRAY(machine->arena, struct lane_order, block->warp_count);
    }
    struct block_order *order = block->order;
    order->phase++;
    if (!machine->grid->tracks_order)
        return;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        warp_order_reset(store, &order->warps[i], block->index);
        order->warps[i].now.times[i] = order->warps[i].converged = 1;
        order->lanes[i].since = 0;
    }
    /* The block before may have ended with warps that arrived at a barrier and did not wait. */
    for (uint32_t i = 0; i < BARRIER_COUNT; i++)
        if (block->barriers[i].arrived)
            warp_order_reset(store, &order->barriers[i], block->index);
    release_table_clear(store, &order->releases);
    order->mbarriers.count = order->completions = 0;
}

/* ---- Barriers. Each collects the clocks of the warps that arrive, and gives the result to those
 * that wait. ---- */

static void join_clocks(struct machine *machine, struct warp_order *into,
                        const struct warp_order *from) {
    struct clock_store *store = &machine->races->clocks;
    clock_join(store, &into->now, &from->now);
    if (machine->program.has_strong_loads)
        clock_join(store, &into->observed, &from->observed);
    if (machine->races->has_block_scope)
        clock_join(store, &into->observed_in_block, &from->observed_in_block);
}

void order_arrive_at_barrier(struct warp *warp, uint32_t number) {
    if (!is_tracked(warp))
        return;
    join_clocks(warp->machine, &warp->block->order->barriers[number], order_of(warp));
    order_tick(warp);
}

void order_complete_barrier(struct block *block, uint32_t number, uint32_t warps) {
    struct machine *machine = block->cluster->machine;
    const bool is_whole_block = block->barriers[number].expected == 0;
    block->order->phase += is_whole_block;
    if (!machine->grid->tracks_order)
        return;
    struct clock_store *store = &machine->races->clocks;
    struct warp_order *barrier = &block->order->barriers[number];
    /* A warp that has ended counts as having arrived. */
    FOR_EACH_WARP(warp, block) {
        if (is_whole_block && !warp->live)
            clock_join(store, &barrier->now, &order_of(warp)->now);
    }
    FOR_EACH_LANE(i, warps) {
        join_clocks(machine, &block->order->warps[i], barrier);
    }
    warp_order_reset(store, barrier, block->index);
    /* What the block has done to its shared memory can now race only with another block of the
     * cluster, or with an asynchronous operation. Without those, its stamps are of no more use. */
    if (is_whole_block && block->cluster->block_count == 1 && !machine->program.has_proxy_reads)
        for (uint32_t i = 0; i < block->shared.regions.count; i++)
            races_forget(machine, &block->shared.regions.items[i], true);
}

/* When only some lanes meet, each of them learns what any of them knew. So after lanes 0 and 1 have
 * met, and then lanes 1 and 2, lane 2 follows what lane 0 did before the first meeting. */
void order_meet(struct warp *warp, uint32_t lanes) {
    if (lanes == warp->live) {
        order_tick(warp);
        return;
    }
    const uint32_t now = order_of(warp)->now.times[warp->index]++;
    if (!is_tracked(warp))
        return;
    struct lane_order *order = &warp->block->order->lanes[warp->index];
    if (order->since != order_of(warp)->converged)
        *order = (struct lane_order){.since = order_of(warp)->converged};
    uint32_t joined[WARP_SIZE] = {0};
    FOR_EACH_LANE(member, lanes) {
        order->known[member][member] = now;
        FOR_ALL_LANES(lane) {
            joined[lane] = order->known[member][lane] > joined[lane] ? order->known[member][lane]
                                                                     : joined[lane];
        }
    }
    FOR_EACH_LANE(member, lanes) {
        words_copy(order->known[member], joined);
    }
}

/* ---- Fences ---- */

static bool is_for_block(const struct warp *warp) {
    return warp->current->modifiers & MOD_CTA;
}

/* A copy of the warp's clock. Its time then advances, so what it does next is no part of that. */
static struct release *release_now(struct warp *warp) {
    struct release *release = release_of_warp(store_of(warp), &order_of(warp)->now, warp->index);
    order_tick(warp);
    races_reserve(warp->machine, 0);
    return release;
}

/* For a launch with no stamps yet. A fence or a release after a store suggests that another block
 * will read what was stored, and only the exact check can show that to be ordered. The reader may
 * be the last block, so it is cheaper to start again now, with stamps for that buffer. */
static void expect_reader(struct warp *warp) {
    const struct races *races = warp->machine->races;
    if (races && races->last_stored && !is_for_block(warp) &&
        warp->machine->program.has_strong_loads)
        machine_retry(warp->machine, (struct precaution){races->last_stored, .uses_stamps = true});
}

void order_fence(struct warp *warp) {
    if (!is_tracked(warp)) {
        expect_reader(warp);
        return;
    }
    struct warp_order *order = order_of(warp);
    struct clock_store *store = store_of(warp);
    if (warp->current->modifiers & MOD_ACQUIRE)
        clock_join(store, &order->now,
                   is_for_block(warp) ? &order->observed_in_block : &order->observed);
    if (!(warp->current->modifiers & MOD_RELEASE))
        return;
    release_drop(store, order->fenced_for_block);
    order->fenced_for_block = release_now(warp);
    if (!is_for_block(warp))
        release_join(store, &order->fenced_for_grid, order->fenced_for_block);
}

void order_proxy_fence(struct warp *warp) {
    if (!is_tracked(warp))
        return;
    uint32_t *times = order_of(warp)->now.times;
    if (warp->machine->program.has_proxy_reads)
        memcpy(&times[FIRST_PROXIED], times, FIRST_WARPGROUP * sizeof *times);
    order_tick(warp);
}

/* ---- Releases through an address. Those that other blocks can acquire go to the grid's table. The
 * block's own table has the rest, and all that an acquire of .cta scope can get. ---- */

static bool is_clustered(const struct warp *warp) {
    return warp->block->cluster->block_count > 1;
}

static void acquire(struct warp *warp, const uint64_t *addresses, uint32_t count,
                    struct clock *into, bool only_own_block) {
    struct release_table *own = &warp->block->order->releases;
    struct release *releases[WARP_SIZE];
    if (own->line_count > 0) {
        for (uint32_t i = 0; i < count; i++)
            releases[i] = release_table_get(own, addresses[i]);
        clock_acquire(store_of(warp), into, releases, count);
    }
    if (only_own_block)
        return;
    for (uint32_t i = 0; i < count; i++)
        releases[i] = release_table_get(&warp->machine->races->releases, addresses[i]);
    clock_acquire(store_of(warp), into, releases, count);
}

/* For a relaxed access, which acquires nothing until the next fence. */
static void observe(struct warp *warp, const uint64_t *addresses, uint32_t count,
                    bool only_own_block) {
    acquire(warp, addresses, count, &order_of(warp)->observed, only_own_block);
    if (warp->machine->races->has_block_scope)
        acquire(warp, addresses, count, &order_of(warp)->observed_in_block, true);
}

/* ---- mbarriers and cluster barriers ---- */

/* These are named by an address on the host, which the top bit keeps apart from those on the
 * device. The next cluster reuses the same host memory, so the cluster's index is mixed in. */
static uint64_t object_address(const struct warp *warp, const void *object) {
    return ((uintptr_t)object | top_bit(64)) ^
           (uint64_t)(uint16_t)warp->block->cluster->blocks->index << 47;
}

static bool is_relaxed(const struct warp *warp) {
    return opcode_has(warp->current->statement->opcode, ".relaxed");
}

/* In a cluster, the other blocks may acquire through the object too. */
static void release_through(struct warp *warp, const void *object, struct release *release) {
    struct races *races = warp->machine->races;
    const uint64_t address = object_address(warp, object);
    if (is_clustered(warp))
        release_table_join(&races->clocks, &races->releases, address, release);
    if (!is_clustered(warp) || races->has_block_scope)
        release_table_join(&races->clocks, &warp->block->order->releases, address, release);
}

void order_release(struct warp *warp, const void *object) {
    if (!is_tracked(warp))
        return;
    struct release *now = release_now(warp);
    release_through(warp, object, is_relaxed(warp) ? order_of(warp)->fenced_for_block : now);
    release_drop(store_of(warp), now);
}

void order_acquire(struct warp *warp, const void *object) {
    if (!is_tracked(warp))
        return;
    const uint64_t address = object_address(warp, object);
    if (is_relaxed(warp))
        observe(warp, &address, 1, false);
    else
        acquire(warp, &address, 1, &order_of(warp)->now, false);
}

/* ---- Atomics, and strong loads and stores ---- */

/* Lists the generic addresses of the current instruction, and returns their number. One that
 * repeats the address of the lane before is left out. */
static uint32_t list_addresses(const struct warp *warp, uint32_t lanes, uint64_t *addresses) {
    const uint64_t window = space_window(warp->current->space);
    if (is_one_lane(lanes) && !warp->current->index) {
        addresses[0] = slot_address(warp, warp->current->sources, lowest_lane(lanes)) + window;
        return 1;
    }
    struct row row;
    slot_read_addresses(warp, warp->current->sources, &row);
    uint32_t differs[WARP_SIZE], count = 0;
    const uint64_t first = row_get(&row, lowest_lane(lanes));
    FOR_ALL_LANES(lane) {
        differs[lane] = (row.low[lane] != (uint32_t)first) | (row.high[lane] != first >> 32);
    }
    addresses[count++] = first + window;
    FOR_EACH_LANE(lane, lanes & words_ballot(differs)) {
        if (row_get(&row, lane) + window != addresses[count - 1])
            addresses[count++] = row_get(&row, lane) + window;
    }
    return count;
}

/* An atomic whose result nothing reads tells its thread nothing. */
void order_before_access(struct warp *warp, uint32_t lanes) {
    const uint32_t modifiers = warp->current->modifiers;
    if (!is_tracked(warp) || (modifiers & (MOD_RESULT_UNUSED | MOD_PLAIN_ATOMIC)))
        return;
    uint64_t addresses[WARP_SIZE];
    const uint32_t count = list_addresses(warp, lanes, addresses);
    if (modifiers & MOD_ACQUIRE)
        acquire(warp, addresses, count, &order_of(warp)->now, is_for_block(warp));
    else
        observe(warp, addresses, count, is_for_block(warp));
}

/* An atomic that names no ordering both acquires and releases. It acquires only after its access,
 * so that it still races with a plain store to its own word. A relaxed store or atomic releases
 * the clock of the warp's last fence. */
void order_after_access(struct warp *warp, uint32_t lanes) {
    const uint32_t modifiers = warp->current->modifiers;
    if (!is_tracked(warp) && (modifiers & MOD_RELEASE))
        expect_reader(warp);
    if (!is_tracked(warp) || !warp->machine->program.has_strong_loads)
        return;
    const bool is_release = modifiers & (MOD_RELEASE | MOD_PLAIN_ATOMIC);
    struct warp_order *order = order_of(warp);
    struct races *races = warp->machine->races;
    if (!is_release && !order->fenced_for_block)
        return;
    uint64_t addresses[WARP_SIZE];
    const uint32_t count = list_addresses(warp, lanes, addresses);
    if ((modifiers & MOD_PLAIN_ATOMIC) && !(modifiers & MOD_RESULT_UNUSED))
        acquire(warp, addresses, count, &order->now, is_for_block(warp));
    struct release *now = is_release ? release_now(warp) : NULL;
    struct release *for_block = is_release ? now : order->fenced_for_block;
    struct release *for_grid = is_for_block(warp) ? NULL
                               : is_release       ? now
                                                  : order->fenced_for_grid;
    const bool needs_both = for_block != for_grid || races->has_block_scope;
    for (uint32_t i = 0; i < count; i++) {
        const bool goes_to_grid =
            for_grid && (is_clustered(warp) || warp->current->space == SPACE_GLOBAL ||
                         space_of_generic(addresses[i]) == SPACE_GLOBAL);
        if (goes_to_grid)
            release_table_join(&races->clocks, &races->releases, addresses[i], for_grid);
        if (!goes_to_grid || needs_both)
            release_table_join(&races->clocks, &warp->block->order->releases, addresses[i],
                               for_block);
    }
    release_drop(&races->clocks, now);
    races_reserve(warp->machine, 0);
}

/* ---- Asynchronous operations ---- */

/* The copies that an mbarrier tracks are an agent of their own. Past 24 mbarriers in a block, some
 * share an agent, which can hide a race but never invents one. */
static uint32_t agent_of_mbarrier(struct warp *warp, const uint8_t *mbarrier) {
    struct block_order *order = warp->block->order;
    uint32_t index = 0;
    while (index < order->mbarriers.count && order->mbarriers.items[index] != mbarrier)
        index++;
    if (index == order->mbarriers.count)
        VECTOR_PUSH(warp->machine->arena, &order->mbarriers, mbarrier);
    return FIRST_MBARRIER + index % (FIRST_PROXIED - FIRST_MBARRIER);
}

struct epoch order_completion(struct warp *warp, const uint8_t *mbarrier) {
    if (!is_tracked(warp))
        return (struct epoch){FIRST_MBARRIER, 0};
    const struct epoch epoch = {agent_of_mbarrier(warp, mbarrier),
                                ++warp->block->order->completions};
    struct release *release = release_of_epoch(store_of(warp), warp->block->index, epoch);
    release_through(warp, mbarrier_phase_key(mbarrier), release);
    release_drop(store_of(warp), release);
    return epoch;
}

/* The time of a warpgroup's tensor cores counts the groups that it has committed. */
struct epoch order_products(const struct warp *warp) {
    return (struct epoch){FIRST_WARPGROUP + warp->index / WARPGROUP_WARPS,
                          warp->threads[0].committed[QUEUE_PRODUCTS] + 1};
}

void order_products_done(struct warp *warp, uint32_t groups) {
    if (!is_tracked(warp))
        return;
    uint32_t *time = &order_of(warp)->now.times[order_products(warp).agent];
    *time = groups > *time ? groups : *time;
}
