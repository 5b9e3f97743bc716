/* Every check. A check only reports; commands/check.c says in which order they run. */
#ifndef CHECKS_CHECKS_H
#define CHECKS_CHECKS_H

#include "analysis/capacity.h"
#include "analysis/flow.h"
#include "base/options/options.h"
#include "ir/module.h"

typedef VECTOR(struct access_finding) finding_vector;

/* screening.c. The checks get `module`, in which a body may be an outline (see ir/module.h) unless
 * its group has an illegal instruction, an undeclared or repeated name, or a faulty access or
 * barrier. */
struct screening {
    const struct module *module;
    struct flow_plan plan;
    const struct function **kept; /* by index: NULL if it has none of those */
    struct reach *reaches;        /* likewise by index */
    finding_vector *findings;     /* by group of functions */
};

struct screening screening_run(const struct job *job, struct arena *arena,
                               const struct module *module);
/* spaces.c. For the screening, on any thread. */
finding_vector check_group_accesses(struct arena *arena, struct arena *scratch,
                                    const struct flow_plan *plan, uint32_t group);
void check_spaces(struct job *job, const struct screening *screening);

/* `reaches` is the screening's, or NULL. */
void check_capacity(struct job *job, const struct module *module, struct reach *reaches);

typedef void check_function(struct job *job, const struct module *module);

check_function check_declarations, check_debug, check_races;
check_function check_names, check_linkage, check_launch_bounds, check_barriers;

typedef VECTOR(const struct statement *) statement_vector;

/* A check offers a repair only if it works. The caller answers these, by trying the pass. */
struct repair_trials {
    bool (*can_lower)(const struct job *job, const struct module *module, struct target target);
    /* The illegal instructions that --repair can respell, in order. */
    statement_vector (*respellable)(const struct job *job, const struct module *module);
    bool (*builtins_have)(struct job *job, struct text name);
    bool (*libdevice_has)(struct arena *arena, struct text name);
};

void check_header(struct job *job, const struct module *module, const struct repair_trials *trials);
void check_instructions(struct job *job, const struct screening *screening,
                        const struct repair_trials *trials);
void check_externs(struct job *job, const struct module *module,
                   const struct repair_trials *trials);

/* Validates the instructions of a kernel and of every function that it names, directly or not. */
void check_reachable(struct job *job, const struct module *module, const struct symbol *kernel);

/* A note that explains the repair, which is `--OPTION VALUE`: see report_repair. */
void repairs_offer(struct job *job, enum option_id option, const char *value, const char *format,
                   ...) PRINTF_LIKE(4, 5);

typedef void reporter(struct job *job, struct place place, const char *code, const char *format,
                      ...) PRINTF_LIKE(4, 5);
/* For what ptxas refuses unless more is linked later: a warning, but an error under --repair. */
reporter *report_unlinked(const struct job *job);

#endif
