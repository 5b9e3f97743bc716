/* Finds the modules, the output and the questions among the arguments of ptxas. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILES " -o --output-file -ias --input-as-string -optf --options-file "
/* Other options whose value may be the next word, which is then no input, whatever files exist. */
#define VALUED                                                                                     \
    " -arch --gpu-name -e --entry --opt-level -Ofc --Ofast-compile -m --machine -fmad --fmad"      \
    " -maxrregcount --maxrregcount -maxntid --maxntid -minnctapersm --minnctapersm -sanitize"      \
    " --sanitize -split-compile --split-compile -dlcm --def-load-cache -dscm --def-store-cache "

struct command_line command_line;

bool is_among(const char *word, const char *names) {
    char name[32];
    snprintf(name, sizeof name, " %.*s ", (int)strcspn(word, "="), word);
    return strstr(names, name) != NULL;
}

static struct ptxas_argument *add(const char *text, enum ptxas_role role) {
    struct command_line *line = &command_line;
    line->items = allocated(realloc(line->items, (line->count + 1) * sizeof *line->items));
    line->items[line->count] = (struct ptxas_argument){.text = text, .role = role};
    return &line->items[line->count++];
}

void add_pair(const char *option, const char *value, enum ptxas_role role) {
    add(option, OTHER);
    add(value, role);
}

/* Of any other path, ptxas itself says what is wrong. */
static bool is_readable(const char *path) {
    struct stat file;
    return access(path, R_OK) == 0 && stat(path, &file) == 0 && !S_ISDIR(file.st_mode);
}

/* "a,b": the file that is opened last is read first. */
static void open_options_files(char *paths) {
    for (char *comma = paths; comma;) {
        comma = strrchr(paths, ',');
        const char *path = comma ? comma + 1 : paths;
        if (comma)
            *comma = '\0';
        if (is_readable(path))
            require(words_open_file(&command_line.words, path));
        else
            add_pair("-optf", path, QUESTION);
    }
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

static void read_value(const char *option, const char *value) {
    if (is_among(option, " -o --output-file "))
        add_pair("-o", value, OUTPUT);
    else if (is_among(option, " -optf --options-file "))
        open_options_files((char *)value);
    else if (!is_among(option, " -ias --input-as-string "))
        add_pair(option, value, role_of(option) == ARCHITECTURE ? ARCHITECTURE : OTHER);
    else if (strstr(value, ".target"))
        add("application ptx input", INPUT)->string = value; /* as ptxas calls it */
    else /* XLA learns the newest version from the complaint about ".version 99.99". */
        add_pair("-ias", value, QUESTION);
}

static bool read_word(const char **word) {
    require(words_next(&command_line.words, EXPAND_NONE, word));
    return *word != NULL;
}

void command_line_read(char **arguments) {
    command_line.words = (struct words){arguments, settings.invocation.report, .is_plain = true};
    const char *word = NULL;
    while (read_word(&word)) {
        const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
        if (!settings.is_set)
            add(word, OTHER);
        else if (!is_among(word, FILES) && (equals || !is_among(word, VALUED)))
            add(word, role_of(word));
        else if (value || read_word(&value))
            read_value(word, value);
        else
            add(word, QUESTION); /* ptxas will ask for the value */
    }
}

/* As with nvcc, one -Xptxas may hold several options: "-O1,-v". */
void command_line_extend(void) {
    char *rest = settings.ptxas_options;
    for (const char *word; (word = strsep(&rest, ",")) != NULL;)
        if (is_among(word, " -arch --gpu-name -o --output-file "))
            require(fail(PTXFIX_USAGE,
                         "PTXFIX_OPTIONS cannot give ptxas '%s': the compiler that "
                         "runs it chooses the architecture and the output",
                         word));
        else if (*word)
            add(word, OTHER);
}

struct ptxas_argument *find_argument(enum ptxas_role role) {
    for (size_t i = command_line.count; i-- > 0;)
        if (command_line.items[i].role == role)
            return &command_line.items[i];
    return NULL;
}
