#include "base/process.h"

#include "base/signals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_CHECK_MILLISECONDS = 50, SECONDS_FOR_A_QUESTION = 10 };

struct workdir {
    struct job *job;
    char *folder;
    struct held_signals signals;
    bool holds_signals; /* itself; when it closes, `job` may be gone */
    pid_t child;        /* 0 if none runs */
    int log;            /* the pipe from the child, or -1 */
};

/* The status of waitpid. It is lost, and so 0, if the host program ignores SIGCHLD. */
static int reap_child(struct workdir *workdir) {
    int status = 0;
    close(workdir->log);
    while (waitpid(workdir->child, &status, 0) < 0 && errno == EINTR)
        continue;
    workdir->child = 0;
    return status;
}

static void close_workdir(void *resource) {
    struct workdir *workdir = resource;
    if (workdir->child) {
        kill(workdir->child, SIGKILL);
        reap_child(workdir);
    }
    DIR *folder = workdir->folder ? opendir(workdir->folder) : NULL;
    if (folder) {
        for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
            unlinkat(dirfd(folder), entry->d_name, 0);
        closedir(folder);
        rmdir(workdir->folder);
    }
    if (workdir->holds_signals)
        signals_release(&workdir->signals);
}

struct workdir *workdir_open(struct job *job, struct arena *arena) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *pattern = text_format(arena, "%s/ptxfix-XXXXXX", parent);
    struct workdir *workdir = NEW(arena, struct workdir);
    workdir->job = job;
    workdir->holds_signals = !job->signals;
    workdir->signals = job->signals ? *job->signals : signals_hold();
    arena_defer(arena, close_workdir, workdir);
    workdir->folder = mkdtemp(pattern);
    if (workdir->folder)
        return workdir;
    report_unavailable(job, NOWHERE, "file", "cannot make a temporary folder in '%s': %s", parent,
                       strerror(errno));
    report_note(job, NOWHERE, "set TMPDIR to a folder that can be written");
    return NULL;
}

const char *workdir_path(const struct workdir *workdir, const char *name) {
    return text_format(workdir->job->arena, "%s/%s", workdir->folder, name);
}

/* 0, or an error number. */
static int start_child(struct workdir *workdir, command_line command) {
    char **words = NEW_ARRAY(workdir->job->arena, char *, (size_t)command.count + 1);
    memcpy((void *)words, (const void *)command.items, command.count * sizeof *words);
    int log[2];
    if (pipe2(log, O_CLOEXEC) != 0)
        return errno;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &workdir->signals.earlier_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = ENOMEM;
    pid_t child = 0;
    if (posix_spawn_file_actions_adddup2(&files, log[1], STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&files, log[1], STDERR_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0)
        error = posix_spawn(&child, words[0], &files, &attributes, words, environ);
    workdir->child = error ? 0 : child;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(log[1]);
    if (error)
        close(log[0]);
    workdir->log = error ? -1 : log[0];
    return error;
}

static struct text collect_log(struct workdir *workdir) {
    struct builder log = {.arena = workdir->job->arena};
    struct pollfd readable = {.fd = workdir->log, .events = POLLIN};
    while (!signals_arrived(&workdir->signals)) {
        if (poll(&readable, 1, SIGNAL_CHECK_MILLISECONDS) <= 0)
            continue;
        char chunk[4096];
        const ssize_t size = read(workdir->log, chunk, sizeof chunk);
        if (size > 0)
            builder_append(&log, (struct text){chunk, (size_t)size});
        else if (size == 0 || errno != EINTR)
            return builder_text(&log);
    }
    kill(workdir->child, SIGKILL);
    return builder_text(&log);
}

bool workdir_run(struct workdir *workdir, command_line command, uint32_t seconds,
                 struct outcome *outcome) {
    struct job *job = workdir->job;
    const char *program = command.items[0];
    const int error = start_child(workdir, command);
    if (error) {
        report_unavailable(job, NOWHERE, "toolkit", "cannot run '%s': %s", program,
                           strerror(error));
        return false;
    }
    /* Processor time, unlike the clock, gives the same verdict on a busy machine. */
    if (seconds) {
        prlimit(workdir->child, RLIMIT_CORE, &(struct rlimit){0, 0}, NULL);
        prlimit(workdir->child, RLIMIT_CPU, &(struct rlimit){seconds, seconds + 1}, NULL);
    }
    const struct text log = collect_log(workdir);
    const int status = reap_child(workdir);
    *outcome = (struct outcome){WEXITSTATUS(status), seconds && WTERMSIG(status) == SIGXCPU, log};
    if (WIFEXITED(status))
        return true;
    report_unavailable(job, NOWHERE, "toolkit", "'%s' was ended by signal %d (%s)", program,
                       WTERMSIG(status), strsignal(WTERMSIG(status)));
    if (log.size > 0)
        report_note(job, NOWHERE, "it began by saying: %.*s", (int)strcspn(log.data, "\n"),
                    log.data);
    return false;
}

const char *process_ask(struct job *job, const char *program, const char *option) {
    const char *words[] = {program, option};
    struct arena *arena = arena_child(job->arena);
    struct workdir *workdir = workdir_open(job, arena);
    struct outcome outcome;
    const bool has_answer = workdir && workdir_run(workdir, (command_line){words, 2, 0},
                                                   SECONDS_FOR_A_QUESTION, &outcome);
    arena_free(arena);
    return has_answer ? outcome.log.data : "";
}
