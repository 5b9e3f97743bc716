#include "intercept/calls.h"

#include "intercept/channel.h"

_Thread_local bool call_has_per_thread_stream;

unsigned call_as_twin(WORDS_AS(uintptr_t), word_function *function) {
    call_has_per_thread_stream = true;
    const unsigned result = function(WORDS);
    call_has_per_thread_stream = false;
    return result;
}

unsigned call_lacks(const char *what) {
    return channel_refuse(CUDA_ERROR_NOT_SUPPORTED, "the CPU device lacks %s [unsupported]", what);
}
