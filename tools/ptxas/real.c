/* Running the real ptxas. Its substitute files are in memory, so no ending leaves one behind. */
#include "stand_in.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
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
    if (realpath(path, resolved))
        putenv(format("PTXFIX_STAND_INS=%s:%s:", earlier ? earlier : "", resolved));
}

const char *memory_file(void) {
    const int file = memfd_create("ptxfix", 0);
    if (file < 0)
        require(fail(PTXFIX_UNAVAILABLE, "cannot keep a file in memory: %s", strerror(errno)));
    return format("/proc/self/fd/%d", file);
}

/* The user's own number for a line that ptxas read, by way of the diff between them. Each added
 * line stands for the next removed one, and any that are left over for the last. */
static long line_before(struct ptxas_argument *input, long line) {
    ptxfix_options *options = settings.invocation.options;
    if (input->module && !input->diff.data &&
        ptxfix_options_set(options, "diff", NULL, NULL) == PTXFIX_OK)
        ptxfix_rewrite(input->module, options, &input->diff, NULL);
    struct diff_cursor *at = &input->cursor;
    if (!at->end || line < at->line)
        *at =
            (struct diff_cursor){.end = input->diff.data ? strstr(input->diff.data, "\n@@") : NULL};
    at->line = line;
    for (; at->end && at->end[1]; at->end = strchr(at->end + 1, '\n')) {
        const char mark = at->end[1];
        if (mark == '@') { /* "@@ -7,6 +9,8 @@" */
            at->before = strtol(strchr(at->end, '-') + 1, NULL, 10);
            at->after = strtol(strchr(at->end, '+') + 1, NULL, 10);
        }
        if (at->after > line)
            break;
        if (mark == '@' || mark == ' ')
            at->removed = 0;
        if (mark == '+' || mark == ' ')
            at->shift = at->before - at->removed - at->after++;
        at->before += mark == '-' || mark == ' ';
        at->removed += mark == '-';
        at->removed -= mark == '+' && at->removed > 1;
    }
    return line + at->shift;
}

/* The argument whose substitute the text starts with, or NULL. */
static struct ptxas_argument *named_at(const char *text) {
    for (size_t i = 0; *text == '/' && i < command_line.count; i++) {
        const char *path = command_line.items[i].substitute;
        if (path && strncmp(text, path, strlen(path)) == 0 &&
            !isdigit((unsigned char)text[strlen(path)]))
            return &command_line.items[i];
    }
    return NULL;
}

/* "ptxas /proc/self/fd/3, line 14; error" becomes "ptxas a.ptx, line 12; error". */
static void relay_line(char *message) {
    static const char before_number[] = ", line ";
    for (char *at = message; *at;) {
        struct ptxas_argument *argument = named_at(at);
        if (!argument) {
            at++;
            continue;
        }
        fprintf(stderr, "%.*s%s", (int)(at - message), message, argument->text);
        at += strlen(argument->substitute);
        if (strncmp(at, before_number, strlen(before_number)) == 0)
            fprintf(stderr, "%s%ld", before_number,
                    line_before(argument, strtol(at + strlen(before_number), &at, 10)));
        message = at;
    }
    fputs(message, stderr);
}

static _Noreturn void become_ptxas(const char *ptxas) {
    const char **words = (const char **)allocated(calloc(command_line.count + 2, sizeof *words));
    words[0] = ptxas;
    for (size_t i = 0; i < command_line.count; i++) {
        const struct ptxas_argument *argument = &command_line.items[i];
        words[i + 1] = argument->substitute ? argument->substitute : argument->text;
    }
    exclude_program(ptxas);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execv(ptxas, (char *const *)words);
    _exit((int)fail(PTXFIX_UNAVAILABLE, "cannot run '%s': %s", ptxas, strerror(errno)));
}

int run_ptxas(const char *ptxas) {
    int log[2];
    signal(SIGCHLD, SIG_DFL); /* ignoring it would lose the status */
    const pid_t child = pipe2(log, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return (int)fail(PTXFIX_UNAVAILABLE, "cannot run '%s': %s", ptxas, strerror(errno));
    if (child == 0) {
        dup2(log[1], STDERR_FILENO);
        become_ptxas(ptxas);
    }
    close(log[1]);
    FILE *messages = allocated(fdopen(log[0], "r"));
    char *message = NULL;
    for (size_t room = 0; getline(&message, &room, messages) > 0;)
        relay_line(message);
    free(message);
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status); /* as a shell has it */
}
