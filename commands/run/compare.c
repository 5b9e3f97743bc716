#include "commands/run/compare.h"

#include "base/options/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 5 };

void compare_report_vacuous(struct job *job, struct place place, const char *code,
                            const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_vformat(job->arena, format, arguments);
    va_end(arguments);
    if (options_get(job->options, OPTION_ALLOW_VACUOUS)) {
        report_warning(job, place, code, "%s", message);
        return;
    }
    report_error(job, place, code, "%s", message);
    report_note(job, NOWHERE, "if that is what you mean to test, add --allow-vacuous");
}

static const char *value_at(struct arena *arena, enum type type, const char *elements,
                            size_t index) {
    struct builder value = {.arena = arena};
    element_print(&value, type, element_load(type, elements, index));
    return builder_text(&value).data;
}

/* "index 3: got 1, expected 2" */
static const char *describe(struct arena *arena, const struct comparison *comparison,
                            size_t index) {
    return text_format(arena, "index %zu: got %s, %s%s %s", index,
                       value_at(arena, comparison->type, comparison->found, index),
                       comparison->other ? comparison->other : "expected",
                       comparison->other ? " gives" : "",
                       value_at(arena, comparison->type, comparison->wanted, index));
}

static bool is_identical(const struct comparison *comparison, const char *other) {
    return memcmp(comparison->found, other, comparison->count * type_size(comparison->type)) == 0;
}

bool compare_values(struct job *job, const struct comparison *comparison) {
    if (is_identical(comparison, comparison->wanted))
        return true;
    const enum type type = comparison->type;
    size_t shown[MOST_SHOWN];
    size_t differing = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        if (element_agrees(type, element_load(type, comparison->found, i),
                           element_load(type, comparison->wanted, i), comparison->tolerance))
            continue;
        if (differing < MOST_SHOWN)
            shown[differing] = i;
        differing++;
    }
    if (differing == 0)
        return true;

    report_error(job, NOWHERE, "mismatch", "%s: %zu of %zu values %s from %s", comparison->label,
                 differing, comparison->count, differing == 1 ? "differs" : "differ",
                 comparison->other ? comparison->other : "--expect");
    for (size_t i = 0; i < differing && i < MOST_SHOWN; i++)
        report_note(job, NOWHERE, "%s", describe(job->arena, comparison, shown[i]));
    if (!comparison->tolerance && type_class(type) == CLASS_FLOAT)
        report_note(job, NOWHERE,
                    "floats must match bit for bit unless --tolerance, --rtol or --atol is given");
    return false;
}

enum evidence compare_evidence(const struct comparison *comparison) {
    if (is_identical(comparison, comparison->before))
        return EVIDENCE_UNCHANGED;
    const enum type type = comparison->type;
    /* A kernel that zeroes some values and leaves later ones alone, as a ReLU in place does, has
     * made a choice, so its zeros count as evidence. */
    bool has_zeroed = false, has_spared = false;
    for (size_t i = 0; i < comparison->count; i++) {
        const uint64_t bits = element_load(type, comparison->found, i);
        const double value =
            type_class(type) == CLASS_FLOAT ? element_real(type, bits) : (double)bits;
        if (isnan(value))
            continue;
        if (bits == element_load(type, comparison->before, i))
            has_spared |= has_zeroed && value != 0;
        else if (value != 0 || has_spared)
            return EVIDENCE_SOME;
        else
            has_zeroed = true;
    }
    return EVIDENCE_BLANK;
}

struct largest {
    double error;
    size_t index;
};

static void offer(struct largest *largest, double error, size_t index) {
    if (error > largest->error)
        *largest = (struct largest){error, index};
}

const char *compare_largest_error(struct arena *arena, const struct comparison *comparison) {
    const enum type type = comparison->type;
    if (type_class(type) != CLASS_FLOAT)
        return NULL;
    struct largest absolute = {0}, relative = {0};
    const size_t count = is_identical(comparison, comparison->wanted) ? 0 : comparison->count;
    for (size_t i = 0; i < count; i++) {
        const double found = element_real(type, element_load(type, comparison->found, i));
        const double wanted = element_real(type, element_load(type, comparison->wanted, i));
        if (found == wanted || (isnan(found) && isnan(wanted)))
            continue;
        const bool is_finite = isfinite(found) && isfinite(wanted);
        const double error = is_finite ? fabs(found - wanted) : INFINITY;
        offer(&absolute, error, i);
        offer(&relative, is_finite && wanted != 0 ? error / fabs(wanted) : INFINITY, i);
    }
    if (absolute.error == 0)
        return "largest error 0";
    return text_format(arena, "largest error %.3g at %s; largest relative error %.3g at index %zu",
                       absolute.error, describe(arena, comparison, absolute.index), relative.error,
                       relative.index);
}

/* ---- What was printed ---- */

static int by_bytes(const void *left, const void *right) {
    const struct text *a = left, *b = right;
    const int order = memcmp(a->data, b->data, a->size < b->size ? a->size : b->size);
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

static text_vector sorted_lines(struct arena *arena, struct text text) {
    text_vector lines = {0};
    while (text.size > 0)
        VECTOR_PUSH(arena, &lines, text_split(&text, '\n'));
    if (lines.count > 0)
        qsort(lines.items, lines.count, sizeof *lines.items, by_bytes);
    return lines;
}

bool compare_output(struct job *job, struct text found, struct text wanted, const char *other) {
    const text_vector ours = sorted_lines(job->arena, found);
    const text_vector theirs = sorted_lines(job->arena, wanted);
    uint32_t i = 0;
    while (i < ours.count && i < theirs.count && text_equal(ours.items[i], theirs.items[i]))
        i++;
    if (i == ours.count && i == theirs.count)
        return true;
    report_error(job, NOWHERE, "mismatch", "what the kernel printed differs from %s", other);
    if (i == theirs.count || (i < ours.count && by_bytes(&ours.items[i], &theirs.items[i]) < 0))
        report_note(job, NOWHERE, "%s lacks the line '%.*s'", other, TEXT_ARGS(ours.items[i]));
    else
        report_note(job, NOWHERE, "%s also has the line '%.*s'", other, TEXT_ARGS(theirs.items[i]));
    return false;
}
