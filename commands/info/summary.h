/* The facts that `info` shows, apart from how it shows them. */
#ifndef COMMANDS_INFO_SUMMARY_H
#define COMMANDS_INFO_SUMMARY_H

#include "analysis/shared_memory.h"
#include "binary/template/template.h"
#include "passes/names/symbols.h"

struct kernel_summary {
    const struct function *function;
    struct layout layout;
    struct shared_usage shared;
};

struct extern_summary {
    const struct symbol *symbol;
    const char *kind;  /* "function", "kernel" or "variable" */
    text_vector users; /* functions, and variables by their initializers */
};

struct summary {
    VECTOR(struct kernel_summary) kernels;
    VECTOR(const struct symbol *) variables;
    VECTOR(struct extern_summary) externs;
};

struct summary summary_build(struct arena *arena, const struct module *module);

/* The type of one element, such as "u32" or "v4.f32". */
const char *summary_type(struct arena *arena, enum type type, uint32_t vector_length);
const char *summary_parameter_type(struct arena *arena, const struct parameter *parameter);
/* The space that .ptr names, "generic" if it names none, or NULL without a .ptr. */
const char *summary_pointee(const struct parameter *parameter);
/* Whether the directive affects launches, and is not overridden by a later one. */
bool summary_shows_directive(const struct function *kernel, const struct directive *directive);

void module_as_table(const struct module *module, struct builder *out);
void module_as_json(const struct module *module, struct builder *out);
void template_as_table(const struct cubin_template *bindable, struct builder *out);
void template_as_json(const struct cubin_template *bindable, struct builder *out);

#endif
