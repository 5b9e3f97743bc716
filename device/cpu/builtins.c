/* The functions that the driver supplies to every module. */
#include "device/cpu/builtins.h"
#include "device/cpu/races.h"

#include <inttypes.h>
#include <stdlib.h>

#define ASSERTION_TEXT_BYTES 1024
#define HEAP_GRAIN 16

static uint64_t builtin_assert_fail(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    struct arena *arena = warp->machine->arena;
    const char *condition = memory_string(warp, lane, arguments[0], ASSERTION_TEXT_BYTES, arena);
    const char *file = memory_string(warp, lane, arguments[1], ASSERTION_TEXT_BYTES, arena);
    fault_raise(warp, lane, "assertion", NULL, "assertion '%s' failed at %s:%u", condition, file,
                (uint32_t)arguments[2]);
}

/* Addresses are never reused, so a use after free is seen. */
uint64_t heap_allocate(struct machine *machine, const char *label, uint64_t size, bool is_counted) {
    struct global_memory *memory = machine->grid->memory;
    struct area *heap = global_heap(machine);
    const uint64_t limit = memory->settings->heap_bytes;
    if (size == 0 || (is_counted && (size > limit || memory->heap_bytes > limit - size)) ||
        heap->next_address > HEAP_END - 2 * NEAR_BYTES - size)
        return 0;
    machine_reserve(machine, 2 * sizeof(struct region));
    const struct region wanted = {label, SPACE_GLOBAL, .size = size, .is_counted = is_counted};
    arena_fail_through(memory->arena, machine->arena); /* as this may not be the job's thread */
    struct region *region = area_add(memory->arena, heap, wanted, 1);
    region->bytes = calloc(size, 1);
    if (!region->bytes)
        arena_fail(machine->arena);
    memory->heap_bytes += is_counted ? aligned_up(size, HEAP_GRAIN) : 0;
    return region->address;
}

void heap_free(struct warp *warp, uint32_t lane, uint64_t address) {
    struct global_memory *memory = warp->machine->grid->memory;
    struct region *region = area_nearest(global_heap(warp->machine), address);
    if (address == 0)
        return;
    if (!region || region->address != address || !region->bytes)
        fault_raise(warp, lane, "bad-free", "free only what malloc gave, and only once",
                    "0x%" PRIx64 " is freed, but is not a live allocation", address);
    if (!journal_touch(memory, region, false, false))
        arena_fail(warp->machine->arena);
    memory->heap_bytes -= region->is_counted ? aligned_up(region->size, HEAP_GRAIN) : 0;
    races_forget(warp->machine, region, false);
    journal_free(memory, region);
}

uint64_t builtin_malloc(struct warp *warp, uint32_t lane UNUSED, const uint64_t *arguments) {
    return heap_allocate(warp->machine, "an allocation from malloc", arguments[0], true);
}

uint64_t builtin_free(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    heap_free(warp, lane, arguments[0]);
    return 0;
}

bool builtin_changes_heap(builtin *function) {
    return function != builtin_vprintf && function != builtin_assert_fail;
}

static builtin *find_in(const struct builtin_row *rows, const char *prefix,
                        const struct function *function) {
    struct text name = function->name;
    if (!text_starts_with(name, prefix))
        return NULL;
    name = (struct text){name.data + strlen(prefix), name.size - strlen(prefix)};
    /* This suffix only chooses another default stream. */
    const size_t suffix = strlen("_ptsz");
    if (name.size > suffix &&
        text_is((struct text){name.data + name.size - suffix, suffix}, "_ptsz"))
        name.size -= suffix;
    while (rows->name &&
           !(text_is(name, rows->name) && function->parameter_count == rows->parameter_count))
        rows++;
    return rows->run;
}

builtin *builtin_find(const struct function *function) {
    static const struct builtin_row DRIVER[] = {
        {"vprintf", 2, builtin_vprintf},
        {"__assertfail", 5, builtin_assert_fail},
        {"malloc", 1, builtin_malloc},
        {"free", 1, builtin_free},
        {0},
    };
    builtin *found = find_in(DRIVER, "", function);
    found = found ? found : find_in(DEVICE_RUNTIME, "__cudaCDP2", function);
    return found ? found : find_in(DEVICE_RUNTIME, "cuda", function);
}
