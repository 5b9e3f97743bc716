/* Other programs, and the temporary files that they work on. */
#ifndef BASE_PROCESS_H
#define BASE_PROCESS_H

#include "base/job.h"

/* A private folder. While it exists, a signal that would end the process, such as Ctrl-C, ends the
 * child first and takes effect once the folder is gone. */
struct workdir;

/* The folder goes with `arena`. NULL after an error. */
struct workdir *workdir_open(struct job *job, struct arena *arena);
const char *workdir_path(const struct workdir *workdir, const char *name);

/* A program's path, then its arguments. */
typedef VECTOR(const char *) command_line;

struct outcome {
    int status; /* that it exited with */
    bool is_out_of_time;
    struct text log; /* standard output and error together, in the job's arena */
};

/* Runs a program, without a shell, for at most that much processor time unless it is 0. False, and
 * reported, if it did not start or did not exit. */
bool workdir_run(struct workdir *workdir, command_line command, uint32_t seconds,
                 struct outcome *outcome);
/* What a program prints for one option, such as --version. Empty after an error. */
const char *process_ask(struct job *job, const char *program, const char *option);

#endif
