/* nvcc may also embed PTX or LTO IR, which other GPUs or the linker would use unpatched. That
 * depends on its arguments, files of options, variables and the GPUs present, so nvcc is asked. */
#include "stand_in.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* All of a file up to any NUL, or "". It closes the file. */
static const char *read_and_close(FILE *file) {
    char *text = NULL;
    const bool is_read = file && getdelim(&text, &(size_t){0}, '\0', file) > 0;
    if (file)
        fclose(file);
    return is_read ? text : "";
}

/* The process of nvcc, or 0. A shell, and a script of the user's, may lie between it and us. */
static long find_nvcc(char program[PATH_MAX]) {
    long process = getppid();
    for (int steps = 0; steps < 3 && process; steps++) {
        if (realpath(format("/proc/%ld/exe", process), program) &&
            strcmp(basename(program), "nvcc") == 0)
            return process;
        const char *parent =
            strstr(read_and_close(fopen(format("/proc/%ld/status", process), "re")), "\nPPid:");
        process = parent ? strtol(parent + strlen("\nPPid:"), NULL, 10) : 0;
    }
    return 0;
}

/* In a child: repeats the command of the process with --dryrun, which lists its steps. */
static _Noreturn void become_dry_run(long process, const char *program) {
    FILE *file = fopen(format("/proc/%ld/cmdline", process), "re");
    char **words = NULL;
    for (size_t count = 0; file; count++) {
        words = (char **)allocated(realloc((void *)words, (count + 2) * sizeof *words));
        words[count] = words[count + 1] = NULL;
        if (getdelim(&words[count], &(size_t){0}, '\0', file) <= 0) {
            words[0] = (char *)program;
            words[count] = (char *)"--dryrun";
            execv(program, words);
            break;
        }
    }
    _exit(1);
}

/* Whether a step gives ptxas the PTX of an image: a.ptx for `kind=nvvm,sm=90,file=a.ltoir"`. */
static bool is_seen(const char *steps, const char *image) {
    const char *file = strstr(image, "file=");
    const char *dot = file ? memrchr(file, '.', strcspn(file, "\"\n")) : NULL;
    if (!dot)
        return false;
    file += strlen("file=");
    const char *ptx = format("\"%.*s.ptx\"", (int)(dot - file), file);
    for (const char *at = steps; (at = strstr(at + 1, " ptxas -")) != NULL;)
        if (memmem(at, strcspn(at, "\n"), ptx, strlen(ptx)))
            return true;
    return false;
}

struct caller find_caller(void) {
    char program[PATH_MAX];
    const long process = find_nvcc(program);
    FILE *log = process ? tmpfile() : NULL;
    const pid_t child = log ? fork() : -1;
    if (child == 0) {
        dup2(fileno(log), STDERR_FILENO);
        become_dry_run(process, program);
    }
    int status = 1;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status || fseek(log, 0, SEEK_SET) != 0)
        return (struct caller){process != 0, process != 0, false};
    struct caller caller = {.is_nvcc = true};
    const char *steps = read_and_close(log);
    for (const char *at = steps; (at = strstr(at, "=kind=")) != NULL; at++) {
        const bool is_cubin = strncmp(at, "=kind=elf,", strlen("=kind=elf,")) == 0;
        caller.embeds |= !is_cubin;
        caller.embeds_unseen |= !is_cubin && !is_seen(steps, at);
    }
    return caller;
}
