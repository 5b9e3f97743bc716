/* Keeps the hardware's mbarriers in a module that counts bytes: see scaled_mbarriers.rules. */
#include "passes/lower/lower.h"

enum { MOST_ARRIVALS = 63 }; /* times 16384, within an mbarrier's 20 bits */

static bool can_be_scaled(const struct body *body, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    if (!statement_is(statement, OP_MBARRIER))
        return !statement_is(statement, OP_CP) || !opcode_has(opcode, ".mbarrier");
    if (opcode_has(opcode, ".init"))
        return statement->operand_count == 2 && statement->operands[1].kind == OPERAND_INTEGER &&
               operand_constant(body, &statement->operands[1]) <= MOST_ARRIVALS;
    return opcode_has_any(opcode, "arrive|test_wait|try_wait|inval") &&
           !opcode_has(opcode, ".noComplete");
}

const struct module *lower_scale_mbarriers(struct job *job, const struct module *module,
                                           struct aim *aim) {
    if (!aim->family || aim->family->mnemonic != OP_MBARRIER || aim->spills)
        return module;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        for (uint32_t j = 0; j < body->statement_count; j++)
            if (!can_be_scaled(body, &body->statements[j]))
                return module;
    }
    struct rules *rules = rules_new(job);
    struct editor *editor = editor_new(job->arena, module);
    if (rules_read_builtin(rules, "passes/lower/scaled_mbarriers.rules"))
        rules_apply(rules, module, editor, (struct rule_request){0});
    aim->family = NULL;
    return job_failed(job) ? NULL : lower_parse_edits(job, module, editor);
}
