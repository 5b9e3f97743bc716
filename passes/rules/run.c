/* The run of instructions that an .each takes: the one that matched, and those of the same opcode
 * that follow it, with at most address arithmetic or loads of factors between them. Their code
 * takes the place of the last. */
#include "lexer/trivia.h"
#include "passes/rules/expansion.h"

static bool share_register(const struct operand *a, const struct operand *b) {
    for (uint32_t i = 0; operand_is_compound(a) && i < operand_count(a); i++)
        if (share_register(b, &operand_items(a)[i]))
            return true;
    return a->kind == OPERAND_REGISTER &&
           (operand_is_compound(b) ? share_register(b, a)
                                   : b->kind == OPERAND_REGISTER && a->value == b->value);
}

static bool is_same_operand(const struct expansion *expansion, const struct operand *a,
                            const struct operand *b) {
    return match_value(expansion, (struct rule_value){VALUE_OPERAND, .operand = a},
                       (struct rule_value){VALUE_OPERAND, .operand = b});
}

/* Whether the statement uses an earlier result, which ends the run: a rule may read all the sources
 * of a run before it writes any result. Two uses are allowed, so that a run can keep adding to one
 * sum. The whole result may be written again, and a last operand that is no address may read it. */
static bool depends_on_run(const struct expansion *expansion, const struct statement *statement) {
    for (uint32_t i = 0; i < expansion->run.count; i++) {
        const struct operand *result = statement_result(expansion->run.items[i].statement);
        for (uint32_t j = 0; result && j < statement->operand_count; j++) {
            const struct operand *operand = &statement->operands[j];
            const bool may_return =
                j == 0 ? is_same_operand(expansion, result, operand)
                       : j + 1 == statement->operand_count && operand->kind != OPERAND_ADDRESS;
            if (!may_return && share_register(result, operand))
                return true;
        }
    }
    return false;
}

/* Kernels often load each factor just before its first product, which would leave runs of one. */
static bool loads_factor(const struct opcode *opcode) {
    return opcode->mnemonic == OP_LDMATRIX ||
           (opcode->mnemonic == OP_WMMA && opcode_has(opcode, ".load"));
}

static bool is_arithmetic(const struct opcode *opcode) {
    const enum mnemonic name = opcode->mnemonic;
    return name == OP_MOV || name == OP_AND || name == OP_OR || name == OP_XOR || name == OP_SELP ||
           (name == OP_ADD && !opcode_has(opcode, ".cc"));
}

bool rules_run_passes(const struct opcode *opcode) {
    return is_arithmetic(opcode) || loads_factor(opcode);
}

/* Whether the run so far may be put off until after this statement. */
static bool can_pass(const struct expansion *expansion, const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION)
        return statement->kind == STATEMENT_LOC;
    /* Branches must stay in place. Two runs must not pass each other, or their code would overlap,
     * so only products pass loads, arithmetic passes only moves, and moves pass nothing. */
    const struct statement *first = expansion->run.items[0].statement;
    if (loads_factor(statement->opcode) && !statement_is(first, OP_MMA) &&
        !(statement_is(first, OP_WMMA) && opcode_has(first->opcode, ".mma")))
        return false;
    if (!rules_run_passes(statement->opcode) || statement_is(first, OP_MOV) ||
        (is_arithmetic(first->opcode) && !statement_is(statement, OP_MOV)) ||
        !(statement_result(first) || statement_is(first, OP_CP)))
        return false;
    for (uint32_t i = 0; i < expansion->run.count; i++) {
        const struct statement *member = expansion->run.items[i].statement;
        for (uint32_t j = 0; j < member->operand_count; j++) {
            for (uint32_t k = 0; k < statement->operand_count; k++) {
                const bool is_written = k == 0 || (j == 0 && statement_result(member));
                if (statement->guarded || statement->operands[k].kind == OPERAND_SPECIAL ||
                    (is_written && share_register(&member->operands[j], &statement->operands[k])))
                    return false;
            }
        }
    }
    return true;
}

/* Whether a product has the A or the B of one in the run. Going past a load pays only then, as
 * all the factors of a run need registers at once. */
static bool shares_factor(const struct expansion *expansion, const struct statement *product) {
    for (uint32_t i = 0; i < expansion->run.count; i++) {
        const struct statement *member = expansion->run.items[i].statement;
        for (uint32_t j = 1; j <= 2 && j < member->operand_count && j < product->operand_count; j++)
            if (is_same_operand(expansion, &member->operands[j], &product->operands[j]))
                return true;
    }
    return false;
}

bool expansion_meets_condition(struct expansion *expansion, const struct rule *rule,
                               const struct rule_value *captures) {
    expansion->is_in_condition = true;
    const bool is_met =
        !rule->condition || evaluate_condition(expansion, rule->condition, captures);
    expansion->is_in_condition = false;
    return is_met;
}

static bool join_run(struct expansion *expansion, const struct statement *statement) {
    const struct rule *rule = expansion->rule;
    struct rule_value *captures = arena_copy(expansion->arena, expansion->opcode_captures,
                                             rule->slot_count, sizeof *captures);
    const struct rule_request *request = expansion->request;
    const uint32_t index = (uint32_t)(rule - expansion->rules->list.items);
    expansion->statement = statement;
    if ((request->picks && !request->picks(request->context, expansion->function, statement)) ||
        (request->allows && !request->allows(request->context, statement, index)) ||
        depends_on_run(expansion, statement) || !match_operands(expansion, rule, captures) ||
        !(expansion->ignores_condition || expansion_meets_condition(expansion, rule, captures)))
        return false;
    VECTOR_PUSH(expansion->arena, &expansion->run, (struct run_member){statement, captures});
    return true;
}

void expansion_find_run(struct expansion *expansion) {
    const struct statement *first = expansion->statement;
    const struct body *body = &expansion->function->body;
    bool follows_load = false;
    join_run(expansion, first);
    /* The tests above know only of a result in the first operand, and tcgen05.ld.red has two. */
    const bool is_alone = first->guarded || first->opcode->effects & EFFECT_MORE_RESULTS;
    for (const struct statement *next = first + 1;
         !is_alone && next < body->statements + body->statement_count; next++) {
        /* An outline leaves instructions out, so only the text shows what lies between two. */
        if (expansion->run.count == LIMIT_RULE_RUN ||
            source_skip_trivia(expansion->module->source, next[-1].span.end) != next->span.start)
            break;
        const bool is_alike = next->kind == STATEMENT_INSTRUCTION && !next->guarded &&
                              text_equal(next->opcode->spelling, first->opcode->spelling);
        if (is_alike && follows_load && !shares_factor(expansion, next))
            break;
        if (is_alike ? !join_run(expansion, next) : !can_pass(expansion, next))
            break;
        if (next->kind == STATEMENT_INSTRUCTION)
            follows_load = !is_alike && (follows_load || loads_factor(next->opcode));
    }
    expansion->statement = first;
}

/* The run depends on the rule's condition, which may itself call chained(). To break that circle,
 * this looks at the run that the pattern would give without its condition. */
bool expansion_is_chained(struct expansion *expansion) {
    if (expansion->knows_if_chained || !expansion->statement ||
        expansion->rule->subject != SUBJECT_INSTRUCTION)
        return expansion->is_chained;
    struct expansion trial = *expansion;
    trial.ignores_condition = true;
    if (trial.run.count == 0)
        expansion_find_run(&trial);
    for (uint32_t i = 0; i < trial.run.count; i++) {
        const struct operand *result = statement_result(trial.run.items[i].statement);
        for (uint32_t j = i + 1; result && j < trial.run.count; j++) {
            const struct statement *later = trial.run.items[j].statement;
            expansion->is_chained |=
                later->operand_count > 1 &&
                share_register(result, &later->operands[later->operand_count - 1]);
        }
    }
    expansion->knows_if_chained = true;
    return expansion->is_chained;
}

uint32_t expansion_search_run(struct expansion *expansion, const struct rule_node *node,
                              struct rule_value operand) {
    const struct statement *own = expansion->statement;
    const bool is_first = node->operation == FUNCTION_FIRST;
    /* The items of vectors and addresses lie before a statement's own operands. */
    const ptrdiff_t at =
        own && operand.kind == VALUE_OPERAND ? operand.operand - own->operands : -1;
    uint32_t rank = 0;
    for (uint32_t i = 0; at >= 0 && i < expansion->run.count; i++) {
        const struct statement *other = expansion->run.items[i].statement;
        if (at >= other->operand_count ||
            !is_same_operand(expansion, operand.operand, &other->operands[at]))
            continue;
        if (is_first || other == own)
            return is_first ? i : rank;
        rank++;
    }
    /* A condition is asked before its instruction joins the run. */
    if (at >= 0 && at < own->operand_count && expansion->is_in_condition)
        return is_first ? expansion->run.count : rank;
    expansion_fail(expansion, node, "'%s' takes a whole operand, within an '.each'",
                   is_first ? "first" : "rank");
    return 0;
}
