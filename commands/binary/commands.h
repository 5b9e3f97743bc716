/* The commands, for a binary. */
#ifndef COMMANDS_BINARY_COMMANDS_H
#define COMMANDS_BINARY_COMMANDS_H

#include "binary/package.h"
#include "ir/module.h"

void binary_describe(struct job *job, const struct binary *binary, struct builder *out);
void binary_check(struct job *job, const struct binary *binary);
/* `check --target`: what the driver will use of each fatbin. */
void binary_check_loading(struct job *job, const struct binary *binary);
void binary_extract(struct job *job, const struct binary *binary, const char *folder);
/* The new file, or under "diff" the changes to its PTX. */
text_vector binary_rewrite(struct job *job, const struct binary *binary);

/* What the functions for `check`, `info` and `grep` hand a folder or a wheel to (survey.c). */
void package_check(struct job *job, const struct package *package);
void package_describe(struct job *job, const struct package *package, struct builder *out);
size_t package_grep(struct job *job, const struct package *package, struct builder *out);

/* One of the two is NULL. */
struct diff_operand {
    const struct binary *binary;
    const struct module *text;
};

/* As grep_module and diff_modules. */
size_t binary_grep(struct job *job, const struct binary *binary, struct builder *out);
size_t binary_diff(struct job *job, struct diff_operand before, struct diff_operand after,
                   struct builder *out);

#endif
