/* For a rule that matched nothing: the instruction that its writer most likely meant. */
#include "passes/rules/application.h"

/* How near an instruction comes; each is nearer than any count of common modifiers before it. */
enum {
    SIMILAR_NAME = 1 * 4 * LIMIT_MODIFIERS,
    SAME_NAME = 2 * 4 * LIMIT_MODIFIERS,
    MORE_MODIFIERS = 3 * 4 * LIMIT_MODIFIERS - 1,
    SAME_OPCODE = 3 * 4 * LIMIT_MODIFIERS,
    SAME_OPERANDS = 4 * 4 * LIMIT_MODIFIERS,
    WHOLE_MATCH,
};

static uint32_t score_opcode(struct expansion *expansion, const struct rule *rule,
                             struct rule_value *frame) {
    const struct opcode *opcode = expansion->opcode;
    struct opcode_match match = {opcode_in_table_order(expansion->arena, opcode), 0};
    if (match_opcode(expansion, rule, &match, frame))
        return SAME_OPCODE;
    struct rule without_operands = *rule;
    without_operands.has_operands = false;
    if (match_opcode(expansion, &without_operands, &match, frame))
        return MORE_MODIFIERS;
    uint32_t score = SAME_NAME;
    if (rule->name && rule->name->a && !match_word(opcode->name, rule->name->a)) {
        struct nearest nearest = {.wanted = rule->name->a->text};
        nearest_offer(&nearest, opcode->name);
        if (!nearest.best.size)
            return 0;
        score = SIMILAR_NAME;
    }
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const struct text word = {opcode->modifiers[i].data + 1, opcode->modifiers[i].size - 1};
        const struct rule_node *term = rule->terms;
        while (term && !match_word(word, term->a))
            term = term->next;
        score = term ? score + 2 : score - 1;
    }
    return rule->name || score > SAME_NAME - opcode->modifier_count ? score : 0;
}

static uint32_t score_operands(struct expansion *expansion, const struct rule *rule) {
    const struct statement *statement = expansion->statement;
    struct rule_value frame[LIMIT_RULE_CAPTURES] = {0};
    if (match_operands(expansion, rule, frame))
        return rule->condition ? SAME_OPERANDS : WHOLE_MATCH;
    uint32_t score = SAME_OPCODE, i = 0;
    for (const struct rule_node *pattern = rule->operands;
         pattern && i < statement->operand_count && i < LIMIT_MODIFIERS; pattern = pattern->next)
        score += match_operand(expansion, pattern, &statement->operands[i++], frame);
    return score;
}

static const char *reason(uint32_t score, bool is_chosen) {
    if (score == MORE_MODIFIERS)
        return "with operands, a pattern must name every modifier, or end its opcode in '.*'";
    return score < SAME_OPCODE     ? "its opcode differs"
           : score < SAME_OPERANDS ? "its operands differ"
           : !is_chosen            ? "it is outside the functions of --in"
           : score < WHOLE_MATCH   ? "it fails the condition, or an earlier rule takes it"
                                   : "an earlier rule takes it";
}

struct near_miss rules_nearest_miss(struct rules *rules, uint32_t index,
                                    const struct module *module, struct rule_request request) {
    const struct rule *rule = &rules->list.items[index];
    struct arena *arena = arena_child(rules->job->arena);
    struct application application = {.rules = rules, .module = module, .request = request};
    struct matcher *matcher = matcher_new(&application, arena, arena);
    struct table scores = {0};
    struct near_miss miss = {0};
    for (uint32_t i = 0; rule->subject == SUBJECT_INSTRUCTION && i < module->function_count; i++) {
        matcher->function = module->functions[i];
        for (uint32_t j = 0; j < matcher->function->body.statement_count; j++) {
            const struct statement *statement = &matcher->function->body.statements[j];
            if (statement->kind != STATEMENT_INSTRUCTION)
                continue;
            uint32_t *known = table_slot(arena, &scores, statement->opcode->spelling);
            if (*known != NO_INDEX && *known != SAME_OPCODE && *known <= miss.score)
                continue;
            struct expansion expansion = expansion_new(matcher, statement);
            if (*known == NO_INDEX)
                *known =
                    score_opcode(&expansion, rule, (struct rule_value[LIMIT_RULE_CAPTURES]){0});
            const uint32_t score =
                *known == SAME_OPCODE ? score_operands(&expansion, rule) : *known;
            if (score > miss.score)
                miss = (struct near_miss){
                    statement, reason(score, !request.functions || request.functions[i]), score};
        }
    }
    arena_free(arena);
    return miss;
}
