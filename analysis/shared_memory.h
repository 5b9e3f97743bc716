/* The shared memory that a kernel reaches, laid out as ptxas does. */
#ifndef ANALYSIS_SHARED_MEMORY_H
#define ANALYSIS_SHARED_MEMORY_H

#include "analysis/symbols.h"

struct shared_usage {
    uint64_t static_bytes;        /* with the padding between variables */
    const struct symbol *largest; /* of the static variables; NULL if there is none */
    text_vector dynamic_arrays;
    uint32_t steps; /* how much work the search took */
};

struct shared_finder *shared_finder_new(struct arena *arena, const struct module *module,
                                        struct use_graph graph);
struct shared_usage shared_usage_of(struct shared_finder *finder, const struct function *kernel);

#endif
