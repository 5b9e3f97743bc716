/* The functions that the driver supplies to every module. */
#include "device/cpu/memory.h"
#include "device/cpu/races.h"

#include <inttypes.h>
#include <stdlib.h>

#define ASSERTION_TEXT_BYTES 1024
#define HEAP_GRAIN 16

static uint64_t builtin_assert_fail(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    struct arena *arena = warp->machine->arena;
    const char *condition = memory_string(warp, lane, arguments[0], ASSERTION_TEXT_BYTES, arena);
    const char *file = memory_string(warp, lane, arguments[1], ASSERTION_TEXT_BYTES, arena);
    fault(warp, lane, "assertion", NULL, "assertion '%s' failed at %s:%u", condition, file,
          (uint32_t)arguments[2]);
}

/* Addresses are never reused, so a use after free is seen. */
static uint64_t builtin_malloc(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    (void)lane;
    struct machine *machine = warp->machine;
    struct global_memory *memory = machine->grid->memory;
    const uint64_t size = arguments[0], limit = memory->settings->heap_bytes;
    if (size == 0 || size > limit || memory->heap_bytes > limit - size ||
        memory->heap.next_address > HEAP_END - 2 * NEAR_BYTES - size)
        return 0;
    machine_reserve(machine, 2 * sizeof(struct region));
    const struct region wanted = {"an allocation from malloc", SPACE_GLOBAL, .size = size};
    struct region *region = area_add(memory->arena, &memory->heap, wanted, 1);
    region->bytes = calloc(size, 1);
    if (!region->bytes)
        arena_fail(machine->arena);
    memory->heap_bytes += aligned_up(size, HEAP_GRAIN);
    return region->address;
}

static uint64_t builtin_free(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    const uint64_t address = arguments[0];
    struct global_memory *memory = warp->machine->grid->memory;
    struct region *region = area_nearest(&memory->heap, address);
    if (address == 0)
        return 0;
    if (!region || region->address != address || !region->bytes)
        fault(warp, lane, "bad-free", "free only what malloc gave, and only once",
              "0x%" PRIx64 " is freed, but is not a live allocation", address);
    if (!journal_touch(memory, region, false, false))
        arena_fail(warp->machine->arena);
    memory->heap_bytes -= aligned_up(region->size, HEAP_GRAIN);
    races_forget(warp->machine, region);
    journal_free(memory, region);
    return 0;
}

bool builtin_changes_heap(builtin *function) {
    return function != builtin_vprintf && function != builtin_assert_fail;
}

builtin *builtin_find(const struct function *function) {
    static const struct {
        const char *name;
        uint32_t parameter_count;
        builtin *run;
    } BUILTINS[] = {
        {"vprintf", 2, builtin_vprintf},
        {"__assertfail", 5, builtin_assert_fail},
        {"malloc", 1, builtin_malloc},
        {"free", 1, builtin_free},
    };
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++)
        if (text_is(function->name, BUILTINS[i].name) &&
            function->parameter_count == BUILTINS[i].parameter_count)
            return BUILTINS[i].run;
    return NULL;
}
