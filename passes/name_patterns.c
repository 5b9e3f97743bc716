#include "passes/name_patterns.h"

#include "base/demangle.h"

#include <fnmatch.h>
#include <string.h>

#define MOST_NEAREST 4

bool name_is_glob(const char *wanted) {
    return strpbrk(wanted, "*?[") != NULL;
}

bool name_matches(struct arena *arena, const char *wanted, struct text name) {
    return name_is_glob(wanted) ? fnmatch(wanted, text_copy(arena, name), 0) == 0
                                : text_is(name, wanted);
}

static const char *without_spaces(struct arena *arena, struct text text) {
    char *copy = text_copy(arena, text), *out = copy;
    for (const char *in = copy; (*out = *in) != '\0'; in++)
        out += *in != ' ';
    return copy;
}

bool name_matches_demangled(struct arena *arena, const char *wanted, struct text name) {
    const char *plain = demangle(arena, name).data;
    plain = without_spaces(arena, text_of(plain + (strncmp(plain, "void ", 5) == 0 ? 5 : 0)));
    wanted = without_spaces(arena, text_of(wanted + (strncmp(wanted, "void ", 5) == 0 ? 5 : 0)));
    const size_t size = strlen(wanted);
    if (strncmp(plain, wanted, size) == 0 && size > 0 && strchr("<(", plain[size]))
        return true;
    /* In a list of parameters, '*' is a pointer and no wildcard. */
    return *plain && !strchr(wanted, '(') && name_matches(arena, wanted, text_of(plain));
}

const char *name_for_message(struct arena *arena, struct text name) {
    const struct text plain = demangle(arena, name);
    return text_format(arena, "'%.*s'%s%s%s", TEXT_ARGS(name), plain.size ? " (" : "", plain.data,
                       plain.size ? ")" : "");
}

/* The longest word: `softmax` of `*softmax*` or of `ops::softmax<half>`. */
static struct text longest_word(const char *wanted) {
    struct text longest = {wanted, 0};
    for (const char *at = wanted; *at && *at != '<' && *at != '(';) {
        const size_t size = strcspn(at, "*?[]:<(");
        longest = size >= longest.size ? (struct text){at, size} : longest;
        at += size ? size : 1;
    }
    return longest;
}

struct nearest name_nearest(const char *wanted, text_vector names, const struct table *skipped) {
    struct nearest nearest = {.wanted = longest_word(wanted)};
    for (uint32_t i = 0; i < names.count; i++)
        if (table_get(skipped, names.items[i]) == NO_INDEX)
            nearest_offer(&nearest, names.items[i]);
    return nearest;
}

void report_nearest_names(struct job *job, const char *wanted, text_vector names) {
    struct table listed = {0};
    while (listed.count < MOST_NEAREST && !job->muted) {
        const struct nearest nearest = name_nearest(wanted, names, &listed);
        if (!nearest.best.size)
            return;
        report_note(job, NOWHERE, "%s %s?", listed.count ? "or" : "did you mean",
                    name_for_message(job->arena, nearest.best));
        *table_slot(job->arena, &listed, nearest.best) = 0;
    }
}
