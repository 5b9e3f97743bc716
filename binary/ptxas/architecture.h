/* Which machine code ptxas is asked for. */
#ifndef BINARY_PTXAS_ARCHITECTURE_H
#define BINARY_PTXAS_ARCHITECTURE_H

#include "binary/ptxas/ptxas.h"

/* Whether --arch is absent or well formed; reported if not. */
bool architecture_check_option(struct job *job);
/* Whether a GPU of that number can run the module's .target; reported if not. */
bool architecture_fits_device(struct job *job, const struct module *module, uint32_t device_sm);
/* That of --arch, else the GPU's (unless `device_sm` is 0), else the .target. NULL after an
 * error. */
const char *architecture_wanted(struct job *job, const struct module *module, uint32_t device_sm);
/* A substitute for assembly->architecture, which ptxas does not know, from the list in its --help.
 * Adds a remark. If there is none it returns NULL, with an error unless `has_fallback` is set. */
const char *architecture_stand_in(struct job *job, const struct module *module,
                                  const struct assembly *assembly, const char *help);

#endif
