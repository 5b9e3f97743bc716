/* libnvvm, NVIDIA's compiler from LLVM IR to PTX, which is loaded at run time. */
#ifndef BASE_TOOLKIT_NVVM_H
#define BASE_TOOLKIT_NVVM_H

#include "base/job.h"

/* PTX that defines those of the functions that libdevice has. False after an error. */
bool nvvm_compile_libdevice(struct job *job, text_vector names, struct text *ptx);

#endif
