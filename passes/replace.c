/* --replace and --rules, with --in and --count. */
#include "passes/passes.h"
#include "passes/rules/rules.h"
#include "passes/symbols.h"
#include "passes/tally.h"
#include "support/decode.h"

#include <string.h>

/* Each takes a look at the whole module. */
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
    if (rules_count(rules) == 0 && !options_get(job->options, OPTION_IF_PRESENT))
        report_error(job, NOWHERE, "rule", "there is no rule in what --rules and --replace give");
    return !job_failed(job);
}

static void tally_rules(struct job *job, const struct module *module, struct rules *rules,
                        struct rule_request request, rule_match_vector matches) {
    uint32_t *counts = NEW_ARRAY(job->arena, uint32_t, rules_count(rules));
    for (uint32_t i = 0; i < matches.count; i++)
        counts[matches.items[i].rule]++;
    job->rule_matches += matches.count;
    for (uint32_t i = 0, misses = 0; i < rules_count(rules); i++) {
        struct tally *tally = tally_add(job, text_format(job->arena, "rule %u", i), counts[i]);
        if (!tally)
            continue;
        tally->place = rules_place(rules, i);
        tally->code = "rule";
        tally->message = "this rule matches nothing";
        const struct near_miss miss = misses++ < MOST_NEAR_MISSES
                                          ? rules_nearest_miss(rules, i, module, request)
                                          : (struct near_miss){0};
        if (miss.statement)
            tally_offer_place(job, tally, miss.score, place_in(module, miss.statement->span),
                              text_format(job->arena, "this comes nearest, but %s", miss.reason));
    }
}

void pass_replace(struct job *job, const struct module *module, struct editor *editor) {
    struct rules *rules = rules_new(job);
    if (!read_rules(job, rules))
        return;
    const struct rule_request request = {
        .functions = functions_chosen(job, module),
        .keeps_to_header = !options_get(job->options, OPTION_TARGET) &&
                           !options_get(job->options, OPTION_PTX_VERSION)};
    const rule_match_vector matches = rules_apply(rules, module, editor, request);
    if (!job_failed(job))
        tally_rules(job, module, rules, request, matches);
}
