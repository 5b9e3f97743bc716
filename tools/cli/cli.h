/* What the files of the command share. Of the library, they see only the public header and
 * the table of options. The stand-in for ptxas shares the command line and the output. */
#ifndef TOOLS_CLI_CLI_H
#define TOOLS_CLI_CLI_H

#include "base/options/rows.h"

#include <ptxfix.h>

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* ---- Commands ---- */

/* A parsed command line. */
struct invocation {
    const struct command *command;
    ptxfix_options *options;
    ptxfix_report *report; /* what has not been shown yet */
    const char **files;
    size_t file_count;
    const char *output; /* of -o, or NULL */
    struct named_file *named_files;
    bool help, version, in_place, diff, json, has_pattern;
    struct progress_line {
        int64_t due; /* when to show it next, in milliseconds */
        bool is_shown, was_shown;
    } progress;
};

struct command {
    const char *name;
    enum command_bit bit;
    const char *operands, *summary, *example;
    bool takes_many_files;
    /* Validates the command line as a whole before any file is opened. May be NULL. */
    ptxfix_status (*validate)(const struct invocation *invocation);
    /* What is done with each file. A command has one or the other. */
    ptxfix_status (*produce)(const ptxfix_module *module, const ptxfix_options *options,
                             ptxfix_buffer *result, ptxfix_report *report);
    ptxfix_status (*process)(const struct invocation *invocation, const char *path,
                             const ptxfix_module *module);
    /* Instead of either, for a command that takes its files together. */
    ptxfix_status (*execute)(struct invocation *invocation);
};

extern const struct command rewrite_command, check_command, info_command, assemble_command,
    bind_command, run_command, grep_command, diff_command, extract_command, exec_command,
    replay_command;

/* Ends with NULL. */
extern const struct command *const commands[];

/* ---- Options (flags.c) ---- */

struct flag {
    const char *spelling, *long_spelling; /* "-j", "--jobs" */
    const char *value;                    /* what --help calls the value; NULL if there is none */
    unsigned commands;                    /* the command_bits of those that take it */
    enum option_group group;
    const char *help;
};

/* Ends with an empty one. */
extern const struct flag flags[];

/* As the library knows it, if it does: "jobs". */
const char *flag_name(const struct flag *flag);
/* The option spelled as the first `length` bytes of `word` that one of `among` takes, or NULL. */
const struct flag *flag_find(const char *word, size_t length, unsigned among);
/* Whether any option has that name. */
bool flag_is_named(const char *name, size_t length);

/* ---- The command line (words.c, arguments.c, suggest.c, help.c) ---- */

/* The arguments, with the words of each @FILE in its place. */
struct words {
    char **arguments;
    ptxfix_report *report; /* for a file that cannot be read */
    struct word_file *reading, *finished;
    const char *latest; /* that words_next gave */
    bool is_plain;      /* as ptxas reads its files: no comments, and no single quotes */
};

/* Which words that start with '@' name a file. "@?p bra ?to" is a pattern, by its space. */
enum expand_mode { EXPAND_NONE, EXPAND_ALL, EXPAND_ALL_BUT_PATTERNS };

/* Sets `word` to NULL at the end. A word lasts until words_free. */
ptxfix_status words_next(struct words *words, enum expand_mode expansion, const char **word);
/* These put words ahead of the rest: those of a file, or of a text that messages call `name`. */
ptxfix_status words_open_file(struct words *words, const char *path);
ptxfix_status words_open_text(struct words *words, const char *name, const char *text);
/* The path of the @FILE with that identity, if one was read; otherwise NULL. */
const char *words_file_that_is(const struct words *words, const struct stat *identity);
void words_free(struct words *words);

/* Takes the value of the option `word`, if it has one, from `words`. */
ptxfix_status parse_option(struct words *words, struct invocation *invocation, const char *word);
ptxfix_status parse_arguments(struct words *words, struct invocation *invocation);

/* These explain a word that means nothing here, and return PTXFIX_USAGE. */
ptxfix_status reject_command(const char *word);
ptxfix_status reject_option(const struct command *command, const char *word);

/* `command` is NULL for the overview. */
void print_help(FILE *stream, const struct command *command);

/* ---- Protecting inputs (named_files.c) ---- */

/* Remembers a file that --save writes. */
ptxfix_status named_files_add(struct invocation *invocation, const char *path);
/* Refuses an -o, -i or --save that would overwrite a file that another option reads. */
ptxfix_status named_files_protect(const struct invocation *invocation, const struct words *words);
void named_files_free(struct invocation *invocation);
/* Refuses an -o that would replace the input with something that is not PTX. */
ptxfix_status protect_input(const struct invocation *invocation);
/* Requires an -o that is neither a terminal nor the input. */
ptxfix_status validate_binary_output(const struct invocation *invocation);

/* ---- Output (output.c) ---- */

/* Shows an error of the command's own, and returns `status`. */
ptxfix_status fail(ptxfix_status status, const char *format, ...) PRINTF_LIKE(2, 3);
ptxfix_status out_of_memory(void);
void note(const char *format, ...) PRINTF_LIKE(1, 2);
/* Shows the report on standard error, or as JSON on standard output, and starts a new one. */
ptxfix_status flush_report(struct invocation *invocation, bool as_json);

/* Has the library's long work counted on standard error, if that is a terminal (progress.c). */
void show_progress(struct invocation *invocation);

static inline ptxfix_status worse(ptxfix_status a, ptxfix_status b) {
    return a > b ? a : b;
}

static inline bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Writes whatever the command's `produce` gives to the file of -o, or to standard output. */
ptxfix_status write_result(const struct invocation *invocation, const ptxfix_module *module);
/* The library leaves a file alone if it is right already, but Make must see that -o is fresh. */
void touch_output(const struct invocation *invocation);

#endif
