/* What to say about a command or an option that does not exist. */
#include "cli.h"

#include <string.h>

enum { LONGEST_NAME = 32 };

struct suggestion {
    const char *word;
    size_t length;
    const char *best;
    size_t cost;
};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t count_slips(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

static void offer(struct suggestion *suggestion, const char *name, const char *spelling) {
    size_t length = suggestion->length;
    if (length == 0 || length > LONGEST_NAME)
        return;
    size_t cost = count_slips(suggestion->word, length, name, least(strlen(name), LONGEST_NAME));
    bool near = cost <= (length + 1) / 3 || strncmp(name, suggestion->word, length) == 0;
    if (near && (!suggestion->best || cost < suggestion->cost)) {
        suggestion->best = spelling;
        suggestion->cost = cost;
    }
}

ptxfix_status reject_command(const char *word) {
    struct suggestion suggestion = {.word = word, .length = strlen(word)};
    for (const struct command *const *command = commands; *command; command++)
        offer(&suggestion, (*command)->name, (*command)->name);
    fail(PTXFIX_USAGE, "unknown command '%s'", word);
    if (suggestion.best)
        note("did you mean '%s'?", suggestion.best);
    else
        note("a command such as 'rewrite' or 'check' comes first; 'ptxfix --help' lists them");
    return PTXFIX_USAGE;
}

static const char *nearest_option(const struct command *command, const char *word) {
    word += strspn(word, "-");
    struct suggestion suggestion = {.word = word, .length = strcspn(word, "=")};
    for (const struct flag *flag = flags; flag->spelling; flag++)
        if (flag->commands & command->bit)
            offer(&suggestion, flag_name(flag), flag->spelling);
    return suggestion.best;
}

ptxfix_status reject_option(const struct command *command, const char *word) {
    size_t length = strcspn(word, "=");
    const struct command *const *owner = commands;
    while (*owner && !flag_find(word, length, (*owner)->bit))
        owner++;
    if (*owner)
        fail(PTXFIX_USAGE, "'%.*s' is an option of '%s', not of '%s'", (int)length, word,
             (*owner)->name, command->name);
    else
        fail(PTXFIX_USAGE, "unknown option '%.*s'", (int)length, word);

    const char *nearest = nearest_option(command, word);
    if (nearest)
        note("did you mean '%s'?", nearest);
    else
        note("'ptxfix %s --help' lists the options", command->name);
    return PTXFIX_USAGE;
}
