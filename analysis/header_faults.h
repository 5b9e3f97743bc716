/* Validates a .version and a .target against a module, for both the header pass and `check`. */
#ifndef ANALYSIS_HEADER_FAULTS_H
#define ANALYSIS_HEADER_FAULTS_H

#include "analysis/features.h"
#include "base/options/options.h"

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

#endif
