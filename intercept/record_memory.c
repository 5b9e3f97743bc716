/* A launch can reach its variables, and the allocations that any aligned word of its parameters
 * points into. If its code may follow pointers, the words of that memory count too. */
#include "intercept/record.h"

#include "base/bytes.h"

#include <string.h>
#include <sys/param.h>

/* Most numbers are no address of a 64-bit Linux process, and the driver need not be asked. */
#define LOWEST_ADDRESS (UINT64_C(1) << 32)
#define HIGHEST_ADDRESS (UINT64_C(1) << 48)
/* Part of an allocation starts at least this far before the pointer, and at a multiple of it, so
 * that the chunks of different launches are equal. */
#define MARGIN_BYTES (UINT64_C(1) << 20)

static uint64_t end_of(const struct record_region *region) {
    return region->extent.address + region->extent.size;
}

/* The new region absorbs the parts of its allocation that it overlaps, and stays off variables. */
static void add_region(struct recording *recording, uint64_t pointer, uint64_t start, uint64_t end,
                       struct record_region region) {
    struct record_launch *entry = &recording->entry;
    const uint32_t count = entry->head.region_count;
    uint32_t first = record_regions_up_to(entry, pointer), last = first;
    for (; first > 0 && end_of(&entry->regions[first - 1]) > start; first--) {
        const struct record_region *other = &entry->regions[first - 1];
        start = *other->variable ? end_of(other) : MIN(start, other->extent.address);
        if (*other->variable)
            break;
        end = MAX(end, end_of(other));
    }
    for (; last < count && entry->regions[last].extent.address < end; last++) {
        const struct record_region *other = &entry->regions[last];
        end = *other->variable ? other->extent.address : MAX(end, end_of(other));
        if (*other->variable)
            break;
    }
    if (count == RECORD_MOST_REGIONS)
        recording->lack = "it reaches more than 65536 allocations";
    if (recording->lack || start >= end)
        return;
    if (count == recording->region_capacity)
        entry->regions = vector_grow(recording->job->arena, entry->regions,
                                     &recording->region_capacity, count + 1, sizeof region);
    memmove(entry->regions + first + 1, entry->regions + last, (count - last) * sizeof region);
    region.extent.address = start;
    region.extent.size = end - start;
    entry->regions[first] = region;
    entry->head.region_count += first + 1 - last;
}

/* False if the word is no pointer. */
static bool follow(struct recording *recording, uint64_t pointer) {
    const struct record_region *known = record_region_at(&recording->entry, pointer);
    if (known && pointer + (known->extent.is_partial ? recording->reach : 1) <= end_of(known))
        return true;
    CUdeviceptr base = 0, reserved = 0;
    size_t size = 0, reserved_size = 0;
    if (FORWARD(cuMemGetAddressRange_v2, &base, &size, pointer) != CUDA_SUCCESS)
        return known;
    /* Memory that is mapped piece by piece into one reservation may be a single array. */
    FORWARD(cuPointerGetAttribute, &reserved, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, pointer);
    FORWARD(cuPointerGetAttribute, &reserved_size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, pointer);
    const uint64_t farthest = aligned_up(pointer + recording->reach, MARGIN_BYTES);
    uint64_t end = base + size;
    for (CUdeviceptr next = 0; end <= farthest && end < reserved + reserved_size &&
                               FORWARD(cuMemGetAddressRange_v2, &next, &size, end) == CUDA_SUCCESS;)
        end = next + size;
    const bool is_partial = end - base > recording->reach;
    if (is_partial) {
        base = MAX(base, (pointer / MARGIN_BYTES - 1) * MARGIN_BYTES);
        end = MIN(end, farthest);
    }
    if (!known || end > end_of(known))
        add_region(recording, pointer, base, end,
                   (struct record_region){.extent.is_partial = is_partial, .variable = ""});
    return true;
}

static void follow_words(struct recording *recording, struct text bytes, uint64_t address) {
    uint64_t latest = 0;
    for (size_t at = -address % RECORD_WORD; at + RECORD_WORD <= bytes.size; at += RECORD_WORD) {
        const uint64_t word = record_word(bytes.data + at);
        if (word < LOWEST_ADDRESS || word >= HIGHEST_ADDRESS || word == latest)
            continue;
        /* The end of an array may be the only pointer to it. */
        if (!follow(recording, word) && address == 0)
            follow(recording, word - 1);
        latest = word;
    }
}

/* A function's address means nothing in another process, so such a table keeps its initializer. */
static bool holds_functions(const struct module *module, const struct variable *variable) {
    for (uint32_t i = 0; i < variable->reference_count; i++) {
        const uint32_t named = module->top.references[variable->first_reference + i].symbol;
        if (named != NO_INDEX && module->top.symbols[named].kind == SYMBOL_FUNCTION)
            return true;
    }
    return false;
}

static void add_variables(struct recording *recording, const struct module *module) {
    CUmodule loaded = NULL;
    FORWARD(cuFuncGetModule, &loaded,
            kernel_function(recording->launch->kernel, recording->launch->function));
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->kind != SYMBOL_VARIABLE || symbol->canonical != i ||
            (symbol->variable->space != SPACE_GLOBAL && symbol->variable->space != SPACE_CONST) ||
            holds_functions(module, symbol->variable))
            continue;
        const char *name = text_copy(recording->job->arena, symbol->name);
        CUdeviceptr address = 0;
        size_t size = 0;
        if (FORWARD(cuModuleGetGlobal_v2, &address, &size, loaded, name) == CUDA_SUCCESS)
            add_region(recording, address, address, address + size,
                       (struct record_region){.variable = name});
    }
}

static char *read_region(struct recording *recording, const struct record_region *region) {
    CUstream stream = recording->launch->config.hStream;
    const size_t size = region->extent.size;
    char *bytes = arena_alloc(recording->job->arena, size, 1);
    if (FORWARD(cuMemcpyAsync, (uintptr_t)bytes, region->extent.address, size, stream) ||
        FORWARD(cuStreamSynchronize, stream))
        recording->lack = "its memory cannot be read";
    if (recording->usage.has_tensor_maps)
        tensor_maps_translate(bytes, size, TENSOR_MAP_ALIGNMENT);
    return bytes;
}

void record_read_before(struct recording *recording, const struct function *kernel) {
    struct record_launch *entry = &recording->entry;
    add_variables(recording, kernel->body.module);
    tensor_maps_translate(entry->parameters, entry->head.parameter_bytes, RECORD_WORD);
    follow_words(recording, (struct text){entry->parameters, entry->head.parameter_bytes}, 0);
    recording->usage = usage_of(recording->job->arena, kernel, entry);
    if (recording->usage.obstacle)
        recording->lack = recording->usage.obstacle;
    /* Following a region's words may add regions before it, and may make it larger. */
    for (bool has_read = true; has_read;) {
        has_read = false;
        for (uint32_t i = 0; i < entry->head.region_count && !recording->lack; i++) {
            struct record_region *region = &entry->regions[i];
            if (region->before)
                continue;
            recording->bytes_read += region->extent.size;
            if (recording->bytes_read > RECORD_LAUNCH_BYTES) {
                recording->lack = "it reaches more than 4 GiB; try a smaller --record-reach";
                return;
            }
            region->after = region->before = read_region(recording, region);
            has_read = true;
            if (recording->usage.follows_pointers)
                follow_words(recording, (struct text){region->before, region->extent.size},
                             region->extent.address);
        }
    }
}

void record_read_after(struct recording *recording) {
    for (uint32_t i = 0; i < recording->entry.head.region_count; i++)
        recording->entry.regions[i].after = read_region(recording, &recording->entry.regions[i]);
}
