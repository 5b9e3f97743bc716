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

static CUresult copy_3d(CUstream stream, const CUDA_MEMCPY3D *copy) {
    VALID(copy);
    return stream_submit(
        stream, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_MEMCPY, .memcpy.copyParams = *copy}, NULL);
}

#define SAME_SIDE(end)                                                                             \
    .end##MemoryType = copy->end##MemoryType, .end##Host = copy->end##Host,                        \
    .end##Device = copy->end##Device, .end##XInBytes = copy->end##XInBytes,                        \
    .end##Y = copy->end##Y, .end##Pitch = copy->end##Pitch

static CUresult copy_2d(CUstream stream, const CUDA_MEMCPY2D *copy) {
    VALID(copy);
    return copy_3d(stream,
                   &(CUDA_MEMCPY3D){SAME_SIDE(src), SAME_SIDE(dst), .Depth = 1,
                                    .Height = copy->Height, .WidthInBytes = copy->WidthInBytes});
}

static CUresult copy_1d(CUstream stream, CUmemorytype to_type, CUdeviceptr to,
                        CUmemorytype from_type, CUdeviceptr from, size_t size) {
    return copy_2d(stream, &(CUDA_MEMCPY2D){.srcMemoryType = from_type,
                                            .srcDevice = from,
                                            .srcHost = host_pointer(from),
                                            .dstMemoryType = to_type,
                                            .dstDevice = to,
                                            .dstHost = host_pointer(to),
                                            .WidthInBytes = size,
                                            .Height = 1});
}

static CUresult set_2d(CUstream stream, CUDA_MEMSET_NODE_PARAMS set) {
    return stream_submit(stream, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_MEMSET, .memset = set},
                         NULL);
}

/* Defines a call that waits, and its twin that takes a stream as well. */
#define BOTH(synchronous, asynchronous, body, ...)                                                 \
    CUresult asynchronous(__VA_ARGS__, CUstream stream) {                                          \
        return body;                                                                               \
    }                                                                                              \
    CUresult synchronous(__VA_ARGS__) {                                                            \
        CUstream stream = NULL;                                                                    \
        TRY(body);                                                                                 \
        return cuStreamSynchronize(stream);                                                        \
    }

#define COPY(to_type, from_type)                                                                   \
    copy_1d(stream, CU_MEMORYTYPE_##to_type, (uintptr_t)to, CU_MEMORYTYPE_##from_type,             \
            (uintptr_t)from, size)

BOTH(cuMemcpy, cuMemcpyAsync, COPY(UNIFIED, UNIFIED), CUdeviceptr to, CUdeviceptr from, size_t size)
BOTH(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, COPY(DEVICE, HOST), CUdeviceptr to, const void *from,
     size_t size)
BOTH(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, COPY(HOST, DEVICE), void *to, CUdeviceptr from,
     size_t size)
BOTH(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, COPY(DEVICE, DEVICE), CUdeviceptr to, CUdeviceptr from,
     size_t size)
BOTH(cuMemcpyPeer, cuMemcpyPeerAsync,
     to_context &&from_context ? COPY(DEVICE, DEVICE) : CUDA_ERROR_INVALID_CONTEXT, CUdeviceptr to,
     CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size)
BOTH(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, copy_2d(stream, copy), const CUDA_MEMCPY2D *copy)
BOTH(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, copy_3d(stream, copy), const CUDA_MEMCPY3D *copy)

#define FILLS(bits, type)                                                                          \
    BOTH(cuMemsetD##bits##_v2, cuMemsetD##bits##Async,                                             \
         set_2d(stream, (CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1}),          \
         CUdeviceptr to, type value, size_t count)                                                 \
    BOTH(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                                         \
         set_2d(stream, (CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height}), \
         CUdeviceptr to, size_t pitch, type value, size_t width, size_t height)

FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)

/* The attributes are hints about where the memory is.
 * NOLINTBEGIN(readability-non-const-parameter): the types are CUDA's */
CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attributes, size_t *firsts,
                               size_t attribute_count, CUstream stream) {
    VALID(stream || call_has_per_thread_stream);
    VALID(to && from && sizes && attributes && firsts && attribute_count &&
          attribute_count <= count);
    for (size_t i = 0; i < count; i++)
        TRY(cuMemcpyAsync(to[i], from[i], sizes[i], stream));
    return CUDA_SUCCESS;
}
/* NOLINTEND(readability-non-const-parameter) */

/* ---- Words of memory that a stream writes, or waits for ---- */

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                 unsigned flags) {
    VALID(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    return cuMemsetD32Async(address, value, 1, stream);
}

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

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                unsigned flags) {
    ENTER_STREAM(stream);
    VALID(flags <= CU_STREAM_WAIT_VALUE_NOR && address % sizeof value == 0 &&
          is_accessible(CU_MEMORYTYPE_DEVICE, address, sizeof value));
    if (stream->capture)
        return call_lacks("cuStreamWaitValue32 in a graph");
    return cuLaunchHostFunc(stream, await_word,
                            &(struct awaited_word){host_pointer(address), value, flags});
}
