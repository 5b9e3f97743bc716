#include "cli.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* A shell stops its loop at Ctrl-C only if the command itself was ended by the signal. */
static _Noreturn void end_like_program(int wait_status) {
    if (WIFEXITED(wait_status))
        exit(WEXITSTATUS(wait_status));
    /* A core of ours would replace the program's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    exit(128 + WTERMSIG(wait_status));
}

static ptxfix_status execute(struct invocation *invocation) {
    int wait_status = 0;
    const ptxfix_status status = ptxfix_exec(invocation->files, invocation->file_count,
                                             invocation->options, &wait_status, invocation->report);
    if (wait_status == 0)
        return status;
    flush_report(invocation, false);
    end_like_program(wait_status);
}

const struct command exec_command = {
    .name = "exec",
    .bit = EXEC,
    .operands = "[PASSES] -- PROGRAM [ARGUMENT...]",
    .summary = "Run a program with its kernels patched, or with no GPU.",
    .example = "  ptxfix exec --replace 'div.rn => div.approx' -- python train.py\n"
               "  ptxfix exec --lower -- ./program-built-for-another-gpu\n"
               "  ptxfix exec --device cpu --races -- make test\n",
    .takes_many_files = true,
    .execute = execute,
};
