/* The functions that the driver supplies to every module. */
#include "device/cpu/limits.h"
#include "device/cpu/memory.h"
#include "device/cpu/races.h"

#include <inttypes.h>
#include <stdlib.h>

#define ASSERTION_TEXT_BYTES 1024
#define HEAP_GRAIN 16

/* Also what tells these regions from variables. */
static const char HEAP_LABEL[] = "an allocation from malloc";

static uint64_t builtin_assert_fail(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    struct arena *arena = warp->machine->arena;
    const char *condition = memory_string(warp, lane, arguments[0], ASSERTION_TEXT_BYTES, arena);
    const char *file = memory_string(warp, lane, arguments[1], ASSERTION_TEXT_BYTES, arena);
    fault(warp, lane, "assertion", NULL, "assertion '%s' failed at %s:%u", condition, file,
          (uint32_t)arguments[2]);
}

/* Addresses are never reused, so a use after free is always seen. */
static uint64_t builtin_malloc(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    (void)lane;
    struct machine *machine = warp->machine;
    struct area *area = &machine->program.global;
    const uint64_t size = arguments[0];
    if (size == 0 || size > LIMIT_HEAP_BYTES - machine->heap_bytes)
        return 0;
    machine_reserve(machine, 2 * sizeof(struct region));
    struct region *region =
        area_add(machine->arena, area,
                 (struct region){.label = HEAP_LABEL, .space = SPACE_GLOBAL, .size = size}, 1);
    region->bytes = calloc(size, 1);
    if (!region->bytes)
        arena_fail(machine->arena);
    machine->heap_bytes += aligned_up(size, HEAP_GRAIN);
    return region->address;
}

static void forget_history(struct machine *machine, struct region *region) {
    free(region->written);
    region->written = NULL;
    races_forget(machine, region);
}

static uint64_t builtin_free(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    const uint64_t address = arguments[0];
    struct region *region = area_nearest(&warp->machine->program.global, address);
    if (address == 0)
        return 0;
    if (!region || region->address != address || region->label != HEAP_LABEL || !region->bytes)
        fault(warp, lane, "bad-free", "free only what malloc gave, and only once",
              "0x%" PRIx64 " is freed, but is not a live allocation", address);
    warp->machine->heap_bytes -= aligned_up(region->size, HEAP_GRAIN);
    free(region->bytes);
    region->bytes = NULL;
    forget_history(warp->machine, region);
    return 0;
}

void global_memory_release(struct machine *machine) {
    const struct area *const areas[] = {machine->buffers, &machine->program.global};
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        for (uint32_t j = 0; j < areas[i]->regions.count; j++) {
            struct region *region = &areas[i]->regions.items[j];
            forget_history(machine, region);
            if (region->label == HEAP_LABEL)
                free(region->bytes);
        }
    }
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
