/* What the name of a function without a body says about where the body should come from. */
#ifndef ISA_EXTERNS_H
#define ISA_EXTERNS_H

#include "base/text.h"

enum supplier {
    SUPPLIER_UNKNOWN,
    SUPPLIER_DRIVER,  /* the driver supplies it when the module is loaded */
    SUPPLIER_LIBRARY, /* a library or the compiler must supply a real body */
    SUPPLIER_HANDLER, /* it handles a failure, so a trap can replace it */
};

struct extern_origin {
    enum supplier supplier;
    const char *advice; /* for SUPPLIER_LIBRARY */
};

struct extern_origin extern_origin(const char *name);
/* Whether libcudadevrt.a must be linked for it. */
bool extern_is_in_device_runtime(struct text name);
/* Whether a failure handler's name belongs to Rust, C, C++ or Julia, and not to the user's code. */
bool extern_is_from_language_runtime(const char *name);

#endif
