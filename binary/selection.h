/* Which entry of a fatbin suits a GPU. */
#ifndef BINARY_SELECTION_H
#define BINARY_SELECTION_H

#include "binary/binary.h"

/* Machine code runs within its major version: sm_80 on sm_86, but not on sm_90. */
bool cubin_runs_on(struct target code, uint32_t sm);
/* Of entries that suit `gpu`, the one that ranks highest is used. Never 0. */
uint32_t target_rank(struct target code, struct target gpu);
/* The best PTX or cubin for the GPU, or NULL. */
const struct item *fatbin_select(const struct binary *binary, const struct fatbin *fatbin,
                                 enum entry_kind kind, struct target gpu);

#endif
