/* Linked into both the driver and the runtime. */
#include "intercept/cpu/words.h"

#include "device/cuda/api.h"
#include "intercept/channel.h"

#include <stdio.h>

_Thread_local bool call_has_per_thread_stream;

unsigned call_as_twin(WORDS_AS(uintptr_t), word_function *function) {
    call_has_per_thread_stream = true;
    const unsigned result = function(WORDS);
    call_has_per_thread_stream = false;
    return result;
}

unsigned call_lacks(const char *what) {
    char text[256];
    snprintf(text, sizeof text, "ptxfix: error: the CPU device lacks %s [unsupported]\n", what);
    channel_fail(text);
    return CUDA_ERROR_NOT_SUPPORTED;
}
