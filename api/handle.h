/* What a ptxfix_module is. */
#ifndef API_HANDLE_H
#define API_HANDLE_H

#include "binary/template/template.h"

/* Of `ptx` and `bindable`, one is NULL. */
struct ptxfix_module {
    struct arena *arena;
    const struct module *ptx;
    const struct cubin_template *bindable;
};

#endif
