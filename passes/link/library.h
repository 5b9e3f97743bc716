/* Supplying missing functions from a library: what --builtins and --libdevice have in common. */
#ifndef PASSES_LINK_LIBRARY_H
#define PASSES_LINK_LIBRARY_H

#include "passes/passes.h"

struct need {
    const struct symbol *symbol; /* the prototype of what the module uses and does not define */
    const char *supplier;        /* the name of the library's function for it */
};

typedef VECTOR(struct need) need_vector;

/* The name in the library for a function, or NULL. `name` has "_" for each "." or "_$_", so that
 * llvm.fabs.f32 is llvm_fabs_f32 before and after --fix-names. */
typedef const char *supplier_function(struct arena *arena, const char *name);

const char *library_spelling(struct arena *arena, struct text name);
need_vector library_needs(struct arena *arena, const struct module *module,
                          supplier_function *supplier_of);
/* Copies the needed functions, and all that they use, into the module as private symbols. A
 * need that the library lacks stays as it is. */
void library_supply(struct job *job, const struct module *module, struct editor *editor,
                    const struct module *library, need_vector needs);

/* A body for `prototype` that forwards its arguments to `callee`, which it calls `name`. NULL if
 * their sizes differ. The body expects parameter N to be named ADAPTER_PARAMETER followed by N. */
#define ADAPTER_PARAMETER "__adapted_"
const char *adapter_body(struct arena *arena, const struct function *prototype,
                         const struct function *callee, const char *name);

/* For check: whether --builtins, or --libdevice, would supply a function of this name. */
bool builtins_have(struct job *job, struct text name);
bool libdevice_has(struct arena *arena, struct text name);

#endif
