#include "intercept/calls.h"

#include "intercept/channel.h"

_Thread_local bool call_has_per_thread_stream;

CUresult call_lacks(const char *what) {
    return channel_refuse(CUDA_ERROR_NOT_SUPPORTED, "the CPU device lacks %s [unsupported]", what);
}
