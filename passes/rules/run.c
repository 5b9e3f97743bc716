/* The run of instructions that an .each takes: the one that matched, and those of the same opcode
 * that follow it, with at most address arithmetic between them. Their code takes the place of the
 * last. */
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

/* A rule may read the sources of a whole run before it writes any result. So that a run can add to
 * one sum again and again, a result may return whole as a result, or in a last operand that is no
 * address. */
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

bool rules_run_passes(const struct opcode *opcode) {
    const enum mnemonic name = opcode->mnemonic;
    return name == OP_MOV || name == OP_AND || name == OP_OR || name == OP_XOR || name == OP_SELP ||
           (name == OP_ADD && !opcode_has(opcode, ".cc"));
}

/* Whether the run so far may be put off until after this statement. */
static bool can_pass(const struct expansion *expansion, const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION)
        return statement->kind == STATEMENT_LOC;
    /* Branches must stay in place, and no two runs may pass each other. */
    const struct statement *first = expansion->run.items[0].statement;
    if (!rules_run_passes(statement->opcode) || statement_is(first, OP_MOV) ||
        (rules_run_passes(first->opcode) && !statement_is(statement, OP_MOV)) ||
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
        (rule->condition && !evaluate_condition(expansion, rule->condition, captures)))
        return false;
    VECTOR_PUSH(expansion->arena, &expansion->run, (struct run_member){statement, captures});
    return true;
}

void expansion_find_run(struct expansion *expansion) {
    const struct statement *first = expansion->statement;
    const struct body *body = &expansion->function->body;
    join_run(expansion, first);
    for (const struct statement *next = first + 1;
         !first->guarded && next < body->statements + body->statement_count; next++) {
        /* An outline leaves instructions out, so only the text shows what lies between two. */
        if (expansion->run.count == LIMIT_RULE_RUN ||
            source_skip_trivia(expansion->module->source, next[-1].span.end) != next->span.start)
            break;
        const bool is_alike = next->kind == STATEMENT_INSTRUCTION && !next->guarded &&
                              text_equal(next->opcode->spelling, first->opcode->spelling);
        if (is_alike ? !join_run(expansion, next) : !can_pass(expansion, next))
            break;
    }
    expansion->statement = first;
}

uint32_t expansion_search_run(struct expansion *expansion, const struct rule_node *node,
                              struct rule_value operand) {
    const struct statement *own = expansion->statement;
    const bool is_first = node->operation == FUNCTION_FIRST;
    /* The items of vectors and addresses lie before a statement's own operands. */
    const ptrdiff_t at =
        own && operand.kind == VALUE_OPERAND ? operand.operand - own->operands : -1;
    for (uint32_t i = 0, rank = 0; at >= 0 && i < expansion->run.count; i++) {
        const struct statement *other = expansion->run.items[i].statement;
        if (at >= other->operand_count ||
            !is_same_operand(expansion, operand.operand, &other->operands[at]))
            continue;
        if (is_first || other == own)
            return is_first ? i : rank;
        rank++;
    }
    expansion_fail(expansion, node, "'%s' takes a whole operand, within an '.each'",
                   is_first ? "first" : "rank");
    return 0;
}
