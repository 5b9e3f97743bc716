/* Functions that a module declares, and that the driver or the device runtime supplies. */
#ifndef DEVICE_CPU_BUILTINS_H
#define DEVICE_CPU_BUILTINS_H

#include "device/cpu/memory.h"

struct builtin_row {
    const char *name;
    uint32_t parameter_count;
    builtin *run;
};

/* The head of one. Each argument takes a word, or two if it has more than 8 bytes. */
#define BUILTIN(name)                                                                              \
    static uint64_t name(struct warp *warp UNUSED, uint32_t lane UNUSED,                           \
                         const uint64_t *arguments UNUSED)

/* Without the prefix "cuda" or "__cudaCDP2". It ends with a row of zeros. */
extern const struct builtin_row DEVICE_RUNTIME[];
builtin builtin_malloc, builtin_free;

/* Returns 0 if there is no room. Only memory that `is_counted` is held to the heap's size. */
uint64_t heap_allocate(struct machine *machine, const char *label, uint64_t size, bool is_counted);
void heap_free(struct warp *warp, uint32_t lane, uint64_t address);

#endif
