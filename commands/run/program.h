/* The code that `run` launches, PTX or a template, with the addresses of --bind put into it. */
#ifndef COMMANDS_RUN_PROGRAM_H
#define COMMANDS_RUN_PROGRAM_H

#include "binary/template/template.h"
#include "commands/run/plan.h"
#include "device/device.h"

struct program {
    const struct module *module;           /* as the user gave it; NULL for a template */
    const struct cubin_template *bindable; /* NULL for PTX */
    const ptxfix_options *passes;          /* NULL for none */
    const struct module *renamed;          /* `module` with the names that options use, or NULL */
    struct arena *arena;
    bool *binds; /* for each --bind, whether it concerns this program */
};

bool program_read(struct job *job, const char *path, struct program *program);
const struct source *program_source(const struct program *program);
uint32_t program_address_bytes(const struct program *program);
/* Must come before any --bind is looked at. */
void program_learn_names(struct job *job, struct program *program);
bool program_has_symbol(const struct program *program, const char *name);
/* The variable of `renamed` whose storage a bound buffer is; NULL for a pointer or a template. */
const struct symbol *program_bound_storage(const struct program *program, const char *name);

/* Reports every error that program_build would, before the buffers exist. The image that it sets
 * has made-up addresses, and must not be launched. */
bool program_dry_run(struct job *job, const struct program *program, struct device_image *image);
/* Sets the image, after program_dry_run. `addresses` has one for each --bind. */
bool program_build(struct job *job, const struct program *program, const uint64_t *addresses,
                   struct device_image *image);

#endif
