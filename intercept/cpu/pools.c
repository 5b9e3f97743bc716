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

static CUmemoryPool pool_of_device(void) {
    return default_pool ? default_pool : (default_pool = pool_new());
}

DOES(cuDeviceGetDefaultMemPool, ANSWER(pool, pool_of_device()))
DOES(cuDeviceGetMemPool, ANSWER(pool, current_pool ? current_pool : pool_of_device()))
DOES(cuDeviceSetMemPool, ANSWER(&current_pool, pool))

BODY(cuMemPoolCreate) {
    VALID(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    if (properties->handleTypes || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return call_lacks("cuMemPoolCreate of a pool that is exported, or on the host");
    VALID(properties->location.id == 0);
    return ANSWER(pool, pool_new());
}

BODY(cuMemPoolDestroy) {
    VALID(pool != default_pool);
    current_pool = pool == current_pool ? NULL : current_pool;
    object_destroy(pool);
    return CUDA_SUCCESS;
}

BODY(cuMemPoolGetAttribute) {
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return ANSWER((int *)value, (int)pool->attributes[attribute]);
    return ANSWER((uint64_t *)value, pool->attributes[attribute]);
}

BODY(cuMemPoolSetAttribute) {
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

DOES(cuDeviceGetGraphMemAttribute,
     cuMemPoolGetAttribute(pool_of_graphs(), pool_attribute(attribute), value))
DOES(cuDeviceSetGraphMemAttribute,
     cuMemPoolSetAttribute(pool_of_graphs(), pool_attribute(attribute), value))

BODY(cuMemAllocFromPoolAsync) {
    if (size == 0)
        return ANSWER(address, 0);
    if (stream->capture) {
        CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc.bytesize = size};
        TRY(stream_submit(stream, &node, NULL));
        return ANSWER(address, node.alloc.dptr);
    }
    struct memory *memory;
    TRY(memory_allocate(MEMORY_DEVICE, size, &driver_process, &memory));
    pool_count(memory->pool = pool, (int64_t)size);
    return ANSWER(address, memory->address);
}

DOES(cuMemAllocAsync,
     cuMemAllocFromPoolAsync(address, size, current_pool ? current_pool : pool_of_device(), stream))
DOES(cuMemFreeAsync, address ? SUBMIT(stream, MEM_FREE, .free.dptr = address) : CUDA_SUCCESS)
