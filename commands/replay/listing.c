#include "base/demangle.h"
#include "base/json.h"
#include "commands/replay/replay.h"

#include <inttypes.h>
#include <math.h>

enum { LONGEST_NAME = 100 };

const char *listing_name(struct arena *arena, const char *kernel) {
    const struct text plain = demangle(arena, text_of(kernel));
    const struct text name = plain.size ? plain : text_of(kernel);
    struct builder out = {.arena = arena};
    builder_printable(
        &out, (struct text){name.data, name.size < LONGEST_NAME ? name.size : LONGEST_NAME});
    builder_puts(&out, name.size > LONGEST_NAME ? "..." : "");
    return builder_text(&out).data;
}

/* ---- replay ---- */

static const struct {
    const char *word, *phrase;
} verdicts[] = {
    [VERDICT_UNTOUCHED] = {"untouched", "not touched by the passes"},
    [VERDICT_IDLE] = {"idle", "equal, but it changed no memory"},
    [VERDICT_EQUAL] = {"equal", "equal"},
    [VERDICT_SAME] = {"same", "equal to the unpatched kernel, but neither to the record"},
    [VERDICT_CLOSE] = {"close", "as close as the unpatched kernel comes"},
    [VERDICT_UNKNOWN] = {"unknown", "unknown, as the record cannot be repeated"},
    [VERDICT_DIFFERS] = {"differs", "DIFFERS"},
    [VERDICT_FAILED] = {"failed", "FAILED"},
};

static void print_result(struct builder *out, const struct kernel_result *result) {
    const uint32_t count = result->launches.count;
    builder_printf(out, "%s: %" PRIu32 " launch%s: %s", listing_name(out->arena, result->name),
                   count, count == 1 ? "" : "es", verdicts[result->worst.verdict].phrase);
    if (result->worst.place)
        builder_printf(out, "%s; largest error %.3g in launch %" PRIu32 " at %s",
                       result->worst.verdict == VERDICT_EQUAL ? " within the tolerance" : "",
                       result->worst.error, result->worst_launch, result->worst.place);
    if (result->microseconds > 0)
        builder_printf(out, "; %.1f us", result->microseconds / count);
    if (result->unpatched_microseconds > 0)
        builder_printf(out, ", unpatched %.1f us", result->unpatched_microseconds / count);
    builder_puts(out, "\n");
}

static void json_real(struct json *json, const char *key, double value, bool is_known) {
    json_literal(json, key,
                 is_known && isfinite(value) ? text_format(json->out->arena, "%.9g", value)
                                             : "null");
}

static void json_result(struct json *json, const struct kernel_result *result) {
    const uint32_t count = result->launches.count;
    json_break(json, 2);
    json_open(json, NULL, '{');
    json_string(json, "name", result->name);
    json_number(json, "launches", count);
    json_string(json, "result", verdicts[result->worst.verdict].word);
    json_real(json, "launch", result->worst_launch, result->worst_launch);
    json_real(json, "largest_error", result->worst.error, true);
    json_string(json, "place", result->worst.place);
    json_real(json, "microseconds", result->microseconds / count, result->microseconds > 0);
    json_real(json, "unpatched_microseconds", result->unpatched_microseconds / count,
              result->unpatched_microseconds > 0);
    json_close(json, '}');
}

static void json_finish(struct json *json) {
    json_break(json, 0);
    json_close(json, ']');
    json_close(json, '}');
    builder_puts(json->out, "\n");
}

void listing_of_results(struct job *job, const char *device, result_vector results,
                        struct builder *out) {
    if (!options_get(job->options, OPTION_JSON)) {
        builder_printf(out, "device: %s\n", device);
        for (uint32_t i = 0; i < results.count; i++)
            print_result(out, &results.items[i]);
        return;
    }
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(&json, "device", device);
    json_open(&json, "kernels", '[');
    for (uint32_t i = 0; i < results.count; i++)
        json_result(&json, &results.items[i]);
    json_finish(&json);
}

/* ---- info ---- */

static void list_launch(struct json *json, bool is_json, const struct record_launch *launch) {
    struct builder *out = json->out;
    const struct record_head *head = &launch->head;
    const uint32_t *const sizes[] = {head->grid, head->block};
    const char *shapes[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        shapes[i] = text_format(out->arena, "[%" PRIu32 ",%" PRIu32 ",%" PRIu32 "]", sizes[i][0],
                                sizes[i][1], sizes[i][2]);
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < head->region_count; i++)
        bytes += launch->regions[i].extent.size;
    if (!is_json) {
        builder_printf(out,
                       "%4" PRIu32 "  %s: grid %s, block %s, %" PRIu32 " shared bytes, %" PRIu64
                       " bytes of memory%s\n",
                       launch->number, listing_name(out->arena, launch->kernel), shapes[0],
                       shapes[1], head->shared_bytes, bytes,
                       head->flags & RECORD_UNFINISHED ? ", unfinished" : "");
        return;
    }
    json_break(json, 2);
    json_open(json, NULL, '{');
    json_number(json, "launch", launch->number);
    json_string(json, "kernel", launch->kernel);
    json_string(json, "device", launch->device);
    json_literal(json, "grid", shapes[0]);
    json_literal(json, "block", shapes[1]);
    json_number(json, "shared_bytes", head->shared_bytes);
    json_number(json, "memory_bytes", bytes);
    json_bool(json, "finished", !(head->flags & RECORD_UNFINISHED));
    json_close(json, '}');
}

void listing_of_record(struct job *job, const struct record *record, struct builder *out) {
    const bool is_json = options_get(job->options, OPTION_JSON) != NULL;
    struct json json = {.out = out};
    if (is_json) {
        json_open(&json, NULL, '{');
        json_number(&json, "format", RECORD_VERSION);
        json_open(&json, "launches", '[');
    } else {
        builder_printf(out, "record of format %" PRIu64 ", made on ", RECORD_VERSION);
        builder_printable(
            out, text_of(record->launches.count ? record->launches.items->device : "no device"));
        builder_puts(out, "\n");
    }
    for (uint32_t i = 0; i < record->launches.count; i++)
        list_launch(&json, is_json, &record->launches.items[i]);
    if (is_json)
        json_finish(&json);
}
