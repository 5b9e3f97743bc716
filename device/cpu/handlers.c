/* Chooses the copy of the handlers that suits the processor: see handlers.mk. */
#include "device/cpu/semantics.h"

#include <stdlib.h>

const struct handler_set *handler_set_choose(void) {
#ifdef HAS_AVX2_HANDLERS
    extern const struct handler_set HANDLER_SET_AVX2;
    /* Every processor that has these three has F16C too, for which clang 14 cannot ask. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2") && !getenv("PTXFIX_NO_AVX2"))
        return &HANDLER_SET_AVX2;
#endif
    return &HANDLER_SET;
}
