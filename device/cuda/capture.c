/* Taking what the driver prints for a kernel. */
#include "device/cuda/gpu.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void restore_output(struct capture *capture) {
    if (capture->original < 0)
        return;
    (void)fflush(stdout);
    dup2(capture->original, STDOUT_FILENO);
    close(capture->original);
    capture->original = -1;
}

static void release(void *resource) {
    struct capture *capture = resource;
    restore_output(capture);
    if (capture->file >= 0)
        close(capture->file);
}

bool capture_begin(struct job *job, struct capture *capture) {
    (void)fflush(stdout);
    capture->original = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    capture->file = memfd_create("kernel output", MFD_CLOEXEC);
    arena_defer(job->arena, release, capture);
    if (capture->original >= 0 && capture->file >= 0 && dup2(capture->file, STDOUT_FILENO) >= 0)
        return true;
    report_unavailable(job, NOWHERE, "driver", "cannot take what the kernel prints: %s",
                       strerror(errno));
    return false;
}

void capture_end(struct capture *capture, struct builder *output) {
    restore_output(capture);
    char chunk[4096];
    ssize_t size = 0;
    for (off_t at = 0; (size = pread(capture->file, chunk, sizeof chunk, at)) > 0; at += size)
        builder_append(output, (struct text){chunk, (size_t)size});
    close(capture->file);
    capture->file = -1;
}
