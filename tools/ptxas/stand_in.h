/* ptxfix-ptxas: takes the command line of ptxas, applies PTXFIX_OPTIONS, and runs the real one. */
#ifndef TOOLS_PTXAS_STAND_IN_H
#define TOOLS_PTXAS_STAND_IN_H

#include "tools/cli/cli.h"

#define EMPTY_HASH UINT64_C(0xcbf29ce484222325)

/* What PTXFIX_OPTIONS says (settings.c). */
struct settings {
    struct invocation invocation;
    struct words words;
    bool is_set, checks;
    const char *keep_folder; /* or NULL */
    uint64_t fingerprint;    /* of the options and of the files that they name */
};

ptxfix_status settings_read(struct settings *settings);
void settings_free(struct settings *settings);
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size);
/* Leaves the hash as it is unless the path names a regular file. */
uint64_t hash_file(uint64_t hash, const char *path);

/* One argument of ptxas. */
struct ptxas_argument {
    const char *text;
    enum { OTHER, INPUT, OUTPUT, QUESTION, VERSION } kind;
    char substitute[32]; /* the path that ptxas gets in its place, if not empty */
};

struct command_line {
    struct ptxas_argument *items;
    size_t count;
    struct words words;
};

/* ---- The real ptxas (real.c) ---- */

/* Keeps the library, here and in every child, from taking that program for the real ptxas. */
void exclude_program(const char *path);
/* Has ptxas read or write these bytes, in memory, instead of the argument's file. */
ptxfix_status substitute(struct ptxas_argument *argument, const char *bytes, size_t size);
/* Gives its exit status, and ends this process by its signal. Messages name the user's files. */
int run_ptxas(const char *ptxas, const struct command_line *line);

#endif
