/* --replace and --rules, with --in and --count. */
#include "passes/rules/rules.h"

#include "base/decode.h"
#include "parser/load.h"
#include "passes/lower/lower.h"
#include "passes/match_counts.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

#include <string.h>

/* The search for a near miss reads the whole module, so only the first rules get one. */
#define MOST_NEAR_MISSES 8

/* In the order in which they were given, since the first rule that matches wins. */
static bool read_rules(struct job *job, struct rules *rules) {
    const struct option_list texts = options_all(job->options, OPTION_REPLACE);
    const struct option_list files = options_all(job->options, OPTION_RULES);
    for (uint32_t t = 0, f = 0; t < texts.count || f < files.count;) {
        const bool is_text = f == files.count ||
                             (t < texts.count && texts.items[t].position < files.items[f].position);
        const struct source *source =
            is_text ? source_new(job->arena, "--replace", text_of(texts.items[t++].text))
                    : decode_file(job, job->arena, files.items[f++].text);
        const uint32_t before = rules_count(rules);
        if (!source || !rules_read(rules, source))
            return false;
        if (is_text && rules_count(rules) == before && !strchr(source->text, ';')) {
            report_usage(job, NOWHERE, "--replace takes 'PATTERN => REPLACEMENT'");
            return false;
        }
    }
    if (texts.count + files.count && rules_count(rules) == 0)
        report_error(job, NOWHERE, "rule", "there is no rule in what --rules and --replace give");
    return !job_failed(job);
}

struct rules *replace_read_rules(struct job *job) {
    struct rules *rules = rules_new(job);
    if (options_get(job->options, OPTION_LOWER) && !lower_read_rules(job, rules))
        return NULL;
    rules_set_aside(rules);
    return read_rules(job, rules) ? rules : NULL;
}

struct opcode_filter replace_filter(struct job *job) {
    const struct option_list texts = options_all(job->options, OPTION_REPLACE);
    const struct option_list patterns = options_all(job->options, OPTION_PATTERN);
    struct job *silent = arena_copy(job->arena, &(struct job){.arena = job->arena}, 1, sizeof *job);
    struct rules *rules = rules_new(silent);
    for (uint32_t i = 0; i < texts.count; i++)
        rules_read(rules, source_new(job->arena, "", text_of(texts.items[i].text)));
    for (uint32_t i = 0; i < patterns.count; i++)
        rules_read_pattern(rules, source_new(job->arena, "", text_of(patterns.items[i].text)));
    return job_failed(silent) ? ONLY_OUTLINES : (struct opcode_filter){rules_name_opcode, rules};
}

struct match_count *replace_count_rule(struct job *job, uint32_t rule, uint32_t count) {
    pass_context(job)->rule_matches += count;
    return match_count_add(job, text_format(job->arena, "rule %u", rule), count);
}

static void count_rules(struct job *job, const struct module *module, struct rules *rules,
                        struct rule_request request) {
    for (uint32_t i = 0, misses = 0; i < rules_count(rules); i++) {
        struct match_count *counter = replace_count_rule(job, i, request.counts[i]);
        if (!counter)
            continue;
        counter->place = rules_place(rules, i);
        counter->code = "rule";
        counter->message = "this rule matches nothing";
        module = module_load(job, job->arena, module);
        const struct near_miss miss = misses++ < MOST_NEAR_MISSES
                                          ? rules_nearest_miss(rules, i, module, request)
                                          : (struct near_miss){0};
        if (miss.statement)
            match_count_offer_place(
                job, counter, miss.score, place_in(module, miss.statement->span),
                text_format(job->arena, "this comes nearest, but %s", miss.reason));
    }
}

void pass_replace(struct job *job, const struct module *module, struct editor *editor) {
    struct rules *rules = replace_read_rules(job);
    if (!rules)
        return;
    const struct rule_request request = {
        .functions = functions_chosen(job, module),
        .counts = NEW_ARRAY(job->arena, uint32_t, rules_count(rules)),
        .keeps_to_header = !options_get(job->options, OPTION_TARGET) &&
                           !options_get(job->options, OPTION_LOWER) &&
                           !options_get(job->options, OPTION_PTX_VERSION)};
    rules_apply(rules, module, editor, request);
    if (!job_failed(job))
        count_rules(job, module, rules, request);
}
