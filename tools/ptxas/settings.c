/* PTXFIX_OPTIONS: options of `rewrite` and `check`, quoted as for a shell, and two of our own. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

static const struct command stand_in = {.name = "rewrite", .bit = REWRITE | CHECK};
const struct command *const commands[] = {&stand_in, NULL};

struct settings settings;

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
static void add_to_fingerprint(const char *word) {
    settings.fingerprint = hash_bytes(settings.fingerprint, word, strlen(word) + 1);
    for (; word; word = strpbrk(word, "=@")) {
        word += strspn(word, "=@");
        settings.fingerprint = hash_file(settings.fingerprint, word);
    }
}

static ptxfix_status read_keep_folder(const char *equals) {
    settings.keep_folder = equals ? equals + 1 : NULL;
    const ptxfix_status status =
        equals ? PTXFIX_OK : words_next(&settings.words, EXPAND_NONE, &settings.keep_folder);
    if (status == PTXFIX_OK && !(settings.keep_folder && *settings.keep_folder))
        return fail(PTXFIX_USAGE, "--keep-dir needs a value: --keep-dir DIR");
    return status;
}

static ptxfix_status read_option(const char *word) {
    struct invocation *invocation = &settings.invocation;
    const char *equals = strchr(word, '=');
    if (is_among(word, " --keep-dir "))
        return read_keep_folder(equals);
    settings.checks |= is_among(word, " --check --races --werror ");
    if (strcmp(word, "--check") == 0)
        return PTXFIX_OK;
    if (word[0] != '-')
        return fail(PTXFIX_USAGE, "'%s' is not an option; put a rule in quotes", word);
    const struct flag *flag = flag_find(word, strcspn(word, "="), REWRITE);
    settings.patches |= flag && flag->group == GROUP_PASSES && !is_among(word, " --repair ");
    settings.is_partial |= is_among(word, " --partial ");
    const ptxfix_status status = parse_option(&settings.words, invocation, word);
    if (status == PTXFIX_OK && is_among(word, " -Xptxas ")) {
        char *earlier = settings.ptxas_options;
        settings.ptxas_options =
            format("%s%s,", earlier ? earlier : "", equals ? equals + 1 : settings.words.latest);
        free(earlier);
    }
    if (is_among(word, " --add-arch --drop-cubins --drop-gpus --other-arch ") ||
        invocation->output || invocation->in_place || invocation->diff || invocation->json ||
        invocation->help || invocation->version)
        return fail(PTXFIX_USAGE, "%s is for the ptxfix command alone", word);
    return status;
}

ptxfix_status settings_read(void) {
    static char *no_arguments[] = {NULL};
    ptxfix_report *report = allocated(ptxfix_report_new());
    settings = (struct settings){{&stand_in, allocated(ptxfix_options_new()), .report = report},
                                 {no_arguments, .report = report},
                                 .fingerprint = EMPTY_HASH};
    const char *text = getenv("PTXFIX_OPTIONS"), *word = NULL;
    ptxfix_status status = words_open_text(&settings.words, "PTXFIX_OPTIONS", text ? text : "");
    /* Should the next program be a stand-in too, it must not patch again. */
    unsetenv("PTXFIX_OPTIONS");
    while (status == PTXFIX_OK &&
           (status = words_next(&settings.words, EXPAND_ALL, &word)) == PTXFIX_OK && word &&
           (status = read_option(word)) == PTXFIX_OK) {
        settings.is_set = true;
        add_to_fingerprint(word);
        add_to_fingerprint(settings.words.latest);
    }
    if (status != PTXFIX_OK) {
        settings.is_set = true;
        flush_report(&settings.invocation, false);
        note("ptxfix-ptxas takes its options from PTXFIX_OPTIONS");
    }
    return status;
}
