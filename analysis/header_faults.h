/* The faults of a module's .version, .target and debug data, for both the passes and `check`. */
#ifndef ANALYSIS_HEADER_FAULTS_H
#define ANALYSIS_HEADER_FAULTS_H

#include "analysis/features.h"
#include "base/options/options.h"
#include "ir/edit.h"

struct header_choice {
    uint32_t version;
    struct target target;
    uint32_t release; /* of --for-cuda, or 0 */
};

/* The part of the header to blame. */
enum blame {
    BLAME_TARGET,
    BLAME_VERSION, /* too old */
    BLAME_BOTH,    /* this version has removed the feature for this target */
};

struct header_fault {
    enum blame blame;
    struct span span;
    const char *message;
    const struct feature *feature; /* NULL if the version is too old for the target */
};

typedef VECTOR(struct header_fault) header_fault_vector;

/* What the module says; either part is 0 if it is missing. */
struct header_choice header_of(const struct job *job, const struct module *module);
header_fault_vector header_faults(struct arena *arena, const struct module *module,
                                  feature_vector features, struct header_choice header);
/* The first fault of the features, as in "'elect.sync' needs sm_90 or later, not sm_75"; or NULL.
 */
const char *header_lack(struct arena *arena, feature_vector features, struct header_choice header);
bool header_provides(struct header_choice header, const struct requirement *needs);

#define FIRST_SM_WITH_LDMATRIX 75

/* An ldmatrix that may fault if the module comes down to `target` without --lower, or NULL. Only
 * later GPUs ignore the addresses of the lanes that give no row. */
const struct feature *header_unsafe_matrix_load(const struct module *module,
                                                feature_vector features, struct target target);
/* The oldest version that has the target and all of the features. */
uint32_t header_least_version(feature_vector features, struct target target);

/* The value of a VERSION option; 0 if it is not given, or after reporting that it is too large. */
uint32_t header_option(struct job *job, enum option_id id);
/* The value of --target. `sm` is 0 if it is not given, or after reporting that it is malformed. */
struct target header_target_option(struct job *job);
/* The newest version that --for-cuda allows; UINT32_MAX if it sets no bound. */
uint32_t header_version_limit(struct job *job, const struct module *module);

/* ---- targets.c ---- */

/* The span of the first occurrence of `word`; empty if there is none. */
struct span targets_find(const struct module *module, const char *word);
/* Removes that word, or with NULL each GPU but the module's own; with the commas, and with a
 * directive that is left empty. */
void targets_remove(struct editor *editor, const struct module *module, const char *unwanted);

/* ---- debug_faults.c ---- */

enum debug_fault_kind {
    DEBUG_STRAY_LABEL,   /* outside any function or section */
    DEBUG_RANGES,        /* a .debug_aranges section as LLVM writes it */
    DEBUG_NO_SECTIONS,   /* for the `debug` in .target */
    DEBUG_REPEATED_FILE, /* the same number and the same path */
    DEBUG_CLASHING_FILE, /* the same number and another path; only stripping cures this */
    DEBUG_SPLIT_PATH,    /* a .file with a folder and a name, as from clang */
    DEBUG_LOST_INLINING, /* a .loc whose function_name no section defines */
    DEBUG_LOST_NAME,     /* in a section */
};

struct debug_fault {
    enum debug_fault_kind kind;
    struct span span; /* what is at fault */
    struct span cut;  /* the text that the repair removes, or the other file of a clash */
};

typedef VECTOR(struct debug_fault) debug_fault_vector;

debug_fault_vector debug_faults(struct arena *arena, const struct module *module);

#endif
