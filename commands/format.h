/* `--format`: one canonical layout, which keeps every comment and the spelling of every token. */
#ifndef COMMANDS_FORMAT_H
#define COMMANDS_FORMAT_H

#include "base/job.h"
#include "ir/module.h"

/* The text, in pieces. */
text_vector format_module(const struct job *job, const struct module *module);

#endif
