/* Fits a call's arguments to the parameters of the kernel's stand-in. ptxas wants the two declared
 * alike, and crashes on a load from a staged argument, so one that differs is declared anew. */
#include "passes/calls/entry_calls/plan.h"
#include "passes/names/symbols.h"

#include <inttypes.h>

#define SLOT_BYTES 4               /* a smaller scalar is passed to a function in this many bytes */
#define MAX_FUNCTION_ALIGNMENT 128 /* of a function's parameter */

/* The shape that a kernel's parameter has in its stand-in. */
static struct variable stand_in_shape(const struct variable *parameter) {
    struct variable shape = *parameter;
    if (!shape.rank && shape.size < SLOT_BYTES)
        return (struct variable){.type = TYPE_B32, .vector_length = 1, .size = SLOT_BYTES};
    if (!shape.rank)
        shape.align = 0;
    if (shape.align > MAX_FUNCTION_ALIGNMENT)
        shape.align = MAX_FUNCTION_ALIGNMENT;
    return shape;
}

/* ptxas raises a written alignment to that of the elements. */
static uint32_t alignment_of(struct variable shape) {
    return shape.align > variable_element_size(&shape) ? shape.align
                                                       : variable_element_size(&shape);
}

static bool is_integer(enum type type) {
    return type_class(type) == CLASS_SIGNED || type_class(type) == CLASS_UNSIGNED;
}

static bool mixes_float_and_integer(enum type a, enum type b) {
    return (type_class(a) == CLASS_FLOAT && is_integer(b)) ||
           (type_class(b) == CLASS_FLOAT && is_integer(a));
}

/* What ptxas compares between an argument and a parameter. */
static bool shapes_agree(struct variable a, struct variable b) {
    return !a.rank == !b.rank && a.size == b.size && alignment_of(a) == alignment_of(b) &&
           a.vector_length == b.vector_length && !mixes_float_and_integer(a.type, b.type);
}

static const char *declare(struct arena *arena, struct variable shape, struct text name) {
    const uint32_t element = variable_element_size(&shape);
    return text_format(
        arena, ".param %s%s%s %.*s%s",
        shape.rank ? text_format(arena, ".align %u ", alignment_of(shape)) : "",
        shape.vector_length > 1 ? text_format(arena, ".v%u ", shape.vector_length) : "",
        type_name(shape.type), TEXT_ARGS(name),
        shape.rank && element ? text_format(arena, "[%" PRIu64 "]", shape.size / element) : "");
}

const char *arguments_stand_in_header(struct entry_plan *plan, const struct function *kernel,
                                      const char *prefix) {
    struct arena *arena = plan->job->arena;
    struct builder out = {.arena = arena};
    builder_printf(&out, ".func %s(", plan->functions[kernel->index].stand_in);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct symbol *parameter = &function_parameters(kernel)[i];
        const struct text name =
            prefix ? text_of(text_format(arena, "%s%" PRIu32, prefix, i)) : parameter->name;
        builder_printf(&out, "\n\t%s%s", declare(arena, stand_in_shape(parameter->variable), name),
                       i + 1 < kernel->parameter_count ? "," : "\n");
    }
    builder_puts(&out, ")");
    return builder_text(&out).data;
}

void arguments_copy(struct builder *out, struct parameter_copy copy) {
    for (uint64_t at = 0, width = sizeof(uint64_t); at < copy.size; at += width) {
        while (width > 1 && (width > copy.size - at || width > copy.alignment))
            width /= 2;
        const unsigned bits = 8 * (unsigned)width;
        builder_printf(out, "%sld.param.b%u %s, [%s+%" PRIu64 "];", copy.line_start, bits,
                       copy.word, copy.from, at);
        builder_printf(out, "%s%s.b%u [%s+%" PRIu64 "], %s;", copy.line_start, copy.store, bits,
                       copy.to, copy.offset + at, copy.word);
    }
}

/* ---- Matching. A `mismatch` says what the argument is, or is NULL if it fits. ---- */

static bool integer_fits(uint64_t bits, uint64_t size) {
    if (size >= sizeof bits)
        return true;
    const uint64_t range = UINT64_C(1) << (8 * size);
    return bits < range || 0 - bits <= range / 2;
}

static const char *constant_mismatch(const struct body *body, const struct operand *argument,
                                     const struct variable *parameter) {
    if (parameter->rank > 0)
        return "a constant";
    if (argument->kind != OPERAND_INTEGER) {
        const uint64_t size = argument->kind == OPERAND_F32 ? sizeof(float) : sizeof(double);
        const bool fits = type_class(parameter->type) == CLASS_BITS
                              ? parameter->size == size
                              : parameter->type == TYPE_F32 || parameter->type == TYPE_F64;
        return fits ? NULL : "a floating-point constant";
    }
    if (type_class(parameter->type) == CLASS_FLOAT)
        return "an integer constant";
    return integer_fits(operand_constant(body, argument), parameter->size)
               ? NULL
               : "a constant out of range";
}

static const char *variable_type_text(struct arena *arena, const struct variable *variable) {
    if (variable->rank == 0 && variable->vector_length == 1)
        return type_name(variable->type);
    return text_format(arena, "%" PRIu64 " bytes", variable->size);
}

static bool variable_fits(const struct variable *given, const struct variable *parameter) {
    if (given->type == TYPE_PRED || (given->space == SPACE_REG && given->vector_length > 1))
        return false;
    if (given->rank > 0 || parameter->rank > 0)
        return given->size == parameter->size;
    if (mixes_float_and_integer(given->type, parameter->type))
        return false;
    return given->size == parameter->size ||
           (given->size > parameter->size && given->size <= SLOT_BYTES);
}

static const char *argument_mismatch(struct arena *arena, const struct function *caller,
                                     const struct operand *argument,
                                     const struct variable *parameter, enum passing *passing) {
    if (operand_is_constant(argument))
        return constant_mismatch(&caller->body, argument, parameter);
    const struct symbol *symbol = operand_symbol(&caller->body, argument);
    if (symbol && symbol->kind == SYMBOL_UNDECLARED)
        return NULL; /* in an excerpt */
    const struct variable *given = symbol_variable(symbol);
    if (!given || argument->flags != 0 || argument->kind == OPERAND_MODULE_SYMBOL ||
        (given->space != SPACE_REG && given->space != SPACE_PARAM))
        return "not a register, a constant or a .param variable";
    if (!variable_fits(given, parameter))
        return variable_type_text(arena, given);
    const bool agree = shapes_agree(*given, stand_in_shape(parameter));
    if (given->space == SPACE_REG)
        *passing = agree ? PASS_AS_WRITTEN : PASS_STAGED;
    else if (symbol < function_parameters(caller) + caller->parameter_count)
        *passing = PASS_STAGED;
    else
        *passing = agree ? PASS_AS_WRITTEN : PASS_REDECLARED;
    if (*passing == PASS_REDECLARED && given->from_range)
        return text_format(arena, "one of a range of %s", variable_type_text(arena, given));
    return NULL;
}

static void match_call(struct arena *arena, struct entry_call *entry) {
    const struct call *call = &entry->call;
    const struct function *kernel = call->callee;
    entry->passing = NEW_ARRAY(arena, enum passing, call->argument_count);
    if (call->result_count > 0) {
        entry->mismatch = (struct call_obstacle){operand_span(call->results),
                                                 "it expects a result, and a kernel returns none"};
    } else if (call->argument_count != kernel->parameter_count) {
        entry->mismatch = (struct call_obstacle){
            operand_span(call->target),
            text_format(arena, "it passes %" PRIu32 " argument%s, and the kernel takes %" PRIu32,
                        call->argument_count, call->argument_count == 1 ? "" : "s",
                        kernel->parameter_count)};
    }
    for (uint32_t i = 0; i < call->argument_count && !entry->mismatch.why; i++) {
        const struct symbol *parameter = &function_parameters(kernel)[i];
        const char *mismatch = argument_mismatch(arena, entry->caller, &call->arguments[i],
                                                 parameter->variable, &entry->passing[i]);
        if (!mismatch)
            continue;
        entry->mismatch_parameter = parameter;
        entry->mismatch = (struct call_obstacle){
            operand_span(&call->arguments[i]),
            text_format(arena, "argument %" PRIu32 " is %s, and parameter '%.*s' is %s", i + 1,
                        mismatch, TEXT_ARGS(parameter->name),
                        variable_type_text(arena, parameter->variable))};
    }
}

/* What the calls of one function need a .param variable to be. */
struct parameter_use {
    struct variable shape;
    bool is_used, has_conflict, is_redeclared;
};

static void note_uses(struct parameter_use *demands, const struct body *body,
                      const struct operand *operands, uint32_t count,
                      const struct function *kernel) {
    for (uint32_t i = 0; i < count; i++) {
        const struct variable *variable = symbol_variable(operand_symbol(body, &operands[i]));
        if (!variable || operands[i].kind != OPERAND_LOCAL_SYMBOL)
            continue;
        const struct variable shape = kernel && i < kernel->parameter_count
                                          ? stand_in_shape(function_parameters(kernel)[i].variable)
                                          : *variable;
        struct parameter_use *demand = &demands[operands[i].value];
        demand->has_conflict |= demand->is_used && !shapes_agree(demand->shape, shape);
        demand->shape = shape;
        demand->is_used = true;
    }
}

static struct parameter_use *find_uses(struct arena *arena, const struct body *body) {
    struct parameter_use *demands = NEW_ARRAY(arena, struct parameter_use, body->symbol_count);
    for (uint32_t i = 0; i < body->statement_count; i++) {
        if (!statement_is(&body->statements[i], OP_CALL))
            continue;
        const struct call call = statement_call(body, &body->statements[i]);
        const bool to_kernel = call.callee && call.callee->is_kernel;
        note_uses(demands, body, call.arguments, call.argument_count,
                  to_kernel ? call.callee : NULL);
        note_uses(demands, body, call.results, call.result_count, NULL);
    }
    return demands;
}

void arguments_match(struct entry_plan *plan, const struct function *caller) {
    const struct function_plan *own = &plan->functions[caller->index];
    struct parameter_use *demands = find_uses(plan->job->arena, &caller->body);
    for (uint32_t i = 0; i < own->call_count; i++) {
        struct entry_call *entry = &plan->calls.items[own->first_call + i];
        match_call(plan->job->arena, entry);
        for (uint32_t k = 0; k < entry->call.argument_count && !entry->mismatch.why; k++) {
            if (entry->passing[k] != PASS_REDECLARED)
                continue;
            const struct operand *argument = &entry->call.arguments[k];
            struct parameter_use *demand = &demands[argument->value];
            if (demand->has_conflict)
                entry->mismatch = (struct call_obstacle){
                    operand_span(argument),
                    "this variable also serves a parameter of another size or alignment"};
            if (demand->is_redeclared)
                entry->passing[k] = PASS_AS_WRITTEN;
            demand->is_redeclared = true;
        }
    }
}

/* ---- Editing ---- */

static void redeclare(struct arena *arena, struct editor *editor, const struct body *body,
                      const struct symbol *symbol, struct variable shape) {
    const struct statement *statement = &body->statements[symbol->statement];
    const struct variable *variable = symbol->variable;
    if (variable->rank > 0 && variable->vector_length == 1 && shape.vector_length == 1 &&
        type_size(variable->type) <= alignment_of(shape)) {
        shape.align = alignment_of(shape);
        shape.type = variable->type; /* so that name[index] keeps its meaning */
    }
    const char *declaration = declare(arena, shape, symbol->name);
    if (statement->symbol_count == 1) {
        edit_replace(editor, statement->span, "%s;", declaration);
    } else {
        edit_insert_before(editor, statement, "%s;", declaration);
        edit_remove_symbol(editor, body, symbol);
    }
}

/* Appends the lines that store a register, or one of the caller's parameters, to `staged`. */
static void stage(struct entry_plan *plan, struct builder *out, const struct body *body,
                  const struct operand *argument, struct variable shape, const char *staged) {
    const struct variable given = *operand_symbol(body, argument)->variable;
    const struct text name = module_text(plan->module, operand_span(argument));
    builder_printf(out, "\n%s;", declare(out->arena, shape, text_of(staged)));
    if (argument->kind == OPERAND_REGISTER) {
        builder_printf(out, "\nst.param.b%" PRIu64 " [%s], %.*s;", 8 * given.size, staged,
                       TEXT_ARGS(name));
        return;
    }
    const char *word = edit_fresh_name(plan->editor, "%word");
    const uint32_t alignment =
        alignment_of(alignment_of(given) < alignment_of(shape) ? given : shape);
    builder_printf(out, "\n.reg .b64 %s;", word);
    arguments_copy(out, (struct parameter_copy){"\n", word, text_copy(out->arena, name), "st.param",
                                                staged, 0, given.size, alignment});
}

static void redirect_call(struct entry_plan *plan, struct editor *editor,
                          const struct entry_call *entry) {
    const struct body *body = &entry->caller->body;
    const struct function *kernel = entry->call.callee;
    struct builder staging = {.arena = plan->job->arena};
    edit_operand(editor, entry->call.target, "%s", plan->functions[kernel->index].stand_in);
    for (uint32_t i = 0; i < entry->call.argument_count; i++) {
        const struct operand *argument = &entry->call.arguments[i];
        const struct variable shape = stand_in_shape(function_parameters(kernel)[i].variable);
        if (entry->passing[i] == PASS_REDECLARED) {
            redeclare(staging.arena, editor, body, operand_symbol(body, argument), shape);
        } else if (entry->passing[i] == PASS_STAGED) {
            const char *staged = edit_fresh_name(plan->editor, "argument");
            stage(plan, &staging, body, argument, shape, staged);
            edit_operand(editor, argument, "%s", staged);
        }
    }
    if (staging.size > 0) {
        edit_insert_before(editor, entry->statement, "{%s", builder_text(&staging).data);
        edit_insert_after(editor, entry->statement, "}");
    }
}

/* Removes prototypes that declare a kernel as a .func, which ptxas refuses. */
static void remove_false_prototypes(struct editor *editor, const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        const uint32_t outer = symbol_in_module(body, symbol);
        if (outer == NO_INDEX || symbol->function->is_kernel)
            continue;
        const struct function *meant =
            symbol_function(body->module, &body->module->top.symbols[outer]);
        if (meant && meant->is_kernel)
            edit_remove_symbol(editor, body, symbol);
    }
}

void arguments_redirect_calls(struct entry_plan *plan, struct editor *editor,
                              const struct function *caller) {
    const struct function_plan *own = &plan->functions[caller->index];
    for (uint32_t i = 0; i < own->call_count; i++)
        redirect_call(plan, editor, &plan->calls.items[own->first_call + i]);
    remove_false_prototypes(editor, &caller->body);
}
