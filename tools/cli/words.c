/* @FILE: arguments in a file, quoted as for a POSIX shell, with # comments and no expansions. */
#include "cli.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_MIB = 64 };

struct word_file {
    struct word_file *next;
    const char *path;
    struct stat identity;
    char *text, *cursor; /* words are unquoted in place, behind the cursor */
};

static ptxfix_status read_text(FILE *stream, struct word_file *file) {
    size_t size = 0;
    for (size_t capacity = BUFSIZ;; capacity *= 2) {
        char *grown = realloc(file->text, capacity + 1);
        if (!grown)
            return out_of_memory();
        file->text = file->cursor = grown;
        size += fread(grown + size, 1, capacity - size, stream);
        grown[size] = '\0';
        if (ferror(stream))
            return fail(PTXFIX_UNAVAILABLE, "cannot read '@%s': %s", file->path, strerror(errno));
        if (strlen(grown) < size)
            return fail(PTXFIX_USAGE, "'@%s' holds a NUL byte; save it as UTF-8 text", file->path);
        if (size < capacity)
            return PTXFIX_OK;
        if (size >= (size_t)MAX_FILE_MIB << 20)
            return fail(PTXFIX_USAGE, "'@%s' is not under %d MiB", file->path, MAX_FILE_MIB);
    }
}

static bool includes_itself(const struct word_file *file) {
    for (const struct word_file *outer = file->next; outer; outer = outer->next)
        if (same_file(&outer->identity, &file->identity))
            return true;
    return false;
}

static ptxfix_status open_file(struct words *words, const char *path) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    struct word_file *file = calloc(1, sizeof *file);
    if (!file)
        return out_of_memory();
    file->path = path;
    file->next = words->reading;
    words->reading = file;

    FILE *stream = fopen(path, "r");
    if (!stream)
        return fail(PTXFIX_UNAVAILABLE, "cannot read '@%s': %s", path, strerror(errno));
    ptxfix_status status = fstat(fileno(stream), &file->identity) == 0 && includes_itself(file)
                               ? fail(PTXFIX_USAGE, "'@%s' includes itself", path)
                               : read_text(stream, file);
    fclose(stream);
    if (file->text && strncmp(file->text, byte_order_mark, strlen(byte_order_mark)) == 0)
        file->cursor += strlen(byte_order_mark);
    return status;
}

/* The length of a backslash and the line end that it hides, or 0. */
static size_t continuation(const char *at) {
    if (at[0] != '\\')
        return 0;
    size_t length = at[1] == '\r' ? 2 : 1;
    return at[length] == '\n' ? length + 1 : 0;
}

static char *skip_blanks(char *at) {
    for (;;) {
        if (*at == '#')
            at += strcspn(at, "\n");
        else if (isspace((unsigned char)*at))
            at++;
        else if (continuation(at))
            at += continuation(at);
        else
            return at;
    }
}

static ptxfix_status take_word(struct word_file *file, const char **word) {
    char *in = file->cursor;
    char *out = in;
    char quote = '\0';
    *word = out;
    while (*in && (quote || !isspace((unsigned char)*in))) {
        if (quote != '\'' && continuation(in)) {
            in += continuation(in);
        } else if (quote ? *in == quote : (*in == '\'' || *in == '"')) {
            quote = (char)(quote ? '\0' : *in);
            in++;
        } else {
            if (*in == '\\' && in[1] && (!quote || (quote == '"' && strchr("\"\\$`", in[1]))))
                in++;
            *out++ = *in++;
        }
    }
    file->cursor = *in ? in + 1 : in;
    *out = '\0';
    return quote ? fail(PTXFIX_USAGE, "'@%s' ends inside a %c quote", file->path, quote)
                 : PTXFIX_OK;
}

static ptxfix_status next_unexpanded(struct words *words, const char **word) {
    while (words->reading) {
        struct word_file *file = words->reading;
        assert(file->cursor); /* nothing is read after a file failed to open */
        file->cursor = skip_blanks(file->cursor);
        if (*file->cursor)
            return take_word(file, word);
        words->reading = file->next;
        file->next = words->finished;
        words->finished = file;
    }
    *word = *words->arguments ? *words->arguments++ : NULL;
    return PTXFIX_OK;
}

ptxfix_status words_next(struct words *words, bool expand, const char **word) {
    for (;;) {
        ptxfix_status status = next_unexpanded(words, word);
        if (status != PTXFIX_OK || !expand || !*word || **word != '@')
            return status;
        status = open_file(words, *word + 1);
        if (status != PTXFIX_OK)
            return status;
    }
}

static void free_files(struct word_file *file) {
    while (file) {
        struct word_file *next = file->next;
        free(file->text);
        free(file);
        file = next;
    }
}

void words_free(struct words *words) {
    free_files(words->reading);
    free_files(words->finished);
}
