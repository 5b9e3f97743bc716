#include "api/run/compare.h"

#include "api/options/options.h"
#include "api/run/element.h"

#include <string.h>

enum { MOST_SHOWN = 5 };

static const char *value_at(struct job *job, enum type type, const char *elements, size_t index) {
    struct builder value = {.arena = job->arena};
    element_print(&value, type, element_load(type, elements, index));
    return builder_text(&value).data;
}

bool compare_buffer(struct job *job, const struct argument *buffer, const char *found,
                    struct text wanted, const char *other) {
    if (memcmp(found, wanted.data, wanted.size) == 0)
        return true;
    const struct option *tolerance = options_get(job->options, OPTION_TOLERANCE);
    const enum type type = buffer->type;
    const size_t count = wanted.size / type_size(type);
    size_t shown[MOST_SHOWN];
    size_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        if (element_agrees(type, element_load(type, found, i), element_load(type, wanted.data, i),
                           tolerance ? &tolerance->real : NULL))
            continue;
        if (differing < MOST_SHOWN)
            shown[differing] = i;
        differing++;
    }
    if (differing == 0)
        return true;

    report_error(job, NOWHERE, "mismatch", "%s: %zu of %zu values %s from %s", buffer->label,
                 differing, count, differing == 1 ? "differs" : "differ",
                 other ? other : "--expect");
    const char *says = other ? text_format(job->arena, "%s gives", other) : "expected";
    for (size_t i = 0; i < differing && i < MOST_SHOWN; i++)
        report_note(job, NOWHERE, "index %zu: got %s, %s %s", shown[i],
                    value_at(job, type, found, shown[i]), says,
                    value_at(job, type, wanted.data, shown[i]));
    if (!tolerance && type_class(type) == CLASS_FLOAT)
        report_note(job, NOWHERE, "floats must match bit for bit unless --tolerance is given");
    return false;
}
