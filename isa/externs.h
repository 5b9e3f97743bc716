/* What the name of a function without a body says about where the body should come from. */
#ifndef ISA_EXTERNS_H
#define ISA_EXTERNS_H

#include "base/text.h"

enum supplier {
    SUPPLIER_UNKNOWN,
    SUPPLIER_DRIVER,  /* at load time, so nothing is missing */
    SUPPLIER_LIBRARY, /* or the compiler: the program needs what it does */
    SUPPLIER_HANDLER, /* of a failure, for which a trap can stand in */
};

struct extern_origin {
    enum supplier supplier;
    const char *advice; /* for SUPPLIER_LIBRARY */
};

struct extern_origin extern_origin(const char *name);
/* Whether libcudadevrt.a must be linked for it. */
bool extern_is_in_device_runtime(struct text name);
/* Of a handler: whether its name belongs to Rust, C, C++ or Julia, and not to the user's code. */
bool extern_is_from_language_runtime(const char *name);

#endif
