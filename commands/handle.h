/* What a ptxfix_module is. */
#ifndef COMMANDS_HANDLE_H
#define COMMANDS_HANDLE_H

#include "binary/binary.h"
#include "binary/template/template.h"

/* Exactly one of `ptx`, `bindable`, `binary` and `record` is set. */
struct ptxfix_module {
    struct arena *arena;
    const char *name;
    struct text mapping;      /* empty unless the file is mapped */
    const struct module *ptx; /* its bodies are outlines */
    const struct cubin_template *bindable;
    const struct binary *binary;
    const struct record *record;
};

#endif
