/* What a module's instructions and directives demand of its .version and .target. The tables hold
 * only what is certain, so ptxas may still refuse a header that they allow. */
#ifndef ANALYSIS_FEATURES_H
#define ANALYSIS_FEATURES_H

#include "ir/module.h"
#include "isa/versions.h"

struct requirement {
    uint32_t version, sm;
    uint32_t families;           /* if not 0, only the suffixed targets of these have it */
    uint32_t backported_version; /* if not 0, what `sm` itself needs: it got the feature later */
    /* If `removed_version` is not 0, it is gone from that version on, for `removed_sm` and up. */
    uint32_t removed_version, removed_sm;
    const char *successor; /* what to write then */
};

/* The first use of one opcode, special register or directive. */
struct feature {
    struct text name;
    struct span span;
    struct requirement needs;
    bool is_debug; /* it goes with the debug data */
};

typedef VECTOR(struct feature) feature_vector;

/* Those that demand anything. */
feature_vector module_features(struct arena *arena, const struct module *module);

static inline uint32_t feature_version(const struct feature *feature, struct target target) {
    const struct requirement *needs = &feature->needs;
    return target.sm == needs->sm && needs->backported_version > needs->version
               ? needs->backported_version
               : needs->version;
}

static inline bool feature_is_removed(const struct feature *feature, uint32_t version,
                                      struct target target) {
    return feature->needs.removed_version && version >= feature->needs.removed_version &&
           target.sm >= feature->needs.removed_sm;
}

#endif
