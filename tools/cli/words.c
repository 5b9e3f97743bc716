/* @FILE: arguments in a file, quoted as for a POSIX shell, with # comments and no expansions. */
#include "cli.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct word_file {
    struct word_file *next;
    const char *path;
    struct stat identity;
    ptxfix_buffer text;
    char *cursor; /* words are unquoted in place, behind the cursor */
};

static bool includes_itself(const struct word_file *file) {
    for (const struct word_file *outer = file->next; outer; outer = outer->next)
        if (same_file(&outer->identity, &file->identity))
            return true;
    return false;
}

static struct word_file *push_file(struct words *words, const char *path) {
    struct word_file *file = malloc(sizeof *file);
    if (file) {
        *file = (struct word_file){.next = words->reading, .path = path};
        words->reading = file;
    }
    return file;
}

/* The length of a backslash and the line end that it hides, or 0. */
static size_t continuation(const char *at) {
    return at[0] == '\\' && at[1] == '\n' ? 2 : 0;
}

static char *skip_blanks(char *at, bool is_plain) {
    for (;;) {
        if (*at == '#' && !is_plain)
            at += strcspn(at, "\n");
        else if (isspace((unsigned char)*at))
            at++;
        else if (continuation(at))
            at += continuation(at);
        else
            return at;
    }
}

ptxfix_status words_open_text(struct words *words, const char *name, const char *text) {
    struct word_file *file = push_file(words, name);
    if (file)
        file->cursor = file->text.data = strdup(text);
    return file && file->cursor ? PTXFIX_OK : out_of_memory();
}

ptxfix_status words_open_file(struct words *words, const char *path) {
    struct word_file *file = push_file(words, path);
    if (!file)
        return out_of_memory();
    if (stat(path, &file->identity) != 0)
        return fail(PTXFIX_UNAVAILABLE, "cannot read '@%s': %s", path, strerror(errno));
    if (includes_itself(file))
        return fail(PTXFIX_USAGE, "'@%s' includes itself", path);
    /* "@-" names a file, where the library would read standard input. */
    const ptxfix_status status =
        ptxfix_read_text(strcmp(path, "-") == 0 ? "./-" : path, &file->text, words->report);
    file->cursor = file->text.data;
    /* A step that failed to write the file must not pass for one that asked for nothing. */
    if (status == PTXFIX_OK && !words->is_plain && !*skip_blanks(file->cursor, false))
        return fail(PTXFIX_USAGE, "'@%s' holds no arguments", path);
    return status;
}

static ptxfix_status take_word(struct word_file *file, bool is_plain, const char **word) {
    char *in = file->cursor;
    char *out = in;
    char quote = '\0';
    *word = out;
    while (*in && (quote || !isspace((unsigned char)*in))) {
        if (quote != '\'' && continuation(in)) {
            in += continuation(in);
        } else if (quote ? *in == quote : ((*in == '\'' && !is_plain) || *in == '"')) {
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
    return quote ? fail(PTXFIX_USAGE, "'%s%s' ends inside a %c quote",
                        file->identity.st_mode ? "@" : "", file->path, quote)
                 : PTXFIX_OK;
}

static ptxfix_status next_unexpanded(struct words *words, const char **word) {
    while (words->reading) {
        struct word_file *file = words->reading;
        assert(file->cursor); /* nothing is read after a file failed to open */
        file->cursor = skip_blanks(file->cursor, words->is_plain);
        if (*file->cursor)
            return take_word(file, words->is_plain, word);
        words->reading = file->next;
        file->next = words->finished;
        words->finished = file;
    }
    *word = *words->arguments ? *words->arguments++ : NULL;
    return PTXFIX_OK;
}

ptxfix_status words_next(struct words *words, enum expand_mode expansion, const char **word) {
    for (;;) {
        ptxfix_status status = next_unexpanded(words, word);
        words->latest = *word;
        if (status != PTXFIX_OK || expansion == EXPAND_NONE || !*word || **word != '@' ||
            (expansion == EXPAND_ALL_BUT_PATTERNS && strchr(*word, ' ')))
            return status;
        status = words_open_file(words, *word + 1);
        if (status != PTXFIX_OK)
            return status;
    }
}

const char *words_file_that_is(const struct words *words, const struct stat *identity) {
    for (const struct word_file *file = words->finished; file; file = file->next)
        if (same_file(&file->identity, identity))
            return file->path;
    return NULL;
}

static void free_files(struct word_file *file) {
    while (file) {
        struct word_file *next = file->next;
        ptxfix_buffer_free(&file->text);
        free(file);
        file = next;
    }
}

void words_free(struct words *words) {
    free_files(words->reading);
    free_files(words->finished);
}
