/* What happens before what: barriers, mbarriers, fences, atomics, acquire and release. */
#include "device/cpu/races.h"

/* Only stamps need the clocks. Tags need no more than each warp's own time. */
static bool is_tracked(const struct warp *warp) {
    return warp->machine->grid->tracks_order;
}

static struct clock_store *store_of(const struct warp *warp) {
    return &warp->machine->races->clocks;
}

static void warp_order_clear(struct clock_store *store, struct warp_order *order) {
    clock_clear(store, &order->now);
    clock_clear(store, &order->fenced);
    clock_clear(store, &order->observed);
    tree_drop(store, order->fenced_for_grid);
    order->fenced_for_grid = NULL;
}

void order_start(struct machine *machine, struct block *block) {
    if (!machine->races)
        return;
    struct clock_store *store = &machine->races->clocks;
    if (!block->order) {
        block->order = NEW(machine->arena, struct block_order);
        block->order->warps = NEW_ARRAY(machine->arena, struct warp_order, block->warp_count);
        block->order->lanes = NEW_ARRAY(machine->arena, struct lane_order, block->warp_count);
        block->order->arena = arena_child(machine->arena);
    }
    struct block_order *order = block->order;
    order->phase++;
    machine->races->poller = NULL;
    if (!machine->grid->tracks_order)
        return;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        warp_order_clear(store, &order->warps[i]);
        order->warps[i].now.times[i] = order->warps[i].converged = 1;
        order->lanes[i].since = 0;
    }
    for (uint32_t i = 0; i < BARRIER_COUNT; i++)
        if (block->barriers[i].arrived)
            warp_order_clear(store, &order->barriers[i]);
    for (uint32_t i = 0; i < order->releases.count; i++)
        tree_drop(store, order->releases.items[i]->others);
    machine->races->bytes -= order->releases.count * sizeof(struct clock);
    arena_reset(order->arena);
    *order = (struct block_order){
        .warps = order->warps, .lanes = order->lanes, .arena = order->arena, .phase = order->phase};
}

/* ---- Barriers. A warp that has ended counts as having arrived. ---- */

void order_arrive_at_barrier(struct warp *warp, uint32_t number) {
    if (!is_tracked(warp))
        return;
    struct warp_order *barrier = &warp->block->order->barriers[number];
    clock_join(store_of(warp), &barrier->now, &order_of(warp)->now);
    if (warp->machine->program.has_strong_loads)
        clock_join(store_of(warp), &barrier->observed, &order_of(warp)->observed);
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
    FOR_EACH_WARP(warp, block) {
        if (is_whole_block && !warp->live)
            clock_join(store, &barrier->now, &order_of(warp)->now);
    }
    FOR_EACH_LANE(i, warps) {
        clock_join(store, &block->order->warps[i].now, &barrier->now);
        if (machine->program.has_strong_loads)
            clock_join(store, &block->order->warps[i].observed, &barrier->observed);
    }
    warp_order_clear(store, barrier);
    /* What the block has done to its shared memory can now race only with another block of the
     * cluster, or with an asynchronous operation. */
    if (is_whole_block && block->cluster->block_count == 1 && !machine->program.has_proxy_reads)
        for (uint32_t i = 0; i < block->shared.regions.count; i++)
            races_forget(machine, &block->shared.regions.items[i], true);
}

void order_meet(struct warp *warp, uint32_t lanes) {
    if (lanes == warp->live) {
        order_tick(warp);
        return;
    }
    const uint32_t now = order_of(warp)->now.times[warp->index]++;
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
        words_merge(order->known[member], ALL_LANES, joined);
    }
}

/* ---- Fences ---- */

static bool is_for_block(const struct warp *warp) {
    return warp->current->modifiers & MOD_CTA;
}

void order_fence(struct warp *warp) {
    /* Another block will read what was just stored, which tags cannot follow. It may be the last
     * block, so it is cheaper to start again now. */
    const struct races *races = warp->machine->races;
    if (races && races->last_stored && !is_for_block(warp) &&
        warp->machine->program.has_strong_loads && !is_tracked(warp))
        machine_retry(warp->machine, (struct precaution){races->last_stored, .uses_stamps = true});
    if (!is_tracked(warp))
        return;
    struct warp_order *order = order_of(warp);
    struct clock_store *store = store_of(warp);
    if (warp->current->modifiers & MOD_ACQUIRE) {
        struct clock observed = order->observed;
        observed.others = is_for_block(warp) ? NULL : observed.others;
        clock_join(store, &order->now, &observed);
    }
    if (!(warp->current->modifiers & MOD_RELEASE))
        return;
    clock_join(store, &order->fenced, &order->now);
    if (!is_for_block(warp)) {
        tree_drop(store, order->fenced_for_grid);
        order->fenced_for_grid = clock_export(store, &order->now, warp->block->index);
        races_reserve(warp->machine, 0);
    }
    order_tick(warp);
}

void order_proxy_fence(struct warp *warp) {
    if (!is_tracked(warp))
        return;
    uint32_t *times = order_of(warp)->now.times;
    memcpy(&times[FIRST_PROXIED], times, FIRST_WARPGROUP * sizeof *times);
    order_tick(warp);
}

/* ---- Objects that a clock is released into ---- */

static uint32_t find_key(const struct table *table, uint64_t key) {
    return table_get(table, (struct text){(const char *)&key, sizeof key});
}

/* The key's position among those of the table, which it joins if it is new. */
static uint32_t intern_key(struct arena *arena, struct table *table, uint64_t key) {
    const uint32_t found = find_key(table, key);
    if (found != NO_INDEX)
        return found;
    const struct text kept = {arena_copy(arena, &key, 1, sizeof key), sizeof key};
    const uint32_t index = table->count;
    return *table_slot(arena, table, kept) = index;
}

static struct clock *block_clock(struct warp *warp, uint64_t key) {
    struct block_order *order = warp->block->order;
    const uint32_t index = intern_key(order->arena, &order->release_indices, key);
    if (index == order->releases.count) {
        races_reserve(warp->machine, sizeof(struct clock));
        VECTOR_PUSH(order->arena, &order->releases, NEW(order->arena, struct clock));
    }
    return order->releases.items[index];
}

static bool is_clustered(const struct warp *warp) {
    return warp->block->cluster->block_count > 1;
}

/* Other blocks may acquire `tree` through the key. */
static void release_to_grid(struct warp *warp, uint64_t key, struct clock_tree *tree) {
    enum { ENTRY_BYTES = 96 }; /* with its share of the table */
    struct machine *machine = warp->machine;
    struct races *races = machine->races;
    const uint32_t index = intern_key(machine->arena, &races->release_indices, key);
    races_reserve(machine, index == races->releases.count ? ENTRY_BYTES : 0);
    if (index == races->releases.count)
        VECTOR_PUSH(machine->arena, &races->releases, NULL);
    tree_join(store_of(warp), &races->releases.items[index], tree);
    races->poller = NULL;
}

/* What the block has released through the key, and what the grid has. */
static void acquire(struct warp *warp, uint64_t key, struct clock *into, bool only_own_block) {
    const struct block_order *order = warp->block->order;
    struct races *races = warp->machine->races;
    const uint32_t own = find_key(&order->release_indices, key);
    const uint32_t all = find_key(&races->release_indices, key);
    if (own != NO_INDEX)
        clock_join(store_of(warp), into, order->releases.items[own]);
    if (all == NO_INDEX || (into == races->poller && key == races->polled))
        return;
    clock_import(store_of(warp), into, races->releases.items[all], warp->block->index,
                 only_own_block);
    races->poller = only_own_block ? NULL : into;
    races->polled = key;
}

/* The top bit keeps the host's addresses apart from the device's. The next cluster reuses the same
 * host memory, so the key also holds bits of the cluster's index. */
static uint64_t object_key(const struct warp *warp, const void *object) {
    return ((uintptr_t)object | top_bit(64)) ^
           (uint64_t)(uint16_t)warp->block->cluster->blocks->index << 47;
}

static bool is_relaxed(const struct warp *warp) {
    return opcode_has(warp->current->statement->opcode, ".relaxed");
}

/* The other blocks of the cluster may acquire through the object too. */
static void release_to_cluster(struct warp *warp, const void *object, const struct clock *clock) {
    if (!is_clustered(warp))
        return;
    struct clock_tree *tree = clock_export(store_of(warp), clock, warp->block->index);
    release_to_grid(warp, object_key(warp, object), tree);
    tree_drop(store_of(warp), tree);
}

void order_release(struct warp *warp, const void *object) {
    if (!is_tracked(warp))
        return;
    const struct clock *released =
        is_relaxed(warp) ? &order_of(warp)->fenced : &order_of(warp)->now;
    clock_join(store_of(warp), block_clock(warp, object_key(warp, object)), released);
    release_to_cluster(warp, object, released);
    order_tick(warp);
}

void order_acquire(struct warp *warp, const void *object) {
    if (is_tracked(warp))
        acquire(warp, object_key(warp, object),
                is_relaxed(warp) ? &order_of(warp)->observed : &order_of(warp)->now, false);
}

/* ---- Strong accesses ---- */

/* The generic addresses of the current instruction; returns the lanes without a repeat. */
static uint32_t distinct_addresses(const struct warp *warp, uint32_t lanes, uint64_t *addresses) {
    const uint64_t window = space_window(warp->current->space);
    struct row row;
    slot_read_addresses(warp, warp->current->sources, &row);
    uint32_t distinct = 0, previous = 0;
    FOR_EACH_LANE(lane, lanes) {
        addresses[lane] = row_get(&row, lane) + window;
        distinct |= !distinct || addresses[lane] != addresses[previous] ? lane_bit(lane) : 0;
        previous = lane;
    }
    return distinct;
}

static void acquire_lanes(struct warp *warp, uint32_t lanes, struct clock *into) {
    uint64_t addresses[WARP_SIZE];
    FOR_EACH_LANE(lane, distinct_addresses(warp, lanes, addresses)) {
        acquire(warp, addresses[lane], into, is_for_block(warp));
    }
}

/* `for_block` goes to the threads of this block and `for_grid`, if there is one, to all. */
static void release_lanes(struct warp *warp, uint32_t lanes, const struct clock *for_block,
                          struct clock_tree *for_grid) {
    const bool is_current = for_block == &order_of(warp)->now;
    uint64_t addresses[WARP_SIZE];
    FOR_EACH_LANE(lane, distinct_addresses(warp, lanes, addresses)) {
        const bool goes_to_grid =
            for_grid && (is_clustered(warp) || space_of_generic(addresses[lane]) == SPACE_GLOBAL);
        if (goes_to_grid)
            release_to_grid(warp, addresses[lane], for_grid);
        if (!goes_to_grid || !is_current)
            clock_join(store_of(warp), block_clock(warp, addresses[lane]), for_block);
    }
    races_reserve(warp->machine, 0);
}

/* An atomic whose result nothing reads tells its thread nothing. */
void order_before_access(struct warp *warp, uint32_t lanes) {
    const uint32_t modifiers = warp->current->modifiers;
    if (is_tracked(warp) && !(modifiers & (MOD_RESULT_UNUSED | MOD_PLAIN_ATOMIC)))
        acquire_lanes(warp, lanes,
                      modifiers & MOD_ACQUIRE ? &order_of(warp)->now : &order_of(warp)->observed);
}

/* An atomic that names no ordering both acquires and releases. It acquires only now, so that it
 * still races with a plain store to its own word. */
void order_after_access(struct warp *warp, uint32_t lanes) {
    const uint32_t modifiers = warp->current->modifiers;
    if (!is_tracked(warp) || !warp->machine->program.has_strong_loads)
        return;
    struct warp_order *order = order_of(warp);
    if ((modifiers & MOD_PLAIN_ATOMIC) && !(modifiers & MOD_RESULT_UNUSED))
        acquire_lanes(warp, lanes, &order->now);
    const bool stays_in_block =
        is_for_block(warp) || (warp->current->space == SPACE_SHARED && !is_clustered(warp));
    if (modifiers & (MOD_RELEASE | MOD_PLAIN_ATOMIC)) {
        struct clock_tree *tree =
            stays_in_block ? NULL : clock_export(store_of(warp), &order->now, warp->block->index);
        release_lanes(warp, lanes, &order->now, tree);
        tree_drop(store_of(warp), tree);
        order_tick(warp);
    } else if (order->fenced.times[warp->index] > 0) {
        release_lanes(warp, lanes, &order->fenced, stays_in_block ? NULL : order->fenced_for_grid);
    }
}

/* ---- Asynchronous operations ---- */

/* Past 24 mbarriers in a block, some share an agent, which can only hide a race. */
struct epoch order_completion(struct warp *warp, const uint8_t *mbarrier) {
    struct block_order *order = warp->block->order;
    if (!is_tracked(warp))
        return (struct epoch){FIRST_MBARRIER, 0};
    const uint32_t index = intern_key(order->arena, &order->mbarrier_agents, (uintptr_t)mbarrier);
    const struct epoch epoch = {FIRST_MBARRIER + index % (FIRST_PROXIED - FIRST_MBARRIER),
                                ++order->completions};
    struct clock *phase = block_clock(warp, object_key(warp, mbarrier_phase_key(mbarrier)));
    phase->times[epoch.agent] = epoch.time;
    release_to_cluster(warp, mbarrier_phase_key(mbarrier), phase);
    return epoch;
}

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
