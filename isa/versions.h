/* ISA versions, the CUDA releases that brought them, and targets. A version or a release is
 * 100 * major + minor. */
#ifndef ISA_VERSIONS_H
#define ISA_VERSIONS_H

#include "support/text.h"

/* The two arguments of "%u.%u". */
#define VERSION_ARGS(version) (unsigned)((version) / 100), (unsigned)((version) % 100)

uint32_t version_newest(void);
/* True also of any that is newer than the table. */
bool version_exists(uint32_t version);
/* No release came with 1.5 or 5.1, but ptxas takes them for a neighbour. Any other is itself. */
uint32_t version_meant(uint32_t version);
/* The nearest that exists at or below `version`, or the first of all. */
uint32_t version_at_most(uint32_t version);
/* The first CUDA release that accepts a version; 0 if it is newer than the table. */
uint32_t version_release(uint32_t version);

uint32_t release_newest(void);
/* The newest version that a CUDA release accepts; 0 if the table has no such release. */
uint32_t release_version(uint32_t release);

/* GPUs that share instructions which only their `a` and `f` targets may use. */
enum family {
    FAMILY_90 = 1 << 0,
    FAMILY_100 = 1 << 1,
    FAMILY_110 = 1 << 2,
    FAMILY_120 = 1 << 3,
};

struct target {
    uint32_t sm;
    char suffix;      /* 'a', 'f' or 0 */
    uint32_t version; /* the first that has it; 0 if it is not in the table */
    uint32_t family;  /* 0 without a suffix */
};

/* Of "sm_90a" or "compute_90a"; `sm` is 0 for a word of any other form. */
struct target target_named(struct text name);
const char *target_name(struct arena *arena, struct target target);
/* Whether it has what came with `sm`, for one of `families` unless that is 0. A target that is not
 * in the table is given the benefit of the doubt. */
bool target_provides(struct target target, uint32_t sm, uint32_t families);
/* The first that provides those; `sm` is 0 if none does. */
struct target target_lowest(uint32_t sm, uint32_t families);
/* What the same GPU was called in earlier releases; `sm` is 0 if it was never renamed. */
struct target target_former(struct target target);

#endif
