#include "base/options/options.h"

#include "base/decode.h"
#include "base/options/rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum syntax {
    SYNTAX_FLAG,
    SYNTAX_TEXT,
    SYNTAX_CHOICE,
    SYNTAX_NUMBER,
    SYNTAX_REAL,
    SYNTAX_DIMENSIONS,
    SYNTAX_VERSION,
    SYNTAX_PAIR,
    SYNTAX_COUNTS,
    SYNTAX_ADDRESS,
    SYNTAX_ADDRESSES,
};

static const struct option_row {
    const char *spelling;
    enum option_group group;
    uint32_t commands;
    enum syntax syntax;
    const char *form;
} rows[] = {
#define OPTION(id, spelling, group, commands, syntax, value, form, help)                           \
    {spelling, GROUP_##group, commands, SYNTAX_##syntax, form},
#define SHORT(...)
#include "base/options/options.def"
};

struct option_list options_all(const ptxfix_options *options, enum option_id id) {
    return options ? (struct option_list){options->given[id].items, options->given[id].count}
                   : (struct option_list){0};
}

const struct option *options_get(const ptxfix_options *options, enum option_id id) {
    const struct option_list list = options_all(options, id);
    return list.count ? &list.items[list.count - 1] : NULL;
}

const char *option_name(enum option_id id) {
    return rows[id].spelling + strspn(rows[id].spelling, "-");
}

bool option_needs_ptx(enum option_id id) {
    return (rows[id].group == GROUP_PASSES || rows[id].group == GROUP_ASSEMBLER) &&
           !(rows[id].commands & BIND);
}

bool options_ask_for_passes(const ptxfix_options *options) {
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if ((rows[id].group == GROUP_PASSES || id == OPTION_FORMAT) && options_get(options, id))
            return true;
    return false;
}

struct job_settings options_settings(const ptxfix_options *options) {
    const struct option *jobs = options_get(options, OPTION_JOBS);
    return (struct job_settings){options, jobs ? (uint32_t)jobs->numbers[0] : 0,
                                 options_get(options, OPTION_WERROR) != NULL,
                                 options ? options->progress : (struct progress_display){0}};
}

ptxfix_options *options_copy(struct job *job, const ptxfix_options *options,
                             enum option_id except) {
    ptxfix_options *copy = NEW(job->arena, ptxfix_options);
    copy->arena = job->arena;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_list list = options_all(options, id);
        for (uint32_t i = 0; id != except && i < list.count; i++) {
            struct option option = list.items[i];
            option.spelling = NULL;
            VECTOR_PUSH(job->arena, &copy->given[id], option);
        }
    }
    return copy;
}

static bool read_numbers(const char *text, char separator, uint64_t least, struct option *option) {
    option->numbers[1] = option->numbers[2] = 1;
    for (; option->count < COUNT_OF(option->numbers); text++) {
        const char *end = strchrnul(text, separator);
        uint64_t *number = &option->numbers[option->count++];
        if (!text_to_u64((struct text){text, (size_t)(end - text)}, number) || *number < least ||
            *number > UINT32_MAX)
            return false;
        if (!*end)
            return true;
        text = end;
    }
    return false;
}

static bool read_choice(const char *form, struct option *option) {
    for (const char *end;; form = end + 1, option->numbers[0]++) {
        end = strchrnul(form, '|');
        if (text_is((struct text){form, (size_t)(end - form)}, option->text))
            return true;
        if (!*end)
            return false;
    }
}

static bool read_real(struct option *option) {
    return text_to_double(option->text, &option->real) && isfinite(option->real) &&
           option->real >= 0;
}

static bool read_pair(struct arena *arena, struct option *option) {
    const char *equals = strchr(option->text, '=');
    if (!equals || equals == option->text || !equals[1])
        return false;
    option->name = text_copy(arena, (struct text){option->text, (size_t)(equals - option->text)});
    option->value = equals + 1;
    return true;
}

/* Splits NAME+OFFSET, which only a pointer may have. */
static bool read_symbol(enum option_id id, const char *symbol, struct text *name,
                        uint64_t *offset) {
    const char *plus = strchrnul(symbol, '+');
    *name = (struct text){symbol, (size_t)(plus - symbol)};
    *offset = 0;
    return name->size &&
           (!*plus || (id == OPTION_POINTER && text_to_u64(text_of(plus + 1), offset)));
}

static bool read_address(struct arena *arena, enum option_id id, struct option *option) {
    struct text name;
    if (!read_pair(arena, option) || !read_symbol(id, option->name, &name, &option->offset))
        return false;
    option->name = text_copy(arena, name);
    option->late = strcmp(option->value, "late") == 0;
    return option->late || text_to_u64(text_of(option->value), &option->numbers[0]);
}

static bool read_value(struct arena *arena, enum option_id id, struct option *option) {
    switch (rows[id].syntax) {
    case SYNTAX_FLAG:
        return true;
    case SYNTAX_CHOICE:
        return read_choice(rows[id].form, option);
    case SYNTAX_NUMBER:
        return read_numbers(option->text, ',', 0, option) && option->count == 1;
    case SYNTAX_REAL:
        return read_real(option);
    case SYNTAX_DIMENSIONS:
        return read_numbers(option->text, ',', 1, option);
    case SYNTAX_VERSION:
        return read_numbers(option->text, '.', 0, option) && option->count == 2;
    case SYNTAX_PAIR:
        return read_pair(arena, option);
    case SYNTAX_COUNTS:
        return read_pair(arena, option) && read_numbers(option->value, ',', 1, option);
    case SYNTAX_ADDRESS:
        return read_address(arena, id, option);
    default:
        return option->text[0] != '\0';
    }
}

static bool add_value(ptxfix_options *options, enum option_id id, const char *value) {
    struct option option = {.text = text_copy(options->arena, text_of(value)),
                            .position = options->given_count++};
    if (!read_value(options->arena, id, &option))
        return false;
    VECTOR_PUSH(options->arena, &options->given[id], option);
    return true;
}

/* Lines of NAME=ADDRESS or NAME ADDRESS, with blanks and # comments. */
static void add_address_file(struct job *job, ptxfix_options *options, const char *path) {
    const struct source *source = decode_file(job, job->arena, path);
    if (!source)
        return;
    const uint32_t before = options->given[OPTION_ADDRESS].count;
    for (uint32_t start = 0, end; start < source->size; start = end + 1) {
        const char *name = source->text + start + strspn(source->text + start, " \t");
        const size_t name_size = strcspn(name, " \t\n=#");
        const char *value = name + name_size + strspn(name + name_size, " \t=");
        const size_t value_size = strcspn(value, " \t\n#");
        const char *rest = value + value_size + strspn(value + value_size, " \t");
        const char *line_end = memchr(rest, '\n', (size_t)(source->text + source->size - rest));
        end = line_end ? (uint32_t)(line_end - source->text) : source->size;
        const bool is_whole = *rest == '#' || rest == source->text + end;
        if (is_whole && (value + value_size == name ||
                         add_value(options, OPTION_ADDRESS,
                                   text_format(job->arena, "%.*s=%.*s", (int)name_size, name,
                                               (int)value_size, value))))
            continue;
        report_usage(job, (struct place){source, {start, end}}, "expected %s",
                     rows[OPTION_ADDRESS].form);
    }
    if (!job_failed(job) && options->given[OPTION_ADDRESS].count == before)
        report_usage(job, place_of_file(source), "there is no NAME=0xADDRESS in this file");
    if (job_failed(job))
        options->given[OPTION_ADDRESS].count = before;
}

enum option_id option_named(struct job *job, const char *name) {
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (strcmp(option_name(id), name) == 0)
            return id;
    struct nearest nearest = {.wanted = text_of(name)};
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        nearest_offer(&nearest, text_of(option_name(id)));
    report_usage(job, NOWHERE, "unknown option '%s'", name);
    report_nearest(job, &nearest);
    return OPTION_COUNT;
}

/* --arg and --bind are left out, as saving over an argument's own file keeps a simulation's state.
 */
static void note_file(ptxfix_options *options, enum option_id id, const char *value) {
    const char *expected = id == OPTION_EXPECT ? strstr(value, "=@") : NULL;
    if (expected || id == OPTION_PTXAS || strcmp(rows[id].form, "FILE") == 0)
        VECTOR_PUSH(
            options->arena, &options->files,
            (struct option_file){id, string_copy(options->arena, expected ? expected + 2 : value)});
}

/* "-" stands for the file that `stream` is open on. */
static bool is_regular_file(const char *path, int stream, struct stat *identity) {
    return (strcmp(path, "-") == 0 ? fstat(stream, identity) : stat(path, identity)) == 0 &&
           S_ISREG(identity->st_mode);
}

bool options_allow_output(struct job *job, const char *path) {
    struct stat output, input;
    for (uint32_t i = 0; job->options && i < job->options->files.count; i++) {
        const struct option_file file = job->options->files.items[i];
        if (is_regular_file(path, STDOUT_FILENO, &output) &&
            is_regular_file(file.path, STDIN_FILENO, &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino) {
            report_usage(job, NOWHERE,
                         "this would overwrite '%s', which %s reads; name another file", path,
                         rows[file.id].spelling);
            return false;
        }
    }
    return true;
}

void options_add(struct job *job, ptxfix_options *options, const char *name, const char *value) {
    const enum option_id id = option_named(job, name);
    if (id == OPTION_COUNT)
        return;
    const struct option_row *row = &rows[id];
    if (row->syntax == SYNTAX_FLAG && value)
        report_usage(job, NOWHERE, "--%s takes no value", name);
    else if (row->syntax != SYNTAX_FLAG && !value)
        report_usage(job, NOWHERE, "--%s needs a value: %s", name, row->form);
    else if (row->syntax == SYNTAX_ADDRESSES)
        add_address_file(job, options, value);
    else if (!add_value(options, id, value ? value : ""))
        report_usage(job, NOWHERE, "--%s takes %s, not '%s'", name, row->form, value);
    if (value && !job_failed(job))
        note_file(options, id, value);
}

/* Respells in place, so that a program can rebind for ever without growing its options. */
static void set_address(struct arena *arena, struct option *option, uint64_t address) {
    const size_t size = strlen(option->name) + sizeof "+18446744073709551615=0x0123456789abcdef";
    if (!option->spelling)
        option->spelling = arena_alloc(arena, size, 1);
    if (option->offset)
        (void)snprintf(option->spelling, size, "%s+%" PRIu64 "=0x%" PRIx64, option->name,
                       option->offset, address);
    else
        (void)snprintf(option->spelling, size, "%s=0x%" PRIx64, option->name, address);
    option->text = option->spelling;
    option->value = strrchr(option->text, '=') + 1;
    option->numbers[0] = address;
    option->late = false;
}

void options_put_address(struct job *job, ptxfix_options *options, enum option_id id,
                         const char *symbol, uint64_t address) {
    struct text name;
    uint64_t offset;
    if (rows[id].syntax != SYNTAX_ADDRESS) {
        report_usage(job, NOWHERE, "--%s takes no address", option_name(id));
        return;
    }
    if (!read_symbol(id, symbol, &name, &offset)) {
        report_usage(job, NOWHERE, "'%s' is no name for --%s", symbol, option_name(id));
        return;
    }
    bool found = false;
    for (uint32_t i = 0; i < options->given[id].count; i++) {
        struct option *option = &options->given[id].items[i];
        if (option->offset == offset && text_is(name, option->name)) {
            set_address(options->arena, option, address);
            found = true;
        }
    }
    if (found)
        return;
    struct option option = {.name = text_copy(options->arena, name), .offset = offset};
    set_address(options->arena, &option, address);
    VECTOR_PUSH(options->arena, &options->given[id], option);
}
