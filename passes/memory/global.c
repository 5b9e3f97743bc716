/* --global: moves .const variables to global memory. A mov of the name then gives a global address
 * in the place of a const offset, so each access that may get one must be proved to get no other
 * address. */
#include "analysis/flow.h"
#include "passes/memory/accesses.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

struct global_move {
    struct job *job;
    struct editor *editor;
    const struct flow *flow;
    const struct function *function;
    bool moves_all; /* no .const variable stays, so no pointer can be in doubt */
};

static const bool *find_moved(struct job *job, const struct module *module) {
    const struct option **chosen = symbols_named(job, module, OPTION_GLOBAL);
    bool *moved = NEW_ARRAY(job->arena, bool, module->top.symbol_count);
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        const enum space space = symbol_space(symbol);
        moved[i] = chosen[i] && space == SPACE_CONST && symbol->linkage != LINKAGE_EXTERN;
        if (chosen[i] && !moved[i] && space != SPACE_GLOBAL &&
            text_is(symbol->name, chosen[i]->text))
            report_error(job, place_in(module, symbol->span), "global",
                         "cannot make '%s' global: it is not a '.const' variable of this module",
                         chosen[i]->text);
    }
    return moved;
}

static bool keeps_const(const struct body *body, const bool *moved) {
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (symbol_space(&body->symbols[i]) == SPACE_CONST &&
            !(moved && moved[body->symbols[i].canonical]))
            return true;
    return false;
}

static uint64_t initializer_facts(const struct body *body, const bool *moved) {
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        if (reference->kind == REFERENCE_INITIALIZER && !reference->local &&
            reference->symbol != NO_INDEX && moved[reference->symbol])
            return FACT_ARRAY | FACT_LOADED | ADDRESS_MIXED;
    }
    return 0;
}

/* Why the instruction cannot take a global address for this operand; or NULL. */
static const char *why_refused(const struct global_move *move, const struct statement *statement,
                               const struct operand *operand, uint64_t facts) {
    const struct body *body = &move->function->body;
    const uint32_t bytes = statement_is(statement, OP_MOV)
                               ? type_size(statement->opcode->types[0])
                               : register_bytes(body, operand_location(body, operand).base);
    if (statement_is(statement, OP_UNKNOWN))
        return "the instruction is unknown";
    if (bytes && 8 * bytes < body->module->header.address_size)
        return "a global address does not fit its register";
    return statement_is(statement, OP_MOV) || is_always_array(facts) || move->moves_all
               ? NULL
               : "so may the address of other '.const' data; move that data too";
}

static void visit_instruction(const struct global_move *move, const struct statement *statement) {
    const struct module *module = move->function->body.module;
    const bool names_const =
        statement->opcode->spaces[0] == SPACE_CONST && !statement_is(statement, OP_ISSPACEP);
    for (uint32_t i = 0; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        const bool takes_name =
            statement_is(statement, OP_MOV) &&
            operand_location(&move->function->body, operand).base->kind == OPERAND_MODULE_SYMBOL;
        const bool is_pointer = statement_is(statement, OP_CVTA) || operand_is_address(operand);
        if (!(names_const && is_pointer) && !takes_name && !statement_is(statement, OP_UNKNOWN))
            continue;
        const uint64_t facts = flow_facts(move->flow, move->function, operand);
        if (!depends_on_array(facts))
            continue;
        const char *why = why_refused(move, statement, operand, facts);
        const struct trail trail = flow_trail(move->flow, move->function, operand);
        if (why) {
            report_error(move->job, place_in(module, statement->span), "global",
                         "cannot move the data to global memory: its address may reach '%.*s', "
                         "and %s",
                         TEXT_ARGS(statement->opcode->name), why);
            flow_note_trail(move->job, module, &trail);
        } else if (names_const) {
            edit_access_space(move->editor, statement, ".global");
            if (pass_explain(move->job, module, statement->span,
                             "reads the moved data: made '.global'"))
                flow_note_trail(move->job, module, &trail);
        }
        return;
    }
}

void pass_global(struct job *job, const struct module *module, struct editor *editor) {
    const struct body *top = &module->top;
    const bool *moved = find_moved(job, module);
    struct flow_plan plan = flow_plan(job->arena, module, moved);
    struct global_move move = {.job = job, .editor = editor, .moves_all = !keeps_const(top, moved)};
    plan.initializer_facts = initializer_facts(top, moved);
    for (uint32_t i = 0; i < module->function_count; i++) {
        plan.initializer_facts |= initializer_facts(&module->functions[i]->body, moved);
        move.moves_all &= !keeps_const(&module->functions[i]->body, NULL);
    }
    /* A const address outlives its launch, so one kernel may hand it to any other. */
    move.flow = flow_of_module(job->arena, &plan);
    for (uint32_t i = 0; i < move.flow->member_count; i++) {
        move.function = module->functions[move.flow->members[i]];
        for (uint32_t j = 0; j < move.function->body.statement_count; j++)
            if (move.function->body.statements[j].kind == STATEMENT_INSTRUCTION)
                visit_instruction(&move, &move.function->body.statements[j]);
    }
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (!moved[symbol->canonical] || symbol_space(symbol) != SPACE_CONST)
            continue;
        edit_qualify_symbol(editor, top, symbol, symbol->linkage, SPACE_GLOBAL);
        pass_explain(job, module, symbol->span, "'%.*s' moves to global memory",
                     TEXT_ARGS(symbol->name));
    }
}
