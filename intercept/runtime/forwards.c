/* The calls that are the driver's under another name, and those that we lack. */
#include "intercept/runtime/runtime.h"

#define SAME(name, driver_name) FORWARD(cuda##name, cu##driver_name)
#define STREAMED(name, driver_name)                                                                \
    word_function cu##driver_name##_ptsz;                                                          \
    SAME(name, driver_name)                                                                        \
    SAME(name##_ptsz, driver_name##_ptsz)
#include "intercept/runtime/forwards.def"

#define LACKING(name)                                                                              \
    PLAIN_CALL(CUresult, name, void) {                                                             \
        return runtime_result(call_lacks(#name));                                                  \
    }
#include "runtime_stubs.def"
