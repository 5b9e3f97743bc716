/* ptxfix-ptxas: takes the command line of ptxas, applies PTXFIX_OPTIONS, and runs the real one.
 * It lives for one run of ptxas, so it frees nothing, and a failure ends it on the spot. */
#ifndef TOOLS_PTXAS_STAND_IN_H
#define TOOLS_PTXAS_STAND_IN_H

#include "tools/cli/cli.h"

/* ---- What PTXFIX_OPTIONS says (settings.c) ---- */

extern struct settings {
    struct invocation invocation;
    struct words words;
    bool is_set, checks, patches;
    bool is_partial;         /* --partial */
    char *ptxas_options;     /* of each -Xptxas, followed by a comma; or NULL */
    const char *keep_folder; /* or NULL */
    uint64_t fingerprint;    /* of the options and of the files that they name */
} settings;

/* Shows what is wrong with them, but goes on, since --version has to answer anyway. */
ptxfix_status settings_read(void);
/* Folds more bytes into a hash, which starts as EMPTY_HASH. */
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size);
/* Leaves the hash as it is unless the path names a regular file. */
uint64_t hash_file(uint64_t hash, const char *path);

#define EMPTY_HASH UINT64_C(0xcbf29ce484222325)

/* ---- Failures (main.c) ---- */

/* Unless all is well, shows the report and exits. */
void require(ptxfix_status status);
/* Exits if it is NULL. */
void *allocated(void *memory);
char *format(const char *format, ...) PRINTF_LIKE(1, 2);

/* ---- The arguments of ptxas (command_line.c) ---- */

/* With a QUESTION, ptxas makes no cubin, so nothing is patched. */
enum ptxas_role { OTHER, INPUT, OUTPUT, ARCHITECTURE, QUESTION, VERSION };

struct ptxas_argument {
    const char *text;
    enum ptxas_role role;
    const char *string;     /* the PTX of --input-as-string, of which `text` is only the name */
    const char *substitute; /* the path that ptxas gets in its place, or NULL */
    ptxfix_module *module;  /* as it was before the passes, if they changed it */
    ptxfix_buffer diff;     /* of that change, once a message has named a line */
    struct diff_cursor {    /* where the latest message left off, as most come in order */
        const char *end;    /* of the line of the diff that was read last */
        long line, before, after, removed, shift;
    } cursor;
};

extern struct command_line {
    struct ptxas_argument *items;
    size_t count;
    struct words words;
} command_line;

/* `names` has a blank on each side of each. The word may go on with "=VALUE". */
bool is_among(const char *word, const char *names);
/* With no settings, the arguments go through as they are. */
void command_line_read(char **arguments);
/* Appends the options of -Xptxas. */
void command_line_extend(void);
/* The role is that of the value. */
void add_pair(const char *option, const char *value, enum ptxas_role role);
/* The last one with that role, or NULL. */
struct ptxas_argument *find_argument(enum ptxas_role role);

/* ---- Who runs us (nvcc.c) ---- */

struct caller {
    bool is_nvcc;
    bool embeds;        /* it puts PTX or LTO IR beside the cubins */
    bool embeds_unseen; /* some of that comes from code which it never gives to ptxas */
};

struct caller find_caller(void);

/* ---- The real ptxas (real.c) ---- */

/* Keeps the library, here and in every child, from taking that program for the real ptxas. */
void exclude_program(const char *path);
/* The path of a new, empty file in memory. */
const char *memory_file(void);
/* Gives its exit status, and ends this process by its signal. Messages name the user's lines. */
int run_ptxas(const char *ptxas);

#endif
