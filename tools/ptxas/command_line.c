/* Finds the modules, the output and the questions among the arguments of ptxas. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Other options whose value may be the next word, which is then no input, whatever files exist. */
#define VALUED                                                                                     \
    " -arch --gpu-name -e --entry --opt-level -Ofc --Ofast-compile -m --machine -fmad --fmad"      \
    " -maxrregcount --maxrregcount -maxntid --maxntid -minnctapersm --minnctapersm -sanitize"      \
    " --sanitize -split-compile --split-compile -dlcm --def-load-cache -dscm --def-store-cache "

bool is_among(const char *word, const char *names) {
    char name[32];
    snprintf(name, sizeof name, " %.*s ", (int)strcspn(word, "="), word);
    return strstr(names, name) != NULL;
}

static ptxfix_status add(struct command_line *line, const char *text, enum ptxas_role role) {
    struct ptxas_argument *items = realloc(line->items, (line->count + 1) * sizeof *items);
    if (!items)
        return out_of_memory();
    line->items = items;
    items[line->count++] = (struct ptxas_argument){.text = text, .role = role};
    return PTXFIX_OK;
}

ptxfix_status add_pair(struct command_line *line, const char *option, const char *value,
                       enum ptxas_role role) {
    const ptxfix_status status = add(line, option, OTHER);
    return status == PTXFIX_OK ? add(line, value, role) : status;
}

static ptxfix_status add_string(struct command_line *line, const char *ptx) {
    /* No module: XLA learns the newest version from the complaint about ".version 99.99". */
    if (!strstr(ptx, ".target"))
        return add_pair(line, "-ias", ptx, QUESTION);
    const ptxfix_status status = add(line, "application ptx input", INPUT); /* as ptxas calls it */
    if (status == PTXFIX_OK)
        line->items[line->count - 1].string = ptx;
    return status;
}

/* Of any other path, ptxas itself says what is wrong. */
static bool is_readable(const char *path) {
    struct stat file;
    return access(path, R_OK) == 0 && stat(path, &file) == 0 && !S_ISDIR(file.st_mode);
}

static ptxfix_status open_options_file(struct command_line *line, const char *path) {
    return is_readable(path) ? words_open_file(&line->words, path)
                             : add_pair(line, "-optf", path, QUESTION);
}

/* "a,b": the file that is opened last is read first. */
static ptxfix_status open_options_files(struct command_line *line, char *paths) {
    for (char *comma = strrchr(paths, ','); comma; comma = strrchr(paths, ',')) {
        *comma = '\0';
        const ptxfix_status status = open_options_file(line, comma + 1);
        if (status != PTXFIX_OK)
            return status;
    }
    return open_options_file(line, paths);
}

static enum ptxas_role role_of(const char *word) {
    if (word[0] == '-' ? !word[1] : is_readable(word))
        return INPUT;
    if (is_among(word, " -V --version "))
        return VERSION;
    if (is_among(word, " -arch --gpu-name "))
        return ARCHITECTURE;
    return is_among(word, " -h --help -version-ls --list-version ") ? QUESTION : OTHER;
}

static ptxfix_status read_argument(struct command_line *line, const char *word) {
    const bool is_output = is_among(word, " -o --output-file ");
    const bool is_string = is_among(word, " -ias --input-as-string ");
    const bool is_options = is_among(word, " -optf --options-file ");
    const char *equals = strchr(word, '=');
    if (!is_output && !is_string && !is_options && (equals || !is_among(word, VALUED)))
        return add(line, word, role_of(word));
    const char *value = equals ? equals + 1 : NULL;
    ptxfix_status status = value ? PTXFIX_OK : words_next(&line->words, EXPAND_NONE, &value);
    if (status != PTXFIX_OK || !value)
        return worse(status, add(line, word, QUESTION)); /* ptxas will ask for the value */
    if (is_output)
        return add_pair(line, "-o", value, OUTPUT);
    if (is_string)
        return add_string(line, value);
    if (is_options)
        return open_options_files(line, (char *)value);
    return add_pair(line, word, value, role_of(word) == ARCHITECTURE ? ARCHITECTURE : OTHER);
}

ptxfix_status command_line_read(struct command_line *line, bool looks) {
    for (;;) {
        const char *word = NULL;
        ptxfix_status status = words_next(&line->words, EXPAND_NONE, &word);
        if (status == PTXFIX_OK && word)
            status = looks ? read_argument(line, word) : add(line, word, OTHER);
        if (status != PTXFIX_OK || !word)
            return status;
    }
}

/* As with nvcc, one -Xptxas may hold several options: "-O1,-v". */
ptxfix_status command_line_extend(struct command_line *line, char *options) {
    ptxfix_status status = PTXFIX_OK;
    for (const char *word; status == PTXFIX_OK && (word = strsep(&options, ",")) != NULL;)
        if (is_among(word, " -arch --gpu-name -o --output-file "))
            status = fail(PTXFIX_USAGE,
                          "PTXFIX_OPTIONS cannot give ptxas '%s': the compiler that "
                          "runs it chooses the architecture and the output",
                          word);
        else if (*word)
            status = add(line, word, OTHER);
    return status;
}

struct ptxas_argument *find_argument(const struct command_line *line, enum ptxas_role role) {
    for (size_t i = line->count; i-- > 0;)
        if (line->items[i].role == role)
            return &line->items[i];
    return NULL;
}

void command_line_free(struct command_line *line) {
    for (size_t i = 0; i < line->count; i++)
        line_map_free(&line->items[i].lines);
    free(line->items);
    words_free(&line->words);
}
