/* Turns the words of the command line into an invocation. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

static bool is(const char *word, const char *other) {
    return strcmp(word, other) == 0;
}

static ptxfix_status add_file(struct invocation *invocation, const char *path) {
    size_t count = invocation->file_count;
    bool full = (count & (count - 1)) == 0; /* the array doubles at each power of two */
    if (full) {
        const char **files = realloc(invocation->files, (count ? 2 * count : 1) * sizeof *files);
        if (!files)
            return out_of_memory();
        invocation->files = files;
    }
    invocation->files[invocation->file_count++] = path;
    return PTXFIX_OK;
}

static ptxfix_status apply(struct invocation *invocation, const char *name, const char *value) {
    if (is(name, "output"))
        invocation->output = value;
    else if (is(name, "in-place"))
        invocation->in_place = true;
    else if (is(name, "help"))
        invocation->help = true;
    else if (is(name, "version"))
        invocation->version = true;
    else {
        invocation->diff |= is(name, "diff");
        invocation->has_pattern |= is(name, "pattern");
        invocation->json |= is(name, "json");
        return ptxfix_options_set(invocation->options, name, value, invocation->report);
    }
    return PTXFIX_OK;
}

/* Matches "--name", "--name=VALUE" and "-jVALUE". */
static const struct flag *match(const struct command *command, const char *word,
                                const char **value) {
    size_t length = strcspn(word, "=");
    const struct flag *flag = flag_find(word, length, command->bit);
    *value = word[length] ? word + length + 1 : NULL;
    if (flag)
        return flag;
    flag = flag_find(word, 2, command->bit);
    *value = word + 2;
    /* "-json" and "-output" are slips, not values. */
    return flag && flag->value && !flag_is_named(word + 1, length - 1) ? flag : NULL;
}

/* Whether the word after an option is the next option, so that a value was forgotten. */
static bool is_no_value(const struct command *command, const struct flag *flag, const char *word) {
    return !is(flag_name(flag), "Xptxas") && flag_find(word, strcspn(word, "="), command->bit);
}

ptxfix_status parse_option(struct words *words, struct invocation *invocation, const char *word) {
    const char *value = NULL;
    const struct flag *flag = match(invocation->command, word, &value);
    if (!flag)
        return reject_option(invocation->command, word);
    if (value && !flag->value)
        return fail(PTXFIX_USAGE, "%s takes no value", flag->spelling);
    if (flag->value && !value) {
        ptxfix_status status = words_next(words, EXPAND_NONE, &value);
        if (status != PTXFIX_OK)
            return status;
        if (value && is_no_value(invocation->command, flag, value))
            value = NULL;
    }
    if (flag->value && (!value || !*value))
        return fail(PTXFIX_USAGE, "%s needs a value: %s %s", flag->spelling, flag->spelling,
                    flag->value);
    const ptxfix_status status = apply(invocation, flag_name(flag), value);
    return status == PTXFIX_OK && value && is(flag_name(flag), "save")
               ? named_files_add(invocation, strchr(value, '=') + 1)
               : status;
}

static ptxfix_status parse_command(struct words *words, struct invocation *invocation) {
    const char *word = NULL;
    ptxfix_status status = words_next(words, EXPAND_ALL, &word);
    if (status == PTXFIX_OK && word && (is(word, "help") || is(word, "--help") || is(word, "-h"))) {
        invocation->help = true;
        status = words_next(words, EXPAND_ALL, &word);
    }
    if (status != PTXFIX_OK || !word)
        return status;
    for (const struct command *const *command = commands; *command; command++)
        if (is(word, (*command)->name))
            invocation->command = *command;
    invocation->version = is(word, "--version");
    return invocation->command || invocation->version ? PTXFIX_OK : reject_command(word);
}

static ptxfix_status validate(const struct invocation *invocation) {
    const struct command *command = invocation->command;
    if (invocation->file_count == 0) {
        fail(PTXFIX_USAGE,
             command->bit == EXEC ? "no program to run" : "no input file (- is standard input)");
        note("usage: ptxfix %s %s", command->name, command->operands);
        return PTXFIX_USAGE;
    }
    if (invocation->file_count > 1 && !command->takes_many_files)
        return fail(PTXFIX_USAGE, "'%s' takes one file, but was given '%s' and '%s'", command->name,
                    invocation->files[0], invocation->files[1]);
    return command->validate ? command->validate(invocation) : PTXFIX_OK;
}

static enum expand_mode expansion_of(const struct invocation *invocation) {
    const bool awaits_pattern =
        invocation->command->bit == GREP && !invocation->has_pattern && !invocation->file_count;
    return awaits_pattern ? EXPAND_ALL_BUT_PATTERNS : EXPAND_ALL;
}

ptxfix_status parse_arguments(struct words *words, struct invocation *invocation) {
    ptxfix_status status = parse_command(words, invocation);
    bool only_files = false;
    while (status == PTXFIX_OK && invocation->command && !invocation->help &&
           !invocation->version) {
        const char *word = NULL;
        status = words_next(words, only_files ? EXPAND_NONE : expansion_of(invocation), &word);
        if (status != PTXFIX_OK)
            break;
        if (!word) {
            status = validate(invocation);
            return status == PTXFIX_OK ? named_files_protect(invocation, words) : status;
        }
        if (only_files || word[0] != '-' || is(word, "-"))
            status = add_file(invocation, word);
        else if (is(word, "--"))
            only_files = true;
        else
            status = parse_option(words, invocation, word);
        /* The words after a program are its own. */
        only_files |= invocation->command->bit == EXEC && invocation->file_count > 0;
    }
    return status;
}
