/* Capturing the work of streams into a graph, and the calls that CUDA forbids meanwhile. */
#include "intercept/cpu/driver.h"

/* Its address also tells the threads apart. */
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult capture_invalidate(struct capture *capture, CUresult error) {
    capture->is_invalid = true;
    return error;
}

CUresult capture_check_unsafe_call(void) {
    CUresult result = CUDA_SUCCESS;
    FOR_EACH_OWNED (struct capture *, capture, &driver_process, CAPTURE) {
        /* The modes go from GLOBAL to THREAD_LOCAL to RELAXED, and the laxer of the two counts. */
        const CUstreamCaptureMode mode = capture->mode > thread_mode ? capture->mode : thread_mode;
        if (mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
            (mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL && capture->thread == &thread_mode))
            result = capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

BODY(cuCtxSynchronize) {
    launch_flush_output();
    CUresult result = CUDA_SUCCESS;
    FOR_EACH_OWNED (struct capture *, capture, &driver_process, CAPTURE)
        if (capture->origin->object.owner == context_current())
            result = capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

/* The legacy stream waits for every blocking stream, and so may not while one is captured. */
CUresult capture_check_stream_use(CUstream stream) {
    CUcontext context = stream->object.owner;
    REQUIRE(!stream->capture || !stream->capture->is_invalid, STREAM_CAPTURE_INVALIDATED);
    if (stream != context->legacy_stream || TAILQ_EMPTY(&driver_process.owned[OBJECT_CAPTURE]))
        return CUDA_SUCCESS;
    FOR_EACH_OWNED (CUstream, other, context, STREAM)
        if (other->capture && !(other->flags & CU_STREAM_NON_BLOCKING))
            return capture_invalidate(other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return CUDA_SUCCESS;
}

CUresult capture_check_stream_wait(CUstream stream) {
    return stream->capture
               ? capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
               : capture_check_stream_use(stream);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    VALID(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    const CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    return ANSWER(mode, previous);
}

static void release_capture(void *object) {
    FOR_EACH_OWNED (CUcontext, context, &driver_process, CONTEXT)
        FOR_EACH_OWNED (CUstream, stream, context, STREAM)
            if (stream->capture == object) {
                stream->capture = NULL;
                stream->last.count = 0;
            }
    struct capture *capture = object;
    if (capture->owns_graph)
        object_destroy(capture->graph);
}

/* Without a graph, it makes one. */
static CUresult begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode) {
    REQUIRE(stream != ((CUcontext)stream->object.owner)->legacy_stream, STREAM_CAPTURE_UNSUPPORTED);
    VALID(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    REQUIRE(!stream->capture, ILLEGAL_STATE);
    struct capture *made =
        object_new(OBJECT_CAPTURE, sizeof *made, &driver_process, release_capture);
    *made = (struct capture){made->object, graph, stream, mode, &thread_mode, false, !graph};
    stream->capture = made;
    return graph ? CUDA_SUCCESS : cuGraphCreate(&made->graph, 0);
}

DOES(cuStreamBeginCapture_v2, begin(stream, NULL, mode))

BODY(cuStreamBeginCaptureToGraph) {
    VALID(graph_has(graph, dependencies, count));
    TRY(begin(stream, graph, mode));
    return cuStreamUpdateCaptureDependencies_v2(stream, (CUgraphNode *)dependencies, edges, count,
                                                CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

/* Whether every stream that joined has been waited for since its last work. */
static bool is_joined(const struct capture *capture) {
    FOR_EACH_OWNED (CUstream, stream, capture->origin->object.owner, STREAM)
        for (size_t i = 0; stream->capture == capture && i < stream->last.count; i++)
            if (!stream->last.items[i]->dependents.count &&
                !node_set_has(&capture->origin->last, stream->last.items[i]))
                return false;
    return true;
}

BODY(cuStreamEndCapture) {
    struct capture *capture = stream->capture;
    (void)ANSWER(graph, NULL);
    REQUIRE(capture, ILLEGAL_STATE);
    if (capture->origin != stream)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != &thread_mode)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    const CUresult result = capture->is_invalid  ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                            : is_joined(capture) ? CUDA_SUCCESS
                                                 : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (result == CUDA_SUCCESS && graph) {
        *graph = capture->graph;
        capture->owns_graph = false;
    }
    object_destroy(capture);
    return result;
}

BODY(cuStreamGetCaptureInfo_v3) {
    const struct capture *capture = stream->capture;
    (void)ANSWER(count, stream->last.count);
    if (!capture)
        return ANSWER(status, CU_STREAM_CAPTURE_STATUS_NONE);
    (void)ANSWER(id, capture->object.id);
    (void)ANSWER(graph, capture->graph);
    (void)ANSWER(dependencies, stream->last.items);
    (void)ANSWER(edges, NULL);
    return ANSWER(status, capture->is_invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

BODY(cuStreamUpdateCaptureDependencies) {
    REQUIRE(stream->capture, ILLEGAL_STATE);
    VALID(graph_has(stream->capture->graph, dependencies, count) &&
          flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->last.count = 0;
    node_set_add(&stream->last, dependencies, count);
    return CUDA_SUCCESS;
}
