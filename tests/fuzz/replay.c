/* Runs a target on the files that are named, without libFuzzer. */
#include "tests/fuzz/target.h"

#include "base/file.h"

#include <stdio.h>

static void replay(struct job *job, void *path) {
    struct text input;
    if (file_read(job, job->arena, path, &input))
        LLVMFuzzerTestOneInput(arena_copy(job->arena, input.data, input.size, 1), input.size);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "%s\n", argv[i]);
        if (job_run(NO_SETTINGS, NULL, replay, argv[i]) != PTXFIX_OK)
            return 1;
    }
    return argc < 2;
}
