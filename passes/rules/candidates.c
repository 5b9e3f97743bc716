/* Matches the rules' opcodes once for each opcode of the module, not for each instruction. If many
 * rules share an opcode, an instruction meets only those whose names and integers it has. */
#include "passes/rules/application.h"

#include <stdlib.h>

#define FEW_CANDIDATES 8

static void add_if_fitting(struct matcher *matcher, struct candidates *candidates, uint32_t index,
                           const struct opcode *arranged) {
    const struct rule *rule = &matcher->application->rules->list.items[index];
    struct expansion expansion = expansion_new(matcher, NULL);
    struct rule_value frame[LIMIT_RULE_CAPTURES] = {0};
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
    candidate.is_over_limit = expansion.is_over_limit;
    VECTOR_PUSH(matcher->own, &candidates->list, candidate);
}

static struct text name_key(struct text name) {
    return text_split(&name, '.');
}

/* Only the low bits, on which -1 and 0xffff agree in every type of the opcode. No name has a NUL.
 */
static struct text integer_key(const struct opcode *opcode, uint64_t bits, char key[3]) {
    key[0] = '\0';
    key[1] = (char)bits;
    key[2] = (char)(bits >> 8);
    for (uint32_t i = 0; i < MOST_TYPES; i++)
        if (opcode->types[i] && type_bits(opcode->types[i]) <= 8)
            key[2] = '\0';
    return (struct text){key, 3};
}

/* The last name or integer that every match must have. An offset of 0 need not be written. */
static const struct rule_node *find_literal(const struct rule_node *pattern, bool is_nested) {
    const struct rule_node *literal = NULL;
    for (; pattern && !pattern->is_optional; pattern = pattern->next) {
        const struct rule_node *inner = find_literal(pattern->a, true);
        if (pattern->kind == PATTERN_NAME ||
            (pattern->kind == PATTERN_CONSTANT && pattern->operation == OPERAND_INTEGER &&
             (pattern->number || !is_nested)))
            inner = pattern;
        literal = inner ? inner : literal;
    }
    return literal;
}

static void index_candidates(struct matcher *matcher, struct candidates *candidates) {
    const struct rule *rules = matcher->application->rules->list.items;
    candidates->next_by_key = no_indices(matcher->own, candidates->list.count);
    for (uint32_t i = 0; i < candidates->list.count; i++) {
        const struct rule_node *literal =
            find_literal(rules[candidates->list.items[i].rule].operands, false);
        VECTOR_PUSH(matcher->own, &candidates->all, i);
        if (!literal) {
            VECTOR_PUSH(matcher->own, &candidates->unkeyed, i);
            continue;
        }
        const struct text key = literal->kind == PATTERN_NAME
                                    ? name_key(literal->text)
                                    : integer_key(candidates->opcode, (uint64_t)literal->number,
                                                  NEW_ARRAY(matcher->own, char, 3));
        uint32_t *first = table_slot(matcher->own, &candidates->first_by_key, key);
        candidates->next_by_key[i] = *first;
        *first = i;
    }
}

static int by_value(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

index_vector candidates_narrow(struct matcher *matcher, const struct candidates *candidates,
                               const struct statement *statement) {
    const struct body *body = &matcher->function->body;
    index_vector *found = &matcher->narrowed;
    if (candidates->all.count - candidates->unkeyed.count <= FEW_CANDIDATES)
        return candidates->all;
    found->count = 0;
    for (int i = -statement->nested_count; i < (int)statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        char room[3];
        /* These can hold an integer in another form. */
        if (operand->kind == OPERAND_F32 || operand->kind == OPERAND_F64 ||
            operand->kind == OPERAND_ELEMENT || found->count > candidates->all.count ||
            (operand->kind == OPERAND_VECTOR && statement_is(statement, OP_MOV)))
            return candidates->all;
        if (operand_is_compound(operand))
            continue;
        const struct text key =
            operand->kind == OPERAND_INTEGER
                ? integer_key(statement->opcode, operand_constant(body, operand), room)
                : name_key(module_text(body->module, operand_name_span(body, operand)));
        for (uint32_t at = table_get(&candidates->first_by_key, key); at != NO_INDEX;
             at = candidates->next_by_key[at])
            VECTOR_PUSH(matcher->own, found, at);
    }
    if (found->count == 0)
        return candidates->unkeyed;
    for (uint32_t i = 0; i < candidates->unkeyed.count; i++)
        VECTOR_PUSH(matcher->own, found, candidates->unkeyed.items[i]);
    qsort(found->items, found->count, sizeof *found->items, by_value);
    return *found;
}

static struct candidates *collect(struct matcher *matcher, const struct opcode *opcode) {
    const struct rules *rules = matcher->application->rules;
    struct candidates *candidates = NEW(matcher->own, struct candidates);
    const struct opcode *arranged = NULL;
    candidates->opcode = opcode;
    for (uint32_t i = 0; i < rules->list.count; i++) {
        const struct rule *rule = &rules->list.items[i];
        if (rule->subject >= SUBJECT_KERNEL ||
            (rule->name && rule->name->a && !match_word(opcode->name, rule->name->a)))
            continue;
        if (!arranged)
            arranged = opcode_in_table_order(matcher->own, opcode);
        add_if_fitting(matcher, candidates, i, arranged);
    }
    index_candidates(matcher, candidates);
    return candidates;
}

struct candidates *candidates_find(struct matcher *matcher, const struct opcode *opcode) {
    uint32_t *index = table_slot(matcher->own, &matcher->known, opcode->spelling);
    if (*index == NO_INDEX) {
        *index = matcher->opcodes.count;
        VECTOR_PUSH(matcher->own, &matcher->opcodes, collect(matcher, opcode));
    }
    return matcher->opcodes.items[*index];
}
