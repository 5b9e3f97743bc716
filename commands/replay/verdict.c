/* Results are judged buffer by buffer, so that noise in one does not excuse an error in another. */
#include "commands/replay/replay.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Up to this share of the largest result, the unpatched kernel's error is taken for rounding. If
 * that error may vary, the patched kernel may be NOISE_MARGIN times as far off. */
#define ROUNDING_SHARE (1.0 / 32)
#define NOISE_MARGIN 4

/* Part of a region, from one pointer among the parameters to the next. */
struct buffer {
    const struct replay_case *given;
    uint32_t region, word; /* `word` is that of the pointer, or NO_INDEX */
    size_t offset, size;
    enum type type;
};

struct difference {
    uint64_t mismatches;
    double error; /* the largest; -1 if all values are equal */
    size_t index;
    double share; /* of the largest result: 0 within the tolerance, and infinite for integers */
};

static struct buffer buffer_at(const struct replay_case *given, uint32_t region, size_t offset) {
    const struct record_extent extent = given->launch.regions[region].extent;
    struct buffer buffer = {given, region, NO_INDEX, offset, extent.size - offset, TYPE_NONE};
    for (uint32_t i = 0; i < given->launch.head.parameter_bytes / RECORD_WORD; i++) {
        const uint64_t distance = record_word(given->launch.parameters + (size_t)i * RECORD_WORD) -
                                  (extent.address + offset);
        buffer.size = distance > 0 && distance < buffer.size ? distance : buffer.size;
        if (distance == 0 && (buffer.word == NO_INDEX || given->usage.stored[i + 1])) {
            buffer.word = i;
            buffer.type = usage_merge_types(buffer.type, given->usage.stored[i + 1]);
        }
    }
    buffer.type = buffer.type ? buffer.type : given->usage.stored[0];
    if (!buffer.type || type_size(buffer.type) > buffer.size)
        buffer.type = TYPE_B8;
    buffer.size -= buffer.size % type_size(buffer.type);
    return buffer;
}

static const char *values_in(struct buffer buffer, const struct attempt *attempt) {
    return attempt->results[buffer.region] + buffer.offset;
}

static struct difference compare(struct buffer buffer, const char *found, const char *wanted) {
    const enum type type = buffer.type;
    const char *before = buffer.given->launch.regions[buffer.region].before + buffer.offset;
    const bool is_float = type_class(type) == CLASS_FLOAT;
    const size_t count = memcmp(found, wanted, buffer.size) ? buffer.size / type_size(type) : 0;
    struct difference difference = {.error = -1};
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t ours = element_load(type, found, i), theirs = element_load(type, wanted, i);
        if (ours == theirs && theirs == element_load(type, before, i))
            continue;
        const double value = is_float ? element_real(type, theirs) : (double)theirs;
        largest = is_float && isfinite(value) ? fmax(largest, fabs(value)) : largest;
        if (element_agrees(type, ours, theirs, NULL))
            continue;
        const double error = fabs((is_float ? element_real(type, ours) : (double)ours) - value);
        difference.mismatches += !element_agrees(type, ours, theirs, buffer.given->tolerance);
        if (!(error <= difference.error)) {
            difference.error = isnan(error) ? INFINITY : error;
            difference.index = i;
        }
    }
    if (difference.mismatches)
        difference.share = largest > 0 ? difference.error / largest : INFINITY;
    return difference;
}

static const char *describe(struct arena *arena, struct buffer buffer, const char *found,
                            size_t index) {
    const struct record_region *region = &buffer.given->launch.regions[buffer.region];
    const struct layout layout = buffer.given->layout;
    const uint64_t offset = (uint64_t)buffer.word * RECORD_WORD;
    struct builder out = {.arena = arena};
    for (uint32_t i = 0; i < layout.count; i++)
        if (offset - layout.parameters[i].offset < layout.parameters[i].size)
            builder_printf(&out,
                           layout.parameters[i].is_aggregate ? "argument %" PRIu32 "+%" PRIu64
                                                             : "argument %" PRIu32,
                           i, offset - layout.parameters[i].offset);
    if (out.size == 0 && *region->variable)
        builder_printable(&out, text_of(region->variable));
    else if (out.size == 0)
        builder_printf(&out, "0x%" PRIx64, region->extent.address + buffer.offset);
    builder_printf(&out, ", %s %zu: got ", element_type_name(buffer.type), index);
    element_print(&out, buffer.type, element_load(buffer.type, found, index));
    builder_puts(&out, ", recorded ");
    element_print(&out, buffer.type,
                  element_load(buffer.type, region->after + buffer.offset, index));
    return builder_text(&out).data;
}

/* The buffer differs from the record by `share`. The unpatched kernel shows what is to blame. */
static struct finding assign_blame(struct buffer buffer, const char *recorded, double share,
                                   const struct attempt *attempts, uint32_t count) {
    const bool is_touched = buffer.given->is_touched;
    const char *first = values_in(buffer, &attempts[count > 1]);
    bool is_steady = !buffer.given->usage.has_atomics;
    double noise = 0;
    for (uint32_t i = is_touched; i < count; i++) {
        noise = fmax(noise, compare(buffer, values_in(buffer, &attempts[i]), recorded).share);
        is_steady &= memcmp(values_in(buffer, &attempts[i]), first, buffer.size) == 0;
    }
    enum verdict verdict = VERDICT_DIFFERS;
    if (count == 1 || noise == 0)
        return (struct finding){verdict, .blames_passes = count > 1};
    if (is_touched && !compare(buffer, values_in(buffer, attempts), first).mismatches)
        verdict = attempts->has_results ? VERDICT_SAME : VERDICT_UNKNOWN;
    else if (noise > ROUNDING_SHARE && !is_steady)
        verdict = VERDICT_UNKNOWN;
    else if (noise <= ROUNDING_SHARE && share <= NOISE_MARGIN * noise && !(is_touched && is_steady))
        verdict = VERDICT_CLOSE;
    return (struct finding){.verdict = verdict};
}

struct finding verdict_find(struct arena *arena, const struct replay_case *given,
                            const struct attempt *attempts, uint32_t count) {
    struct finding worst = {.verdict = attempts->has_results ? VERDICT_EQUAL : VERDICT_IDLE};
    for (uint32_t i = 0; i < given->launch.head.region_count; i++)
        for (size_t offset = 0; offset < given->launch.regions[i].extent.size;) {
            const struct buffer buffer = buffer_at(given, i, offset);
            const char *found = values_in(buffer, attempts);
            const char *recorded = given->launch.regions[i].after + offset;
            const struct difference difference = compare(buffer, found, recorded);
            offset += buffer.size;
            struct finding finding =
                difference.mismatches
                    ? assign_blame(buffer, recorded, difference.share, attempts, count)
                    : (struct finding){.verdict = VERDICT_EQUAL};
            finding.error = difference.error;
            if (difference.error < 0 || (worst.place && !verdict_is_worse(finding, worst)))
                continue;
            worst = finding;
            worst.place = describe(arena, buffer, found, difference.index);
            worst.may_be_rounding = difference.share < ROUNDING_SHARE;
        }
    return worst;
}
