/* The rule files and PTX under passes/, which are built into the library. */
#ifndef PASSES_RULES_BUILT_IN_H
#define PASSES_RULES_BUILT_IN_H

#include "base/source.h"

/* Made by tools/make/embed.sh. Each is named by its path, such as "passes/link/builtins.ptx". */
extern const struct source rule_files[];
extern const uint32_t rule_file_count;

/* NULL if there is none. */
const struct source *rule_file(const char *path);

#endif
