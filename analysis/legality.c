#include "analysis/legality.h"

static bool has_count(const struct form *form, const struct statement *statement) {
    return form->role_count == statement->operand_count || statement_is(statement, OP_CALL);
}

const struct form *instruction_form(const struct function *function,
                                    const struct statement *statement) {
    struct operand_check check = {.function = function, .statement = statement};
    for (uint32_t i = 0; i < statement->opcode->form_count; i++) {
        const struct form *form = &statement->opcode->forms[i];
        if (has_count(form, statement) && operands_first_mismatch(&check, form) == NO_INDEX)
            return form;
    }
    return NULL;
}

uint32_t legality_next_formless(const struct function *function, uint32_t from) {
    const struct body *body = &function->body;
    for (uint32_t i = from; i < body->statement_count; i++)
        if (body->statements[i].kind == STATEMENT_INSTRUCTION &&
            !instruction_form(function, &body->statements[i]))
            return i;
    return NO_INDEX;
}

/* The fewest operands that the opcode takes, and the most. */
static void count_roles(const struct opcode *opcode, uint32_t *least, uint32_t *most) {
    *least = UINT32_MAX;
    *most = 0;
    for (uint32_t i = 0; i < opcode->form_count; i++) {
        const uint32_t count = opcode->forms[i].role_count;
        *least = count < *least ? count : *least;
        *most = count > *most ? count : *most;
    }
}

bool instruction_is_legal(const struct function *function, const struct statement *statement) {
    if (instruction_form(function, statement))
        return true;
    /* New versions bring opcodes, and more operands for old ones, as `min` got a third input. */
    uint32_t least, most;
    count_roles(statement->opcode, &least, &most);
    return function->body.module->header.version > version_newest() &&
           (most < least || statement->operand_count > most);
}

static const char *describe_scalar(struct arena *arena, const struct role *role) {
    const enum type_class class = type_class(role->type);
    if (class == CLASS_PREDICATE)
        return "predicate";
    if (role->flags & ROLE_EXACT)
        return type_name(role->type);
    const bool is_integer =
        (class == CLASS_SIGNED || class == CLASS_UNSIGNED) && !type_is_packed(role->type);
    const char *bits = type_name(type_of(CLASS_BITS, 8 * type_size(role->type)));
    if (is_integer || class == CLASS_BITS)
        return text_format(arena, "%u-bit%s%s", 8 * type_size(role->type),
                           role->flags & ROLE_WIDE ? " or wider" : "",
                           is_integer ? " integer" : "");
    return role->type < TYPE_PRED && (role->registers >> role->type & 1)
               ? text_format(arena, "%s or %s", type_name(role->type), bits)
               : bits;
}

/* "4|8|16" as " (4, 8 or 16)", and "24..256/8" as " (24 to 256 in steps of 8)". */
static const char *describe_values(struct arena *arena, struct text values) {
    struct builder out = {.arena = arena};
    while (values.size) {
        struct text step = text_split(&values, '|'), most = text_split(&step, '/');
        const struct text least = text_split(&most, '.');
        builder_puts(&out, !out.size ? " (" : values.size ? ", " : " or ");
        builder_append(&out, least);
        if (most.size)
            builder_printf(&out, " to %.*s", (int)most.size - 1, most.data + 1);
        if (step.size)
            builder_printf(&out, " in steps of %.*s", TEXT_ARGS(step));
    }
    builder_puts(&out, out.size ? ")" : "");
    return builder_text(&out).data;
}

static const char *describe_role(struct arena *arena, const struct role *role) {
    static const char *const plain[] = {
        [ROLE_CONSTANT] = "an integer constant",
        [ROLE_ADDRESS] = "an address in brackets",
        [ROLE_HANDLE] = "a handle",
        [ROLE_LABEL] = "a label",
        [ROLE_SINK] = "'_'",
    };
    const char *values = role->flags & ROLE_FRACTION ? " (above 0, and at most 1)"
                                                     : describe_values(arena, role->values);
    if (role->flags & ROLE_TARGETS)
        return "the label of a .branchtargets";
    if (role->kind == ROLE_HANDLE && role->type)
        return text_format(arena, "a %s or a 64-bit register", type_name(role->type));
    if (role->kind == ROLE_TUPLE)
        return text_format(arena, "brackets around %u items", role->item_count);
    if (role->kind != ROLE_VALUE)
        return text_format(arena, "%s%s", plain[role->kind], values);
    const char *scalar = describe_scalar(arena, role);
    if (role->flags & ROLE_PIECES)
        return text_format(arena, "a vector of %u bits in all", type_bits(role->type));
    if (role->lengths[0] > 1)
        return text_format(arena, "a vector of %u %s registers", role->lengths[0], scalar);
    return text_format(arena, "a %s %s%s%s", scalar,
                       role->flags & (ROLE_OUT | ROLE_REGISTER) ? "register" : "value", values,
                       role->flags & ROLE_PAIRED ? " and '|' and a predicate" : "");
}

static const char *describe_operand(struct arena *arena, const struct body *body,
                                    const struct operand *operand) {
    static const char *const plain[] = {
        [OPERAND_SPECIAL] = "a special register",
        [OPERAND_SINK] = "a sink",
        [OPERAND_F32] = "a 32-bit float",
        [OPERAND_F64] = "a 64-bit float",
        [OPERAND_SUM] = "a sum",
        [OPERAND_ADDRESS] = "an address",
        [OPERAND_ELEMENT] = "an element of an array",
        [OPERAND_LIST] = "a list",
        [OPERAND_PAIR] = "a pair",
    };
    const struct symbol *symbol = operand_symbol(body, operand);
    if (operand->kind == OPERAND_VECTOR || operand->kind == OPERAND_TUPLE) {
        const struct operand *first = operand_items(operand);
        const uint32_t count = operand_count(operand);
        return text_format(arena, "%u item%s, starting with %s", count, count == 1 ? "" : "s",
                           count && !operand_is_compound(first)
                               ? describe_operand(arena, body, first)
                               : "no register");
    }
    if (operand->kind == OPERAND_INTEGER)
        return text_format(arena, "the integer %lld", (long long)operand_constant(body, operand));
    if (!symbol)
        return plain[operand->kind];
    if (symbol->kind != SYMBOL_VARIABLE)
        return symbol->kind == SYMBOL_FUNCTION ? "a function"
               : symbol->kind == SYMBOL_LABEL  ? "a label"
                                               : "not declared";
    const struct variable *variable = symbol->variable;
    if (type_class(variable->type) == CLASS_OPAQUE)
        return text_format(arena, "a %s", type_name(variable->type));
    if (variable->space != SPACE_REG)
        return text_format(arena, "a %s variable", space_name(variable->space));
    return text_format(arena, "a %s %s", type_name(variable->type),
                       variable->vector_length > 1 ? "vector" : "register");
}

static void report_mismatch(struct job *job, const struct operand_check *check) {
    const struct body *body = &check->function->body;
    const struct text opcode = check->statement->opcode->spelling;
    const struct span span = check->operand ? operand_span(check->operand) : check->statement->span;
    if (check->problem || !check->operand || !check->role)
        report_error(job, place_in(body->module, span), "operand", "in '%.*s': %s",
                     TEXT_ARGS(opcode), check->problem);
    else
        report_error(job, place_in(body->module, span), "operand",
                     "'%.*s' needs %s here, but this is %s", TEXT_ARGS(opcode),
                     describe_role(job->arena, check->role),
                     describe_operand(job->arena, body, check->operand));
}

static void report_operands(struct job *job, const struct function *function,
                            const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    struct operand_check nearest = {0};
    uint32_t furthest = 0;
    for (uint32_t i = 0; i < opcode->form_count; i++) {
        struct operand_check check = {.function = function, .statement = statement};
        if (!has_count(&opcode->forms[i], statement))
            continue;
        /* Report the form that matches the most operands. In a tie, prefer one that expects no
         * tuple, or that expects the vector which was given. */
        uint32_t reach = 3 * operands_first_mismatch(&check, &opcode->forms[i]) + 1;
        reach += !check.role || check.role->kind != ROLE_TUPLE;
        reach += check.role && check.operand && (check.role->flags & ROLE_PIECES) &&
                 check.operand->kind == OPERAND_VECTOR;
        if (reach > furthest) {
            furthest = reach;
            nearest = check;
        }
    }
    if (furthest) {
        report_mismatch(job, &nearest);
        return;
    }
    uint32_t least, most;
    count_roles(opcode, &least, &most);
    const char *range =
        least == most ? ""
                      : text_format(job->arena, "%u %s ", least, most == least + 1 ? "or" : "to");
    report_error(job, place_in(function->body.module, statement->span), "operand",
                 "'%.*s' takes %s%u operand%s, not %u", TEXT_ARGS(opcode->spelling), range, most,
                 most == 1 ? "" : "s", statement->operand_count);
}

void legality_report(struct job *job, const struct function *function,
                     const struct statement *statement) {
    if (statement->opcode->form_count) {
        report_operands(job, function, statement);
        return;
    }
    const struct explanation why = opcode_explain(job->arena, statement->opcode);
    report_error(job, place_in(function->body.module, statement->span),
                 statement_is(statement, OP_UNKNOWN) ? "unknown-instruction" : "instruction", "%s",
                 why.message);
    if (why.meant)
        report_note(job, NOWHERE, "did you mean '%s'?", why.meant);
}

enum type operand_type(const struct function *function, const struct statement *statement,
                       const struct operand *operand) {
    if (statement_is(statement, OP_CALL)) {
        const struct call call = statement_call(&function->body, statement);
        for (uint32_t i = 0; call.callee && i < call.argument_count; i++)
            if (operand == &call.arguments[i] && i < call.callee->parameter_count)
                return function_parameters(call.callee)[i].variable->type;
        return TYPE_NONE;
    }
    const struct form *form =
        statement->kind == STATEMENT_INSTRUCTION ? instruction_form(function, statement) : NULL;
    for (uint32_t i = 0; form && i < form->role_count && i < statement->operand_count; i++) {
        const struct operand *outer = &statement->operands[i];
        const struct role *role = &form->roles[i];
        if (operand->start < outer->start || operand->start >= operand_span(outer).end ||
            role->kind != ROLE_VALUE || outer->kind == OPERAND_SUM)
            continue;
        return (role->flags & ROLE_PIECES) && outer->kind == OPERAND_VECTOR
                   ? type_of(CLASS_BITS, type_bits(role->type) / operand_count(outer))
                   : role->type;
    }
    return TYPE_NONE;
}
