/* The pass --lower: reads the rules, runs their chain, and reports what came of it. */
#include "parser/parser.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"
#include "passes/rules/rules.h"

struct header_choice lowering_goal(struct job *job, const struct module *module) {
    struct header_choice header = header_of(job, module);
    const struct option *target = options_get(job->options, OPTION_TARGET);
    const uint32_t version = header_option(job, OPTION_PTX_VERSION);
    const uint32_t limit = release_version(header.release);
    if (target)
        header.target = header_target_option(job);
    if (version || limit)
        header.version = version ? version : limit;
    else if (header.version < version_newest())
        header.version = version_newest();
    return header;
}

/* "sm_120a" if that has the instruction which the header lacks; else NULL. */
static const char *variant_with(struct arena *arena, struct header_choice header,
                                const struct obstacle *obstacle) {
    header.target.suffix = 'a';
    return header.target.sm >= FIRST_SM_WITH_CLUSTERS &&
                   !lacking_feature(header, obstacle->function, obstacle->statement).name.size
               ? target_name(arena, header.target)
               : NULL;
}

/* One error for each reason, so that a thousand of one kind hide no other. Without a reason, one
 * for each opcode. */
static void report_obstacles(struct job *job, const struct rules *rules, uint32_t own_count,
                             const struct aim *aim, const struct lowering *lowering) {
    struct table seen = {0};
    for (uint32_t i = 0; i < lowering->obstacles.count; i++) {
        const struct obstacle *obstacle = &lowering->obstacles.items[i];
        const struct header_choice header =
            lacking_header(aim, obstacle->function, obstacle->statement);
        struct feature feature = lacking_feature(header, obstacle->function, obstacle->statement);
        const char *variant = variant_with(job->arena, header, obstacle);
        const char *reason =
            variant ? text_format(job->arena, "that GPU has it under --target %s", variant)
                    : obstacle->reason;
        const bool shows_rule =
            obstacle->rule < own_count ||
            (obstacle->rule != NO_INDEX && options_get(job->options, OPTION_EXPLAIN));
        const char *key = text_format(job->arena, "%u %s", shows_rule ? obstacle->rule : NO_INDEX,
                                      reason ? reason : text_copy(job->arena, feature.name));
        uint32_t *slot = table_slot(job->arena, &seen, text_of(key));
        if (*slot != NO_INDEX)
            continue;
        *slot = 0;
        report_error(job, place_in(obstacle->function->body.module, feature.span), "lower",
                     "%s, and cannot be lowered",
                     header_lack(job->arena, (feature_vector){&feature, 1, 1}, header));
        report_note(job, NOWHERE, "%s",
                    reason ? reason : "there is no rule for it; --rules FILE can give one");
        if (shows_rule)
            report_note(job, rules_place(rules, obstacle->rule), "refused by this rule");
    }
}

/* The rules that were used count as matched, and say what they have to. */
static void report_rounds(struct job *job, struct rules *rules, uint32_t own_count,
                          const struct lowering *lowering) {
    for (uint32_t i = 0; i < lowering->rounds.count; i++) {
        const struct round *round = &lowering->rounds.items[i];
        for (uint32_t j = 0; j < round->matches.count; j++) {
            const struct rule_match *match = &round->matches.items[j];
            const struct statement *statement = match->statement;
            if (match->rule < own_count)
                replace_count_rule(job, match->rule, 1);
            if (pass_explain(job, round->module, statement->span, "'%s' is lowered",
                             statement->opcode->spelling.data))
                report_note(job, rules_place(rules, match->rule), "by this rule");
            rules_show_note(rules, place_in(round->module, statement->span), match->note);
        }
    }
}

const struct module *lower_parse_edits(struct job *job, const struct module *module,
                                       struct editor *editor) {
    if (job_failed(job))
        return NULL;
    return editor_has_edits(editor) ? parse_source(job, job->arena, emit_source(editor, job->arena))
                                    : module;
}

const struct module *lower_module(struct job *job, const struct module *module,
                                  struct editor *editor, struct aim aim) {
    if (!aim_find(&aim, module, aim_lacks))
        return module;
    struct rules *rules = replace_read_rules(job);
    if (!rules)
        return NULL;
    const uint32_t own_count = rules_count(rules);
    rules_bring_back(rules);
    module = aim_load(job, job->arena, module, aim);
    aim_validate(job, module, &aim);
    struct editor *simplified = editor_new(job->arena, module);
    lower_simplify_operands(job, module, simplified, &aim);
    lower_prepare_wide_products(module, simplified, &aim);
    const struct place cause = place_in(module, aim.cause);
    module = lower_parse_edits(job, module, simplified);
    const uint32_t weight = job_failed(job) ? 0 : lower_arrival_weight(job, module, &aim);
    if (!job_failed(job))
        module = lower_prepare_copies(job, module, &aim);
    if (!job_failed(job) && weight) {
        module = lower_scale_mbarriers(job, module, weight);
        aim.family = NULL;
    }
    if (job_failed(job))
        return NULL;
    const struct lowering lowering = lower_instructions(job, rules, own_count, module, aim);
    if (job_failed(job))
        return NULL;
    report_obstacles(job, rules, own_count, &aim, &lowering);
    if (!job_failed(job) && aim.family)
        rules_show_note(rules, cause, text_of(aim.family->reason));
    if (!job_failed(job))
        report_rounds(job, rules, own_count, &lowering);
    /* The last round found nothing to do, so its editor is empty. */
    const struct round *last = &lowering.rounds.items[lowering.rounds.count - 1];
    editor_take_over(editor, last->editor);
    return last->module;
}

static bool is_in_lacking_instruction(const struct module *module, struct header_choice header,
                                      struct span span) {
    const struct function *function = module_function_at(module, span.start);
    const struct statement *statement =
        function ? body_statement_at(&function->body, span.start) : NULL;
    return statement && statement->kind == STATEMENT_INSTRUCTION &&
           lacking_feature(header, function, statement).name.size;
}

/* Directives too, so that one run shows all that is in the way. */
static void validate_rest(struct job *job, const struct module *module,
                          struct header_choice header) {
    header.target.version = 0;
    const header_fault_vector faults =
        header_faults(job->arena, module, module_features(job, module), header);
    for (uint32_t i = 0; i < faults.count; i++) {
        const struct header_fault *fault = &faults.items[i];
        if (fault->blame != BLAME_TARGET || is_in_lacking_instruction(module, header, fault->span))
            continue;
        report_error(job, place_in(module, fault->span), "lower", "%s, and cannot be lowered",
                     fault->message);
    }
}

void pass_lower(struct job *job, const struct module *module, struct editor *editor) {
    const struct header_choice header = lowering_goal(job, module);
    module = lower_module(job, module, editor, aim_for(module, header));
    if (module)
        validate_rest(job, module, header);
}
