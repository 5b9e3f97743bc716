/* Keeps the callers of stubs clear of a fault of ptxas (docs/ptxas-faults.md). It passes an
 * argument in a uniform register, and in a function that can trap may overwrite that too soon. A
 * function whose address is taken must follow the standard calling convention, which has no such
 * arguments. */
#include "analysis/groups.h"
#include "analysis/header_faults.h"
#include "analysis/walk.h"
#include "passes/names/symbols.h"
#include "passes/workarounds/faults.h"

#define FIRST_VERSION_WITH_FUNCTION_ADDRESSES 201
#define FIRST_SM_WITH_FUNCTION_ADDRESSES 20
/* By the convention a larger result goes through the stack, and ptxas can crash on such a call. */
#define LARGEST_RESULT_IN_REGISTERS 48

/* A register or a local variable at module level, or two results in one function, turn the
 * convention off for the whole module. */
static bool suits_convention(const struct module *module) {
    for (const struct symbol *each = module->top.symbols;
         each < module->top.symbols + module->top.symbol_count; each++)
        if (symbol_space(each) == SPACE_REG || symbol_space(each) == SPACE_LOCAL)
            return false;
    for (uint32_t i = 0; i < module->function_count; i++)
        if (module->functions[i]->result_count > 1)
            return false;
    return module->header.version >= FIRST_VERSION_WITH_FUNCTION_ADDRESSES &&
           module->header.sm >= FIRST_SM_WITH_FUNCTION_ADDRESSES;
}

static bool can_take_own_address(const struct function *function) {
    const struct symbol *symbols = function->body.symbols;
    for (uint32_t i = 0; i < function->result_count + function->parameter_count; i++)
        if (text_equal(symbols[i].name, function->name))
            return false;
    return !function->is_kernel &&
           (!function->result_count || symbols[0].variable->size <= LARGEST_RESULT_IN_REGISTERS);
}

static bool is_stub(const struct function *function) {
    return function->body.statement_count == 1 && statement_is(function->body.statements, OP_TRAP);
}

static bool takes_own_address(const struct function *function) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (operand_in_module(body, &body->operands[i]) == function->symbol &&
            statement_is(operand_statement(body, &body->operands[i]), OP_MOV))
            return true;
    return false;
}

static void take_address(struct job *job, const struct function *function, struct editor *editor) {
    const struct module *module = function->body.module;
    const uint32_t bits = module->header.address_size;
    const char *address = edit_fresh_name(editor, "%own_address");
    edit_insert_at_top(editor, function, ".reg .b%u %s;\nmov.u%u %s, %.*s;", bits, address, bits,
                       address, TEXT_ARGS(function->name));
    pass_explain(job, module, function_symbol(function)->span,
                 "'%.*s' can reach a stub, and takes its own address so that ptxas calls it by "
                 "the standard convention",
                 TEXT_ARGS(function->name));
}

void pass_standard_calls(struct job *job, const struct module *module, struct editor *editor) {
    if (!ptxas_has_fault(header_of(job, module).release, FAULT_UNIFORM_ARGUMENT) ||
        !suits_convention(module))
        return;
    const struct groups groups = groups_find(job->arena, module);
    /* The stubs, and each function from which a chain of direct calls leads to one. */
    const uint32_t outside = module->function_count;
    struct walk callers = walk_new(job->arena, outside + 1,
                                   adjacency_build(job->arena, outside + 1, &groups.calls, true));
    callers.roots[outside] = WALK_EXCLUDED;
    for (uint32_t f = 0; f < outside; f++)
        if (is_stub(module->functions[f]))
            walk_from(&callers, f);
    for (uint32_t f = 0; f < module->function_count; f++) {
        const struct function *function = module->functions[f];
        if (walk_has(&callers, f) && !is_stub(function) && groups.called[f] &&
            function->parameter_count && can_take_own_address(function) &&
            !takes_own_address(function))
            take_address(job, function, editor);
    }
}
