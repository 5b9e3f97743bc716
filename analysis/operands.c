/* Whether an instruction's operands fit the roles of a form. */
#include "analysis/legality.h"

/* What a name or a constant holds. */
struct shape {
    enum type type;  /* TYPE_NONE if it is not known, and so fits anything */
    uint32_t length; /* of a vector; 1 for a scalar */
};

static const struct role PREDICATE = {.type = TYPE_PRED, .registers = 1U << TYPE_PRED};

static bool refuse(struct operand_check *check, const char *problem) {
    check->problem = problem;
    return false;
}

static const struct variable *variable_named(const struct body *body,
                                             const struct operand *operand) {
    return symbol_variable(operand_symbol(body, operand));
}

static bool is_undeclared(const struct body *body, const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(body, operand);
    return symbol && symbol->kind == SYMBOL_UNDECLARED;
}

/* A register at the module's level is a module symbol. */
static bool is_register(const struct body *body, const struct operand *operand) {
    return operand->kind == OPERAND_REGISTER ||
           symbol_space(operand_symbol(body, operand)) == SPACE_REG;
}

static struct shape shape_of(const struct body *body, const struct operand *operand) {
    const struct variable *variable = variable_named(body, operand);
    struct shape shape = {TYPE_NONE, 1};
    if (operand->kind == OPERAND_SPECIAL)
        shape = (struct shape){special_facts(operand->value)->type,
                               special_facts(operand->value)->length};
    else if (variable)
        shape = (struct shape){variable->type, variable->vector_length};
    if (operand->flags & OPERAND_SUFFIX)
        shape.length = 1;
    return shape;
}

static bool holds_type(const struct role *role, enum type type) {
    return type == TYPE_NONE || (role->registers >> type & 1);
}

static bool fits_suffix(struct operand_check *check, const struct role *role,
                        const struct operand *operand) {
    const struct body *body = &check->function->body;
    const struct text suffix = operand_suffix(body, operand);
    struct operand whole = *operand;
    whole.flags &= (uint32_t)~OPERAND_SUFFIX & 15;
    if (shape_of(body, &whole).length > 1 || is_undeclared(body, operand))
        return modifier_is_in(suffix, SET_COMPONENT) || is_undeclared(body, operand) ||
               refuse(check, "a vector has only .x, .y, .z and .w");
    return role_allows_selector(role, suffix) ||
           refuse(check, role->selectors.size ? "this operand takes no such selector"
                                              : "this is not a vector, so it has no components");
}

static bool fits_signs(struct operand_check *check, const struct role *role,
                       const struct operand *operand) {
    if ((operand->flags & OPERAND_NOT) && (role->type != TYPE_PRED || (role->flags & ROLE_OUT)))
        return refuse(check, "only a predicate that is read can have a '!'");
    if ((operand->flags & OPERAND_MINUS) && !(role->flags & ROLE_MINUS))
        return refuse(check, "a register cannot have a '-' here; use 'neg'");
    return !(operand->flags & OPERAND_SUFFIX) || fits_suffix(check, role, operand);
}

/* Only a register is written as !p, -r or v.x. */
static bool is_bare_if_name(struct operand_check *check, const struct operand *operand) {
    const struct body *body = &check->function->body;
    return !operand->flags || !operand_symbol(body, operand) || is_register(body, operand) ||
           is_undeclared(body, operand) ||
           refuse(check, "only a register takes a sign or a component");
}

static bool fits_constant(const struct body *body, const struct role *role,
                          const struct operand *operand) {
    const enum type_class class = type_class(role->type);
    if (operand->kind == OPERAND_INTEGER)
        return (role->kind == ROLE_CONSTANT ||
                (class != CLASS_FLOAT && !type_is_packed(role->type))) &&
               role_allows_integer(role, (int64_t)operand_constant(body, operand));
    const uint64_t one = operand->kind == OPERAND_F32 ? 0x3f800000 : 0x3ff0000000000000;
    if (role->flags & ROLE_FRACTION)
        return operand_constant(body, operand) > 0 && operand_constant(body, operand) <= one;
    return role->type == TYPE_F32 || role->type == TYPE_F64 ||
           role->type == (operand->kind == OPERAND_F32 ? TYPE_B32 : TYPE_B64);
}

/* A variable or a function, which stands for its address. */
static bool fits_name(struct operand_check *check, const struct role *role,
                      const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(&check->function->body, operand);
    const struct opcode *opcode = check->statement->opcode;
    if (!symbol || symbol->kind == SYMBOL_UNDECLARED)
        return symbol != NULL;
    /* To ptxas a function has the opcode's type: a predicate in and.pred, but not in selp. */
    if (symbol->kind == SYMBOL_FUNCTION)
        return role->type != TYPE_PRED || opcode->types[0] == TYPE_PRED;
    if (symbol->kind == SYMBOL_LABEL || type_class(role->type) == CLASS_FLOAT ||
        role->type == TYPE_PRED)
        return false;
    const enum space window = opcode->spaces[0] ? opcode->spaces[0] : SPACE_SHARED;
    return !(role->flags & ROLE_WINDOW) || symbol->variable->space == window ||
           refuse(check, "this variable is in another state space");
}

static bool fits_special(const struct role *role, const struct operand *operand,
                         struct shape shape) {
    /* Old code reads some with fewer bits than they have today. */
    return (role->flags & ROLE_SPECIAL) &&
           (holds_type(role, shape.type) ||
            (special_facts(operand->value)->may_be_narrowed &&
             (holds_type(role, TYPE_U16) || holds_type(role, TYPE_U32))));
}

/* For any operand but a vector in braces. A register must hold `length` values. */
static bool fits_single(struct operand_check *check, const struct role *role,
                        const struct operand *operand, uint32_t length) {
    const struct body *body = &check->function->body;
    if (operand->kind == OPERAND_SINK)
        return (role->flags & ROLE_SINKS) && !role->lengths[0];
    if (is_register(body, operand) || operand->kind == OPERAND_SPECIAL) {
        const struct shape shape = shape_of(body, operand);
        if (operand->flags && !fits_signs(check, role, operand))
            return false;
        return shape.type == TYPE_NONE ||
               (shape.length == length &&
                (operand->kind == OPERAND_SPECIAL ? fits_special(role, operand, shape)
                                                  : holds_type(role, shape.type)));
    }
    if ((role->flags & (ROLE_OUT | ROLE_REGISTER)) || length != 1)
        return false;
    if (operand_is_constant(operand))
        return fits_constant(body, role, operand);
    /* ptxas treats name+4 as a constant, and does not check register+4 at all. */
    if (operand->kind == OPERAND_SUM)
        return is_register(body, operand_items(operand)) ||
               fits_name(check, role, operand_items(operand));
    if (operand->kind == OPERAND_ELEMENT)
        return (role->flags & ROLE_NAME) && fits_name(check, role, operand_items(operand));
    const struct symbol *symbol = operand_symbol(body, operand);
    return ((role->flags & ROLE_NAME) || (symbol && symbol->kind != SYMBOL_VARIABLE)) &&
           fits_name(check, role, operand);
}

/* What the items of a vector are, taken together. */
struct items {
    uint32_t bits; /* of each register; 0 if there is none */
    bool has_bits, has_integer, has_float, has_value;
    enum type float_type;
};

static bool add_item(struct operand_check *check, const struct role *role,
                     const struct operand *item, struct items *items) {
    const struct body *body = &check->function->body;
    if (item->kind == OPERAND_SINK)
        return (role->flags & ROLE_SINKS) || refuse(check, "'_' is not allowed here");
    items->has_value = true;
    if (operand_is_constant(item)) {
        *(item->kind == OPERAND_INTEGER ? &items->has_integer : &items->has_float) = true;
        return !(role->flags & ROLE_OUT) || refuse(check, "a constant cannot be written to");
    }
    const struct shape shape = shape_of(body, item);
    if (operand_is_compound(item) || shape.length != 1 ||
        (item->flags & (OPERAND_NOT | OPERAND_MINUS)))
        return refuse(check, "a vector holds plain registers and constants");
    if (shape.type == TYPE_NONE)
        return true;
    if (items->bits && items->bits != type_bits(shape.type))
        return refuse(check, "the registers of a vector must have one size");
    items->bits = type_bits(shape.type);
    const enum type_class class = type_class(shape.type);
    *(class == CLASS_BITS    ? &items->has_bits
      : class == CLASS_FLOAT ? &items->has_float
                             : &items->has_integer) = true;
    if (class == CLASS_FLOAT)
        items->float_type = shape.type;
    return true;
}

static bool fits_braces(struct operand_check *check, const struct role *role,
                        const struct operand *vector) {
    const uint32_t count = operand_count(vector);
    if (!(role->flags & ROLE_PIECES) && !role_allows_length(role, count))
        return false;
    struct items items = {0};
    for (uint32_t i = 0; i < count; i++)
        if (!add_item(check, role, &operand_items(vector)[i], &items))
            return false;
    if (!items.has_value)
        return refuse(check, "a vector cannot be all '_'");
    if (items.has_integer && items.has_float && !items.has_bits)
        return refuse(check, "a vector cannot mix integers and floats");
    if (role->flags & ROLE_PIECES)
        return (count == 1 || count == 2 || count == 4) &&
               (!items.bits || items.bits * count == type_bits(role->type));
    if (!items.bits)
        return items.has_float
                   ? type_class(role->type) == CLASS_FLOAT || type_class(role->type) == CLASS_BITS
                   : !items.has_integer || role->type != TYPE_F32;
    /* To ptxas, a vector of integers is one of untyped bits. */
    return holds_type(role, items.float_type && !items.has_bits ? items.float_type
                                                                : type_of(CLASS_BITS, items.bits));
}

static bool fits_value(struct operand_check *check, const struct role *role,
                       const struct operand *operand) {
    if (operand->kind == OPERAND_PAIR) {
        const struct operand *items = operand_items(operand);
        struct role first = *role, second = PREDICATE;
        first.flags &= ~(uint32_t)ROLE_PAIRED;
        second.flags = role->flags & (ROLE_OUT | ROLE_SINKS);
        return (role->flags & ROLE_PAIR) && fits_value(check, &first, &items[0]) &&
               fits_single(check, &second, &items[1], 1);
    }
    if (role->flags & ROLE_PAIRED)
        return false;
    if (operand->kind == OPERAND_VECTOR)
        return fits_braces(check, role, operand);
    const struct shape shape = shape_of(&check->function->body, operand);
    if (role->flags & ROLE_PIECES)
        return shape.length > 1 && shape.length * type_bits(shape.type) == type_bits(role->type);
    if (role->lengths[0] == 1 && shape.length == 1 && !(role->flags & ROLE_BARE))
        return is_undeclared(&check->function->body, operand) ||
               refuse(check, "this is a vector of one item, so it needs braces");
    return fits_single(check, role, operand,
                       role_allows_length(role, shape.length) ? shape.length
                       : role->lengths[0]                     ? role->lengths[0]
                                                              : 1);
}

static bool fits_variable(struct operand_check *check, const struct role *role,
                          const struct operand *base) {
    const struct function *function = check->function;
    const enum space space = variable_named(&function->body, base)->space;
    const bool is_generic = space == SPACE_GLOBAL || space == SPACE_SHARED || space == SPACE_LOCAL;
    if (role->space == SPACE_GENERIC ? !is_generic : space != role->space)
        return refuse(check, "this variable is in another state space");
    if (base->kind != OPERAND_LOCAL_SYMBOL ||
        base->value >= function->result_count + function->parameter_count)
        return true;
    const bool stores = check->statement->opcode->effects & EFFECT_STORES;
    return stores == (base->value < function->result_count) ||
           refuse(check, stores ? "a parameter cannot be written to" : "a result cannot be read");
}

static bool fits_address(struct operand_check *check, const struct role *role,
                         const struct operand *operand) {
    const struct body *body = &check->function->body;
    if (operand->kind != OPERAND_ADDRESS &&
        (operand->kind != OPERAND_ELEMENT || !(role->flags & ROLE_ELEMENT)))
        return false;
    const struct operand *base = operand_items(operand);
    if (!is_bare_if_name(check, base))
        return false;
    if ((role->flags & ROLE_TENSOR_MEMORY) && !is_undeclared(body, base) &&
        (!is_register(body, base) || type_bits(shape_of(body, base).type) != 32))
        return refuse(check, "an address in tensor memory is held in a 32-bit register");
    if (operand_is_constant(base))
        return role->space == SPACE_LOCAL ||
               refuse(check, "only .local memory takes a constant address");
    if (!is_register(body, base) && base->kind != OPERAND_SPECIAL)
        return variable_named(body, base) ? fits_variable(check, role, base)
                                          : is_undeclared(body, base);
    if (role->space == SPACE_PARAM && opcode_has(check->statement->opcode, ".param::func"))
        return refuse(check, "'.param::func' takes a parameter's name, not a register");
    const struct shape shape = shape_of(body, base);
    return (shape.length == 1 && type_class(shape.type) <= CLASS_SIGNED &&
            type_bits(shape.type) <= 64) ||
           refuse(check, "an address is held in an integer register");
}

static bool fits_handle(struct operand_check *check, const struct role *role,
                        const struct operand *operand) {
    const struct body *body = &check->function->body;
    const struct header *header = &body->module->header;
    const struct shape shape = shape_of(body, operand_location(body, operand).base);
    if (role->flags & (header->has_samplers ? ROLE_UNIFIED : ROLE_INDEPENDENT))
        return refuse(check, header->has_samplers
                                 ? "under texmode_independent, this needs a sampler"
                                 : "this takes a sampler only under texmode_independent");
    if (is_register(body, operand))
        return !shape.type || (type_class(shape.type) <= CLASS_SIGNED &&
                               type_bits(shape.type) >= (role->type ? 64 : 32));
    if (!role->type)
        return operand->kind != OPERAND_SINK && operand->kind != OPERAND_F32 &&
               operand->kind != OPERAND_F64;
    const struct variable *variable = variable_named(body, operand);
    return variable ? variable->type == role->type || variable->space == SPACE_TEX
                    : is_undeclared(body, operand);
}

/* The kind of statement that a label stands on; STATEMENT_OTHER for any other operand. */
static enum statement_kind labelled_kind(const struct body *body, const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(body, operand);
    return operand->kind == OPERAND_LOCAL_SYMBOL && symbol->kind == SYMBOL_LABEL
               ? body->statements[symbol->statement].kind
               : STATEMENT_OTHER;
}

static bool fits_role(struct operand_check *check, const struct role *role,
                      const struct operand *operand);

static bool fits_tuple(struct operand_check *check, const struct role *role,
                       const struct operand *operand) {
    if (operand->kind == OPERAND_ADDRESS && role->item_count == 1)
        return fits_role(check, role->items, operand_items(operand));
    if (operand->kind != OPERAND_TUPLE || operand_count(operand) != role->item_count)
        return false;
    for (uint32_t i = 0; i < role->item_count; i++)
        if (!fits_role(check, &role->items[i], &operand_items(operand)[i]))
            return false;
    return true;
}

static bool fits_role(struct operand_check *check, const struct role *role,
                      const struct operand *operand) {
    const struct body *body = &check->function->body;
    check->operand = operand;
    check->role = role;
    if (!is_bare_if_name(check, operand))
        return false;
    switch (role->kind) {
    case ROLE_VALUE:
        return fits_value(check, role, operand);
    case ROLE_CONSTANT:
        return operand->kind == OPERAND_INTEGER && fits_constant(body, role, operand);
    case ROLE_ADDRESS:
        return fits_address(check, role, operand);
    case ROLE_TUPLE:
        return fits_tuple(check, role, operand);
    case ROLE_HANDLE:
        return fits_handle(check, role, operand);
    case ROLE_LABEL:
        return is_undeclared(body, operand) ||
               labelled_kind(body, operand) ==
                   (role->flags & ROLE_TARGETS ? STATEMENT_BRANCH_TARGETS : STATEMENT_LABEL);
    default:
        return operand->kind == OPERAND_SINK;
    }
}

static bool fits_argument(struct operand_check *check, const struct operand *argument,
                          const struct variable *formal) {
    const struct body *body = &check->function->body;
    const struct variable *actual = variable_named(body, argument);
    const enum type type = shape_of(body, argument).type;
    check->operand = argument;
    if (argument->flags & (OPERAND_NOT | OPERAND_MINUS))
        return refuse(check, "an argument takes no sign");
    if (operand_is_constant(argument) && formal->rank && !variable_is_unsized(formal))
        return refuse(check, "the function declares this as an array");
    if (argument->kind == OPERAND_INTEGER && type_class(formal->type) == CLASS_FLOAT)
        return refuse(check, "the function declares this as a float");
    if (!actual || !type || !formal->type || variable_is_unsized(formal) ||
        (argument->flags & OPERAND_SUFFIX))
        return true;
    if (actual->space != SPACE_REG && actual->space != SPACE_PARAM)
        return refuse(check, "an argument is a register, a constant or a .param variable");
    if (actual->size != formal->size)
        return refuse(check, "the function declares this with another size");
    if (!actual->rank != !formal->rank)
        return refuse(check, formal->rank ? "the function declares this as an array"
                                          : "the function does not declare this as an array");
    if (formal->rank)
        return variable_alignment(actual) == variable_alignment(formal) ||
               refuse(check, "the function declares this with another alignment");
    return actual->vector_length != formal->vector_length || formal->type > TYPE_PRED ||
           (type_registers(formal->type, false) >> type & 1) ||
           refuse(check, "the function declares this with another type");
}

static bool fits_signature(struct operand_check *check, const struct call *call,
                           const struct function *callee) {
    const struct symbol *parameters = function_parameters(callee);
    const uint32_t count = callee->parameter_count;
    const bool omits_rest =
        call->argument_count + 1 == count && variable_is_unsized(parameters[count - 1].variable);
    if (call->result_count != callee->result_count)
        return refuse(check, "the function declares another number of results");
    if (call->argument_count != count && !omits_rest)
        return refuse(check, "the function declares another number of parameters");
    for (uint32_t i = 0; i < call->result_count; i++)
        if (!fits_argument(check, &call->results[i], callee->body.symbols[i].variable))
            return false;
    for (uint32_t i = 0; i < call->argument_count; i++)
        if (!fits_argument(check, &call->arguments[i], parameters[i].variable))
            return false;
    return true;
}

static bool fits_call(struct operand_check *check) {
    const struct body *body = &check->function->body;
    const struct statement *statement = check->statement;
    const struct call call = statement_call(body, statement);
    check->operand = call.target;
    const struct operand *end = statement->operands + statement->operand_count;
    if (!call.target || (call.table && (call.table + 1 != end || call.table->flags)))
        return refuse(check, "a call is written 'call (results), function, (arguments)'");
    if (is_undeclared(body, call.target) || (call.table && is_undeclared(body, call.table)))
        return true;
    /* A call to a kernel is reported by --entry-calls, and not here. */
    if (call.callee && !call.table)
        return call.callee->is_kernel || fits_signature(check, &call, call.callee);
    const struct symbol *table = call.table ? operand_symbol(body, call.table) : NULL;
    if (!table || !is_register(body, call.target) ||
        labelled_kind(body, call.table) == STATEMENT_LABEL)
        return refuse(check, "a call names a function, or a register and then its prototype");
    const enum type type = shape_of(body, call.target).type;
    if (type_class(type) > CLASS_SIGNED || type_bits(type) < 32)
        return refuse(check,
                      "a function's address is held in an integer register of 32 or 64 bits");
    return labelled_kind(body, call.table) != STATEMENT_PROTOTYPE ||
           fits_signature(check, &call, table->function);
}

/* Most operands are a plain scalar register of the right type. */
static inline bool is_plainly_right(const struct body *body, const struct role *role,
                                    const struct operand *operand) {
    if (operand->kind != OPERAND_REGISTER || operand->flags ||
        role->lengths[0] > (role->flags & ROLE_BARE ? 1 : 0) ||
        (role->flags & (ROLE_PAIRED | ROLE_PIECES)))
        return false;
    const struct symbol *symbol = &body->symbols[register_declaration(body, operand->value)];
    return symbol->kind == SYMBOL_VARIABLE && symbol->variable->vector_length == 1 &&
           (role->registers >> symbol->variable->type & 1);
}

uint32_t operands_first_mismatch(struct operand_check *check, const struct form *form) {
    const struct body *body = &check->function->body;
    const struct statement *statement = check->statement;
    const struct operand *guard = statement_guard(statement);
    if (guard && !is_plainly_right(body, &PREDICATE, guard) && !fits_role(check, &PREDICATE, guard))
        return 0;
    if (statement->opcode->mnemonic == OP_CALL)
        return fits_call(check) ? NO_INDEX : 0;
    for (uint32_t i = 0; i < form->role_count; i++)
        if (!is_plainly_right(body, &form->roles[i], &statement->operands[i]) &&
            !fits_role(check, &form->roles[i], &statement->operands[i]))
            return i;
    return NO_INDEX;
}
