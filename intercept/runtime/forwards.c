/* The calls that are the driver's under another name, and those that we lack. api.awk lists them.
 */
#include "intercept/runtime/runtime.h"

/* The driver's call with the same arguments, but for the word that is the kernel. */
#define ABOUT_KERNEL(name, driver_name, word)                                                      \
    CALL(name, WORDS_AS(uintptr_t)) {                                                              \
        CUfunction function;                                                                       \
        TRY(registry_function(&function, host_pointer(word)));                                     \
        (word) = (uintptr_t)function;                                                              \
        return runtime_call(WORDS, AS_WORD_FUNCTION(driver_name));                                 \
    }
#define LACKING(name)                                                                              \
    PLAIN_CALL(CUresult, name, void) {                                                             \
        return runtime_result(call_lacks(#name));                                                  \
    }
#include "runtime_calls.def"
