/* ptxfix_exec: checks the options, runs the program, and passes signals on to it. */
#include "commands/exec/exec.h"

#include "base/clock.h"
#include "commands/exec/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_NANOSECONDS = 100000000 };

struct exec_call {
    const char *const *arguments;
    size_t count;
    int *wait_status;
};

struct program {
    pid_t pid;
    sigset_t awaited, earlier_mask;
    struct sigaction earlier_action; /* for SIGCHLD */
    double compiling_since;          /* or 0 */
};

/* ---- Signals ---- */

static void release_signals(void *resource) {
    const struct program *program = resource;
    sigaction(SIGCHLD, &program->earlier_action, NULL);
    pthread_sigmask(SIG_SETMASK, &program->earlier_mask, NULL);
}

static void hold_signals(struct exec_run *run, struct program *program) {
    static const int awaited[] = {SIGALRM, SIGCHLD, SIGHUP,  SIGINT,
                                  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(&program->awaited);
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&program->awaited, awaited[i]);
    pthread_sigmask(SIG_BLOCK, &program->awaited, &program->earlier_mask);
    /* If SIGCHLD were ignored, the program's status would be lost. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &program->earlier_action);
    arena_defer(run->job->arena, release_signals, program);

    /* Our ptxas inherits the mask, so it outlives a Ctrl-C that the program catches. */
    sigemptyset(&run->stop.held);
    sigaddset(&run->stop.held, EXEC_STOP_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &run->stop.held, &run->stop.earlier_mask);
}

/* ---- The program ---- */

static bool start(struct exec_run *run, struct program *program, const struct exec_call *call) {
    struct job *job = run->job;
    const char **words = NEW_ARRAY(job->arena, const char *, call->count + 1);
    memcpy((void *)words, (const void *)call->arguments, call->count * sizeof *words);
    const command_line environment = exec_environment(run);
    int failure[2] = {-1, -1};
    program->pid = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (program->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGXFSZ, SIG_DFL);
        release_signals(program);
        execvpe(words[0], (char *const *)words, (char *const *)environment.items);
        _exit(write(failure[1], &errno, sizeof errno) < 0);
    }
    int error = program->pid < 0 ? errno : 0;
    close(failure[1]);
    if (!error && read(failure[0], &error, sizeof error) > 0)
        waitpid(program->pid, NULL, 0);
    close(failure[0]);
    if (error)
        report_unavailable(job, NOWHERE, "exec", "cannot run '%s': %s", words[0], strerror(error));
    return !error;
}

static void show_progress(const struct exec_run *run, struct program *program, bool has_ended) {
    const struct progress_display *display = &run->job->progress;
    const uint32_t done = atomic_load(&run->compiles_done);
    const uint32_t total = has_ended ? done : atomic_load(&run->compiles_started);
    if (program->compiling_since == 0 && done < total)
        program->compiling_since = clock_seconds();
    const double seconds =
        program->compiling_since > 0 ? clock_seconds() - program->compiling_since : 0;
    char activity[64];
    snprintf(activity, sizeof activity, "patching modules for %.0f s", seconds);
    if (display->show && seconds >= 1)
        display->show(display->context, activity, done, total);
    if (done == total)
        program->compiling_since = 0;
}

static int await(const struct exec_run *run, struct program *program) {
    int status = 0;
    while (waitpid(program->pid, &status, WNOHANG) == 0) {
        siginfo_t signal;
        const int number = sigtimedwait(&program->awaited, &signal,
                                        &(struct timespec){.tv_nsec = TICK_NANOSECONDS});
        /* The terminal sends Ctrl-C to the program too, which must not get it twice. */
        const bool is_typed =
            (number == SIGINT || number == SIGQUIT) && signal.si_code == SI_KERNEL;
        if (number > 0 && number != SIGCHLD && !is_typed)
            kill(program->pid, number);
        show_progress(run, program, false);
    }
    show_progress(run, program, true);
    /* What is still pending was meant for the program. */
    while (sigtimedwait(&program->awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    return status;
}

static void exec(struct job *job, void *context) {
    const struct exec_call *call = context;
    if (call->count == 0 || getenv(EXEC_VARIABLE)) {
        report_usage(job, NOWHERE,
                     call->count ? "'exec' cannot run inside another 'exec'"
                                 : "there is no program to run");
        return;
    }
    struct exec_run *run = NEW(job->arena, struct exec_run);
    struct program *program = NEW(job->arena, struct program);
    *run = (struct exec_run){.job = job, .options = job->options, .summary = summary_new(job)};
    if (!exec_start_record(run) || !exec_try_options(job))
        return;
    hold_signals(run, program);
    if (!exec_prepare_folder(run))
        return;
    struct arena *running = arena_child(job->arena);
    run->cache = cache_open(job, running, run->folder);
    const bool has_run = exec_serve(run, running) && start(run, program, call);
    if (has_run)
        *call->wait_status = await(run, program);
    arena_free(running);
    if (run->cache_grew)
        cache_trim(job, run->cache);
    if (has_run)
        summary_report(job, run->summary);
    if (has_run && run->record)
        exec_finish_record(run);
}

ptxfix_status ptxfix_exec(const char *const *arguments, size_t count, const ptxfix_options *options,
                          int *wait_status, ptxfix_report *report) {
    *wait_status = 0;
    return job_run(options_settings(options), report, exec,
                   &(struct exec_call){arguments, count, wait_status});
}
