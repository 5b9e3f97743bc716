/* What happened in all of the program's processes, and the summary at the end. */
#include "base/demangle.h"
#include "commands/exec/exec.h"
#include "passes/match_counts.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { NAMES_SHOWN = 3, LONGEST_NAME = 100 };

/* A reply has these parts for each match count. */
enum { MATCH_KEY, MATCH_NUMBERS, MATCH_MESSAGE, MATCH_NOTE, MATCH_PARTS };

struct match_numbers {
    uint64_t count, note_score;
};

/* The kernels that ran unpatched for one reason. With no reason, those that ran patched. */
struct kernel_group {
    struct text reason;
    text_vector names;
};

struct summary {
    pthread_mutex_t lock;
    struct arena *arena;
    struct table seen; /* modules and events, since many processes report the same */
    uint32_t modules[OUTCOME_REFUSED + 1], failures;
    uint64_t rule_matches;
    text_vector matches;
    VECTOR(struct kernel_group) groups;
};

static void free_arena(void *arena) {
    arena_free(arena);
}

struct summary *summary_new(struct job *job) {
    struct summary *summary = NEW(job->arena, struct summary);
    *summary = (struct summary){.lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena_new()};
    if (!summary->arena)
        arena_fail(job->arena);
    arena_defer(job->arena, free_arena, summary->arena);
    return summary;
}

/* ---- While the program runs ---- */

static void unlock(void *lock) {
    pthread_mutex_unlock(lock);
}

static struct text keep(const struct summary *summary, struct text text) {
    return (struct text){text_copy(summary->arena, text), text.size};
}

/* Takes the lock. */
static bool is_new(struct job *job, struct summary *summary, struct text key) {
    pthread_mutex_lock(&summary->lock);
    arena_defer(job->arena, unlock, &summary->lock);
    arena_fail_through(summary->arena, job->arena);
    if (table_get(&summary->seen, key) != NO_INDEX)
        return false;
    *table_slot(summary->arena, &summary->seen, keep(summary, key)) = 0;
    return true;
}

void summary_save_matches(struct job *job, text_vector *parts) {
    const struct match_count *counter;
    for (uint32_t i = 0; (counter = match_count_at(job, i)) != NULL; i++) {
        struct match_numbers *numbers = NEW(job->arena, struct match_numbers);
        *numbers = (struct match_numbers){counter->count, counter->note_score};
        VECTOR_PUSH(job->arena, parts, text_of(counter->key));
        VECTOR_PUSH(job->arena, parts, BYTES_OF(*numbers));
        VECTOR_PUSH(job->arena, parts, text_of(counter->message ? counter->message : ""));
        VECTOR_PUSH(job->arena, parts, text_of(counter->note ? counter->note : ""));
    }
}

void summary_add_module(struct job *job, struct summary *summary, uint64_t identity,
                        const struct message *reply) {
    const struct load_reply *head = reply_head(reply);
    if (!is_new(job, summary, BYTES_OF(identity)))
        return;
    fputs(message_part(reply, REPLY_DIAGNOSTICS).data, stderr);
    summary->modules[head->outcome]++;
    summary->rule_matches += head->rule_matches;
    for (uint32_t i = REPLY_MATCHES; i < reply->count; i++)
        VECTOR_PUSH(summary->arena, &summary->matches, keep(summary, message_part(reply, i)));
}

static void add_kernel(struct summary *summary, struct text name, struct text reason) {
    uint32_t i = 0;
    while (i < summary->groups.count && !text_equal(summary->groups.items[i].reason, reason))
        i++;
    if (i == summary->groups.count)
        VECTOR_PUSH(summary->arena, &summary->groups,
                    (struct kernel_group){.reason = keep(summary, reason)});
    VECTOR_PUSH(summary->arena, &summary->groups.items[i].names, keep(summary, name));
}

void summary_add_event(struct job *job, struct summary *summary, const struct message *event) {
    if (!is_new(job, summary, message_bytes(event)))
        return;
    if (event->kind == MESSAGE_KERNEL) {
        add_kernel(summary, message_part(event, 0), message_part(event, 1));
        return;
    }
    struct builder shown = {.arena = job->arena};
    for (struct text rest = message_part(event, 0); rest.size; builder_puts(&shown, "\n"))
        builder_printable(&shown, text_split(&rest, '\n'));
    fputs(builder_text(&shown).data, stderr);
    summary->failures += event->kind == MESSAGE_FAILURE || job->warnings_fail;
}

/* ---- At the end ---- */

static const char *counted(struct job *job, uint64_t count, const char *noun) {
    return text_format(job->arena, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void note_kernels(struct job *job, text_vector names) {
    const uint32_t total = names.count;
    const bool explains = options_get(job->options, OPTION_EXPLAIN) != NULL;
    if (!explains && total > NAMES_SHOWN + 1)
        names.count = NAMES_SHOWN;
    for (uint32_t i = 0; i < names.count; i++) {
        struct text name = demangle(job->arena, names.items[i]);
        name = name.size ? name : names.items[i];
        const bool is_cut = !explains && name.size > LONGEST_NAME;
        report_note(job, NOWHERE, "%.*s%s", is_cut ? LONGEST_NAME : (int)name.size, name.data,
                    is_cut ? "..." : "");
    }
    if (names.count < total)
        report_note(job, NOWHERE, "and %" PRIu32 " more, which --explain lists",
                    total - names.count);
}

static void report_patches(struct job *job, const struct summary *summary) {
    const uint32_t *modules = summary->modules;
    const uint32_t with_ptx =
        modules[OUTCOME_PATCHED] + modules[OUTCOME_KEPT] + modules[OUTCOME_REFUSED];
    text_vector kernels = {0};
    for (uint32_t i = 0; i < summary->groups.count; i++)
        if (summary->groups.items[i].reason.size == 0)
            kernels = summary->groups.items[i].names;
    struct builder line = {.arena = job->arena};
    builder_printf(&line, "patched %" PRIu32 " of %s with PTX", modules[OUTCOME_PATCHED],
                   counted(job, with_ptx, "module"));
    if (summary->rule_matches)
        builder_printf(&line, ", in %s", counted(job, summary->rule_matches, "place"));
    if (modules[OUTCOME_PATCHED])
        builder_printf(&line, "; %s of those ran", counted(job, kernels.count, "kernel"));
    report_remark(job, NOWHERE, "exec", "%s",
                  with_ptx ? builder_text(&line).data : "no module was patched");
    note_kernels(job, kernels);
}

static void report_matches(struct job *job, const struct summary *summary) {
    for (uint32_t i = 0; i < summary->matches.count; i += MATCH_PARTS) {
        const struct text *parts = summary->matches.items + i;
        struct match_numbers numbers;
        memcpy(&numbers, parts[MATCH_NUMBERS].data, sizeof numbers);
        struct match_count *counter = match_count_add(job, parts[MATCH_KEY].data, numbers.count);
        if (counter && !counter->message) {
            counter->code = "no-match";
            counter->message = parts[MATCH_MESSAGE].data;
        }
        if (counter && numbers.note_score > counter->note_score) {
            counter->note_score = (uint32_t)numbers.note_score;
            counter->note = parts[MATCH_NOTE].data;
        }
    }
    pass_context(job)->rule_matches = summary->rule_matches;
    pass_context(job)->defers_match_counts = false;
    match_counts_report(job);
}

void summary_report(struct job *job, const struct summary *summary) {
    const uint32_t errors = summary->failures + summary->modules[OUTCOME_REFUSED];
    const char *lack = options_get(job->options, OPTION_RECORD) ? "unrecorded" : "unpatched";
    if (options_ask_for_passes(job->options) || summary->modules[OUTCOME_PATCHED])
        report_patches(job, summary);
    if (!summary->modules[OUTCOME_REFUSED])
        report_matches(job, summary);
    for (uint32_t i = 0; i < summary->groups.count; i++) {
        const struct kernel_group *group = &summary->groups.items[i];
        if (group->reason.size == 0)
            continue;
        report_warning(job, NOWHERE, lack, "%s ran %s: %s",
                       counted(job, group->names.count, "kernel"), lack, group->reason.data);
        note_kernels(job, group->names);
    }
    if (errors)
        report_error(job, NOWHERE, "exec", "the run failed with the %s above",
                     errors == 1 ? "error" : counted(job, errors, "error"));
}
