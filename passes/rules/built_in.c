#include "passes/rules/built_in.h"

#include <string.h>

const struct source *rule_file(const char *path) {
    for (uint32_t i = 0; i < rule_file_count; i++)
        if (strcmp(rule_files[i].name, path) == 0)
            return &rule_files[i];
    return NULL;
}
