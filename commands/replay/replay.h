/* `ptxfix replay`: launches a record's kernels again, after the passes, and compares.
 *
 *     record.c     the file
 *     usage.c      which memory holds pointers, and which types a kernel stores
 *     attempt.c    one launch on a device, against what was recorded
 *     replay.c     the passes, and the verdict on each kernel
 *     listing.c    what `replay` and `info` print
 *     export.c     one launch as a `ptxfix run` command */
#ifndef COMMANDS_REPLAY_REPLAY_H
#define COMMANDS_REPLAY_REPLAY_H

#include "base/options/options.h"
#include "commands/replay/usage.h"
#include "device/device.h"
#include "isa/element.h"

/* A launch with its memory loaded, and its kernel before the passes. */
struct replay_case {
    struct record_launch launch;
    const struct function *kernel;
    struct kernel_usage usage;
    const struct tolerance *tolerance; /* NULL if bits must be equal */
};

/* How one launch differs from the record. */
struct attempt {
    uint64_t mismatches; /* values that are outside the tolerance */
    double error;        /* the largest, among the values at `place` */
    /* Of a mismatch: the error as a share of the largest result. It is infinite for integers. */
    double share;
    const char *place; /* "argument 1, f32 3: got 2, recorded 1"; NULL if all values are equal */
    uint64_t checksum; /* of all results */
    double microseconds;
};

/* From best to worst. */
enum verdict {
    VERDICT_UNTOUCHED, /* no pass changed the kernel, so it was not launched */
    VERDICT_EQUAL,
    VERDICT_SAME,    /* as the unpatched kernel, which differs from the record */
    VERDICT_CLOSE,   /* about as close to the record as the unpatched kernel comes */
    VERDICT_UNKNOWN, /* there is nothing to compare with */
    VERDICT_DIFFERS,
    VERDICT_FAILED,
};

/* Of all the launches of one kernel. */
struct kernel_result {
    const char *name;
    index_vector launches;
    enum verdict verdict;
    uint32_t worst_launch; /* the number of the one that `verdict` and `attempt` are of */
    struct attempt attempt;
    double microseconds, unpatched_microseconds; /* sums; 0 if they were not measured */
};

typedef VECTOR(struct kernel_result) result_vector;

void replay_record(struct job *job, const struct record *record, struct builder *out);

/* `shape` has the geometry, and `kernel` is in `module`. False if the launch failed. */
bool attempt_launch(struct job *job, const struct replay_case *given, struct device_module *module,
                    const struct function *kernel, struct launch shape, struct attempt *attempt);

/* The job's options have the launch's geometry. */
void export_launch(struct job *job, const struct replay_case *given, struct builder *out);

/* Demangled, and safe for a terminal. */
const char *listing_name(struct arena *arena, const char *kernel);
void listing_of_results(struct job *job, const char *device, result_vector results,
                        struct builder *out);
void listing_of_record(struct job *job, const struct record *record, struct builder *out);

#endif
