/* `ptxfix replay`: launches a record's kernels again, after the passes, and compares.
 *
 *     record.c     the file
 *     usage.c      which memory holds pointers, and which types a kernel stores
 *     attempt.c    one launch on a device
 *     verdict.c    its results, against the record and the unpatched kernel's
 *     replay.c     the passes, and each kernel's launches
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
    struct arena *arena;  /* for this launch alone */
    struct layout layout; /* of the recorded parameters */
    struct kernel_usage usage;
    bool is_touched;                   /* the passes have changed the kernel */
    const struct tolerance *tolerance; /* NULL if bits must be equal */
};

/* What came of one launch. */
struct attempt {
    const char **results;  /* the bytes of each region, with the record's pointers */
    struct builder output; /* what the kernel printed */
    bool has_results;      /* it changed memory */
    double microseconds;
};

/* From best to worst. */
enum verdict {
    VERDICT_UNTOUCHED, /* no pass changed the kernel, so it was not launched */
    VERDICT_IDLE,      /* it changed no memory, then or now */
    VERDICT_EQUAL,
    VERDICT_SAME,    /* as the unpatched kernel, which differs from the record */
    VERDICT_CLOSE,   /* about as close to the record as the unpatched kernel comes */
    VERDICT_UNKNOWN, /* there is nothing to compare with */
    VERDICT_DIFFERS,
    VERDICT_FAILED,
};

/* The verdict on a launch, which is that on its worst buffer. */
struct finding {
    enum verdict verdict;
    double error;      /* the largest, between the values at `place` */
    const char *place; /* "argument 1, f32 3: got 2, recorded 1"; NULL if all values are equal */
    bool blames_passes, may_be_rounding;
};

static inline bool verdict_is_worse(struct finding a, struct finding b) {
    return a.verdict != b.verdict ? a.verdict > b.verdict : a.error > b.error;
}

/* Of all the launches of one kernel. */
struct kernel_result {
    const char *name;
    index_vector launches;
    struct finding worst;
    uint32_t worst_launch;                       /* its number */
    double microseconds, unpatched_microseconds; /* sums; 0 if they were not measured */
};

typedef VECTOR(struct kernel_result) result_vector;

void replay_record(struct job *job, const struct record *record, struct builder *out);

/* `shape` has the geometry, and `kernel` is in `module`. False if the launch failed. */
bool attempt_launch(struct job *job, const struct replay_case *given, struct device_module *module,
                    const struct function *kernel, struct launch shape, struct attempt *attempt);

/* The first attempt is the patched kernel's, and any others are the unpatched kernel's. */
struct finding verdict_find(struct arena *arena, const struct replay_case *given,
                            const struct attempt *attempts, uint32_t count);

/* The job's options have the launch's geometry. */
void export_launch(struct job *job, const struct replay_case *given, struct builder *out);

/* Demangled, and safe for a terminal. */
const char *listing_name(struct arena *arena, const char *kernel);
void listing_of_results(struct job *job, const char *device, result_vector results,
                        struct builder *out);
void listing_of_record(struct job *job, const struct record *record, struct builder *out);

#endif
