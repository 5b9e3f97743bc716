/* C++ and Rust names as their authors wrote them, from binutils' c++filt. */
#ifndef COMMANDS_INFO_DEMANGLE_H
#define COMMANDS_INFO_DEMANGLE_H

#include "base/job.h"

struct demangled {
    struct table indices;
    text_vector texts;
};

/* Finds none if c++filt cannot be run. */
struct demangled demangle(struct job *job, text_vector names);
/* Empty if the name is not mangled. */
struct text demangled_name(const struct demangled *demangled, struct text name);

#endif
