/* PTXFIX_OPTIONS: options of `rewrite` and `check`, quoted as for a shell, and two of our own. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

static const struct command stand_in = {.name = "rewrite", .bit = REWRITE | CHECK};
const struct command *const commands[] = {&stand_in, NULL};

/* FNV-1a. */
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_file(uint64_t hash, const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return hash;
    char chunk[BUFSIZ];
    while (!feof(file) && !ferror(file))
        hash = hash_bytes(hash, chunk, fread(chunk, 1, sizeof chunk, file));
    fclose(file);
    return hash;
}

/* Any option may name a file: "a.rules", "--rules=a.rules", "table=@a.bin". */
static void add_to_fingerprint(struct settings *settings, const char *word) {
    settings->fingerprint = hash_bytes(settings->fingerprint, word, strlen(word) + 1);
    for (; word; word = strpbrk(word, "=@")) {
        word += strspn(word, "=@");
        settings->fingerprint = hash_file(settings->fingerprint, word);
    }
}

static ptxfix_status read_keep_folder(struct settings *settings, const char *rest) {
    settings->keep_folder = rest + 1;
    const ptxfix_status status =
        *rest ? PTXFIX_OK : words_next(&settings->words, EXPAND_NONE, &settings->keep_folder);
    if (status == PTXFIX_OK && !(settings->keep_folder && *settings->keep_folder))
        return fail(PTXFIX_USAGE, "--keep-dir needs a value: --keep-dir DIR");
    return status;
}

static ptxfix_status add_ptxas_option(struct settings *settings, const char *option) {
    char *earlier = settings->ptxas_options, *joined = NULL;
    if (asprintf(&joined, "%s%s,", earlier ? earlier : "", option) < 0)
        return out_of_memory();
    free(earlier);
    settings->ptxas_options = joined;
    return PTXFIX_OK;
}

static ptxfix_status read_option(struct settings *settings, const char *word) {
    const struct invocation *invocation = &settings->invocation;
    const size_t length = strcspn(word, "=");
    if (length == strlen("--keep-dir") && strncmp(word, "--keep-dir", length) == 0)
        return read_keep_folder(settings, word + length);
    const bool is_check = strcmp(word, "--check") == 0;
    settings->checks |= is_check || strcmp(word, "--races") == 0 || strcmp(word, "--werror") == 0;
    if (is_check)
        return PTXFIX_OK;
    if (word[0] != '-')
        return fail(PTXFIX_USAGE, "'%s' is not an option; put a rule in quotes", word);
    settings->is_lenient |= strcmp(word, "--if-present") == 0;
    settings->is_partial |= strcmp(word, "--partial") == 0;
    ptxfix_status status = parse_option(&settings->words, &settings->invocation, word);
    if (status == PTXFIX_OK && is_among(word, " -Xptxas "))
        status =
            add_ptxas_option(settings, word[length] ? word + length + 1 : settings->words.latest);
    if (is_among(word, " --add-arch --drop-cubins --other-arch ") || invocation->output ||
        invocation->in_place || invocation->diff || invocation->json || invocation->help ||
        invocation->version)
        return fail(PTXFIX_USAGE, "%s is for the ptxfix command alone", word);
    return status;
}

static ptxfix_status read_options(struct settings *settings) {
    for (;;) {
        const char *word = NULL;
        ptxfix_status status = words_next(&settings->words, EXPAND_ALL, &word);
        if (status != PTXFIX_OK || !word)
            return status;
        settings->is_set = true;
        status = read_option(settings, word);
        if (status != PTXFIX_OK)
            return status;
        add_to_fingerprint(settings, word);
        add_to_fingerprint(settings, settings->words.latest);
    }
}

ptxfix_status settings_read(struct settings *settings) {
    static char *no_arguments[] = {NULL};
    struct invocation *invocation = &settings->invocation;
    *settings = (struct settings){.invocation = {.command = &stand_in,
                                                 .options = ptxfix_options_new(),
                                                 .report = ptxfix_report_new()},
                                  .fingerprint = EMPTY_HASH};
    settings->words = (struct words){.arguments = no_arguments, .report = invocation->report};
    if (!invocation->options || !invocation->report)
        return out_of_memory();
    const char *text = getenv("PTXFIX_OPTIONS");
    ptxfix_status status = words_open_text(&settings->words, "PTXFIX_OPTIONS", text ? text : "");
    /* Should the next program be a stand-in too, it must not patch again. */
    unsetenv("PTXFIX_OPTIONS");
    if (status == PTXFIX_OK)
        status = read_options(settings);
    if (status == PTXFIX_OK)
        return status;
    flush_report(invocation, false);
    note("ptxfix-ptxas takes its options from PTXFIX_OPTIONS");
    return status;
}

void settings_free(struct settings *settings) {
    ptxfix_report_free(settings->invocation.report);
    ptxfix_options_free(settings->invocation.options);
    free(settings->ptxas_options);
    words_free(&settings->words);
    named_files_free(&settings->invocation);
}
