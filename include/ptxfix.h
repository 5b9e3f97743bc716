/* ptxfix: repair, patch, assemble and verify PTX.
 *
 * The library never exits or prints. A module is read-only once opened, and
 * options are read-only in every call but those that set them, so threads may share both.
 * A report belongs to one call at a time. Every `const ptxfix_options *` and every
 * `ptxfix_report *` that a call only adds to may be NULL. */
#ifndef PTXFIX_H
#define PTXFIX_H

#include <stddef.h>
#include <stdint.h>

#define PTXFIX_VERSION "0.1.0"

#if defined(__GNUC__)
#define PTXFIX_API __attribute__((visibility("default")))
#else
#define PTXFIX_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ptxfix_status {
    PTXFIX_OK = 0,
    PTXFIX_REFUSED = 1,     /* the input is at fault, or a comparison failed */
    PTXFIX_USAGE = 2,       /* an option is unknown, malformed or missing */
    PTXFIX_UNAVAILABLE = 3, /* ptxas, the driver or a file could not be used */
    PTXFIX_NO_MEMORY = 4
} ptxfix_status;

/* The version of the library in use, which may be newer than PTXFIX_VERSION. */
PTXFIX_API const char *ptxfix_version(void);

/* ---- Results ---- */

/* `data[size]` is NUL, so text is ready for cuModuleLoadData. A call that fills a buffer does not
 * free what it held, and leaves it empty on failure unless it says otherwise. */
typedef struct ptxfix_buffer {
    char *data;
    size_t size;
} ptxfix_buffer;

PTXFIX_API void ptxfix_buffer_free(ptxfix_buffer *buffer);

/* ---- Diagnostics ---- */

typedef struct ptxfix_report ptxfix_report;

typedef enum ptxfix_severity { PTXFIX_ERROR, PTXFIX_WARNING, PTXFIX_NOTE } ptxfix_severity;

/* Owned by its report. Later releases may add members at the end. */
typedef struct ptxfix_diagnostic {
    ptxfix_severity severity;
    const char *code; /* such as "address-space"; NULL for a note on the diagnostic before it */
    const char *message;
    const char *file;   /* NULL if it concerns no file */
    uint32_t line;      /* from 1; 0 if it concerns no line */
    uint32_t column;    /* in bytes, from 1 */
    const char *repair; /* shell-quoted options of `ptxfix rewrite` that repair it, or NULL */
} ptxfix_diagnostic;

typedef enum ptxfix_style { PTXFIX_PLAIN, PTXFIX_COLOR, PTXFIX_JSON } ptxfix_style;

PTXFIX_API ptxfix_report *ptxfix_report_new(void);
PTXFIX_API void ptxfix_report_free(ptxfix_report *report);
/* NULL past the last one. */
PTXFIX_API const ptxfix_diagnostic *ptxfix_report_get(const ptxfix_report *report, size_t index);
/* The diagnostics as the command shows them. */
PTXFIX_API ptxfix_status ptxfix_report_format(const ptxfix_report *report, ptxfix_style style,
                                              ptxfix_buffer *text);

/* ---- Options ---- */

typedef struct ptxfix_options ptxfix_options;

PTXFIX_API ptxfix_options *ptxfix_options_new(void);
PTXFIX_API void ptxfix_options_free(ptxfix_options *options);
/* `name` is a long option of the command without its dashes, and `value` is NULL for a flag:
 * ("shared", "tile"), ("prune", NULL). A call ignores the options that do not concern it. */
PTXFIX_API ptxfix_status ptxfix_options_set(ptxfix_options *options, const char *name,
                                            const char *value, ptxfix_report *report);
/* Sets "address" or "pointer" for one symbol, replacing the value it had. */
PTXFIX_API ptxfix_status ptxfix_options_set_address(ptxfix_options *options, const char *name,
                                                    const char *symbol, uint64_t address,
                                                    ptxfix_report *report);

/* Later releases may add members at the end. */
typedef struct ptxfix_option {
    const char *spelling; /* with its dashes: "--grid" */
    const char *value;    /* what --help calls it, such as "X[,Y,Z]"; NULL for a flag */
    const char *help;
} ptxfix_option;

/* Lists the options that a command, such as "rewrite", takes. NULL past the last one. */
PTXFIX_API const ptxfix_option *ptxfix_option_get(const char *command, size_t index);

/* Told of long work on a binary, on any thread but one call at a time. Each `activity`, such as
 * "assembling", starts with `done` at 0 and ends with it at `total`. */
typedef void ptxfix_progress(void *context, const char *activity, uint32_t done, uint32_t total);
PTXFIX_API void ptxfix_options_set_progress(ptxfix_options *options, ptxfix_progress *progress,
                                            void *context);

/* ---- Modules ---- */

/* Parsed PTX, a template that ptxfix_assemble made, or a binary: a fatbin, or an ELF object,
 * archive, library or program. */
typedef struct ptxfix_module ptxfix_module;

/* Copies `data`, which may end in NULs. `name` is for diagnostics. */
PTXFIX_API ptxfix_status ptxfix_open(const void *data, size_t size, const char *name,
                                     const ptxfix_options *options, ptxfix_module **module,
                                     ptxfix_report *report);
/* "-" is standard input. A file of 1 MiB or more is mapped. Until ptxfix_close it may be replaced
 * or removed; if it is changed in place, calls fail with PTXFIX_UNAVAILABLE. To that end SIGBUS is
 * handled meanwhile, and a fault at any other address goes on to the program's own handler. */
PTXFIX_API ptxfix_status ptxfix_open_file(const char *path, const ptxfix_options *options,
                                          ptxfix_module **module, ptxfix_report *report);
/* Another name for ptxfix_open_file. */
PTXFIX_API ptxfix_status ptxfix_open_unparsed(const char *path, const ptxfix_options *options,
                                              ptxfix_module **module, ptxfix_report *report);
PTXFIX_API void ptxfix_close(ptxfix_module *module);

/* Runs the passes that `options` ask for. The module itself does not change. */
PTXFIX_API ptxfix_status ptxfix_rewrite(const ptxfix_module *module, const ptxfix_options *options,
                                        ptxfix_buffer *text, ptxfix_report *report);
/* The same, written as by ptxfix_write_file, without a copy in memory. A `path` that one of the
 * options reads, such as the rule file, is refused. */
PTXFIX_API ptxfix_status ptxfix_rewrite_file(const ptxfix_module *module,
                                             const ptxfix_options *options, const char *path,
                                             ptxfix_report *report);
PTXFIX_API ptxfix_status ptxfix_check(const ptxfix_module *module, const ptxfix_options *options,
                                      ptxfix_report *report);
/* What `ptxfix info` prints: a table, or JSON with the option "json". */
PTXFIX_API ptxfix_status ptxfix_describe(const ptxfix_module *module, const ptxfix_options *options,
                                         ptxfix_buffer *text, ptxfix_report *report);
/* What `ptxfix grep` prints for the option "pattern". `count` receives the number of matches. */
PTXFIX_API ptxfix_status ptxfix_grep(const ptxfix_module *module, const ptxfix_options *options,
                                     ptxfix_buffer *text, size_t *count, ptxfix_report *report);
/* What `ptxfix diff` prints. `count` receives the number of parts that differ. */
PTXFIX_API ptxfix_status ptxfix_diff(const ptxfix_module *before, const ptxfix_module *after,
                                     const ptxfix_options *options, ptxfix_buffer *text,
                                     size_t *count, ptxfix_report *report);
/* Writes each PTX module of a binary to a file in `folder`, which is made if it is missing. */
PTXFIX_API ptxfix_status ptxfix_extract(const ptxfix_module *module, const ptxfix_options *options,
                                        const char *folder, ptxfix_report *report);
/* Rewrites and runs ptxas. Gives a cubin, or a template if any address is "late". */
PTXFIX_API ptxfix_status ptxfix_assemble(const ptxfix_module *module, const ptxfix_options *options,
                                         ptxfix_buffer *image, ptxfix_report *report);
/* Makes a loadable cubin from a template and the "address" and "pointer" options. */
PTXFIX_API ptxfix_status ptxfix_bind(const ptxfix_module *module, const ptxfix_options *options,
                                     ptxfix_buffer *cubin, ptxfix_report *report);
/* What `ptxfix run` does. `output` receives what it prints, even when a comparison fails.
 * On a GPU, a kernel that faults ruins every context that the process has there, and one that
 * outlasts "timeout" runs on until the process ends. With "against", the process's standard
 * output is redirected while a kernel that can print runs there. */
PTXFIX_API ptxfix_status ptxfix_run(const ptxfix_module *module, const ptxfix_options *options,
                                    ptxfix_buffer *output, ptxfix_report *report);
/* What `ptxfix exec` does: runs a program, which is arguments[0], and waits for it. `wait_status`
 * receives that of waitpid, and `report` the summary. Unlike any other call, it writes to standard
 * error: what goes wrong in the program is shown at once. Meanwhile, signals that end a process are
 * blocked in the calling thread, and passed on to the program. */
PTXFIX_API ptxfix_status ptxfix_exec(const char *const *arguments, size_t count,
                                     const ptxfix_options *options, int *wait_status,
                                     ptxfix_report *report);
/* What `ptxfix replay` does with a record, which ptxfix_open_file opens by its folder. `output`
 * receives what it prints, even when a comparison fails. The cautions of ptxfix_run apply. */
PTXFIX_API ptxfix_status ptxfix_replay(const ptxfix_module *record, const ptxfix_options *options,
                                       ptxfix_buffer *output, ptxfix_report *report);

/* The path of the ptxas that ptxfix_assemble would run. */
PTXFIX_API ptxfix_status ptxfix_find_ptxas(const ptxfix_options *options, ptxfix_buffer *path,
                                           ptxfix_report *report);
/* Reads a text file as ptxfix reads its own: the result is UTF-8 with LF line ends, from UTF-8,
 * UTF-16 or UTF-32 with any line ends. "-" is standard input. */
PTXFIX_API ptxfix_status ptxfix_read_text(const char *path, ptxfix_buffer *text,
                                          ptxfix_report *report);
/* Replaces a file in one step, keeping its attributes and following symbolic links. A file that
 * already holds these bytes is left alone. "-" is standard output. */
PTXFIX_API ptxfix_status ptxfix_write_file(const char *path, const void *data, size_t size,
                                           ptxfix_report *report);
/* PTXFIX_USAGE if `path` is a file that one of the options reads. Ask before you write a result. */
PTXFIX_API ptxfix_status ptxfix_validate_output(const ptxfix_options *options, const char *path,
                                                ptxfix_report *report);

#ifdef __cplusplus
}
#endif
#endif
