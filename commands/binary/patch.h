/* What `rewrite` does to the entries of a binary, and `check` tries out. rewrite.c has the order of
 * the steps. */
#ifndef COMMANDS_BINARY_PATCH_H
#define COMMANDS_BINARY_PATCH_H

#include "binary/selection.h"

/* What becomes of an entry. */
enum fate {
    FATE_KEPT,
    FATE_NEW_TEXT,    /* its header, layout or codec changed, so its cubins are still right */
    FATE_NEW_MEANING, /* PTX whose machine code is now stale */
    FATE_REBUILT,
    FATE_DROPPED,
    FATE_SCAFFOLD, /* PTX that cubins are built from, and that is then left out */
};

struct slot {
    struct item item; /* as it is to be written */
    enum fate fate;
    uint32_t source; /* the slot of the PTX that it is still to be made from, or NO_INDEX */
};

typedef VECTOR(struct slot *) slot_vector;

struct fatbin_patch {
    struct fatbin_view before;
    VECTOR(struct slot) slots; /* the entries in their old order, and then any new ones */
};

struct patch {
    const struct binary *binary;
    struct fatbin_patch *fatbins;
    struct target gpu;  /* of --target; `sm` is 0 without it */
    uint32_t release;   /* of --for-cuda, or 0 */
    bool wants_origins; /* see fatbin_inspect */
    bool only_adapts;   /* no pass is asked for but --target, --lower and those that set .version */
    bool is_patch;      /* some pass changes what the code does, so it has to reach all of it */
    enum { CUB_UNKNOWN, CUB_IDLE, CUB_LAUNCHES } cub; /* binary_may_launch_cub, once it is asked */
    bool is_trial; /* it only shows whether a command would succeed */
    /* What came of it. */
    bool lacks_features;             /* the plan held, but the passes refused the new target */
    const struct item *stranded;     /* the newest dropped cubin whose GPU is left with no code */
    _Atomic uint32_t needed_release; /* of a cubin that was refused as too new, or 0 */
};

static inline bool slot_is_written(const struct slot *slot) {
    return slot->fate != FATE_DROPPED && slot->fate != FATE_SCAFFOLD;
}

/* ---- rewrite.c ---- */

/* Reads --target and --for-cuda, and fills the slots. */
bool patch_read(struct job *job, struct patch *patch);
/* Whether `rewrite` would succeed with these options. Reports nothing. */
bool rewrite_succeeds(struct job *job, const struct binary *binary, const ptxfix_options *options);

/* ---- ptx.c. Both return the diffs under --diff. ---- */

/* Runs the passes on every module, but not those for the GPU of --target. */
text_vector ptx_rewrite_all(struct job *job, struct patch *patch);
/* Makes the PTX entries that the plan asks for. */
text_vector ptx_retarget(struct job *job, const struct patch *patch);

/* ---- plan.c: decides the fate of each entry, and runs neither passes nor ptxas ---- */

/* --drop-cubins, --for-cuda and --target. */
void plan_entries(struct job *job, struct patch *patch);
/* The entries as they are to be written. */
struct fatbin_view slots_view(struct arena *arena, const struct fatbin_patch *fatbin);
bool slots_have_fate(const struct fatbin_patch *fatbin, enum fate fate);
/* The entries of that kind that the plan asks for, and that are still to be made. */
slot_vector slots_to_make(struct arena *arena, const struct patch *patch, enum entry_kind kind);
/* Whether the GPU runs the cubins of the device links (-rdc), and so needs none of their inputs. */
bool patch_is_linked_for_gpu(struct job *job, const struct patch *patch);
/* Whether the host launches kernels by the ptxVersion of this fatbin. */
bool patch_needs_ptx_version(struct job *job, struct patch *patch, uint32_t fatbin);

/* ---- machine_code.c ---- */

/* The slot of the PTX to assemble for a target, or NO_INDEX. `origin` may be NULL for any. */
uint32_t machine_code_source(const struct fatbin_patch *fatbin, struct target target,
                             const struct target *origin);
/* Cubins for sm_90a from compute_90 and from compute_90a record the same origin, so fatbin_inspect
 * assumes the latter. These are the cubins for which the file has only the former. */
slot_vector machine_code_unproven(struct arena *arena, const struct patch *patch);
/* Gives them the origin of that PTX, if ptxas makes the very same code of it for each. */
void machine_code_prove(struct job *job, struct patch *patch, slot_vector cubins);
/* Marks the cubins to rebuild and to add, or refuses. */
void machine_code_plan(struct job *job, struct patch *patch);
bool machine_code_build(struct job *job, struct patch *patch);

/* ---- validate.c ---- */

/* Refuses a plan that gives a GPU other code than it ran, or that leaves some code unpatched. */
void plan_validate(struct job *job, struct patch *patch);

#endif
