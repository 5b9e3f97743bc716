/* A module on the CPU device. Its variables and functions get their addresses when they are first
 * named, and each kernel is decoded for its first launch. */
#ifndef DEVICE_CPU_MODULE_H
#define DEVICE_CPU_MODULE_H

#include "device/cpu/global.h"
#include "device/cpu/program.h"

struct emulator {
    struct device device; /* first, so that a `struct device *` casts to this */
    struct arena *arena;
    struct emulator_settings settings;
    struct global_memory memory;
    uint64_t workspace; /* for grid barriers; 0 until a launch needs it */
    uint64_t grid_count, clock;
    /* Of the latest launch, without decoding it. */
    double seconds;
};

/* A .global or .const variable. A constant also has an address in its own space. */
struct stored_variable {
    uint64_t address, global_address;
};

struct known_function {
    const struct symbol *symbol;
    bool is_address_taken; /* so that an indirect call of any kernel may reach it */
};

/* What a decoded kernel depends on, besides its code. */
struct kernel_variant {
    bool is_clustered; /* then shared addresses hold the block's rank */
    bool **reached;
};

struct decoded_kernel {
    struct arena *arena;
    struct device_code program;
    struct kernel_variant variant;
    bool uses_reserved;   /* shared memory */
    uint32_t taken_count; /* the module's, when it was decoded */
    bool has_conflicts;   /* its blocks have depended on each other, so they take turns */
    bool keeps_turns;     /* as in struct grid */
};

struct cpu_module {
    struct device_module base; /* first, likewise */
    struct emulator *emulator;
    struct arena *arena;
    struct table indices; /* from the address of a symbol to its place in one of the next two, or
                             among the shared regions of the kernel that is being loaded */
    VECTOR(struct stored_variable) variables;
    VECTOR(struct known_function) functions; /* in the order of their addresses */
    uint32_t taken_count;
    struct area constant;
    const char *ptxas_log;               /* NULL until a kernel needs it: see stack.c */
    struct shared_finder *shared_finder; /* NULL until a kernel is loaded */
    struct decoded_kernel **kernels;     /* by function->index */
};

/* ---- load.c. Both return NULL after reporting why. ---- */

struct decoded_kernel *module_kernel(struct job *job, struct cpu_module *module,
                                     const struct function *function,
                                     struct kernel_variant variant);
const struct stored_variable *module_variable(struct job *job, struct cpu_module *module,
                                              const struct symbol *symbol);

/* ---- launch.c ---- */

bool launch_grids(struct job *job, struct cpu_module *module, const struct function *kernel,
                  const struct launch *launch, struct builder *output);

#endif
