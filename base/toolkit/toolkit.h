/* Where the parts of the CUDA toolkit are. */
#ifndef BASE_TOOLKIT_TOOLKIT_H
#define BASE_TOOLKIT_TOOLKIT_H

#include "base/job.h"

/* False if the user named no ptxas and there is none to find. Reports nothing. */
bool toolkit_offers_ptxas(struct job *job);

/* Each gives a path, or reports what is missing and returns NULL. */
const char *toolkit_ptxas(struct job *job);
/* These two look beside `ptxas` first, so that the versions match. */
const char *toolkit_nvlink(struct job *job, const char *ptxas);
const char *toolkit_device_runtime(struct job *job, const char *ptxas, const char *nvlink);
/* libnvvm and libdevice.10.bc, of one toolkit or wheel. */
bool toolkit_libdevice(struct job *job, const char **library, const char **bitcode);

/* The real folder of this code, and the file in it: a shared library, or else the program. */
const char *toolkit_own_folder(struct arena *arena);
const char *toolkit_own_file(void);
/* The last file that matches a glob among the Python packages that ptxfix itself was installed
 * with, such as "nvidia/cu13/bin/ptxas"; NULL if there is none. */
const char *toolkit_packaged(struct arena *arena, const char *pattern);

/* The CUDA release of the ptxas that would be used, such as 1300 for 13.0; 0 if there is none. */
uint32_t toolkit_release(struct job *job);

#endif
