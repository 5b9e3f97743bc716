/* `exec --record`. A launch that is recorded waits for its stream, and the memory that it can reach
 * is copied before and after it. Recording only reads the device's memory.
 *
 *     record.c           one launch, and the file
 *     record_memory.c    which memory a launch can reach
 *     record_graphs.c    the kernels of a graph */
#ifndef INTERCEPT_RECORD_H
#define INTERCEPT_RECORD_H

#include "commands/replay/usage.h"
#include "intercept/modules.h"

typedef CUresult launch_starter(const struct kernel_launch *launch);

/* False once the kernel has been recorded often enough, and if it is not to be recorded. */
bool record_wants(struct kernel *kernel);
bool record_is_captured(CUstream stream);
/* Calls `start` exactly once, and returns its result. */
CUresult record_launch(const struct kernel_launch *launch, launch_starter *start);

/* ---- record_memory.c ---- */

struct recording {
    struct job *job;
    const struct kernel_launch *launch;
    launch_starter *start;
    bool has_started;
    CUresult result; /* of `start` */
    struct record_launch entry;
    uint32_t region_capacity;
    uint64_t reach;      /* how far past a pointer a large allocation is kept */
    uint64_t bytes_read; /* before the launch */
    struct kernel_usage usage;
    const char *lack; /* why the launch cannot be recorded, or NULL */
};

/* Finds the regions, and reads their bytes. The entry has its parameters. */
void record_read_before(struct recording *recording, const struct function *kernel);
void record_read_after(struct recording *recording);

/* ---- record_graphs.c ---- */

/* The program gives a node of an executable graph new parameters. */
void record_note_node(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *parameters);

#endif
