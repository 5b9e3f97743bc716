/* `info`: what a host binding needs to know, as a table or, with the option "json", as JSON. */
#ifndef TOOLS_INFO_DESCRIBE_H
#define TOOLS_INFO_DESCRIBE_H

#include "tools/cuda/template.h"

void describe_module(struct job *job, const struct module *module, struct builder *out);
void describe_template(struct job *job, const struct cubin_template *bindable, struct builder *out);

#endif
