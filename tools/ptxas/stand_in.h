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
    bool is_lenient, is_partial; /* --if-present and --partial */
    char *ptxas_options;         /* of each -Xptxas, followed by a comma; or NULL */
    const char *keep_folder;     /* or NULL */
    uint64_t fingerprint;        /* of the options and of the files that they name */
};

ptxfix_status settings_read(struct settings *settings);
void settings_free(struct settings *settings);
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size);
/* Leaves the hash as it is unless the path names a regular file. */
uint64_t hash_file(uint64_t hash, const char *path);

/* ---- Line numbers (line_map.c) ---- */

/* A line's number before and after the passes. */
struct line_pair {
    unsigned long before, after;
};

/* All zeros leaves every number as it is. */
struct line_map {
    ptxfix_module *module; /* owned; as it was before the passes */
    ptxfix_options *options;
    struct line_pair *pairs;
    size_t count;
};

/* Once this is called, the options give diffs. */
unsigned long line_before(struct line_map *map, unsigned long line);
void line_map_free(struct line_map *map);

/* ---- The arguments of ptxas (command_line.c) ---- */

/* With a QUESTION, ptxas makes no cubin, so nothing is patched. */
enum ptxas_role { OTHER, INPUT, OUTPUT, ARCHITECTURE, QUESTION, VERSION };

struct ptxas_argument {
    const char *text;
    enum ptxas_role role;
    const char *string;  /* the PTX of --input-as-string, of which `text` is only the name */
    char substitute[32]; /* the path that ptxas gets in its place, if not empty */
    struct line_map lines;
};

struct command_line {
    struct ptxas_argument *items;
    size_t count;
    struct words words;
    char architecture[32]; /* the text of that argument, if it was changed */
};

/* `names` has a blank on each side of each. The word may go on with "=VALUE". */
bool is_among(const char *word, const char *names);
/* Appends the options of -Xptxas. The command line then points into `options`. */
ptxfix_status command_line_extend(struct command_line *line, char *options);
/* Unless it `looks` at them, the arguments go through as they are. */
ptxfix_status command_line_read(struct command_line *line, bool looks);
/* The role is that of the value. */
ptxfix_status add_pair(struct command_line *line, const char *option, const char *value,
                       enum ptxas_role role);
/* The last one with that role, or NULL. */
struct ptxas_argument *find_argument(const struct command_line *line, enum ptxas_role role);
void command_line_free(struct command_line *line);

/* ---- Who runs us (nvcc.c) ---- */

/* Whether it is nvcc, and whether that puts PTX or LTO IR beside the cubin. */
enum caller { NOT_NVCC, NVCC_WITHOUT_PTX, NVCC_WITH_PTX };

enum caller find_caller(void);

/* ---- The real ptxas (real.c) ---- */

/* Keeps the library, here and in every child, from taking that program for the real ptxas. */
void exclude_program(const char *path);
/* Has ptxas read or write these bytes, in memory, instead of the argument's file. */
ptxfix_status substitute(struct ptxas_argument *argument, const char *bytes, size_t size);
/* Gives its exit status, and ends this process by its signal. Messages name the user's lines. */
int run_ptxas(const char *ptxas, const struct command_line *line);

#endif
