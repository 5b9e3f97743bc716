/* `--format`: one canonical layout, which keeps every comment and the spelling of every token. */
#ifndef COMMANDS_FORMAT_H
#define COMMANDS_FORMAT_H

#include "ir/module.h"

struct text format_module(struct arena *arena, const struct module *module);

#endif
