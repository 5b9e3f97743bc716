/* Keeps an output from overwriting a file that an option reads, such as the rules or an @FILE. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

struct named_file {
    struct named_file *next;
    const struct flag *flag;
    const char *path;
};

static bool is_named(const struct flag *flag, const char *name) {
    return strcmp(flag_name(flag), name) == 0;
}

/* What --help calls the value tells which options take a path. */
static const char *path_in(const struct flag *flag, const char *value) {
    if (strcmp(flag->value, "FILE") == 0 || strcmp(flag->value, "PATH") == 0 ||
        is_named(flag, "against"))
        return value;
    const char *start = is_named(flag, "save") ? strchr(value, '=') : strstr(value, "=@");
    return start ? start + (is_named(flag, "save") ? 1 : 2) : NULL;
}

ptxfix_status named_files_add(struct invocation *invocation, const struct flag *flag,
                              const char *value) {
    /* Saving over an argument's own file is a way to keep a simulation's state. */
    const char *path =
        is_named(flag, "arg") || is_named(flag, "bind") ? NULL : path_in(flag, value);
    if (!path)
        return PTXFIX_OK;
    struct named_file *file = malloc(sizeof *file);
    if (!file)
        return out_of_memory();
    *file = (struct named_file){invocation->named_files, flag, path};
    invocation->named_files = file;
    return PTXFIX_OK;
}

static bool is_regular_file(const char *path, struct stat *identity) {
    return strcmp(path, "-") != 0 && stat(path, identity) == 0 && S_ISREG(identity->st_mode);
}

static ptxfix_status protect_from(const struct invocation *invocation, const struct words *words,
                                  const char *writer, const char *path) {
    struct stat output, input;
    if (!path || !is_regular_file(path, &output))
        return PTXFIX_OK;
    if (words_file_that_is(words, &output))
        return fail(PTXFIX_USAGE, "%s would overwrite '@%s'; name another file", writer,
                    words_file_that_is(words, &output));
    for (const struct named_file *file = invocation->named_files; file; file = file->next)
        if (!is_named(file->flag, "save") && is_regular_file(file->path, &input) &&
            same_file(&input, &output))
            return fail(PTXFIX_USAGE, "%s would overwrite '%s', which %s reads; name another file",
                        writer, path, file->flag->spelling);
    return PTXFIX_OK;
}

ptxfix_status named_files_protect(const struct invocation *invocation, const struct words *words) {
    ptxfix_status status = protect_from(invocation, words, "-o", invocation->output);
    for (size_t i = 0; invocation->in_place && i < invocation->file_count; i++)
        status = worse(status, protect_from(invocation, words, "-i", invocation->files[i]));
    for (const struct named_file *file = invocation->named_files; file; file = file->next)
        if (is_named(file->flag, "save"))
            status = worse(status, protect_from(invocation, words, "--save", file->path));
    return status;
}

void named_files_free(struct invocation *invocation) {
    while (invocation->named_files) {
        struct named_file *next = invocation->named_files->next;
        free(invocation->named_files);
        invocation->named_files = next;
    }
}
