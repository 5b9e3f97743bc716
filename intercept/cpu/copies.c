/* Copies and fills. Every copy becomes one of three dimensions, and every fill one of two. */
#include "intercept/cpu/driver.h"

#include <string.h>
#include <unistd.h>

/* Whether a range may be accessed as memory of that type. Any address that CUDA does not know
 * counts as the host's. */
static bool is_accessible(CUmemorytype type, CUdeviceptr address, size_t size) {
    const struct memory *memory = memory_find(address, 1);
    struct allocation variable; /* whose address a kernel gave to the host */
    if (!memory && emulator_find(driver_device, address, &variable))
        return size <= variable.address + variable.size - address;
    if (!memory || memory->kind == MEMORY_REGISTERED)
        return address != 0 && (memory || type != CU_MEMORYTYPE_DEVICE);
    const size_t room = memory->address + memory->size - address;
    if (size <= room)
        return true;
    return memory->kind == MEMORY_MAPPED &&
           is_accessible(CU_MEMORYTYPE_DEVICE, address + room, size - room);
}

/* The source or the target of a copy. */
struct side {
    CUmemorytype type;
    CUdeviceptr address;
    size_t x, y, z, pitch, height;
};

#define SIDE(copy, end)                                                                            \
    {                                                                                              \
        (copy)->end##MemoryType,                                                                   \
            (copy)->end##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->end##Host           \
                                                          : (copy)->end##Device,                   \
            (copy)->end##XInBytes, (copy)->end##Y, (copy)->end##Z, (copy)->end##Pitch,             \
            (copy)->end##Height                                                                    \
    }

static CUdeviceptr row_address(const struct side *side, size_t y, size_t z) {
    return side->address + ((side->z + z) * side->height + side->y + y) * side->pitch + side->x;
}

static CUresult check_side(const struct side *side, const CUDA_MEMCPY3D *copy) {
    VALID(side->type == CU_MEMORYTYPE_HOST || side->type == CU_MEMORYTYPE_DEVICE ||
          side->type == CU_MEMORYTYPE_UNIFIED);
    VALID((copy->Height | copy->Depth) <= UINT32_MAX);
    VALID((copy->Height | copy->Depth) == 1 ||
          (side->x + copy->WidthInBytes <= side->pitch && side->pitch <= GPU(MAX_PITCH)));
    VALID(copy->Depth == 1 || side->y + copy->Height <= side->height);
    const CUdeviceptr first = row_address(side, 0, 0);
    const CUdeviceptr last = row_address(side, copy->Height - 1, copy->Depth - 1);
    VALID(is_accessible(side->type, first, last - first + copy->WidthInBytes));
    return CUDA_SUCCESS;
}

CUresult memory_copy(const CUDA_MEMCPY3D *copy, bool runs) {
    const struct side from = SIDE(copy, src), to = SIDE(copy, dst);
    if (!copy->WidthInBytes || !copy->Height || !copy->Depth)
        return CUDA_SUCCESS;
    TRY(check_side(&from, copy));
    TRY(check_side(&to, copy));
    for (size_t z = 0; runs && z < copy->Depth; z++)
        for (size_t y = 0; y < copy->Height; y++)
            memmove(host_pointer(row_address(&to, y, z)), host_pointer(row_address(&from, y, z)),
                    copy->WidthInBytes);
    return CUDA_SUCCESS;
}

CUresult memory_set(const CUDA_MEMSET_NODE_PARAMS *set, bool runs) {
    const size_t element = set->elementSize, row_bytes = set->width * element;
    VALID(element == 1 || element == 2 || element == 4);
    if (!set->width || !set->height)
        return CUDA_SUCCESS;
    VALID(set->dst % element == 0 && row_bytes / element == set->width);
    VALID(set->height == 1 || (set->pitch >= row_bytes && set->pitch % element == 0 &&
                               (set->pitch | set->height) <= UINT32_MAX));
    VALID(
        is_accessible(CU_MEMORYTYPE_DEVICE, set->dst, (set->height - 1) * set->pitch + row_bytes));
    for (size_t y = 0; runs && y < set->height; y++) {
        uint8_t *row = host_pointer(set->dst + y * set->pitch);
        if (element == 1 || set->value == 0)
            memset(row, (int)set->value, row_bytes);
        else if (element == 2)
            for (size_t x = 0; x < set->width; x++)
                ((uint16_t *)row)[x] = (uint16_t)set->value;
        else
            for (size_t x = 0; x < set->width; x++)
                ((uint32_t *)row)[x] = set->value;
    }
    return CUDA_SUCCESS;
}

DOES(cuMemcpy3DAsync_v2, SUBMIT(stream, MEMCPY, .memcpy.copyParams = *copy))

#define SAME_SIDE(end)                                                                             \
    .end##MemoryType = copy->end##MemoryType, .end##Host = copy->end##Host,                        \
    .end##Device = copy->end##Device, .end##XInBytes = copy->end##XInBytes,                        \
    .end##Y = copy->end##Y, .end##Pitch = copy->end##Pitch

BODY(cuMemcpy2DAsync_v2) {
    const CUDA_MEMCPY3D volume = {SAME_SIDE(src), SAME_SIDE(dst), .Depth = 1,
                                  .Height = copy->Height, .WidthInBytes = copy->WidthInBytes};
    return do_cuMemcpy3DAsync_v2(&volume, stream);
}

/* Device memory must be CUDA's. The host's may be any, as unified memory may. */
static CUresult copy_bytes(CUdeviceptr to, bool is_to_device, CUdeviceptr from, bool is_from_device,
                           size_t size, CUstream stream) {
    const CUDA_MEMCPY3D copy = {
        .srcMemoryType = is_from_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED,
        .dstMemoryType = is_to_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED,
        .srcDevice = from,
        .dstDevice = to,
        .WidthInBytes = size,
        .Height = 1,
        .Depth = 1};
    return do_cuMemcpy3DAsync_v2(&copy, stream);
}

DOES(cuMemcpyAsync, copy_bytes(to, false, from, false, size, stream))
DOES(cuMemcpyHtoDAsync_v2, copy_bytes(to, true, (uintptr_t)from, false, size, stream))
DOES(cuMemcpyDtoHAsync_v2, copy_bytes((uintptr_t)to, false, from, true, size, stream))
DOES(cuMemcpyDtoDAsync_v2, copy_bytes(to, true, from, true, size, stream))

#define FILL SUBMIT(stream, MEMSET, .memset = {to, pitch, value, sizeof value, width, height})
DOES(cuMemsetD2D8Async, FILL)
DOES(cuMemsetD2D16Async, FILL)
DOES(cuMemsetD2D32Async, FILL)

/* The attributes are hints about where the memory is. */
BODY(cuMemcpyBatchAsync_v2) {
    VALID((stream || call_has_per_thread_stream) && attribute_count <= count);
    for (size_t i = 0; i < count; i++)
        TRY(cuMemcpyAsync(to[i], from[i], sizes[i], stream));
    return CUDA_SUCCESS;
}

/* ---- A word of memory that a stream waits for ---- */

struct awaited_word {
    const _Atomic uint32_t *word;
    uint32_t value, test;
};

static void await_word(void *context) {
    const struct awaited_word *wait = context;
    for (;; usleep(100)) {
        const uint32_t found = *wait->word;
        const bool holds[] = {[CU_STREAM_WAIT_VALUE_GEQ] = (int32_t)(found - wait->value) >= 0,
                              [CU_STREAM_WAIT_VALUE_EQ] = found == wait->value,
                              [CU_STREAM_WAIT_VALUE_AND] = found & wait->value,
                              [CU_STREAM_WAIT_VALUE_NOR] = ~(found | wait->value)};
        if (holds[wait->test])
            return;
    }
}

BODY(cuStreamWaitValue32_v2) {
    VALID(address % sizeof value == 0 &&
          is_accessible(CU_MEMORYTYPE_DEVICE, address, sizeof value));
    if (stream->capture)
        return call_lacks("cuStreamWaitValue32 in a graph");
    return cuLaunchHostFunc(stream, await_word,
                            &(struct awaited_word){host_pointer(address), value, flags});
}
