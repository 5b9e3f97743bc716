/* The options of a call. Their syntax is checked when they are set; their meaning, when used. */
#ifndef BASE_OPTIONS_OPTIONS_H
#define BASE_OPTIONS_OPTIONS_H

#include "base/job.h"

enum option_id {
#define OPTION(id, ...) OPTION_##id,
#define SHORT(...)
#include "base/options/options.def"
    OPTION_COUNT
};

/* One occurrence of an option. Its syntax (see options.def) says which members are set. */
struct option {
    const char *text;    /* the whole value as it was given; "" for a flag */
    const char *name;    /* before the first '=' */
    const char *value;   /* after it */
    uint64_t numbers[3]; /* dimensions that were left out are 1 */
    uint32_t count;      /* of the numbers that were given */
    double real;
    uint64_t offset; /* of NAME+OFFSET=; `name` is without it */
    bool late;
    uint32_t position; /* among all the options that were given */
    char *spelling;    /* room for `text`, if options_put_address wrote it */
};

struct option_file {
    enum option_id id;
    const char *path;
};

struct ptxfix_options {
    struct arena *arena;
    VECTOR(struct option) given[OPTION_COUNT];
    uint32_t given_count;
    VECTOR(struct option_file) files; /* that the options read; options_copy leaves these out */
    struct progress_display progress;
};

struct option_list {
    const struct option *items;
    uint32_t count;
};

/* `options` may be NULL in all of these. */
struct option_list options_all(const ptxfix_options *options, enum option_id id);
/* The last occurrence, or NULL. */
const struct option *options_get(const ptxfix_options *options, enum option_id id);
const char *option_name(enum option_id id);
/* Whether it is for the passes or for ptxas, and so comes too late for a template. */
bool option_needs_ptx(enum option_id id);
/* Whether they could change any PTX. */
bool options_ask_for_passes(const ptxfix_options *options);
/* What a job needs to know of its options. */
struct job_settings options_settings(const ptxfix_options *options);
/* A copy in the job's arena, without the option `except` (OPTION_COUNT keeps all). */
ptxfix_options *options_copy(struct job *job, const ptxfix_options *options, enum option_id except);

/* Reports wrong usage, and returns false, if one of the options reads the file at `path`. */
bool options_allow_output(struct job *job, const char *path);

/* These report a malformed value as wrong usage. */
void options_add(struct job *job, ptxfix_options *options, const char *name, const char *value);
/* OPTION_COUNT if there is no such option. */
enum option_id option_named(struct job *job, const char *name);
/* `symbol` is NAME or NAME+OFFSET; its earlier value, if any, is replaced. */
void options_put_address(struct job *job, ptxfix_options *options, enum option_id id,
                         const char *symbol, uint64_t address);

#endif
