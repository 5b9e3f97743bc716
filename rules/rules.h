/* The rule files and PTX of this folder, which are built into the library. */
#ifndef RULES_RULES_H
#define RULES_RULES_H

#include "support/source.h"

/* Made by embed.sh. Each is named by its path, such as "rules/builtins.ptx". */
extern const struct source rule_files[];
extern const uint32_t rule_file_count;

/* NULL if there is none. */
const struct source *rule_file(const char *path);

#endif
