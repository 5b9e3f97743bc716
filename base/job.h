/* One call of the library: its memory, its options, and the diagnostics that decide its status. */
#ifndef BASE_JOB_H
#define BASE_JOB_H

#include "base/source.h"
#include "base/table.h"
#include "ptxfix.h"

struct named_repair {
    const char *option, *value; /* as for report_repair */
    struct text words;          /* the same for a shell */
};

/* Where long work is counted, if `show` is not NULL. */
struct progress_display {
    ptxfix_progress *show;
    void *context;
};

struct job {
    struct arena *arena; /* freed when the call returns */
    const struct ptxfix_options *options;
    uint32_t threads; /* at most; 0 is one for each core */
    bool warnings_fail;
    bool only_notes; /* whatever is reported explains an earlier diagnostic, as its notes */
    struct ptxfix_report *report; /* may be NULL */
    ptxfix_status status;         /* that of the first error */
    uint32_t errors, warnings;
    bool muted;               /* the latest diagnostic was over the limit, and so are its notes */
    struct line_index *lines; /* built for the first diagnostic that needs a line number */
    VECTOR(struct named_repair) repairs; /* what report_repair was given, each once */
    struct table known_repairs;
    struct pass_context *passes; /* opaque here: see passes/pipeline.h */
    struct progress_display progress;
    const struct held_signals *signals; /* that the parent of a batch holds, or NULL */
};

/* What a job starts with. base/ never looks inside `options`; it only passes them on. */
struct job_settings {
    const struct ptxfix_options *options;
    uint32_t threads;
    bool warnings_fail;
    struct progress_display progress;
};

#define NO_SETTINGS ((struct job_settings){0})

/* Runs `work` with a fresh job, and turns a failed allocation into PTXFIX_NO_MEMORY. */
ptxfix_status job_run(struct job_settings settings, ptxfix_report *report,
                      void (*work)(struct job *job, void *context), void *context);

static inline bool job_failed(const struct job *job) {
    return job->status != PTXFIX_OK;
}

/* Each takes a place in any text, rewritten or not, and reports it in the user's own. `code` is a
 * string literal. Messages start in lower case and quote names 'like this'. Not for worker
 * threads: collect findings there, and report them in order afterwards. */

/* The code of the remark whose message is a command to run, and is shown on a line of its own. */
#define COMMAND_CODE "repair"

/* The input is at fault: PTXFIX_REFUSED. */
void report_error(struct job *job, struct place place, const char *code, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* An option is at fault: PTXFIX_USAGE. */
void report_usage(struct job *job, struct place place, const char *format, ...) PRINTF_LIKE(3, 4);
/* A tool, device or file is missing or cannot do this: PTXFIX_UNAVAILABLE. */
void report_unavailable(struct job *job, struct place place, const char *code, const char *format,
                        ...) PRINTF_LIKE(4, 5);
/* An error under "werror". */
void report_warning(struct job *job, struct place place, const char *code, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* A note that stands alone. */
void report_remark(struct job *job, struct place place, const char *code, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* A note on the diagnostic before it. */
void report_note(struct job *job, struct place place, const char *format, ...) PRINTF_LIKE(3, 4);
/* Says that `ptxfix rewrite --OPTION VALUE` safely repairs the latest diagnostic. `value` may be
 * NULL, and so may `option` if a plain rewrite does it. Prints nothing: add a note as well. */
void report_repair(struct job *job, const char *option, const char *value);
/* Takes over the diagnostics and the status of another job. */
void job_adopt(struct job *job, const ptxfix_report *report, ptxfix_status status);
/* Adds "did you mean" as a note, if something was near. */
void report_nearest(struct job *job, const struct nearest *nearest);

/* The line of `place` in the user's own text, from 1. */
uint32_t job_line_number(struct job *job, struct place place);
/* Hands the joined pieces to the library's caller. Nothing may be allocated after it. */
void job_publish(struct job *job, const struct text *pieces, size_t count, ptxfix_buffer *buffer);

#endif
