/* `ptxfix exec`: runs a program with a libcuda.so.1 of ours in front of the driver.
 *
 *     program ── intercept/ ── NVIDIA's driver, or the CPU device
 *                    │ message.h
 *                server.c ── patch.c ── cache.c
 *                    └────── summary.c
 *
 * The passes run in this process, for all of the program's. Compilers in the program make the
 * cubins that they always make, so no patch can reach their caches. We only remember each cubin's
 * PTX, and patch that when the cubin is loaded. */
#ifndef COMMANDS_EXEC_EXEC_H
#define COMMANDS_EXEC_EXEC_H

#include "base/options/options.h"
#include "base/process.h"
#include "base/signals.h"
#include "commands/exec/message.h"

#include <stdatomic.h>

/* Set in the program's environment. */
#define EXEC_VARIABLE "PTXFIX_EXEC"
/* Blocked in every thread, and sent to those of the server once the program has ended. */
#define EXEC_STOP_SIGNAL SIGURG

struct exec_run {
    struct job *job; /* for the thread that called ptxfix_exec */
    const ptxfix_options *options;
    const char *folder; /* private, and removed at the end */
    const char *cache;
    const char *record;           /* the path of its file, or NULL */
    const char *recorded_kernels; /* a line for each glob of --only */
    bool is_cpu;
    struct held_signals stop; /* EXEC_STOP_SIGNAL, which cuts ptxas short */
    struct summary *summary;
    atomic_uint compiles_started, compiles_done;
    atomic_bool cache_grew;
};

/* ---- environment.c ---- */

/* Makes the run's folder, with links to our libraries and to the driver. */
bool exec_prepare_folder(struct exec_run *run);
/* The program's environment, which ends with NULL. */
command_line exec_environment(const struct exec_run *run);

/* ---- server.c ---- */

/* Answers messages on other threads until `arena` is freed. */
bool exec_serve(struct exec_run *run, struct arena *arena);

/* ---- patch.c ---- */

/* Whether the options concern every module, as --lower alone does not. */
bool exec_patches_all(struct job *job);
/* Runs the passes on an empty module. That finds faulty options before the program starts, and
 * gives the job a match count for each rule and name, even if no module is ever loaded. */
bool exec_try_options(struct job *job);
/* A message that is freed with the job. */
const struct message *exec_message(struct job *job, enum message_kind kind, text_vector parts);
/* The reply to MESSAGE_LOAD. `identity` is the same for equal modules. */
const struct message *exec_patch(struct job *job, struct exec_run *run, const struct message *load,
                                 uint64_t *identity);
const struct message *exec_kernel_ptx(struct job *job, const struct exec_run *run,
                                      const struct message *request);
void exec_remember_source(struct job *job, struct exec_run *run, const struct message *source);

/* ---- overflow.c ---- */

/* The kernel of a load with LOAD_OVERFLOWS, alone and with its variables bound. If the load has no
 * addresses, `unbound` gets the names that need one. NULL after an error. */
const struct module *exec_isolate_kernel(struct job *job, const struct module *module,
                                         const struct message *load, struct builder *unbound);

/* ---- record.c ---- */

/* Makes the record, if one is asked for, and takes --only out of the options. */
bool exec_start_record(struct exec_run *run);
void exec_finish_record(const struct exec_run *run);

/* ---- summary.c ---- */

struct summary *summary_new(struct job *job);
/* Adds the match counts of a module's job to the parts of its reply. */
void summary_save_matches(struct job *job, text_vector *parts);
/* These two are for any thread, and keep the others out until `job` ends. */
void summary_add_module(struct job *job, struct summary *summary, uint64_t identity,
                        const struct message *reply);
void summary_add_event(struct job *job, struct summary *summary, const struct message *event);
void summary_report(struct job *job, const struct summary *summary);

#endif
