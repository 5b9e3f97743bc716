/* Repairs illegal instructions by passes/rules/spellings.rules. */
#include "analysis/legality.h"
#include "passes/passes.h"
#include "passes/rules/rules.h"

static bool is_illegal(const void *context, const struct function *function,
                       const struct statement *statement) {
    (void)context;
    return !instruction_is_legal(function, statement);
}

rule_match_vector spellings_find(struct job *job, const struct module *module,
                                 struct editor *editor) {
    struct rules *rules = rules_new(job);
    if (!rules_read_builtin(rules, "passes/rules/spellings.rules"))
        return (rule_match_vector){0};
    return rules_apply(rules, module, editor, (struct rule_request){.picks = is_illegal});
}

void pass_spellings(struct job *job, const struct module *module, struct editor *editor) {
    spellings_find(job, module, editor);
    /* A kernel has no caller to tell that it does not return. */
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct directive *directive = function_directive(module->functions[i], ".noreturn");
        if (directive && module->functions[i]->is_kernel) {
            edit_remove(editor, directive->span);
            pass_explain(job, module, directive->span, "removed: a kernel cannot be .noreturn");
        }
    }
}
