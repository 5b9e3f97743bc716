/* What becomes of an instruction that takes, converts or hands on the array's address. */
#include "analysis/frame.h"
#include "passes/shared/repair.h"

static uint32_t facts_of(const struct repair *repair, const struct operand *operand) {
    return flow_facts(repair->flow, repair->function, operand);
}

static bool is_bare(uint32_t facts) {
    return may_be_array(facts) && (facts & FACT_BARE);
}

/* The source of a mov or cvta, if it may be the array. */
static const struct operand *array_source(const struct repair *repair,
                                          const struct statement *statement) {
    const bool applies = statement->operand_count == 2 &&
                         (statement_is(statement, OP_MOV) || statement_is(statement, OP_CVTA));
    return applies && may_be_array(facts_of(repair, &statement->operands[1]))
               ? &statement->operands[1]
               : NULL;
}

static bool is_conversion(const struct statement *statement, enum space space, bool to) {
    return statement_is(statement, OP_CVTA) && statement->opcode->spaces[0] == space &&
           (space == SPACE_GLOBAL || to == ((statement->opcode->traits & TRAIT_TO) != 0));
}

bool pointer_is_broken(const struct repair *repair, const struct statement *statement) {
    const struct operand *source = array_source(repair, statement);
    return source &&
           (is_conversion(statement, SPACE_GLOBAL, true) ||
            (is_conversion(statement, SPACE_SHARED, true) && is_bare(facts_of(repair, source))));
}

/* It belongs right after .version and .target. */
static bool states_address_size(const struct module *module) {
    for (uint32_t i = 0; i < module->top.statement_count && i < 8; i++)
        if (module->top.statements[i].kind == STATEMENT_ADDRESS_SIZE)
            return true;
    return false;
}

/* Why the instruction cannot be given this operand, which may be the array; or NULL. */
static const char *why_refused(const struct repair *repair, const struct statement *statement,
                               const struct operand *operand) {
    const uint32_t facts = facts_of(repair, operand);
    switch (statement->opcode->mnemonic) {
    case OP_UNKNOWN:
        return "the instruction is unknown, and may use it as a global address";
    case OP_MAPA:
    case OP_GETCTARANK:
    case OP_WGMMA:
    case OP_TCGEN05:
        return is_bare(facts) ? "it may rely on a shared offset, in code that is only half patched"
                              : NULL;
    case OP_MOV:
        return operand->kind == OPERAND_MODULE_SYMBOL && !is_bare(facts) &&
                       type_size(statement->opcode->types[0]) == 4 &&
                       !states_address_size(repair->module)
                   ? "it takes 32 bits of it; if addresses have 32, add '.address_size 32'"
                   : NULL;
    case OP_CVTA:
        return is_conversion(statement, SPACE_SHARED, false) && may_pass_for_offset(facts) &&
                       !is_always_array(facts)
                   ? "it already converts a shared offset, but may also see another address"
                   : NULL;
    default:
        return NULL;
    }
}

/* Brackets and the source of a mov or cvta are the only places where ptxas takes a name. */
static bool is_name_in_its_place(const struct repair *repair, const struct statement *statement,
                                 const struct operand *name) {
    for (uint32_t i = 0; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        const bool may_name = operand == array_source(repair, statement) ||
                              operand->kind == OPERAND_ADDRESS || operand->kind == OPERAND_ELEMENT;
        if (may_name && operand_location(&repair->function->body, operand).base == name)
            return true;
    }
    return false;
}

static void warn_if_handed_out(const struct repair *repair, const struct statement *statement) {
    const struct call call = statement_call(&repair->function->body, statement);
    if (!call.callee || !call_leaves_module(&call))
        return;
    const struct frame *frame = repair->flow->plan->functions[repair->function->index].frame;
    for (uint32_t i = 0; i < call.argument_count; i++) {
        const struct operand *argument = &call.arguments[i];
        const struct object *object =
            argument->kind == OPERAND_LOCAL_SYMBOL ? frame->objects[argument->value] : NULL;
        if (!(FACT_ARRAY & (object ? repair->flow->graph.nodes.items[object->any_load].facts
                                   : facts_of(repair, argument))))
            continue;
        report_warning(repair->job, place_in(repair->module, statement->span), "shared",
                       "the array's address may go to '%.*s', which is in another module",
                       TEXT_ARGS(call.callee->name));
        report_note(repair->job, NOWHERE,
                    "it gets a generic address, and must not assume '.global'");
        return;
    }
}

void pointer_judge(struct repair *repair, const struct statement *statement) {
    const struct operand *end = statement->operands + statement->operand_count;
    for (const struct operand *operand = statement->operands - statement->nested_count;
         operand < end; operand++) {
        if (operand_is_compound(operand) || !may_be_array(facts_of(repair, operand)))
            continue;
        const char *why = why_refused(repair, statement, operand);
        if (!why && operand->kind == OPERAND_MODULE_SYMBOL &&
            !is_name_in_its_place(repair, statement, operand))
            why = "only 'mov' and 'cvta' can take its address";
        if (why) {
            repair_refuse(repair, statement, operand, why);
            return;
        }
    }
    if (statement_is(statement, OP_CALL))
        warn_if_handed_out(repair, statement);
}

static bool result_is_generic(const struct repair *repair, const struct statement *statement) {
    const struct function_flow *own = &repair->flow->plan->functions[repair->function->index];
    const uint32_t value = value_written(&own->values, statement->operands);
    return value == NO_INDEX || forms_is_generic(repair, own->first_node + value);
}

static void take_generic_address(struct repair *repair, const struct statement *statement,
                                 uint32_t bytes) {
    const struct operand *source = &statement->operands[1];
    if (statement->operands[0].kind == OPERAND_REGISTER && source->kind != OPERAND_ELEMENT) {
        edit_opcode(repair->editor, statement, "cvta.shared.u%u", 8 * bytes);
        return;
    }
    const char *address = forms_temporary(repair, bytes);
    edit_insert_before(
        repair->editor, statement, "mov.u%u %s, %.*s;\ncvta.shared.u%u %s, %s;", 8 * bytes, address,
        TEXT_ARGS(module_text(repair->module, operand_span(source))), 8 * bytes, address, address);
    edit_operand(repair->editor, source, "%s", address);
}

void pointer_repair(struct repair *repair, const struct statement *statement) {
    const struct operand *source = array_source(repair, statement);
    if (!source)
        return;
    const uint32_t bytes = type_size(statement->opcode->types[0]);
    const bool names_array = flow_node(repair->flow, repair->function, source) == NO_INDEX;
    const bool from_global = is_conversion(statement, SPACE_GLOBAL, false);
    const bool from_shared = is_conversion(statement, SPACE_SHARED, false) &&
                             may_pass_for_offset(facts_of(repair, source));
    const bool is_whole = 8 * bytes >= repair->module->header.address_size && bytes <= 8;
    const char *reason = NULL;
    if (names_array && result_is_generic(repair, statement)) {
        if (!is_whole || from_shared)
            return;
        if (statement_is(statement, OP_MOV))
            take_generic_address(repair, statement, bytes);
        else
            edit_opcode(repair->editor, statement, "cvta.shared.u%u", 8 * bytes);
        reason = "takes the array's generic address, since not all of its uses can take an offset";
    } else if (from_global || from_shared) {
        edit_opcode(repair->editor, statement, "mov.u%u", 8 * bytes);
        reason =
            "may convert the array's address, which already has the form it needs: made a move";
    }
    if (reason)
        repair_explain(repair, statement, source, reason);
}
