/* nvcc may also embed PTX or LTO IR, which other GPUs or the linker would use unpatched. That
 * depends on its arguments, files of options, variables and the GPUs present, so nvcc is asked. */
#include "stand_in.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *open_process_file(long process, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", process, name);
    return fopen(path, "re");
}

static long parent_of(long process) {
    FILE *file = open_process_file(process, "status");
    char line[256];
    long parent = 0;
    while (file && !parent && fgets(line, sizeof line, file))
        if (strncmp(line, "PPid:", strlen("PPid:")) == 0)
            parent = strtol(line + strlen("PPid:"), NULL, 10);
    if (file)
        fclose(file);
    return parent;
}

/* Sets the path of the process's program. */
static bool is_nvcc(long process, char program[PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/%ld/exe", process);
    return realpath(link, program) && strcmp(strrchr(program, '/'), "/nvcc") == 0;
}

/* In a child: repeats the command of the process with --dryrun, which lists its steps. */
static _Noreturn void become_dry_run(long process, const char *program) {
    FILE *file = open_process_file(process, "cmdline");
    char **words = NULL;
    for (size_t count = 0, room; file; count++) {
        words = (char **)realloc((void *)words, (count + 2) * sizeof *words);
        if (!words)
            break;
        words[count] = words[count + 1] = NULL;
        if (getdelim(&words[count], &room, '\0', file) <= 0) {
            words[0] = (char *)program;
            words[count] = (char *)"--dryrun";
            execv(program, words);
            break;
        }
    }
    _exit(1);
}

enum caller find_caller(void) {
    enum { MOST_STEPS = 3 }; /* a shell, and a script of the user's, may lie between */
    char program[PATH_MAX], *step = NULL;
    long process = getppid();
    for (int steps = 1; !is_nvcc(process, program); steps++, process = parent_of(process))
        if (steps == MOST_STEPS)
            return NOT_NVCC;
    FILE *steps = tmpfile();
    const pid_t child = steps ? fork() : -1;
    if (child == 0) {
        dup2(fileno(steps), STDERR_FILENO);
        become_dry_run(process, program);
    }
    int status = 1;
    bool embeds =
        child < 0 || waitpid(child, &status, 0) < 0 || status || fseek(steps, 0, SEEK_SET);
    for (size_t room = 0; !embeds && getline(&step, &room, steps) > 0;)
        embeds = strstr(step, "=kind=ptx,") || strstr(step, "=kind=nvvm,");
    free(step);
    if (steps)
        fclose(steps);
    return embeds ? NVCC_WITH_PTX : NVCC_WITHOUT_PTX;
}
