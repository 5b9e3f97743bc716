/* Running the real ptxas. Its substitute files are in memory, so no ending leaves one behind. */
#include "stand_in.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void exclude_program(const char *path) {
    const char *earlier = getenv("PTXFIX_STAND_INS");
    char resolved[PATH_MAX];
    char *list = NULL;
    if (realpath(path, resolved) &&
        asprintf(&list, "%s:%s:", earlier ? earlier : "", resolved) > 0) {
        setenv("PTXFIX_STAND_INS", list, true);
        free(list);
    }
}

ptxfix_status substitute(struct ptxas_argument *argument, const char *bytes, size_t size) {
    const int file = memfd_create("ptxfix", 0);
    ssize_t written = file;
    for (size_t done = 0; written >= 0 && done < size; done += (size_t)written)
        written = write(file, bytes + done, size - done);
    if (written < 0)
        return fail(PTXFIX_UNAVAILABLE, "cannot keep a file in memory: %s", strerror(errno));
    snprintf(argument->substitute, sizeof argument->substitute, "/proc/self/fd/%d", file);
    return PTXFIX_OK;
}

/* The argument whose substitute the text starts with, or NULL. */
static struct ptxas_argument *named_at(const char *text, const struct command_line *line) {
    for (size_t i = 0; *text == '/' && i < line->count; i++) {
        const size_t length = strlen(line->items[i].substitute);
        if (length && strncmp(text, line->items[i].substitute, length) == 0 &&
            strspn(text + length, "0123456789") == 0)
            return &line->items[i];
    }
    return NULL;
}

/* "ptxas /proc/self/fd/3, line 14; error" becomes "ptxas a.ptx, line 12; error". */
static void relay_line(char *message, const struct command_line *line) {
    static const char before_number[] = ", line ";
    for (char *at = message; *at;) {
        struct ptxas_argument *argument = named_at(at, line);
        if (!argument) {
            at++;
            continue;
        }
        fprintf(stderr, "%.*s%s", (int)(at - message), message, argument->text);
        at += strlen(argument->substitute);
        if (strncmp(at, before_number, strlen(before_number)) == 0) {
            const unsigned long number = strtoul(at + strlen(before_number), &at, 10);
            fprintf(stderr, "%s%lu", before_number, line_before(&argument->lines, number));
        }
        message = at;
    }
    fputs(message, stderr);
}

static void relay(int log, const struct command_line *line) {
    FILE *messages = fdopen(log, "r");
    if (!messages)
        return;
    char *message = NULL;
    for (size_t room = 0; getline(&message, &room, messages) > 0;)
        relay_line(message, line);
    free(message);
    fclose(messages);
}

static _Noreturn void become_ptxas(const char *ptxas, const struct command_line *line) {
    char **words = (char **)calloc(line->count + 2, sizeof *words);
    if (words) {
        words[0] = (char *)ptxas;
        for (size_t i = 0; i < line->count; i++) {
            struct ptxas_argument *argument = &line->items[i];
            words[i + 1] = *argument->substitute ? argument->substitute : (char *)argument->text;
        }
        exclude_program(ptxas);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execv(ptxas, words);
    }
    _exit((int)fail(PTXFIX_UNAVAILABLE, "cannot run '%s': %s", ptxas, strerror(errno)));
}

int run_ptxas(const char *ptxas, const struct command_line *line) {
    int log[2];
    signal(SIGCHLD, SIG_DFL); /* ignoring it would lose the status */
    const pid_t child = pipe(log) == 0 ? fork() : -1;
    if (child < 0)
        return (int)fail(PTXFIX_UNAVAILABLE, "cannot run '%s': %s", ptxas, strerror(errno));
    if (child == 0) {
        dup2(log[1], STDERR_FILENO);
        close(log[0]);
        close(log[1]);
        become_ptxas(ptxas, line);
    }
    close(log[1]);
    relay(log[0], line);
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* as a shell has it */
}
