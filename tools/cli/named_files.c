/* Keeps an output from overwriting a file that the command reads, such as the rules or an @FILE. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct named_file {
    struct named_file *next;
    const char *path;
};

ptxfix_status named_files_add(struct invocation *invocation, const char *path) {
    struct named_file *file = malloc(sizeof *file);
    if (!file)
        return out_of_memory();
    *file = (struct named_file){invocation->named_files, path};
    invocation->named_files = file;
    return PTXFIX_OK;
}

/* "-" stands for the file that `stream` is open on. */
static bool identify(const char *path, int stream, struct stat *identity) {
    return (strcmp(path, "-") == 0 ? fstat(stream, identity) : stat(path, identity)) == 0;
}

static bool reads_from(const char *path, const struct stat *output) {
    struct stat input;
    return identify(path, STDIN_FILENO, &input) && S_ISREG(input.st_mode) &&
           same_file(&input, output);
}

static ptxfix_status protect_from(const struct invocation *invocation, const struct words *words,
                                  const char *writer, const char *path) {
    struct stat output;
    if (!path || !identify(path, STDOUT_FILENO, &output) || !S_ISREG(output.st_mode))
        return PTXFIX_OK;
    if (words_file_that_is(words, &output))
        return fail(PTXFIX_USAGE, "%s would overwrite '@%s'; name another file", writer,
                    words_file_that_is(words, &output));
    return ptxfix_validate_output(invocation->options, path, invocation->report);
}

ptxfix_status named_files_protect(const struct invocation *invocation, const struct words *words) {
    ptxfix_status status = protect_from(invocation, words, "-o", invocation->output);
    for (size_t i = 0; invocation->in_place && i < invocation->file_count; i++)
        status = worse(status, protect_from(invocation, words, "-i", invocation->files[i]));
    for (const struct named_file *file = invocation->named_files; file && status == PTXFIX_OK;
         file = file->next)
        status = protect_from(invocation, words, "--save", file->path);
    return status;
}

void named_files_free(struct invocation *invocation) {
    while (invocation->named_files) {
        struct named_file *next = invocation->named_files->next;
        free(invocation->named_files);
        invocation->named_files = next;
    }
}

ptxfix_status protect_input(const struct invocation *invocation) {
    struct stat output;
    if (identify(invocation->output, STDOUT_FILENO, &output) &&
        reads_from(invocation->files[0], &output))
        return fail(PTXFIX_USAGE, "-o '%s' would overwrite the input; name another file",
                    invocation->output);
    return PTXFIX_OK;
}

/* Sees through other names for the terminal too, such as /dev/stdout. */
static bool is_terminal(const char *path) {
    struct stat output;
    struct stat other;
    if (!identify(path, STDOUT_FILENO, &output))
        return false;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (isatty(stream) && fstat(stream, &other) == 0 && same_file(&output, &other))
            return true;
    return stat("/dev/tty", &other) == 0 && same_file(&output, &other);
}

ptxfix_status validate_binary_output(const struct invocation *invocation) {
    if (!invocation->output)
        return fail(PTXFIX_USAGE, "'%s' needs -o OUT (- is standard output)",
                    invocation->command->name);
    if (is_terminal(invocation->output))
        return fail(PTXFIX_USAGE, "a cubin is not written to a terminal; give -o a file");
    return protect_input(invocation);
}
