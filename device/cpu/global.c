/* Buffers, variables and registered memory. Each lies at its own address on the host, so that the
 * host can use a device pointer. Addresses are asked for rather than left to the system, which
 * keeps the gaps between regions, and makes them the same in every run. */
#include "device/cpu/global.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)
/* Another device of this process may have the addresses that we want. */
#define RETRY_STRIDE (UINT64_C(1) << 39)
#define MOST_RETRIES 16
/* Linux allows a process 65530 mappings, but counts adjacent ones as one. */
#define MOST_SEPARATE_MAPPINGS 16384
#define MOST_FREED_REGIONS 4096

static void release_bytes(struct region *region) {
    if (region->mapping)
        munmap(region->mapping, region->mapping_size);
    region->mapping = NULL;
    region->bytes = NULL;
}

static void close_memory(void *resource) {
    struct global_memory *memory = resource;
    for (uint32_t i = 0; i < memory->mapped.regions.count; i++) {
        release_bytes(&memory->mapped.regions.items[i]);
        free(memory->mapped.regions.items[i].own_label);
    }
    for (uint32_t i = 0; i < memory->heap.regions.count; i++)
        free(memory->heap.regions.items[i].bytes);
    if (memory->slab)
        munmap(memory->slab, JOURNAL_SLAB_BYTES);
    pthread_mutex_destroy(&memory->lock);
}

void global_open(struct arena *arena, struct global_memory *memory,
                 const struct emulator_settings *settings) {
    *memory = (struct global_memory){.arena = arena,
                                     .settings = settings,
                                     .mapped.next_address = BUFFER_START,
                                     .heap.next_address = HEAP_START};
    void *slab = mmap(NULL, JOURNAL_SLAB_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (slab != MAP_FAILED) {
        memory->slab = slab;
        madvise(memory->slab + JOURNAL_SMALL_BYTES, JOURNAL_SLAB_BYTES - JOURNAL_SMALL_BYTES,
                MADV_HUGEPAGE);
    }
    pthread_mutex_init(&memory->lock, NULL);
    arena_defer(arena, close_memory, memory);
}

/* The index of the first region that ends after `address`. */
static uint32_t first_after(const struct area *area, uint64_t address) {
    const struct region *near = area_nearest(area, address);
    if (!near)
        return 0;
    const bool is_before = near->address < address && near->address + near->size <= address;
    return (uint32_t)(near - area->regions.items) + is_before;
}

/* Allocates all that `insert` needs, so that it cannot run out of memory halfway. */
static void prepare_to_insert(struct global_memory *memory, struct region *region) {
    VECTOR_RESERVE(memory->arena, &memory->mapped.regions, 1);
    const size_t size = strlen(region->label) + 1;
    region->own_label = malloc(size);
    if (!region->own_label)
        arena_fail(memory->arena);
    region->label = memcpy(region->own_label, region->label, size);
}

static struct region *discard(struct region *region) {
    release_bytes(region);
    free(region->own_label);
    return NULL;
}

/* Takes the place of the freed regions that it overlaps. NULL if it overlaps a live one. */
static struct region *insert(struct global_memory *memory, struct region region) {
    struct area *area = &memory->mapped;
    struct region *items = area->regions.items;
    const uint32_t first = first_after(area, region.address);
    uint32_t end = first;
    for (; end < area->regions.count && items[end].address <= region.address + region.size - 1;
         end++)
        if (items[end].bytes)
            return discard(&region);
    for (uint32_t i = first; i < end; i++, memory->freed_count--)
        free(items[i].own_label);
    memmove(items + first + 1, items + end, (area->regions.count - end) * sizeof *items);
    area->regions.count += first + 1 - end;
    items[first] = region;
    return &items[first];
}

/* Maps `size` bytes at `*address` if it can, else where it can, and says where. */
static uint8_t *map_near(uint64_t *address, uint64_t size, int flags) {
    for (uint32_t retry = 0;; retry++, *address += RETRY_STRIDE) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): this is how mmap takes an address */
        void *wanted = (void *)(uintptr_t)*address;
        void *bytes = mmap(wanted, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
        if (bytes == MAP_FAILED)
            return NULL;
        if (bytes == wanted || retry == MOST_RETRIES)
            return bytes;
        munmap(bytes, size);
    }
}

const struct region *global_map(struct global_memory *memory, struct region region,
                                uint64_t alignment) {
    struct area *area = &memory->mapped;
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), limit = memory->settings->memory_bytes;
    if (region.size > limit || memory->used_bytes > limit - region.size || alignment > limit)
        return NULL;
    if (area->next_address >= BUFFER_END)
        area->next_address = BUFFER_START;
    const bool is_crowded = area->regions.count - memory->freed_count > MOST_SEPARATE_MAPPINGS;
    region.space = SPACE_GLOBAL;
    region.padded_size = region_padded_size(region.size, alignment);
    region.mapping_size = aligned_up(region.padded_size + alignment + region.skew, page) + page;
    uint64_t start = aligned_up(global_address_for(area->next_address, region.size), page);
    prepare_to_insert(memory, &region);
    /* A buffer too small for huge pages gets its pages at once, which is far quicker than a fault
     * or two for each. */
    const bool is_small = region.size < HUGE_PAGE_BYTES && region.kind == ALLOCATION_BUFFER;
    region.mapping =
        map_near(&start, region.mapping_size, is_small && !is_crowded ? MAP_POPULATE : 0);
    if (!region.mapping)
        return discard(&region);
    area->next_address = start + region.mapping_size + (is_crowded ? 0 : GLOBAL_GAP);
    region.address = aligned_up((uintptr_t)region.mapping, alignment) + region.skew;
    region.bytes = region.mapping + (region.address - (uintptr_t)region.mapping);
    if (region.size >= HUGE_PAGE_BYTES && region.kind == ALLOCATION_BUFFER)
        madvise(region.mapping, region.mapping_size, MADV_HUGEPAGE);
    const struct region *inserted = insert(memory, region);
    memory->used_bytes += inserted ? region.size : 0;
    return inserted;
}

bool global_register(struct global_memory *memory, const char *label, void *bytes, uint64_t size) {
    const uint64_t address = (uintptr_t)bytes;
    if (size == 0 || address + size < address || space_of_generic(address) != SPACE_GLOBAL ||
        is_near_heap(address))
        return false;
    struct region region = {
        label, SPACE_GLOBAL, address, size, size, .bytes = bytes, .kind = ALLOCATION_REGISTERED};
    prepare_to_insert(memory, &region);
    return insert(memory, region);
}

bool global_unmap(struct global_memory *memory, enum allocation_kind kind, uint64_t address) {
    struct region *region = area_nearest(&memory->mapped, address);
    if (!region || region->address != address || !region->bytes || region->kind != kind)
        return false;
    memory->used_bytes -= region->mapping ? region->size : 0;
    memory->freed_count++;
    release_bytes(region);
    global_prune(memory);
    return true;
}

const struct region *global_find(const struct global_memory *memory, uint64_t address,
                                 uint64_t size) {
    const struct region *region = area_nearest(&memory->mapped, address);
    return region && region->bytes && size <= region->size &&
                   address - region->address <= region->size - size
               ? region
               : NULL;
}

/* Drops up to `count` freed regions, lowest first, and returns how many. */
static uint32_t drop_freed(struct area *area, uint32_t count) {
    uint32_t dropped = 0;
    for (uint32_t i = 0; i < area->regions.count; i++) {
        const struct region *region = &area->regions.items[i];
        if (!region->bytes && dropped < count) {
            free(region->own_label);
            dropped++;
        } else {
            area->regions.items[i - dropped] = *region;
        }
    }
    area->regions.count -= dropped;
    return dropped;
}

void global_prune(struct global_memory *memory) {
    if (memory->freed_count <= MOST_FREED_REGIONS)
        return;
    memory->freed_count -= drop_freed(&memory->heap, memory->freed_count - MOST_FREED_REGIONS / 2);
    memory->freed_count -=
        drop_freed(&memory->mapped, memory->freed_count - MOST_FREED_REGIONS / 2);
}
