/* The CPU device, as device/device.h has it. */
#include "device/cpu/limits.h"
#include "device/cpu/module.h"

#include <inttypes.h>
#include <string.h>

/* For the length of this call, the device's arena fails through the job's. */
static struct emulator *enter(struct job *job, struct device *device) {
    struct emulator *emulator = (struct emulator *)device;
    arena_fail_through(emulator->arena, job->arena);
    return emulator;
}

/* ---- Memory ---- */

static bool allocate_buffer(struct job *job, struct device *device, const char *label,
                            uint64_t size, uint64_t *address) {
    struct emulator *emulator = enter(job, device);
    const struct region *buffer = global_map(
        &emulator->memory, (struct region){label, .size = size, .kind = ALLOCATION_BUFFER}, 1);
    if (buffer)
        *address = buffer->address;
    else
        report_unavailable(job, NOWHERE, "limit",
                           "there is no memory for %s (%" PRIu64
                           " bytes): the CPU device has at most %" PRIu64 " MiB",
                           label, size, emulator->settings.memory_bytes >> 20);
    return buffer;
}

static bool free_buffer(struct device *device, uint64_t address) {
    return global_unmap(&((struct emulator *)device)->memory, ALLOCATION_BUFFER, address);
}

/* NULL after reporting that no buffer has them. */
static uint8_t *bytes_at(struct job *job, struct device *device, uint64_t address, size_t size) {
    const struct region *region = global_find(&enter(job, device)->memory, address, size);
    if (region)
        return region->bytes + (address - region->address);
    report_error(job, NOWHERE, "out-of-bounds", "no buffer has %zu bytes at 0x%" PRIx64, size,
                 address);
    return NULL;
}

static bool read_bytes(struct job *job, struct device *device, uint64_t address, void *bytes,
                       size_t size) {
    const uint8_t *from = bytes_at(job, device, address, size);
    if (from)
        memcpy(bytes, from, size);
    return from;
}

static bool write_bytes(struct job *job, struct device *device, uint64_t address,
                        struct text bytes) {
    uint8_t *to = bytes_at(job, device, address, bytes.size);
    if (to)
        memcpy(to, bytes.data, bytes.size);
    return to;
}

bool emulator_register(struct job *job, struct device *device, const char *label, void *bytes,
                       uint64_t size) {
    emulator_settings(device)->is_shared_with_host = true;
    return global_register(&enter(job, device)->memory, label, bytes, size);
}

void emulator_pin(struct device *device, uint64_t address) {
    area_nearest(&((struct emulator *)device)->memory.mapped, address)->is_pinned = true;
}

bool emulator_unregister(struct device *device, void *bytes) {
    return global_unmap(&((struct emulator *)device)->memory, ALLOCATION_REGISTERED,
                        (uintptr_t)bytes);
}

bool emulator_find(const struct device *device, uint64_t address, struct allocation *found) {
    const struct region *region =
        global_find(&((const struct emulator *)device)->memory, address, 1);
    if (region)
        *found = (struct allocation){region->kind, region->address, region->size};
    return region;
}

uint64_t emulator_memory_used(const struct device *device) {
    return ((const struct emulator *)device)->memory.used_bytes;
}

/* ---- Modules ---- */

static struct device_module *load_module(struct job *job, struct device *device,
                                         struct device_image image) {
    struct emulator *emulator = enter(job, device);
    if (!image.module) {
        report_unavailable(job, NOWHERE, "unsupported", "the CPU device runs PTX, not a cubin");
        return NULL;
    }
    struct arena *arena = arena_child(emulator->arena);
    struct cpu_module *module = NEW(arena, struct cpu_module);
    *module = (struct cpu_module){
        .base = {device, image},
        .emulator = emulator,
        .arena = arena,
        .constant.next_address = CONST_START,
        .kernels = NEW_ARRAY(arena, struct decoded_kernel *, image.module->function_count),
    };
    return &module->base;
}

static void unload_module(struct device_module *loaded) {
    const struct cpu_module *module = (struct cpu_module *)loaded;
    for (uint32_t i = 0; i < module->variables.count; i++)
        global_unmap(&module->emulator->memory, ALLOCATION_VARIABLE,
                     module->variables.items[i].global_address);
    arena_free(module->arena);
}

static bool find_variable(struct job *job, struct device_module *module, const char *name,
                          uint64_t *address, uint64_t *size) {
    enter(job, module->device);
    const struct symbol *symbol = module_find(module->image.module, text_of(name));
    if (!symbol || symbol->kind != SYMBOL_VARIABLE || symbol->variable->size == 0 ||
        (symbol->variable->space != SPACE_GLOBAL && symbol->variable->space != SPACE_CONST))
        return false;
    const struct stored_variable *stored =
        module_variable(job, (struct cpu_module *)module, symbol);
    if (stored) {
        *address = stored->global_address;
        *size = symbol->variable->size;
    }
    return stored;
}

/* NULL after reporting that the module has no such kernel. */
static const struct function *find_kernel(struct job *job, struct device_module *module,
                                          const char *name) {
    enter(job, module->device);
    const struct module *ptx = module->image.module;
    const struct symbol *symbol = module_find(ptx, text_of(name));
    if (symbol_is_kernel(symbol) && symbol->function->is_defined)
        return symbol->function;
    report_error(job, place_of_file(ptx->source), "unknown-name", "there is no kernel named '%s'",
                 name);
    return NULL;
}

bool emulator_kernel_resources(struct job *job, struct device_module *loaded, const char *name,
                               struct kernel_resources *resources) {
    struct cpu_module *module = (struct cpu_module *)loaded;
    const struct function *function = find_kernel(job, loaded, name);
    const struct decoded_kernel *kernel = function ? module->kernels[function->index] : NULL;
    if (function && !kernel)
        kernel = module_kernel(job, module, function, (struct kernel_variant){0});
    if (kernel)
        *resources = (struct kernel_resources){kernel->program.static_shared_bytes,
                                               kernel->program.routines.items[0]->local_bytes};
    return kernel;
}

static bool launch_kernel(struct job *job, struct device_module *module,
                          const struct launch *launch, struct builder *output,
                          double *microseconds) {
    const struct function *kernel = find_kernel(job, module, launch->kernel);
    const bool succeeded =
        kernel && launch_grids(job, (struct cpu_module *)module, kernel, launch, output);
    if (microseconds)
        *microseconds = ((struct emulator *)module->device)->seconds * 1e6;
    return succeeded;
}

/* ---- The device ---- */

struct emulator_settings *emulator_settings(struct device *device) {
    return &((struct emulator *)device)->settings;
}

static bool set_stack_bytes(struct job *job, struct device *device, uint64_t bytes) {
    enter(job, device)->settings.stack_bytes = bytes;
    return true;
}

static void close_emulator(void *arena) {
    arena_free(arena);
}

struct device *emulator_open(struct arena *owner) {
    /* A root, so that it can fail through the job of each call, and not through its owner. */
    struct arena *arena = arena_child(owner);
    arena_detach(arena);
    arena_defer(owner, close_emulator, arena);
    arena_fail_through(arena, owner);
    struct emulator *emulator = NEW(arena, struct emulator);
    *emulator = (struct emulator){
        .device = {"cpu", true, set_stack_bytes, allocate_buffer, free_buffer, read_bytes,
                   write_bytes, load_module, unload_module, find_variable, launch_kernel},
        .arena = arena,
        .settings = {.sm = 90,
                     .multiprocessors = 1,
                     .memory_bytes = DEFAULT_MEMORY_BYTES,
                     .heap_bytes = DEFAULT_HEAP_BYTES,
                     .stack_bytes = DEFAULT_STACK_BYTES},
    };
    global_open(arena, &emulator->memory, &emulator->settings);
    return &emulator->device;
}
