/* Copies of a kernel: as a function, or as a second kernel. */
#include "ir/layout.h"
#include "passes/calls/entry_calls/plan.h"

static struct span point(uint32_t offset) {
    return (struct span){offset, offset};
}

static const char *fresh_name(struct entry_plan *plan, struct text name, const char *suffix) {
    return edit_fresh_name(plan->editor,
                           text_format(plan->job->arena, "%.*s%s", TEXT_ARGS(name), suffix));
}

/* Gives each use of a function's symbols its name in `names`, where that is not NULL. */
static void rename_operands(struct editor *editor, const struct body *body,
                            const char *const *names) {
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *operand = &body->operands[i];
        if (operand->kind == OPERAND_LOCAL_SYMBOL && names[operand->value])
            edit_replace(editor, operand_name_span(body, operand), "%s", names[operand->value]);
    }
}

/* ---- Variables that the kernel and its copies must share ---- */

/* A kernel and its copy must use the same variable. For a .shared one, that matters only if both
 * can run in one block, which needs the kernel to make a call. */
static bool must_hoist(const struct function *kernel, const struct symbol *symbol) {
    const enum space space = symbol_space(symbol);
    return space == SPACE_GLOBAL || space == SPACE_CONST ||
           (space == SPACE_SHARED && kernel->body.call_count > 0);
}

static void hoist(struct entry_plan *plan, const struct function *kernel, uint32_t index) {
    const struct body *body = &kernel->body;
    const struct symbol *symbol = &body->symbols[index];
    const struct variable *variable = symbol->variable;
    const char **names = plan->functions[kernel->index].hoisted;
    struct arena *arena = plan->job->arena;
    names[index] = fresh_name(plan, symbol->name, "");
    renaming_add(arena, &plan->hoisted,
                 (struct new_name){symbol->name, names[index], symbol->span});

    struct editor *copy = editor_new(arena, plan->module);
    edit_replace(copy, variable->from_range ? variable->declarator : symbol->span, "%s",
                 names[index]);
    for (uint32_t i = 0; i < variable->reference_count; i++) {
        const struct reference *reference = &body->references[variable->first_reference + i];
        if (reference->local && names[reference->symbol])
            edit_replace(copy, reference->name, "%s", names[reference->symbol]);
    }
    const uint32_t at = plan_declaration(kernel)->span.start;
    edit_insert_copy(plan->editor, at, copy, variable->head);
    edit_replace(plan->editor, point(at), " ");
    edit_insert_copy(plan->editor, at, copy, variable->declarator);
    edit_replace(plan->editor, point(at), ";\n");
    pass_explain(plan->job, plan->module, symbol->span,
                 "'%.*s' moves to module scope as '%s', so that '%.*s' and its copy share it",
                 TEXT_ARGS(symbol->name), names[index], TEXT_ARGS(kernel->name));
}

static void use_hoisted(struct entry_plan *plan, struct editor *editor,
                        const struct function *kernel) {
    const char *const *names = plan->functions[kernel->index].hoisted;
    for (uint32_t i = 0; i < kernel->body.symbol_count; i++)
        if (names[i] && !kernel->body.symbols[i].variable->from_range)
            edit_remove_symbol(editor, &kernel->body, &kernel->body.symbols[i]);
    rename_operands(editor, &kernel->body, names);
}

/* ---- Debug data, which names labels and variables without saying whose they are ---- */

void copy_rename_in_debug_data(struct entry_plan *plan) {
    const struct body *top = &plan->module->top;
    for (uint32_t i = 0; i < top->reference_count; i++) {
        const struct reference *reference = &top->references[i];
        const char *name =
            renaming_find(&plan->hoisted, module_text(plan->module, reference->name));
        if (name && reference->kind == REFERENCE_DEBUG && reference->symbol == NO_INDEX)
            edit_replace(plan->editor, reference->name, "%s", name);
    }
}

/* Renames the copy's labels, so that the debug data still refers only to the original kernel. */
static void rename_debug_labels(struct entry_plan *plan, struct editor *copy,
                                const struct body *body) {
    const char **names = NEW_ARRAY(plan->job->arena, const char *, body->symbol_count);
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (symbol->kind != SYMBOL_LABEL || table_get(&plan->debug_names, symbol->name) == NO_INDEX)
            continue;
        names[i] = fresh_name(plan, symbol->name, "_copy");
        edit_replace(copy, symbol->span, "%s", names[i]);
    }
    rename_operands(copy, body, names);
}

/* ---- Copies ---- */

/* An editor with what every copy of the kernel needs. */
static struct editor *start_copy(struct entry_plan *plan, const struct function *kernel) {
    struct editor *copy = editor_new(plan->job->arena, plan->module);
    struct function_plan *own = &plan->functions[kernel->index];
    if (!own->hoisted) {
        own->hoisted = NEW_ARRAY(plan->job->arena, const char *, kernel->body.symbol_count);
        for (uint32_t i = 0; i < kernel->body.symbol_count; i++)
            if (must_hoist(kernel, &kernel->body.symbols[i]))
                hoist(plan, kernel, i);
        use_hoisted(plan, plan->editor, kernel);
    }
    use_hoisted(plan, copy, kernel);
    rename_debug_labels(plan, copy, &kernel->body);
    arguments_redirect_calls(plan, copy, kernel);
    return copy;
}

static uint32_t parameter_space_modifier(const struct opcode *opcode) {
    uint32_t index = 0;
    while (space_named(opcode->modifiers[index]) != SPACE_PARAM)
        index++;
    return index;
}

static void convert_local_address(struct arena *arena, struct editor *copy, const struct body *body,
                                  const struct statement *cvta) {
    const struct operand *source = &cvta->operands[1];
    edit_modifier(copy, cvta, parameter_space_modifier(cvta->opcode), ".local");
    if (operand_location(body, source).base->kind == OPERAND_REGISTER)
        return;
    /* Only mov gives the local address of a parameter. */
    const struct module *module = body->module;
    const struct text result = module_text(module, operand_span(&cvta->operands[0]));
    edit_insert_before(copy, cvta, "%smov%s %.*s, %.*s;", statement_guard_text(arena, body, cvta),
                       type_name(cvta->opcode->types[0]), TEXT_ARGS(result),
                       TEXT_ARGS(module_text(module, operand_span(source))));
    edit_operand(copy, source, "%.*s", TEXT_ARGS(result));
}

/* The address of a function's parameter is in local memory. */
static void localize_parameter_addresses(struct arena *arena, struct editor *copy,
                                         const struct body *body) {
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION ||
            statement->opcode->spaces[0] != SPACE_PARAM || statement->operand_count < 2)
            continue;
        const uint32_t modifier = parameter_space_modifier(statement->opcode);
        const struct operand *base = operand_location(body, &statement->operands[1]).base;
        if (statement_is(statement, OP_CVTA))
            convert_local_address(arena, copy, body, statement);
        else if (statement_is(statement, OP_LD) && base->kind == OPERAND_REGISTER)
            edit_modifier(copy, statement, modifier, ".local");
        else if (opcode_has(statement->opcode, ".param::entry"))
            edit_modifier(copy, statement, modifier, ".param");
    }
}

void copy_as_function(struct entry_plan *plan, const struct function *kernel) {
    struct editor *copy = start_copy(plan, kernel);
    localize_parameter_addresses(plan->job->arena, copy, &kernel->body);
    spaces_generalize(plan, copy, kernel);
    const uint32_t at = kernel->body_span.end;
    edit_replace(plan->editor, point(at), "\n\n%s\n",
                 arguments_stand_in_header(plan, kernel, NULL));
    edit_insert_copy(plan->editor, at, copy, kernel->body_span);
}

/* Everything after a kernel's name. */
static struct span signature_and_body(const struct function *kernel) {
    return (struct span){function_name_place(kernel).span.end, kernel->body_span.end};
}

const char *copy_as_portable_kernel(struct entry_plan *plan, const struct function *kernel) {
    struct editor *copy = start_copy(plan, kernel);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct variable *variable = function_parameters(kernel)[i].variable;
        if (variable->align > PORTABLE_ALIGNMENT)
            edit_replace(copy, variable->head, ".param .align %d %s%s", PORTABLE_ALIGNMENT,
                         variable->vector_length > 1
                             ? text_format(plan->job->arena, ".v%u ", variable->vector_length)
                             : "",
                         type_name(variable->type));
    }
    const char *name = fresh_name(plan, kernel->name, "_child");
    const uint32_t at = kernel->body_span.end;
    edit_replace(plan->editor, point(at), "\n\n.entry %s", name);
    edit_insert_copy(plan->editor, at, copy, signature_and_body(kernel));
    return name;
}

/* ---- Aliases ---- */

static const char *alias_header(struct entry_plan *plan, const struct symbol *alias) {
    const enum linkage linkage =
        alias->linkage == LINKAGE_EXTERN ? LINKAGE_VISIBLE : alias->linkage;
    return text_format(plan->job->arena, "%s%s.entry %.*s", linkage_name(linkage),
                       linkage == LINKAGE_INTERNAL ? "" : " ", TEXT_ARGS(alias->name));
}

static void define_alias(struct entry_plan *plan, const struct entry_alias *alias) {
    const struct function *kernel = alias->kernel;
    const char *header = alias_header(plan, alias->symbol);
    uint32_t at = alias->statement->span.end;
    if (at > kernel->body_span.end) {
        edit_replace(plan->editor, alias->statement->span, "%s", header);
    } else { /* the body may name what is declared between the two */
        at = kernel->body_span.end;
        edit_remove(plan->editor, alias->statement->span);
        edit_replace(plan->editor, point(at), "\n\n%s", header);
    }
    edit_insert_copy(plan->editor, at, start_copy(plan, kernel), signature_and_body(kernel));
    pass_explain(plan->job, plan->module, alias->statement->span,
                 "'%.*s' becomes a second kernel with the body of '%.*s'",
                 TEXT_ARGS(alias->symbol->name), TEXT_ARGS(kernel->name));
}

/* Turns the prototype of a kernel's alias, or a .func prototype of a kernel, into an .entry
 * prototype. It cannot be removed, since code before the body may take its address. */
static void redeclare_as_kernel(struct entry_plan *plan, const struct function *prototype) {
    const struct symbol *symbol = module_find(plan->module, prototype->name);
    const struct function *kernel = symbol ? symbol_function(plan->module, symbol) : NULL;
    if (!kernel || !kernel->is_kernel || (kernel == symbol->function && prototype->is_kernel))
        return;
    const struct span span = plan_declaration(prototype)->span;
    edit_replace(plan->editor, span, "%s", alias_header(plan, symbol));
    edit_insert_copy(plan->editor, span.end, editor_new(plan->job->arena, plan->module),
                     kernel->parameters_span);
    edit_replace(plan->editor, point(span.end), ";");
}

void copy_for_aliases(struct entry_plan *plan) {
    for (uint32_t i = 0; i < plan->module->function_count; i++)
        if (!plan->module->functions[i]->is_defined)
            redeclare_as_kernel(plan, plan->module->functions[i]);
    for (uint32_t i = 0; i < plan->aliases.count; i++)
        define_alias(plan, &plan->aliases.items[i]);
}
