/* The CPU device, and what it offers beyond device/device.h.
 *
 * The address of a buffer or of a variable is also its address on the host, and its bytes start as
 * zeros. Only what a kernel gets from malloc is out of the host's reach, as on a GPU. */
#ifndef DEVICE_CPU_EMULATOR_H
#define DEVICE_CPU_EMULATOR_H

#include "device/device.h"

/* What the device poses as. These may change between launches. */
struct emulator_settings {
    uint32_t sm;              /* such as 90: decides how much shared memory a block can have */
    uint32_t multiprocessors; /* %nsmid */
    uint64_t memory_bytes;    /* for all buffers and variables */
    uint64_t heap_bytes;      /* cudaLimitMallocHeapSize */
    uint64_t stack_bytes;     /* cudaLimitStackSize */
    bool is_shared_with_host; /* other threads of the host may write to memory during a launch */
};

/* Closed with `owner`, along with its memory and modules. It starts as an sm_90 GPU with CUDA's
 * default limits. A launch uses as many cores as its job's `threads` allows. */
struct device *emulator_open(struct arena *owner);
struct emulator_settings *emulator_settings(struct device *device);

/* Lets kernels access the host's memory at its own address. False, with nothing reported, if it
 * overlaps memory that the device already has. */
bool emulator_register(struct job *job, struct device *device, const char *label, void *bytes,
                       uint64_t size);
/* Says that other threads of the host may write to this allocation while a kernel does. */
void emulator_pin(struct device *device, uint64_t address);
/* False unless that very address was registered. */
bool emulator_unregister(struct device *device, void *bytes);

enum allocation_kind { ALLOCATION_BUFFER, ALLOCATION_REGISTERED, ALLOCATION_VARIABLE };

struct allocation {
    enum allocation_kind kind;
    uint64_t address, size;
};

/* The live allocation that holds an address; false if there is none. */
bool emulator_find(const struct device *device, uint64_t address, struct allocation *found);
/* How much of `memory_bytes` is taken. */
uint64_t emulator_memory_used(const struct device *device);

struct kernel_resources {
    uint64_t shared_bytes; /* static, as ptxas lays it out */
    uint64_t local_bytes;  /* of the kernel's own frame */
};

/* Decodes the kernel now, as its first launch would. */
bool emulator_kernel_resources(struct job *job, struct device_module *module, const char *kernel,
                               struct kernel_resources *resources);

#endif
