/* What the driver loads of a fatbin, and which PTX has the code that a GPU was meant to run. */
#ifndef BINARY_SELECTION_H
#define BINARY_SELECTION_H

#include "binary/binary.h"

/* Copies of a fatbin's entries, completed with what their cubins record. */
struct fatbin_view {
    struct item *items;
    uint32_t count;
    bool has_ptx;
    bool has_code; /* false for the empty cubins that nvcc adds to every program */
};

/* Sets each entry's `release`. `wants_origins` also sets each `origin` in a fatbin that has PTX,
 * which takes expanding all its cubins. The items are in `arena`. A damaged entry fails the job. */
struct fatbin_view fatbin_inspect(struct job *job, struct arena *arena, const struct binary *binary,
                                  uint32_t fatbin, bool wants_origins);

/* ---- Will it load? ---- */

enum load_verdict {
    LOAD_OK,
    LOAD_NO_IMAGE,  /* no entry suits the GPU: error 209 */
    LOAD_NEW_CUBIN, /* the rest are too new for the driver, which then tries no other entry */
    LOAD_NEW_PTX,
    LOAD_NEW_CODEC,
};

struct load {
    enum load_verdict verdict;
    const struct item *item; /* that the driver chooses; NULL with LOAD_NO_IMAGE */
};

/* On the GPU `sm`, with the driver of a CUDA release (100 * major + minor; 0 for the newest). */
struct load fatbin_load(struct fatbin_view view, uint32_t sm, uint32_t release);

/* Whether the driver of a CUDA release can run the GPU that the code is for. */
bool driver_supports(struct arena *arena, uint32_t release, struct target code);
/* Whether the host may do without it on the GPU `sm`. It may choose among the fatbins that it does
 * not register, and among modules of plain text that start with the same kernel. */
bool fatbin_is_optional(const struct binary *binary, const struct fatbin *fatbin, uint32_t sm);

/* Machine code runs within its major version: sm_80 on sm_86, but not on sm_90. */
bool cubin_runs_on(struct target code, uint32_t sm);
/* Of the entries of one kind that suit a GPU, the driver takes the one that ranks highest. */
uint32_t target_rank(struct target code);

static inline bool target_is_same(struct target a, struct target b) {
    return a.sm == b.sm && a.suffix == b.suffix;
}

/* ---- The real code. These need the origins. ---- */

struct real_ptx {
    const struct item *item; /* NULL if there is no PTX. Its .target may not suit the GPU. */
    /* The real code is in a cubin alone, and `item` took other __CUDA_ARCH__ branches. */
    bool is_other_arch;
};

/* The PTX of what the GPU runs today. If nothing loads there, that of the nearest architecture,
 * and with a suffix rather than without: beside compute_90a, CUTLASS's compute_90 only traps. */
struct real_ptx fatbin_real_ptx(struct fatbin_view view, uint32_t sm);
/* Whether it has code of CUB or Thrust. Their host code asks the driver for a kernel's ptxVersion,
 * and must get that of the `origin`, or it launches with other tile sizes than the kernels have. */
bool fatbin_uses_cub(struct job *job, const struct binary *binary, struct fatbin_view view);

/* Whether the host may launch one of their algorithms. A linked file whose only kernel of theirs is
 * CUB_PROBE_KERNEL does not: its source uses CUB only inside its own kernels. */
bool binary_may_launch_cub(struct job *job, const struct binary *binary);

#endif
