/* The three walks over a group: is anything broken, which form does each web need, and the edits.
 */
#include "passes/shared/repair.h"

enum step { STEP_SURVEY, STEP_JUDGE, STEP_EDIT };

void repair_refuse(const struct repair *repair, const struct statement *statement,
                   const struct operand *operand, const char *why) {
    report_error(repair->job, place_in(repair->module, statement->span), "shared",
                 "cannot move the array to shared memory: its address may reach '%.*s', and %s",
                 TEXT_ARGS(statement->opcode->name), why);
    flow_note_origin(repair->job, repair->flow, repair->function, operand);
}

void repair_explain(const struct repair *repair, const struct statement *statement,
                    const struct operand *operand, const char *what) {
    if (pass_explain(repair->job, repair->module, statement->span, "%s", what))
        flow_note_origin(repair->job, repair->flow, repair->function, operand);
}

/* True if a survey finds it broken. */
static bool visit_access(struct repair *repair, const struct access *access, enum step step) {
    if (step == STEP_SURVEY)
        return access_is_broken(access);
    /* pointer_judge refuses any use of the array by an unknown instruction. */
    if (statement_is(access->statement, OP_UNKNOWN))
        return false;
    const char *refusal = NULL;
    const enum verdict verdict = access_verdict(access, &refusal);
    if (step == STEP_EDIT)
        access_repair(repair, access, verdict);
    else if (verdict == VERDICT_REFUSED)
        repair_refuse(repair, access->statement, access->address, refusal);
    else if (verdict != VERDICT_SHARED && may_be_array(access->facts))
        forms_require_generic(repair, access->node);
    return false;
}

static bool visit_instruction(struct repair *repair, const struct statement *statement,
                              enum step step) {
    bool broken = false;
    /* In these two, name[index] is an address to take, not to access. */
    const bool takes = statement_is(statement, OP_MOV) || statement_is(statement, OP_CVTA);
    for (uint32_t i = 0, nth = 0; !takes && i < statement->operand_count; i++) {
        const struct operand *address = &statement->operands[i];
        if (!operand_is_address(address))
            continue;
        const struct operand *base =
            address->kind == OPERAND_TUPLE ? operand_items(address) : address;
        const struct access access = {statement, address,
                                      opcode_address_space(statement->opcode, nth++),
                                      flow_facts(repair->flow, repair->function, base),
                                      flow_node(repair->flow, repair->function, base)};
        broken |= visit_access(repair, &access, step);
    }
    if (step == STEP_JUDGE)
        pointer_judge(repair, statement);
    if (step == STEP_EDIT)
        pointer_repair(repair, statement);
    return broken || (step == STEP_SURVEY && pointer_is_broken(repair, statement));
}

static bool walk(struct repair *repair, enum step step) {
    for (uint32_t i = 0; i < repair->flow->member_count; i++) {
        repair->function = repair->module->functions[repair->flow->members[i]];
        repair->temporary_sizes = 0;
        const struct body *body = &repair->function->body;
        for (uint32_t j = 0; j < body->statement_count; j++)
            if (body->statements[j].kind == STATEMENT_INSTRUCTION &&
                visit_instruction(repair, &body->statements[j], step))
                return true;
    }
    return false;
}

void repair_group(struct repair *repair, struct arena *arena, bool changes_space) {
    /* Code that already works on shared memory, ours from an earlier run included, stays as is. */
    if (!changes_space && !walk(repair, STEP_SURVEY))
        return;
    forms_start(repair, arena);
    walk(repair, STEP_JUDGE);
    if (!job_failed(repair->job))
        walk(repair, STEP_EDIT);
}
