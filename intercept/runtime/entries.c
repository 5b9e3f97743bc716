/* The runtime's exported functions. api.awk writes them with these macros. */
#include "intercept/runtime/runtime.h"

#define ENTRY(name, row)                                                                           \
    PLAIN_CALL(CUresult, name, PARAMETERS_##row) {                                                 \
        const CUresult entered = runtime_enter();                                                  \
        return runtime_result(entered ? entered : checked_##row(ARGUMENTS_##row));                 \
    }
#define LACKING(name)                                                                              \
    PLAIN_CALL(unsigned, name, void) {                                                             \
        return runtime_result(call_lacks(#name));                                                  \
    }

/* How an argument of each type is checked, or becomes the driver's. */
#define CHECK_CUdevice(device) cuDeviceGet(&(device), device)
#define CHECK_CUfunction(function) registry_function(&(function))
#define CHECK_CUkernel(kernel) registry_kernel(&(kernel))
#define CHECK_CUstream(stream) ANSWER(&(stream), runtime_stream(stream))

#include "runtime_entries.def"
