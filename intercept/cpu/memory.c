/* Allocations, and what a program can ask about an address. */
#include "intercept/cpu/driver.h"

#include <search.h>

#define PITCH_ALIGNMENT 512

static void *ranges;

/* Ranges that overlap are equal. */
static int compare_ranges(const void *a, const void *b) {
    const struct memory *left = a, *right = b;
    if (left->address < right->address)
        return -(right->address - left->address >= left->size);
    return left->address - right->address >= right->size;
}

static void release(void *object) {
    const struct memory *memory = object;
    tdelete(memory, &ranges, compare_ranges);
    if (memory->pool && !memory->is_freed)
        pool_count(memory->pool, -(int64_t)memory->size);
    if (memory->kind <= MEMORY_HOST)
        driver_device->free(driver_device, memory->address);
    else if (memory->kind <= MEMORY_MAPPED)
        emulator_unregister(driver_device, host_pointer(memory->address));
}

struct memory *memory_add(enum memory_kind kind, CUdeviceptr address, size_t size, void *owner) {
    struct memory *memory = object_new(OBJECT_MEMORY, sizeof *memory, owner, release);
    *memory = (struct memory){memory->object, kind, address, size, .context = context_current()};
    tsearch(memory, &ranges, compare_ranges);
    return memory;
}

struct memory *memory_find(CUdeviceptr address, size_t size) {
    const struct memory range = {.address = address, .size = size};
    struct memory **found = (struct memory **)tfind(&range, &ranges, compare_ranges);
    return found ? *found : NULL;
}

static void allocate(struct job *job, void *context) {
    static const char *const KINDS[] = {"device", "managed", "host"};
    static uint32_t counts[COUNT_OF(KINDS)];
    struct memory *wanted = context;
    const char *label =
        text_format(job->arena, "%s allocation %u", KINDS[wanted->kind], ++counts[wanted->kind]);
    uint64_t address;
    emulator_settings(driver_device)->is_shared_with_host |= wanted->kind != MEMORY_DEVICE;
    if (!driver_device->allocate(job, driver_device, label, wanted->size, &address))
        return;
    wanted->address = address;
    if (wanted->kind == MEMORY_HOST)
        emulator_pin(driver_device, address);
}

CUresult memory_allocate(enum memory_kind kind, size_t size, void *owner, struct memory **memory) {
    struct memory wanted = {.kind = kind, .size = size};
    VALID(size > 0);
    REQUIRE(job_run(NO_SETTINGS, NULL, allocate, &wanted) == PTXFIX_OK, OUT_OF_MEMORY);
    return ANSWER(memory, memory_add(kind, wanted.address, size, owner));
}

static void expose(struct job *job, void *context) {
    const struct memory *memory = context;
    const bool is_host = memory->kind != MEMORY_MAPPED;
    if (emulator_register(job, driver_device, is_host ? "registered host memory" : "a mapping",
                          host_pointer(memory->address), memory->size) &&
        is_host)
        emulator_pin(driver_device, memory->address);
}

CUresult memory_expose(const struct memory *memory) {
    REQUIRE(job_run(NO_SETTINGS, NULL, expose, (void *)memory) == PTXFIX_OK, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

static CUresult allocate_in_context(enum memory_kind kind, CUdeviceptr *address, size_t size,
                                    unsigned flags) {
    struct memory *memory;
    TRY(ANSWER(address, 0));
    TRY(memory_allocate(kind, size, context_current(), &memory));
    memory->flags = flags;
    return ANSWER(address, memory->address);
}

DOES(cuMemAlloc_v2, allocate_in_context(MEMORY_DEVICE, address, size, 0))
DOES(cuMemAllocManaged, allocate_in_context(MEMORY_MANAGED, address, size, 0))

BODY(cuMemAllocPitch_v2) {
    size_t size;
    VALID(element_size == 4 || element_size == 8 || element_size == 16);
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    REQUIRE(!__builtin_mul_overflow(*pitch, height, &size), OUT_OF_MEMORY);
    return cuMemAlloc_v2(address, size);
}

BODY(cuMemHostAlloc) {
    CUdeviceptr address = 0;
    if (size) {
        TRY(driver_require(NEEDS_NO_CAPTURE));
        TRY(allocate_in_context(MEMORY_HOST, &address, size, flags | CU_MEMHOSTALLOC_DEVICEMAP));
    }
    return ANSWER(pointer, host_pointer(address));
}

CUresult memory_free(CUdeviceptr address, bool runs) {
    struct memory *memory = memory_find(address, 1);
    VALID(memory && memory->address == address && memory->kind <= MEMORY_MANAGED);
    if (!runs)
        return CUDA_SUCCESS;
    VALID(!memory->is_freed);
    if (memory->has_node) {
        memory->is_freed = true;
        pool_count(memory->pool, -(int64_t)memory->size);
    } else {
        object_destroy(memory);
    }
    return CUDA_SUCCESS;
}

BODY(cuMemFree_v2) {
    launch_flush_output();
    return address ? memory_free(address, true) : CUDA_SUCCESS;
}

BODY(cuMemFreeHost) {
    struct memory *memory = memory_find((uintptr_t)pointer, 1);
    VALID(!pointer ||
          (memory && memory->kind == MEMORY_HOST && memory->address == (uintptr_t)pointer));
    if (pointer)
        object_destroy(memory);
    return CUDA_SUCCESS;
}

BODY(cuMemHostRegister_v2) {
    struct memory *memory = memory_find((uintptr_t)pointer, size);
    VALID(!memory || memory->kind == MEMORY_REGISTERED);
    REQUIRE(!memory, HOST_MEMORY_ALREADY_REGISTERED);
    memory = memory_add(MEMORY_REGISTERED, (uintptr_t)pointer, size, context_current());
    memory->flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
    return memory_expose(memory);
}

BODY(cuMemHostUnregister) {
    struct memory *memory = memory_find((uintptr_t)pointer, 1);
    REQUIRE(memory, HOST_MEMORY_NOT_REGISTERED);
    VALID(memory->kind == MEMORY_REGISTERED && memory->address == (uintptr_t)pointer);
    object_destroy(memory);
    return CUDA_SUCCESS;
}

static bool is_host(const struct memory *memory) {
    return memory && (memory->kind == MEMORY_HOST || memory->kind == MEMORY_REGISTERED);
}

static bool is_managed(const struct memory *memory) {
    return memory && (memory->kind == MEMORY_MANAGED || memory->kind == MEMORY_MANAGED_VARIABLE);
}

BODY(cuMemHostGetDevicePointer_v2) {
    const struct memory *memory = memory_find((uintptr_t)pointer, 1);
    VALID(is_host(memory) || is_managed(memory));
    return ANSWER(address, (uintptr_t)pointer);
}

BODY(cuMemHostGetFlags) {
    const struct memory *memory = memory_find((uintptr_t)pointer, 1);
    VALID(is_host(memory));
    return ANSWER(flags, memory->flags);
}

BODY(cuMemGetInfo_v2) {
    const uint64_t bytes = emulator_settings(driver_device)->memory_bytes;
    (void)ANSWER(available, bytes - emulator_memory_used(driver_device));
    (void)ANSWER(total, bytes);
    return CUDA_SUCCESS;
}

BODY(cuMemGetAddressRange_v2) {
    const struct memory *memory = memory_find(address, 1);
    REQUIRE(memory, NOT_FOUND);
    (void)ANSWER(base, memory->address);
    (void)ANSWER(size, memory->size);
    return CUDA_SUCCESS;
}

/* `memory` is NULL for an address that CUDA does not know, whose attributes are all zero. */
static CUresult describe_pointer(void *value, CUpointer_attribute attribute, CUdeviceptr address,
                                 const struct memory *memory) {
    const bool is_known = memory != NULL;
    memory = is_known ? memory : &(struct memory){0};
    address = is_known ? address : 0;
    const bool is_on_host = is_host(memory) || is_managed(memory);
    switch (attribute) {
#define IS(name, type, answer)                                                                     \
    case CU_POINTER_ATTRIBUTE_##name:                                                              \
        return ANSWER((type *)value, answer)
        IS(CONTEXT, CUcontext, memory->context);
        IS(MEMORY_TYPE, unsigned,
           is_host(memory) ? CU_MEMORYTYPE_HOST : is_known *CU_MEMORYTYPE_DEVICE);
        IS(DEVICE_POINTER, CUdeviceptr, address);
        IS(HOST_POINTER, CUdeviceptr, is_on_host ? address : 0);
        IS(BUFFER_ID, uint64_t, memory->object.id);
        IS(IS_MANAGED, unsigned, is_managed(memory));
        IS(DEVICE_ORDINAL, int, is_known ? 0 : -2);
        IS(RANGE_START_ADDR, CUdeviceptr, memory->address);
        IS(RANGE_SIZE, size_t, memory->size);
        IS(MAPPED, unsigned, is_known);
        IS(MEMPOOL_HANDLE, CUmemoryPool, memory->pool);
    default:
        VALID(attribute > 0 && attribute <= CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE);
        return call_lacks("this attribute of cuPointerGetAttribute");
    }
}

BODY(cuPointerGetAttribute) {
    const struct memory *memory = memory_find(address, 1);
    VALID(memory && (attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || is_host(memory) ||
                     is_managed(memory)));
    return describe_pointer(value, attribute, address, memory);
}

BODY(cuPointerGetAttributes) {
    for (unsigned i = 0; i < count; i++)
        TRY(describe_pointer(values[i], attributes[i], address, memory_find(address, 1)));
    return CUDA_SUCCESS;
}

/* Managed memory never moves here, so a hint about it is only checked. */
static CUresult check_hint(CUdeviceptr address, size_t size, CUmemLocation location) {
    const struct memory *memory = memory_find(address, 1);
    REQUIRE(location.type != CU_MEM_LOCATION_TYPE_DEVICE || location.id == 0, INVALID_DEVICE);
    VALID(location.type && is_managed(memory) && size <= memory->address + memory->size - address);
    return CUDA_SUCCESS;
}

static CUmemLocation location_of(CUdevice device) {
    return (CUmemLocation){device == -1 ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE,
                           device};
}

DOES(cuMemPrefetchAsync_v2, check_hint(address, size, location))
DOES(cuMemPrefetchAsync, cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream))
DOES(cuMemAdvise_v2, check_hint(address, size, location))
DOES(cuMemAdvise, cuMemAdvise_v2(address, size, advice, location_of(device)))

BODY(cuStreamAttachMemAsync) {
    VALID(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
          flags == CU_MEM_ATTACH_SINGLE);
    return check_hint(address, size, location_of(0));
}
