/* What an entry defines, found without parsing it. */
#ifndef BINARY_KERNELS_H
#define BINARY_KERNELS_H

#include "base/text.h"

/* Part of the mangled name of cub::EmptyKernel<void>, whose ptxVersion CUB and Thrust ask for. */
#define CUB_PROBE_KERNEL "11EmptyKernelIvE"

/* The names of the kernels that NUL-terminated PTX defines, in order. */
text_vector kernels_in_ptx(struct arena *arena, struct text ptx);
text_vector kernels_in_cubin(struct arena *arena, struct text bytes);
/* Whether it has neither functions nor variables, as the one that nvcc adds to every program. */
bool cubin_is_empty(struct arena *arena, struct text bytes);

#endif
