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

CUresult context_resolve(CUcontext *context) {
    REQUIRE(*context ? object_is(*context, OBJECT_CONTEXT) : stack_size > 0, INVALID_CONTEXT);
    *context = *context ? *context : context_current();
    REQUIRE((*context)->is_active, CONTEXT_IS_DESTROYED);
    return CUDA_SUCCESS;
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

BODY(cuCtxCreate_v4) {
    if (parameters && (parameters->numExecAffinityParams || parameters->cigParams))
        return call_lacks("cuCtxCreate with an execution affinity or graphics");
    activate(*context = context_new());
    (*context)->flags = flags;
    return cuCtxPushCurrent_v2(*context);
}

BODY(cuCtxDestroy_v2) {
    REQUIRE(object_is(context, OBJECT_CONTEXT) && context->is_active && context != primary,
            INVALID_CONTEXT);
    deactivate(context);
    stack_size -= context == context_current();
    return CUDA_SUCCESS;
}

BODY(cuDevicePrimaryCtxRetain) {
    *context = primary_context();
    primary_users++;
    if (!primary->is_active)
        activate(primary);
    return CUDA_SUCCESS;
}

BODY(cuDevicePrimaryCtxRelease_v2) {
    REQUIRE(primary_users > 0, INVALID_CONTEXT);
    if (--primary_users == 0)
        deactivate(primary);
    return CUDA_SUCCESS;
}

BODY(cuDevicePrimaryCtxReset_v2) {
    deactivate(primary_context());
    return ANSWER(&primary->flags, 0);
}

BODY(cuDevicePrimaryCtxGetState) {
    TRY(ANSWER(flags, primary_context()->flags));
    return ANSWER(is_active, primary->is_active);
}

BODY(cuCtxPushCurrent_v2) {
    REQUIRE(object_is(context, OBJECT_CONTEXT), INVALID_CONTEXT);
    if (stack_size == CONTEXT_STACK_DEPTH)
        return call_lacks("room for more than 64 contexts on a thread's stack");
    stack[stack_size++] = context;
    return CUDA_SUCCESS;
}

BODY(cuCtxPopCurrent_v2) {
    REQUIRE(stack_size > 0, INVALID_CONTEXT);
    (void)ANSWER(context, context_current());
    stack_size--;
    return CUDA_SUCCESS;
}

BODY(cuCtxSetCurrent) {
    REQUIRE(!context || object_is(context, OBJECT_CONTEXT), INVALID_CONTEXT);
    stack_size -= stack_size > 0;
    return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

BODY(cuCtxSynchronize_v2) {
    TRY(cuCtxPushCurrent_v2(context));
    const CUresult result = cuCtxSynchronize();
    stack_size--;
    return result;
}

BODY(cuCtxSetLimit) {
    VALID(limit != CU_LIMIT_STACK_SIZE || value <= LIMIT_STACK_BYTES);
    return ANSWER(&context_current()->limits[limit], value);
}

DOES(cuCtxCreate_v3,
     cuCtxCreate_v4(context, &(CUctxCreateParams){affinities, count, NULL}, flags, device))
DOES(cuDevicePrimaryCtxSetFlags_v2, ANSWER(&primary_context()->flags, flags))
DOES(cuCtxGetCurrent, ANSWER(context, context_current()))
DOES(cuCtxGetDevice_v2, ANSWER(device, 0))
DOES(cuCtxGetId, ANSWER(id, context->object.id))
DOES(cuCtxGetApiVersion, ANSWER(version, 3020))
DOES(cuCtxGetLimit, ANSWER(value, context_current()->limits[limit]))

/* These settings change nothing on the CPU device. */
DOES(cuCtxGetFlags, ANSWER(value, context_current()->flags))
DOES(cuCtxSetFlags, ANSWER(&context_current()->flags, value))
DOES(cuCtxGetCacheConfig, ANSWER(value, context_current()->cache_config))
DOES(cuCtxSetCacheConfig, ANSWER(&context_current()->cache_config, value))
DOES(cuCtxGetSharedMemConfig, ANSWER(value, context_current()->shared_config))
DOES(cuCtxSetSharedMemConfig, ANSWER(&context_current()->shared_config, value))
