/* `info`: what a host binding needs to know, as a table or, with the option "json", as JSON. */
#ifndef COMMANDS_INFO_DESCRIBE_H
#define COMMANDS_INFO_DESCRIBE_H

#include "binary/template/template.h"

void describe_module(struct job *job, const struct module *module, struct builder *out);
void describe_template(struct job *job, const struct cubin_template *bindable, struct builder *out);

#endif
