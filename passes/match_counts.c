#include "passes/match_counts.h"

#include "base/options/options.h"
#include "lexer/lexer.h"

#include <inttypes.h>

struct match_counts {
    struct table keys;
    VECTOR(struct match_count *) list;
    uint64_t rule_matches; /* only in a saved copy */
};

struct match_count *match_count_add(struct job *job, const char *key, uint64_t count) {
    struct pass_context *context = pass_context(job);
    if (options_get(job->options, OPTION_IF_PRESENT))
        return NULL;
    if (!context->match_counts)
        context->match_counts = NEW(job->arena, struct match_counts);
    struct match_counts *match_counts = context->match_counts;
    uint32_t *index = table_slot(job->arena, &match_counts->keys, text_of(key));
    if (*index == NO_INDEX) {
        *index = match_counts->list.count;
        VECTOR_PUSH(job->arena, &match_counts->list, NEW(job->arena, struct match_count));
    }
    struct match_count *counter = match_counts->list.items[*index];
    counter->key = key;
    counter->count += count;
    return counter->count ? NULL : counter;
}

void match_count_offer_place(struct job *job, struct match_count *counter, uint32_t score,
                             struct place place, const char *remark) {
    if (score <= counter->note_score)
        return;
    struct builder line = {.arena = job->arena};
    lexer_one_line(&line, place.source, place.span);
    counter->note_score = score;
    counter->note = text_format(job->arena, "%s: %s:%u: %s", remark, place.source->name,
                                job_line_number(job, place), builder_text(&line).data);
}

const struct match_count *match_count_at(struct job *job, uint32_t index) {
    const struct match_counts *counts = pass_context(job)->match_counts;
    return counts && index < counts->list.count ? counts->list.items[index] : NULL;
}

static void validate_count(struct job *job) {
    struct pass_context *context = pass_context(job);
    const struct option *count = options_get(job->options, OPTION_COUNT_MATCHES);
    const bool has_rules =
        options_get(job->options, OPTION_REPLACE) || options_get(job->options, OPTION_RULES);
    if (!has_rules && (count || options_get(job->options, OPTION_IN)))
        report_usage(job, NOWHERE, "--%s needs --replace or --rules", count ? "count" : "in");
    else if (count && count->numbers[0] != context->rule_matches)
        report_error(job, NOWHERE, "count",
                     "the rules match %" PRIu64 " time%s, and --count asks for %" PRIu64,
                     context->rule_matches, context->rule_matches == 1 ? "" : "s",
                     count->numbers[0]);
}

void match_counts_report(struct job *job) {
    struct pass_context *context = pass_context(job);
    const struct option *count = options_get(job->options, OPTION_COUNT_MATCHES);
    if (job_failed(job) || context->defers_match_counts)
        return;
    for (uint32_t i = 0; context->match_counts && i < context->match_counts->list.count; i++) {
        const struct match_count *counter = context->match_counts->list.items[i];
        /* `--count 0` asks for just that. */
        if (counter->count || (count && count->numbers[0] == 0 && counter->place.source))
            continue;
        report_error(job, counter->place, counter->code, "%s", counter->message);
        if (counter->note)
            report_note(job, NOWHERE, "%s", counter->note);
    }
    validate_count(job);
    context->match_counts = NULL;
    context->rule_matches = 0;
}

const struct match_counts *match_counts_save(struct job *job, struct arena *arena) {
    struct pass_context *context = pass_context(job);
    struct match_counts *saved = NEW(arena, struct match_counts);
    const struct source *source = NULL, *copy = NULL; /* the rules of one file share it */
    saved->rule_matches = context->rule_matches;
    for (uint32_t i = 0; context->match_counts && i < context->match_counts->list.count; i++) {
        struct match_count *counter =
            arena_copy(arena, context->match_counts->list.items[i], 1, sizeof *counter);
        if (counter->place.source && counter->place.source != source) {
            source = counter->place.source;
            const char *text = text_copy(arena, (struct text){source->text, source->size});
            copy = source_new(arena, string_copy(arena, source->name),
                              (struct text){text, source->size});
        }
        counter->place.source = counter->place.source ? copy : NULL;
        counter->key = string_copy(arena, counter->key);
        counter->message = string_copy(arena, counter->message);
        counter->note = string_copy(arena, counter->note);
        VECTOR_PUSH(arena, &saved->list, counter);
    }
    return saved;
}

void match_counts_merge(struct job *job, const struct match_counts *saved) {
    pass_context(job)->rule_matches += saved->rule_matches;
    for (uint32_t i = 0; i < saved->list.count; i++) {
        const struct match_count *part = saved->list.items[i];
        struct match_count *counter = match_count_add(job, part->key, part->count);
        if (counter && (!counter->message || part->note_score > counter->note_score))
            *counter = *part;
    }
}
