/* Allocations, copies and fills. */
#include "intercept/runtime/runtime.h"

/* Unlike the driver, the runtime allocates nothing without an error. */
DOES(cudaMalloc, size ? cuMemAlloc_v2(address, size) : ANSWER(address, 0))
DOES(cudaMallocManaged, size ? cuMemAllocManaged(address, size, flags) : ANSWER(address, 0))

BODY(cudaMallocPitch) {
    *pitch = 0;
    return width && height ? cuMemAllocPitch_v2(address, pitch, width, height, 4)
                           : ANSWER(address, 0);
}

BODY(cudaMalloc3D) {
    CUdeviceptr address;
    size_t pitch, rows;
    REQUIRE(!__builtin_mul_overflow(extent.height, extent.depth, &rows), OUT_OF_MEMORY);
    TRY(do_cudaMallocPitch(&address, &pitch, extent.width, rows));
    const struct cudaPitchedPtr made = {host_pointer(address), pitch, extent.width, extent.height};
    return ANSWER(volume, made);
}

BODY(cudaPointerGetAttributes) {
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned is_managed;
    void *values[] = {&found->type, &found->device, (void *)&found->devicePointer, &is_managed};
    TRY(cuPointerGetAttributes(4, asked, values, (uintptr_t)pointer));
    found->type = is_managed ? cudaMemoryTypeManaged : found->type;
    return ANSWER(&found->hostPointer, found->type == CU_MEMORYTYPE_DEVICE ? NULL : pointer);
}

DOES(cudaGetSymbolAddress, registry_variable(symbol, address, NULL))
DOES(cudaGetSymbolSize, registry_variable(symbol, NULL, size))

#define SIDE(end, is_device)                                                                       \
    .end##MemoryType = (is_device) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_UNIFIED,                 \
    .end##Device = (uintptr_t)volume->end##Ptr.ptr, .end##Pitch = volume->end##Ptr.pitch,          \
    .end##Height = volume->end##Ptr.ysize, .end##XInBytes = volume->end##Pos.x,                    \
    .end##Y = volume->end##Pos.y, .end##Z = volume->end##Pos.z

/* What the kind calls the device's must be so. What it calls the host's may be any memory. */
CUresult copy_of_volume(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *volume) {
    VALID(volume && !volume->srcArray && !volume->dstArray);
    const struct cudaExtent extent = volume->extent;
    EXPECT(volume->kind <= cudaMemcpyDefault, InvalidMemcpyDirection);
    EXPECT((extent.height <= 1 && extent.depth <= 1) ||
               (extent.width <= volume->srcPtr.pitch && extent.width <= volume->dstPtr.pitch),
           InvalidPitchValue);
    *copy = (CUDA_MEMCPY3D){SIDE(src, volume->kind & cudaMemcpyDeviceToHost),
                            SIDE(dst, volume->kind & cudaMemcpyHostToDevice),
                            .WidthInBytes = extent.width, .Height = extent.height,
                            .Depth = extent.depth};
    return CUDA_SUCCESS;
}

static CUresult copy_of_rows(CUDA_MEMCPY3D *copy, void *to, size_t to_pitch, const void *from,
                             size_t from_pitch, size_t width, size_t height,
                             enum cudaMemcpyKind kind) {
    return copy_of_volume(
        copy, &(struct cudaMemcpy3DParms){.srcPtr = {(void *)from, from_pitch, width, height},
                                          .dstPtr = {to, to_pitch, width, height},
                                          .extent = {width, height, 1},
                                          .kind = kind});
}

CUresult copy_of_bytes(CUDA_MEMCPY3D *copy, void *to, const void *from, size_t size,
                       enum cudaMemcpyKind kind) {
    return copy_of_rows(copy, to, size, from, size, size, 1, kind);
}

CUresult copy_of_symbol(CUDA_MEMCPY3D *copy, const void *symbol, bool is_source, const void *other,
                        size_t size, size_t offset, enum cudaMemcpyKind kind) {
    CUdeviceptr address;
    size_t room;
    TRY(registry_variable(symbol, &address, &room));
    VALID(offset <= room && size <= room - offset);
    EXPECT(kind >= cudaMemcpyDeviceToDevice ||
               kind == (is_source ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice),
           InvalidMemcpyDirection);
    void *variable = host_pointer(address + offset);
    return is_source ? copy_of_bytes(copy, (void *)other, variable, size, kind)
                     : copy_of_bytes(copy, variable, other, size, kind);
}

/* The body of a call in which `describe` fills in `copy`. */
#define COPY(name, describe)                                                                       \
    BODY(name) {                                                                                   \
        CUDA_MEMCPY3D copy;                                                                        \
        TRY(describe);                                                                             \
        return cuMemcpy3DAsync_v2(&copy, stream);                                                  \
    }

COPY(cudaMemcpyAsync, copy_of_bytes(&copy, to, from, size, kind))
COPY(cudaMemcpy2DAsync, copy_of_rows(&copy, to, to_pitch, from, from_pitch, width, height, kind))
COPY(cudaMemcpy3DAsync, copy_of_volume(&copy, volume))
COPY(cudaMemcpyToSymbolAsync, copy_of_symbol(&copy, symbol, false, from, size, offset, kind))
COPY(cudaMemcpyFromSymbolAsync, copy_of_symbol(&copy, symbol, true, to, size, offset, kind))
COPY(cudaMemcpyPeerAsync, copy_of_bytes(&copy, to, from, size, cudaMemcpyDeviceToDevice))

DOES(cudaMemset2DAsync,
     cuMemsetD2D8Async((uintptr_t)to, pitch, (unsigned char)value, width, height, stream))

BODY(cudaMemset3DAsync) {
    VALID(extent.depth <= 1 || extent.height <= to.ysize);
    for (size_t z = 0; z < extent.depth; z++)
        TRY(do_cudaMemset2DAsync((char *)to.ptr + z * to.ysize * to.pitch, to.pitch, value,
                                 extent.width, extent.height, stream));
    return CUDA_SUCCESS;
}
