/* Finds the modules on the command line of ptxas, and patches, checks and keeps each. */
#include "stand_in.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The command line ---- */

/* `names` has a blank on each side of each. The word may go on with "=VALUE". */
static bool is_among(const char *word, const char *names) {
    char name[32];
    snprintf(name, sizeof name, " %.*s ", (int)strcspn(word, "="), word);
    return strstr(names, name) != NULL;
}

static ptxfix_status add(struct command_line *line, struct ptxas_argument argument) {
    struct ptxas_argument *items = realloc(line->items, (line->count + 1) * sizeof *items);
    if (!items)
        return out_of_memory();
    line->items = items;
    items[line->count++] = argument;
    return PTXFIX_OK;
}

static struct ptxas_argument classify(const char *word) {
    /* The value of an option that we do not know, as in "--opt-level 3", names no file. */
    const bool is_input = word[0] == '-' ? !word[1] : access(word, F_OK) == 0;
    return (struct ptxas_argument){
        .text = word,
        .kind = is_input                                                   ? INPUT
                : is_among(word, " -V --version ")                         ? VERSION
                : is_among(word, " -h --help -version-ls --list-version ") ? QUESTION
                                                                           : OTHER};
}

static ptxfix_status read_argument(struct command_line *line, const char *word) {
    if (is_among(word, " -ias --input-as-string "))
        return fail(PTXFIX_USAGE, "PTX in a string cannot be patched; give ptxas a file");
    const bool is_output = is_among(word, " -o --output-file ");
    const bool is_file_of_options = is_among(word, " -optf --options-file ");
    if (!is_output && !is_file_of_options && !is_among(word, " -e --entry -arch --gpu-name "))
        return add(line, classify(word));
    const char *value = strchr(word, '=');
    ptxfix_status status = value ? PTXFIX_OK : words_next(&line->words, EXPAND_NONE, &value);
    if (status != PTXFIX_OK || !value)
        return worse(status, add(line, classify(word)));
    const bool is_joined = strchr(word, '=') != NULL;
    if (is_file_of_options)
        return words_open_file(&line->words, value + is_joined);
    status = add(line, (struct ptxas_argument){.text = is_output ? "-o" : word});
    if (status == PTXFIX_OK && (is_output || !is_joined))
        status =
            add(line, (struct ptxas_argument){value + is_joined, is_output ? OUTPUT : OTHER, ""});
    return status;
}

/* Unless it `looks` at them, the arguments go through as they are. */
static ptxfix_status read_command_line(struct command_line *line, bool looks) {
    for (;;) {
        const char *word = NULL;
        ptxfix_status status = words_next(&line->words, EXPAND_NONE, &word);
        if (status == PTXFIX_OK && word)
            status = looks ? read_argument(line, word)
                           : add(line, (struct ptxas_argument){.text = word});
        if (status != PTXFIX_OK || !word)
            return status;
    }
}

static struct ptxas_argument *find(const struct command_line *line, unsigned kind) {
    for (size_t i = line->count; i-- > 0;)
        if (line->items[i].kind == kind)
            return &line->items[i];
    return NULL;
}

/* ---- A module ---- */

/* As FOLDER/HASH.before.ptx and .after.ptx: compilers give their files random names. */
static ptxfix_status keep(const struct settings *settings, ptxfix_buffer before, const char *stage,
                          ptxfix_buffer text) {
    if (!settings->keep_folder)
        return PTXFIX_OK;
    if (mkdir(settings->keep_folder, 0777) != 0 && errno != EEXIST)
        return fail(PTXFIX_UNAVAILABLE, "cannot make '%s': %s", settings->keep_folder,
                    strerror(errno));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".%s.ptx", settings->keep_folder,
             hash_bytes(EMPTY_HASH, before.data, before.size), stage);
    return ptxfix_write_file(path, text.data, text.size, settings->invocation.report);
}

static ptxfix_status check(const struct invocation *invocation, const char *name,
                           ptxfix_buffer text) {
    ptxfix_module *module = NULL;
    ptxfix_status status =
        ptxfix_open(text.data, text.size, name, invocation->options, &module, invocation->report);
    if (status == PTXFIX_OK)
        status = ptxfix_check(module, invocation->options, invocation->report);
    ptxfix_close(module);
    return status;
}

/* Under -g the file's name is part of the cubin, so ptxas gets the file itself where it can. */
static bool can_stay(const char *path, ptxfix_buffer before, ptxfix_buffer after) {
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           before.data && before.size == after.size &&
           memcmp(before.data, after.data, before.size) == 0;
}

static ptxfix_status patch(const struct settings *settings, struct ptxas_argument *input,
                           bool *is_malformed) {
    const struct invocation *invocation = &settings->invocation;
    ptxfix_buffer before = {0}, after = {0};
    ptxfix_module *module = NULL;
    ptxfix_status status = ptxfix_read_text(input->text, &before, invocation->report);
    if (status == PTXFIX_OK)
        status = keep(settings, before, "before", before);
    if (status == PTXFIX_OK)
        status = ptxfix_open(before.data, before.size, input->text, invocation->options, &module,
                             invocation->report);
    *is_malformed = status == PTXFIX_REFUSED;
    if (status == PTXFIX_OK)
        status = ptxfix_rewrite(module, invocation->options, &after, invocation->report);
    if (status == PTXFIX_OK)
        status = keep(settings, before, "after", after);
    if (status == PTXFIX_OK && settings->checks)
        status = check(invocation, input->text, after);
    const ptxfix_buffer *given = status == PTXFIX_OK ? &after : &before;
    if (!can_stay(input->text, before, *given))
        status = worse(status, substitute(input, given->data, given->size));
    ptxfix_close(module);
    ptxfix_buffer_free(&before);
    ptxfix_buffer_free(&after);
    return status;
}

/* ---- The whole ---- */

/* Triton keys its cache by this text. It also falls back silently to its own ptxas if this fails,
 * so faulty options are left to stop the compilation. */
static int tell_version(const struct settings *settings, const char *ptxas,
                        const struct command_line *line) {
    const int status = run_ptxas(ptxas, line);
    if (status == 0)
        printf("Patched by ptxfix, settings %016" PRIx64 "\n",
               hash_file(settings->fingerprint, "/proc/self/exe"));
    return status;
}

/* What does not parse gets the verdict of ptxas, but never an unpatched cubin. */
static int judge_malformed(const char *ptxas, struct command_line *line) {
    if (!find(line, OUTPUT) &&
        (add(line, (struct ptxas_argument){.text = "-o"}) != PTXFIX_OK ||
         add(line, (struct ptxas_argument){"elf.o", OUTPUT, ""}) != PTXFIX_OK))
        return 0;
    return substitute(find(line, OUTPUT), "", 0) == PTXFIX_OK ? run_ptxas(ptxas, line) : 0;
}

static int assemble(struct settings *settings, const char *ptxas, struct command_line *line) {
    for (size_t i = 0; i < line->count; i++) {
        if (line->items[i].kind != INPUT)
            continue;
        bool is_malformed = false;
        ptxfix_status status = patch(settings, &line->items[i], &is_malformed);
        const int verdict = is_malformed ? judge_malformed(ptxas, line) : 0;
        if (verdict)
            return verdict;
        status = worse(status, flush_report(&settings->invocation, false));
        if (status != PTXFIX_OK)
            return (int)status;
    }
    return run_ptxas(ptxas, line);
}

static int stand_in(struct settings *settings, struct command_line *line, ptxfix_buffer *ptxas) {
    struct invocation *invocation = &settings->invocation;
    const ptxfix_status of_settings = settings_read(settings);
    line->words.report = invocation->report;
    ptxfix_status status = ptxfix_find_ptxas(invocation->options, ptxas, invocation->report);
    if (status == PTXFIX_OK)
        status = read_command_line(line, settings->is_set || of_settings != PTXFIX_OK);
    if (status != PTXFIX_OK)
        return (int)worse(status, flush_report(invocation, false));
    if (find(line, VERSION))
        return tell_version(settings, ptxas->data, line);
    if (find(line, QUESTION))
        return run_ptxas(ptxas->data, line);
    return of_settings == PTXFIX_OK ? assemble(settings, ptxas->data, line) : (int)of_settings;
}

int main(int count, char **arguments) {
    struct settings settings;
    struct command_line line = {.words.arguments = arguments + (count > 0)};
    ptxfix_buffer ptxas = {0};
    exclude_program("/proc/self/exe");
    const int status = stand_in(&settings, &line, &ptxas);
    ptxfix_buffer_free(&ptxas);
    free(line.items);
    words_free(&line.words);
    settings_free(&settings);
    return status;
}
