/* Matches the rules' opcodes once for each opcode of the module, not for each instruction. */
#include "passes/rules/application.h"

static void add_if_fitting(struct matcher *matcher, struct candidates *candidates, uint32_t index,
                           const struct opcode *arranged) {
    const struct rule *rule = &matcher->application->rules->list.items[index];
    struct expansion expansion = expansion_new(matcher, NULL);
    struct value frame[LIMIT_RULE_CAPTURES] = {0};
    struct candidate candidate = {.rule = index, .match = {arranged, 0}};
    expansion.opcode = candidates->opcode;
    expansion.arena = expansion.out.arena = matcher->own;
    const bool fits = match_opcode(&expansion, rule, &candidate.match, frame) &&
                      (!rule->condition || rule->condition_reads_operands ||
                       evaluate_condition(&expansion, rule->condition, frame));
    if (!fits && !expansion.fault)
        return;
    candidate.frame = arena_copy(matcher->own, frame, rule->slot_count, sizeof *frame);
    candidate.fault = expansion.fault;
    candidate.problem = expansion.problem;
    VECTOR_PUSH(matcher->own, &candidates->list, candidate);
}

static struct candidates *collect(struct matcher *matcher, const struct opcode *opcode) {
    const struct rules *rules = matcher->application->rules;
    struct candidates *candidates = NEW(matcher->own, struct candidates);
    const struct opcode *arranged = NULL;
    candidates->opcode = opcode;
    for (uint32_t i = 0; i < rules->list.count; i++) {
        const struct rule *rule = &rules->list.items[i];
        if (rule->subject >= SUBJECT_KERNEL ||
            (rule->name && rule->name->a && !word_is_among(opcode->name, rule->name->a)))
            continue;
        if (!arranged)
            arranged = opcode_in_table_order(matcher->own, opcode);
        add_if_fitting(matcher, candidates, i, arranged);
    }
    return candidates;
}

struct candidates *find_candidates(struct matcher *matcher, const struct opcode *opcode) {
    uint32_t *index = table_slot(matcher->own, &matcher->known, opcode->spelling);
    if (*index == NO_INDEX) {
        *index = matcher->opcodes.count;
        VECTOR_PUSH(matcher->own, &matcher->opcodes, collect(matcher, opcode));
    }
    return matcher->opcodes.items[*index];
}
