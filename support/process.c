#include "support/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_CHECK_MILLISECONDS = 50 };

static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};

struct workshop {
    struct job *job;
    char *folder;
    sigset_t held, earlier_mask;
    pid_t child; /* 0 if none runs */
    int log;     /* the pipe from the child, or -1 */
};

/* Only those whose effect is to end the process: a host program's handlers are not delayed. */
static void hold_signals(struct workshop *workshop) {
    sigemptyset(&workshop->held);
    pthread_sigmask(SIG_BLOCK, NULL, &workshop->earlier_mask);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
            !sigismember(&workshop->earlier_mask, ending_signals[i]))
            sigaddset(&workshop->held, ending_signals[i]);
    }
    pthread_sigmask(SIG_BLOCK, &workshop->held, NULL);
}

static bool is_interrupted(const struct workshop *workshop) {
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &workshop->held);
    return !sigisemptyset(&pending);
}

/* The status of waitpid. It is lost, and so 0, if the host program ignores SIGCHLD. */
static int reap_child(struct workshop *workshop) {
    int status = 0;
    close(workshop->log);
    while (waitpid(workshop->child, &status, 0) < 0 && errno == EINTR)
        continue;
    workshop->child = 0;
    return status;
}

static void close_workshop(void *resource) {
    struct workshop *workshop = resource;
    if (workshop->child) {
        kill(workshop->child, SIGKILL);
        reap_child(workshop);
    }
    DIR *folder = workshop->folder ? opendir(workshop->folder) : NULL;
    if (folder) {
        for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
            unlinkat(dirfd(folder), entry->d_name, 0);
        closedir(folder);
        rmdir(workshop->folder);
    }
    pthread_sigmask(SIG_SETMASK, &workshop->earlier_mask, NULL);
}

struct workshop *workshop_open(struct job *job, struct arena *arena) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    char *pattern = text_format(arena, "%s/ptxfix-XXXXXX", parent);
    struct workshop *workshop = NEW(arena, struct workshop);
    workshop->job = job;
    hold_signals(workshop);
    arena_defer(arena, close_workshop, workshop);
    workshop->folder = mkdtemp(pattern);
    if (workshop->folder)
        return workshop;
    report_unavailable(job, NOWHERE, "file", "cannot make a temporary folder in '%s': %s", parent,
                       strerror(errno));
    report_note(job, NOWHERE, "set TMPDIR to a folder that can be written");
    return NULL;
}

const char *workshop_path(const struct workshop *workshop, const char *name) {
    return text_format(workshop->job->arena, "%s/%s", workshop->folder, name);
}

bool workshop_write(struct workshop *workshop, const char *path, struct text contents) {
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(contents.data, 1, contents.size, file) == contents.size;
    if (file && fclose(file) != 0)
        written = false;
    if (!written)
        report_unavailable(workshop->job, NOWHERE, "file", "cannot write '%s': %s", path,
                           strerror(errno));
    return written;
}

/* 0, or an error number. */
static int spawn(struct workshop *workshop, char *const *words, int log) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &workshop->earlier_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = ENOMEM;
    pid_t child = 0;
    if (posix_spawn_file_actions_adddup2(&files, log, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0)
        error = posix_spawn(&child, words[0], &files, &attributes, words, environ);
    workshop->child = error ? 0 : child;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static int start_child(struct workshop *workshop, command_line command) {
    char **words = NEW_ARRAY(workshop->job->arena, char *, (size_t)command.count + 1);
    for (uint32_t i = 0; i < command.count; i++)
        words[i] = text_copy(workshop->job->arena, text_of(command.items[i]));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    const int error = spawn(workshop, words, ends[1]);
    close(ends[1]);
    if (error)
        close(ends[0]);
    workshop->log = error ? -1 : ends[0];
    return error;
}

static struct text collect_log(struct workshop *workshop) {
    struct builder log = {.arena = workshop->job->arena};
    struct pollfd readable = {.fd = workshop->log, .events = POLLIN};
    while (!is_interrupted(workshop)) {
        if (poll(&readable, 1, SIGNAL_CHECK_MILLISECONDS) <= 0)
            continue;
        char chunk[4096];
        const ssize_t size = read(workshop->log, chunk, sizeof chunk);
        if (size > 0)
            builder_append(&log, (struct text){chunk, (size_t)size});
        else if (size == 0 || errno != EINTR)
            return builder_text(&log);
    }
    kill(workshop->child, SIGKILL);
    return builder_text(&log);
}

bool workshop_run(struct workshop *workshop, command_line command, struct outcome *outcome) {
    struct job *job = workshop->job;
    const int error = start_child(workshop, command);
    if (error) {
        report_unavailable(job, NOWHERE, "toolkit", "cannot run '%s': %s", command.items[0],
                           strerror(error));
        return false;
    }
    outcome->log = collect_log(workshop);
    const int status = reap_child(workshop);
    if (WIFEXITED(status)) {
        outcome->status = WEXITSTATUS(status);
        return true;
    }
    report_unavailable(job, NOWHERE, "toolkit", "'%s' was ended by signal %d (%s)",
                       command.items[0], WTERMSIG(status), strsignal(WTERMSIG(status)));
    if (outcome->log.size > 0)
        report_note(job, NOWHERE, "it began by saying: %.*s", (int)strcspn(outcome->log.data, "\n"),
                    outcome->log.data);
    return false;
}
