/* The driver's symbols that only lead to another, or say that they are lacking. This file sees no
 * prototypes, so that it can treat all functions alike. */
#include "intercept/cpu/words.h"

#define DECLARE(name) word_function name;
#define LACKING(name)                                                                              \
    EXPORTED unsigned name(void);                                                                  \
    unsigned name(void) {                                                                          \
        return call_lacks(#name);                                                                  \
    }
#include "driver_stubs.def"

/* The first version of a call, where the second takes the same arguments. */
#define FIRST_VERSION(name)                                                                        \
    DECLARE(name##_v2)                                                                             \
    WORD_FUNCTION(name) {                                                                          \
        return name##_v2(WORDS);                                                                   \
    }

FIRST_VERSION(cuCtxCreate)
FIRST_VERSION(cuCtxDestroy)
FIRST_VERSION(cuCtxPopCurrent)
FIRST_VERSION(cuCtxPushCurrent)
FIRST_VERSION(cuDevicePrimaryCtxRelease)
FIRST_VERSION(cuDevicePrimaryCtxReset)
FIRST_VERSION(cuDevicePrimaryCtxSetFlags)
FIRST_VERSION(cuEventDestroy)
FIRST_VERSION(cuStreamDestroy)
