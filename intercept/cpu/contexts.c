/* Contexts. All share the one CPU device, and each owns what was made while it was current. */
#include "device/cpu/limits.h"
#include "intercept/cpu/driver.h"

#define CONTEXT_STACK_DEPTH 64

static _Thread_local CUcontext stack[CONTEXT_STACK_DEPTH];
static _Thread_local uint32_t stack_size;
static CUcontext primary;
static uint32_t primary_users;

CUcontext context_current(void) {
    return stack_size ? stack[stack_size - 1] : NULL;
}

static void activate(CUcontext context) {
    *context = (struct CUctx_st){.object = context->object,
                                 .is_active = true,
                                 .flags = context->flags,
                                 .shared_config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE,
                                 .limits = {[CU_LIMIT_STACK_SIZE] = 1024,
                                            [CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20,
                                            [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
                                            [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
                                            [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
                                            [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64}};
}

static void deactivate(CUcontext context) {
    launch_flush_output();
    object_clear(context);
    context->is_active = false;
}

static CUcontext context_new(void) {
    return object_new(OBJECT_CONTEXT, sizeof(struct CUctx_st), &driver_process, NULL);
}

static CUcontext primary_context(void) {
    return primary ? primary : (primary = context_new());
}

static CUresult set_flags(CUcontext context, unsigned flags) {
    VALID(flags <= CU_CTX_FLAGS_MASK);
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device) {
    ENTER_DEVICE(device);
    VALID(context && flags <= CU_CTX_FLAGS_MASK);
    if (parameters && (parameters->numExecAffinityParams || parameters->cigParams))
        return call_lacks("cuCtxCreate with an execution affinity or graphics");
    activate(*context = context_new());
    (*context)->flags = flags;
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device) {
    return cuCtxCreate_v4(context, &(CUctxCreateParams){affinities, count, NULL}, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    ENTER(NEEDS_INIT);
    VALID(context);
    REQUIRE(object_is(context, OBJECT_CONTEXT) && context->is_active && context != primary,
            INVALID_CONTEXT);
    deactivate(context);
    stack_size -= context == context_current();
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER_DEVICE(device);
    VALID(context);
    *context = primary_context();
    primary_users++;
    if (!primary->is_active)
        activate(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER_DEVICE(device);
    REQUIRE(primary_users > 0, INVALID_CONTEXT);
    if (--primary_users == 0)
        deactivate(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER_DEVICE(device);
    deactivate(primary_context());
    return set_flags(primary, 0);
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
    ENTER_DEVICE(device);
    return set_flags(primary_context(), flags);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active) {
    ENTER_DEVICE(device);
    TRY(ANSWER(flags, primary_context()->flags));
    return ANSWER(is_active, primary->is_active);
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    ENTER(NEEDS_INIT);
    VALID(context);
    REQUIRE(object_is(context, OBJECT_CONTEXT), INVALID_CONTEXT);
    if (stack_size == CONTEXT_STACK_DEPTH)
        return call_lacks("room for more than 64 contexts on a thread's stack");
    stack[stack_size++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    ENTER(NEEDS_INIT);
    REQUIRE(stack_size > 0, INVALID_CONTEXT);
    (void)ANSWER(context, context_current());
    stack_size--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER(NEEDS_INIT);
    REQUIRE(!context || object_is(context, OBJECT_CONTEXT), INVALID_CONTEXT);
    stack_size -= stack_size > 0;
    return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER(NEEDS_INIT);
    return ANSWER(context, context_current());
}

/* For the calls in which NULL stands for the current context. */
static CUresult resolve(CUcontext *context) {
    *context = *context ? *context : context_current();
    REQUIRE(object_is(*context, OBJECT_CONTEXT), INVALID_CONTEXT);
    REQUIRE((*context)->is_active, CONTEXT_IS_DESTROYED);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context) {
    ENTER(NEEDS_INIT);
    TRY(resolve(&context));
    return ANSWER(device, 0);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    ENTER(NEEDS_INIT);
    TRY(resolve(&context));
    return ANSWER(id, context->object.id);
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version) {
    ENTER(NEEDS_INIT);
    TRY(resolve(&context));
    return ANSWER(version, 3020);
}

CUresult cuCtxSynchronize(void) {
    ENTER(NEEDS_DEVICE);
    launch_flush_output();
    return capture_check_context_wait();
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    ENTER(NEEDS_INIT);
    TRY(resolve(&context));
    TRY(cuCtxPushCurrent_v2(context));
    const CUresult result = cuCtxSynchronize();
    stack_size--;
    return result;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    ENTER(NEEDS_CONTEXT);
    VALID(limit < COUNT_OF(primary->limits));
    return ANSWER(value, context_current()->limits[limit]);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    ENTER(NEEDS_DEVICE);
    VALID(limit < COUNT_OF(primary->limits));
    VALID(limit != CU_LIMIT_STACK_SIZE || value <= LIMIT_STACK_BYTES);
    context_current()->limits[limit] = value;
    return CUDA_SUCCESS;
}

/* A pair of calls for a setting that changes nothing on the CPU device. */
#define SETTING(name, member, most)                                                                \
    CUresult cuCtxGet##name(unsigned *value) {                                                     \
        ENTER(NEEDS_CONTEXT);                                                                      \
        return ANSWER(value, context_current()->member);                                           \
    }                                                                                              \
    CUresult cuCtxSet##name(unsigned value) {                                                      \
        ENTER(NEEDS_CONTEXT);                                                                      \
        VALID(value <= (most));                                                                    \
        context_current()->member = value;                                                         \
        return CUDA_SUCCESS;                                                                       \
    }

SETTING(Flags, flags, CU_CTX_FLAGS_MASK)
SETTING(CacheConfig, cache_config, CU_FUNC_CACHE_PREFER_EQUAL)
SETTING(SharedMemConfig, shared_config, CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE)

CUresult cuCtxResetPersistingL2Cache(void) {
    ENTER(NEEDS_DEVICE);
    return CUDA_SUCCESS;
}
