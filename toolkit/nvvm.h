/* libnvvm, NVIDIA's compiler from LLVM IR to PTX, which is loaded at run time. */
#ifndef TOOLKIT_NVVM_H
#define TOOLKIT_NVVM_H

#include "support/job.h"

/* PTX that defines those of the functions that libdevice has. False after an error. */
bool nvvm_compile_libdevice(struct job *job, text_vector names, struct text *ptx);

#endif
