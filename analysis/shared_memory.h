/* The shared memory that a kernel reaches, laid out as ptxas does. */
#ifndef ANALYSIS_SHARED_MEMORY_H
#define ANALYSIS_SHARED_MEMORY_H

#include "analysis/symbols.h"
#include "base/job.h"

/* ptxas places variables in this order, and those of one rank in the order of the file. */
enum shared_rank {
    RANK_VISIBLE,
    RANK_IN_VISIBLE_FUNCTION,
    RANK_PRIVATE,
    RANK_IN_PRIVATE_FUNCTION,
    RANK_UNUSED, /* a function's own variable takes room even if nothing names it */
};

struct shared_variable {
    enum shared_rank rank;
    const struct symbol *symbol;
    uint64_t offset; /* of a static one */
};

typedef VECTOR(struct shared_variable) shared_variable_vector;

struct shared_usage {
    shared_variable_vector variables; /* in their order; valid until the finder's next search */
    uint64_t static_bytes;            /* with the padding between variables */
    const struct symbol *largest;     /* of the static variables; NULL if there is none */
    text_vector dynamic_arrays;
    uint32_t steps; /* how much work the search took */
};

struct shared_finder *shared_finder_new(struct arena *arena, const struct module *module,
                                        struct use_graph graph);
struct shared_usage shared_usage_of(struct shared_finder *finder, const struct function *kernel);

/* All dynamic arrays start at one address, so this reports each kernel that reaches two. Unless
 * `chosen` is NULL, it marks the module symbols that are, or will be, shared, and one of the two
 * must be among them.
 *
 * Arrays that are shared already draw a warning: CUDA programs name one memory with several types
 * on purpose, and look no different. With `refuses_moves`, any other overlap is an error. */
void report_overlaps(struct job *job, const struct module *module, const bool *chosen,
                     bool refuses_moves);

#endif
