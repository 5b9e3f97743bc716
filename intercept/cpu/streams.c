/* Streams, events and callbacks. */
#include "base/clock.h"
#include "intercept/cpu/driver.h"

#include <stdlib.h>
#include <string.h>

#define GREATEST_PRIORITY (-5)

static void release_stream(void *object) {
    CUstream stream = object;
    if (stream->capture && stream->capture->origin == stream)
        object_destroy(stream->capture);
    free((void *)stream->last.items);
}

static CUstream stream_new(void) {
    return object_new(OBJECT_STREAM, sizeof(struct CUstream_st), context_current(), release_stream);
}

/* The calling thread's own default stream. */
static CUstream thread_stream(void) {
    static _Thread_local CUstream stream;
    static _Thread_local uint64_t id;
    if (!stream || !object_is(stream, OBJECT_STREAM) || stream->object.id != id ||
        stream->object.owner != context_current())
        id = (stream = stream_new())->object.id;
    return stream;
}

CUresult stream_resolve(CUstream *stream) {
    enum { LEGACY = 1, PER_THREAD = 2 };
    if ((uintptr_t)*stream > PER_THREAD) {
        HANDLE(*stream, STREAM);
        return CUDA_SUCCESS;
    }
    TRY(driver_require(NEEDS_CONTEXT));
    CUstream *legacy = &context_current()->legacy_stream;
    if ((uintptr_t)*stream == PER_THREAD || (!*stream && call_has_per_thread_stream))
        return ANSWER(stream, thread_stream());
    return ANSWER(stream, *legacy ? *legacy : (*legacy = stream_new()));
}

CUresult stream_submit(CUstream stream, CUgraphNodeParams *parameters,
                       const struct launch *attributes) {
    TRY(driver_require(NEEDS_CONTEXT));
    if (context_current()->fault == CUDA_ERROR_ASSERT)
        channel_fail("the program submits more work after a kernel's assertion failed [assertion]");
    TRY(launch_fault(context_current()));
    struct operation *operation;
    TRY(stream_resolve(&stream));
    TRY(capture_check_stream_use(stream));
    TRY(operation_new(parameters, attributes, &operation));
    if (stream->capture) {
        CUgraphNode node = graph_add_node(stream->capture->graph, operation, stream->last.items,
                                          stream->last.count);
        stream->last.count = 0;
        node_set_add(&stream->last, &node, 1);
        return CUDA_SUCCESS;
    }
    const CUresult result = operation_run(operation);
    operation_release(operation);
    return result;
}

BODY(cuCtxGetStreamPriorityRange) {
    (void)ANSWER(least, 0);
    (void)ANSWER(greatest, GREATEST_PRIORITY);
    return CUDA_SUCCESS;
}

BODY(cuStreamCreateWithPriority) {
    *stream = stream_new();
    (*stream)->flags = flags;
    (*stream)->attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority =
        priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority * (priority < 0);
    return CUDA_SUCCESS;
}

BODY(cuStreamDestroy_v2) {
    HANDLE(stream, STREAM);
    object_destroy(stream);
    return CUDA_SUCCESS;
}

DOES(cuStreamGetFlags, ANSWER(value, stream->flags))
DOES(cuStreamGetPriority, ANSWER(value, stream->attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority))
DOES(cuStreamGetId, ANSWER(value, stream->object.id))
DOES(cuStreamGetCtx, ANSWER(value, stream->object.owner))
DOES(cuStreamGetDevice, ANSWER(value, 0))

BODY(cuStreamGetCtx_v2) {
    (void)ANSWER(green_context, NULL);
    (void)ANSWER(context, stream->object.owner);
    return CUDA_SUCCESS;
}

/* How many bytes of the value an attribute of streams has; 0 if it is not one. */
static size_t attribute_size(CUlaunchAttributeID id) {
    static const size_t SIZES[] = {[CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW] = 32,
                                   [CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY] = 4,
                                   [CU_LAUNCH_ATTRIBUTE_PRIORITY] = 4,
                                   [CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP] = 2,
                                   [CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN] = 4};
    return id < COUNT_OF(SIZES) ? SIZES[id] : 0;
}

BODY(cuStreamGetAttribute) {
    VALID(attribute_size(id));
    memcpy(value, &stream->attributes[id], attribute_size(id));
    return CUDA_SUCCESS;
}

BODY(cuStreamSetAttribute) {
    VALID(attribute_size(id));
    memcpy(&stream->attributes[id], value, attribute_size(id));
    return CUDA_SUCCESS;
}

BODY(cuStreamCopyAttributes) {
    memmove(to->attributes, from->attributes, sizeof to->attributes);
    return CUDA_SUCCESS;
}

BODY(cuStreamSynchronize) {
    launch_flush_output();
    TRY(launch_fault(stream->object.owner));
    return capture_check_stream_wait(stream);
}

DOES(cuLaunchHostFunc, SUBMIT(stream, HOST, .host = {function, argument}))

struct stream_callback {
    CUstreamCallback function;
    CUstream stream;
    CUresult status;
    void *argument;
};

static void call_stream_callback(void *context) {
    const struct stream_callback *call = context;
    call->function(call->stream, call->status, call->argument);
}

/* Unlike a host function, it cannot be captured, and it is told of a fault. */
BODY(cuStreamAddCallback) {
    struct stream_callback call = {function, stream, CUDA_SUCCESS, argument};
    TRY(stream_resolve(&stream));
    TRY(capture_check_stream_wait(stream));
    call.status = launch_fault(stream->object.owner);
    driver_call_back(call_stream_callback, &call);
    return CUDA_SUCCESS;
}

struct CUevent_st {
    struct object object; /* its owner is its context */
    unsigned flags;
    double seconds; /* when it was reached; 0 if it never was, or was captured since */
    /* If it was last recorded in a capture: that one's id, and its nodes so far. */
    uint64_t capture_id;
    struct node_set last;
};

static void release_event(void *object) {
    free((void *)((CUevent)object)->last.items);
}

/* The capture that is still going on in which the event was last recorded, or NULL. */
static struct capture *event_capture(CUevent event) {
    FOR_EACH_OWNED (struct capture *, capture, &driver_process, CAPTURE)
        if (capture->object.id == event->capture_id)
            return capture;
    return NULL;
}

BODY(cuEventCreate) {
    VALID(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
    *event = object_new(OBJECT_EVENT, sizeof **event, context_current(), release_event);
    return ANSWER(&(*event)->flags, flags);
}

CUresult event_complete(CUevent event) {
    HANDLE(event, EVENT);
    event->capture_id = 0;
    return ANSWER(&event->seconds, clock_seconds());
}

/* In a capture, an external event becomes a node. Any other only passes on dependencies. */
BODY(cuEventRecordWithFlags) {
    REQUIRE(event->object.owner == stream->object.owner, INVALID_HANDLE);
    REQUIRE(!flags || stream->capture, ILLEGAL_STATE);
    if (flags || !stream->capture)
        return SUBMIT(stream, EVENT_RECORD, .eventRecord = {event});
    TRY(capture_check_stream_use(stream));
    event->seconds = 0;
    event->capture_id = stream->capture->object.id;
    event->last.count = 0;
    node_set_add(&event->last, stream->last.items, stream->last.count);
    return CUDA_SUCCESS;
}

BODY(cuStreamWaitEvent) {
    REQUIRE(!flags || stream->capture, ILLEGAL_STATE);
    if (flags)
        return SUBMIT(stream, WAIT_EVENT, .eventWait = {event});
    TRY(capture_check_stream_use(stream));
    struct capture *capture = event_capture(event);
    if (!capture)
        return stream->capture && event->seconds > 0
                   ? capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                   : CUDA_SUCCESS;
    if (stream == ((CUcontext)stream->object.owner)->legacy_stream)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return capture_invalidate(stream->capture,
                                  capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    stream->capture = capture;
    node_set_add(&stream->last, event->last.items, event->last.count);
    return CUDA_SUCCESS;
}

BODY(cuEventSynchronize) {
    launch_flush_output();
    TRY(launch_fault(event->object.owner));
    struct capture *capture = event_capture(event);
    return capture ? capture_invalidate(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_SUCCESS;
}

BODY(cuEventElapsedTime_v2) {
    TRY(cuEventQuery(start));
    TRY(cuEventQuery(end));
    REQUIRE(start->seconds > 0 && end->seconds > 0 &&
                !((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING),
            INVALID_HANDLE);
    return ANSWER(milliseconds, (float)(1e3 * (end->seconds - start->seconds)));
}
