/* What a module's instructions and directives demand of its .version and .target. */
#ifndef ANALYSIS_FEATURES_H
#define ANALYSIS_FEATURES_H

#include "base/job.h"
#include "ir/module.h"
#include "isa/versions.h"

/* The first use of one opcode, special register or directive. */
struct feature {
    struct text name;
    struct span span;
    struct requirement needs;
    bool is_for_operands; /* the same opcode with other operands needs less */
    bool is_debug;        /* stripping the debug data removes it */
    /* The first CUDA release whose ptxas refuses it in any version, or 0. */
    uint32_t removed_release;
    struct target inner_target; /* a .target in a body that lacks it; `sm` is 0 for the header's */
};

typedef VECTOR(struct feature) feature_vector;

/* What a function's directive, such as ".reqntid", requires; NULL if it requires nothing. */
const struct requirement *directive_needs(struct text name);
/* The features that require some version or target. It works on outlines too. */
feature_vector module_features(struct job *job, const struct module *module);
/* Those of one statement. */
feature_vector statement_features(struct arena *arena, const struct function *function,
                                  const struct statement *statement);

#endif
