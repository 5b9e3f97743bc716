#include "passes/match_counts.h"

#include "base/options/options.h"
#include "lexer/lexer.h"

#include <inttypes.h>

struct tallies {
    struct table keys;
    VECTOR(struct tally *) list;
    uint64_t rule_matches; /* only in a saved copy */
};

struct tally *tally_add(struct job *job, const char *key, uint64_t count) {
    if (options_get(job->options, OPTION_IF_PRESENT))
        return NULL;
    if (!job->tallies)
        job->tallies = NEW(job->arena, struct tallies);
    struct tallies *tallies = job->tallies;
    uint32_t *index = table_slot(job->arena, &tallies->keys, text_of(key));
    if (*index == NO_INDEX) {
        *index = tallies->list.count;
        VECTOR_PUSH(job->arena, &tallies->list, NEW(job->arena, struct tally));
    }
    struct tally *tally = tallies->list.items[*index];
    tally->key = key;
    tally->count += count;
    return tally->count ? NULL : tally;
}

void tally_offer_place(struct job *job, struct tally *tally, uint32_t score, struct place place,
                       const char *remark) {
    if (score <= tally->note_score)
        return;
    struct builder line = {.arena = job->arena};
    lexer_one_line(&line, place.source, place.span);
    tally->note_score = score;
    tally->note = text_format(job->arena, "%s: %s:%u: %s", remark, place.source->name,
                              job_line_number(job, place), builder_text(&line).data);
}

static void judge_count(struct job *job) {
    const struct option *count = options_get(job->options, OPTION_COUNT_MATCHES);
    const bool has_rules =
        options_get(job->options, OPTION_REPLACE) || options_get(job->options, OPTION_RULES);
    if (!has_rules && (count || options_get(job->options, OPTION_IN)))
        report_usage(job, NOWHERE, "--%s needs --replace or --rules", count ? "count" : "in");
    else if (count && count->numbers[0] != job->rule_matches)
        report_error(job, NOWHERE, "count",
                     "the rules match %" PRIu64 " time%s, and --count asks for %" PRIu64,
                     job->rule_matches, job->rule_matches == 1 ? "" : "s", count->numbers[0]);
}

void tallies_judge(struct job *job) {
    const struct option *count = options_get(job->options, OPTION_COUNT_MATCHES);
    if (job_failed(job) || job->defers_tallies)
        return;
    for (uint32_t i = 0; job->tallies && i < job->tallies->list.count; i++) {
        const struct tally *tally = job->tallies->list.items[i];
        /* `--count 0` asks for just that. */
        if (tally->count || (count && count->numbers[0] == 0 && tally->place.source))
            continue;
        report_error(job, tally->place, tally->code, "%s", tally->message);
        if (tally->note)
            report_note(job, NOWHERE, "%s", tally->note);
    }
    judge_count(job);
    job->tallies = NULL;
    job->rule_matches = 0;
}

const struct tallies *tallies_save(const struct job *job, struct arena *arena) {
    struct tallies *saved = NEW(arena, struct tallies);
    const struct source *source = NULL, *copy = NULL; /* the rules of one file share it */
    saved->rule_matches = job->rule_matches;
    for (uint32_t i = 0; job->tallies && i < job->tallies->list.count; i++) {
        struct tally *tally = arena_copy(arena, job->tallies->list.items[i], 1, sizeof *tally);
        if (tally->place.source && tally->place.source != source) {
            source = tally->place.source;
            const char *text = text_copy(arena, (struct text){source->text, source->size});
            copy = source_new(arena, string_copy(arena, source->name),
                              (struct text){text, source->size});
        }
        tally->place.source = tally->place.source ? copy : NULL;
        tally->key = string_copy(arena, tally->key);
        tally->message = string_copy(arena, tally->message);
        tally->note = string_copy(arena, tally->note);
        VECTOR_PUSH(arena, &saved->list, tally);
    }
    return saved;
}

void tallies_merge(struct job *job, const struct tallies *saved) {
    job->rule_matches += saved->rule_matches;
    for (uint32_t i = 0; i < saved->list.count; i++) {
        const struct tally *part = saved->list.items[i];
        struct tally *tally = tally_add(job, part->key, part->count);
        if (tally && (!tally->message || part->note_score > tally->note_score))
            *tally = *part;
    }
}
