/* Stream-ordered allocation. A pool only counts: it holds on to no memory. */
#include "intercept/cpu/driver.h"

struct CUmemPoolHandle_st {
    struct object object;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

static CUmemoryPool default_pool, current_pool, graph_pool;

static CUmemoryPool pool_new(void) {
    CUmemoryPool pool = object_new(OBJECT_POOL, sizeof *pool, &driver_process, NULL);
    for (int reuse = 1; reuse < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; reuse++)
        pool->attributes[reuse] = 1;
    return pool;
}

CUmemoryPool pool_of_graphs(void) {
    return graph_pool ? graph_pool : (graph_pool = pool_new());
}

void pool_count(CUmemoryPool pool, int64_t bytes) {
    if (!object_is(pool, OBJECT_POOL))
        return; /* an allocation may outlive its pool */
    /* Reserved and used bytes are the same, and each is followed by its highest value. */
    for (int i = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT; i < CU_MEMPOOL_ATTR_USED_MEM_HIGH; i += 2)
        if ((pool->attributes[i] += (uint64_t)bytes) > pool->attributes[i + 1])
            pool->attributes[i + 1] = pool->attributes[i];
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER_DEVICE(device);
    return ANSWER(pool, default_pool ? default_pool : (default_pool = pool_new()));
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER_DEVICE(device);
    return current_pool ? ANSWER(pool, current_pool) : cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
    ENTER_DEVICE(device);
    VALID(object_is(pool, OBJECT_POOL));
    return ANSWER(&current_pool, pool);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    ENTER(NEEDS_INIT);
    VALID(properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    if (properties->handleTypes || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return call_lacks("cuMemPoolCreate of a pool that is exported, or on the host");
    VALID(properties->location.id == 0);
    return ANSWER(pool, pool_new());
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    ENTER(NEEDS_INIT);
    VALID(object_is(pool, OBJECT_POOL) && pool != default_pool);
    current_pool = pool == current_pool ? NULL : current_pool;
    object_destroy(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes) {
    (void)kept_bytes;
    ENTER(NEEDS_INIT);
    VALID(object_is(pool, OBJECT_POOL));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER(NEEDS_INIT);
    VALID(object_is(pool, OBJECT_POOL) && attribute > 0 && attribute < COUNT_OF(pool->attributes));
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return ANSWER((int *)value, (int)pool->attributes[attribute]);
    return ANSWER((uint64_t *)value, pool->attributes[attribute]);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER(NEEDS_INIT);
    VALID(object_is(pool, OBJECT_POOL) && attribute > 0 && value);
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return ANSWER(&pool->attributes[attribute], *(int *)value != 0);
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return ANSWER(&pool->attributes[attribute], *(uint64_t *)value);
    /* A highest value can only be reset. */
    VALID(attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
          attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH);
    VALID(*(uint64_t *)value == 0);
    return ANSWER(&pool->attributes[attribute], pool->attributes[attribute - 1]);
}

/* Graphs have the four counters of a pool, in another order. */
static CUmemPool_attribute pool_attribute(CUgraphMem_attribute attribute) {
    static const CUmemPool_attribute SAME[] = {
        CU_MEMPOOL_ATTR_USED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_HIGH,
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH};
    return attribute < COUNT_OF(SAME) ? SAME[attribute] : 0;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    ENTER_DEVICE(device);
    return cuMemPoolGetAttribute(pool_of_graphs(), pool_attribute(attribute), value);
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void *value) {
    ENTER_DEVICE(device);
    return cuMemPoolSetAttribute(pool_of_graphs(), pool_attribute(attribute), value);
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
    ENTER_DEVICE(device);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
    ENTER(NEEDS_DEVICE);
    CUstreamCaptureStatus status;
    TRY(cuStreamIsCapturing(stream, &status));
    VALID(object_is(pool, OBJECT_POOL) && address);
    if (size == 0)
        return ANSWER(address, 0);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE) {
        CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc.bytesize = size};
        TRY(stream_submit(stream, &node, NULL));
        return ANSWER(address, node.alloc.dptr);
    }
    struct memory *memory;
    TRY(memory_allocate(MEMORY_DEVICE, size, &driver_process, &memory));
    pool_count(memory->pool = pool, (int64_t)size);
    return ANSWER(address, memory->address);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
    CUmemoryPool pool;
    TRY(cuDeviceGetMemPool(&pool, 0));
    return cuMemAllocFromPoolAsync(address, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_MEM_FREE, .free.dptr = address};
    return address ? stream_submit(stream, &node, NULL) : CUDA_SUCCESS;
}
