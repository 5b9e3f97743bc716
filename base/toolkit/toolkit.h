/* Where the parts of the CUDA toolkit are. */
#ifndef BASE_TOOLKIT_TOOLKIT_H
#define BASE_TOOLKIT_TOOLKIT_H

#include "base/job.h"

/* False if the user named no ptxas and there is none to find. Reports nothing. */
bool toolkit_offers_ptxas(struct job *job);

/* Its path. Reports that there is none, and returns NULL. */
const char *toolkit_ptxas(struct job *job);
/* These two give the paths of a pair from one toolkit or wheel, or report what is missing. nvlink
 * and libcudadevrt.a are sought beside `ptxas` first, so that the versions match. */
bool toolkit_linker(struct job *job, const char *ptxas, const char **nvlink,
                    const char **device_runtime);
bool toolkit_libdevice(struct job *job, const char **library, const char **bitcode);

/* PTX that defines those of the functions that libdevice has, from libnvvm. False after an error.
 */
bool nvvm_compile_libdevice(struct job *job, text_vector names, struct text *ptx);

/* Loads a shared library for good. `names` lists functions with spaces between them, and their
 * addresses go to `functions`, a struct of as many pointers. False if any is missing. */
bool toolkit_load_library(struct arena *arena, const char *file, const char *names,
                          void *functions);

/* The real folder of this code, and the file in it: a shared library, or else the program. */
const char *toolkit_own_folder(struct arena *arena);
const char *toolkit_own_file(void);
/* The last file that matches a glob among the Python packages that ptxfix itself was installed
 * with, such as "nvidia/cu13/bin/ptxas"; NULL if there is none. */
const char *toolkit_packaged(struct arena *arena, const char *pattern);

/* The CUDA release of the ptxas that would be used, such as 1300 for 13.0; 0 if there is none. */
uint32_t toolkit_release(struct job *job);

#endif
