/* The options as the command spells them. The library checks their values. */
#include "cli.h"

#include <string.h>

const struct flag flags[] = {
#define OPTION(id, spelling, group, commands, syntax, value, form, help)                           \
    {spelling, spelling, value, commands, GROUP_##group, help},
#define SHORT(spelling, long_spelling, value, commands, help)                                      \
    {spelling, long_spelling, value, commands, GROUP_GENERAL, help},
#include "base/options/options.def"
    {0},
};

const char *flag_name(const struct flag *flag) {
    return flag->long_spelling + strspn(flag->long_spelling, "-");
}

const struct flag *flag_find(const char *word, size_t length, unsigned among) {
    for (const struct flag *flag = flags; flag->spelling; flag++)
        if ((flag->commands & among) && strlen(flag->spelling) == length &&
            memcmp(flag->spelling, word, length) == 0)
            return flag;
    return NULL;
}

bool flag_is_named(const char *name, size_t length) {
    for (const struct flag *flag = flags; flag->spelling; flag++)
        if (strlen(flag_name(flag)) == length && memcmp(flag_name(flag), name, length) == 0)
            return true;
    return false;
}
