#include "ir/module.h"

#include <string.h>

const struct symbol *module_find(const struct module *module, struct text name) {
    const uint32_t index = table_get(&module->names, name);
    return index == NO_INDEX ? NULL : &module->top.symbols[index];
}

bool module_has_all(const struct module *module, const struct opcode *opcode) {
    const uint32_t index = table_get(&module->opcodes.indices, opcode->spelling);
    return index == NO_INDEX || !module->is_loaded || module->is_loaded[index];
}

const char *linkage_name(enum linkage linkage) {
    static const char *const names[] = {
        [LINKAGE_INTERNAL] = "",      [LINKAGE_VISIBLE] = ".visible", [LINKAGE_WEAK] = ".weak",
        [LINKAGE_EXTERN] = ".extern", [LINKAGE_COMMON] = ".common",
    };
    return names[linkage];
}

enum linkage linkage_named(struct text word) {
    for (enum linkage linkage = LINKAGE_VISIBLE; linkage <= LINKAGE_COMMON; linkage++)
        if (text_is(word, linkage_name(linkage)))
            return linkage;
    return LINKAGE_INTERNAL;
}

uint32_t variable_alignment(const struct variable *variable) {
    const uint32_t natural = variable_element_size(variable);
    return variable->align ? variable->align : natural ? natural : 1;
}

const struct directive *function_directive(const struct function *function, const char *name) {
    for (uint32_t i = function->directive_count; i-- > 0;)
        if (text_is(function->directives[i].name, name))
            return &function->directives[i];
    return NULL;
}

uint64_t operand_constant(const struct body *body, const struct operand *operand) {
    if (operand->flags & OPERAND_POOLED)
        return body->constants[operand->value];
    return operand->kind == OPERAND_INTEGER ? (uint64_t)(int32_t)operand->value : operand->value;
}

struct span operand_name_span(const struct body *body, const struct operand *operand) {
    const struct source *source = body->module->source;
    struct span span = operand_span(operand);
    if (operand->flags & (OPERAND_NOT | OPERAND_MINUS))
        span.start = source_skip_trivia(source, span.start + 1);
    if (operand->flags & OPERAND_SUFFIX) {
        /* A name may itself hold dots, so the search for its end starts after what is declared. */
        const struct symbol *symbol = operand_symbol(body, operand);
        const uint32_t known = span.start + (symbol ? (uint32_t)symbol->name.size : 0);
        span.end = known + (uint32_t)strcspn(source->text + known, ". \t\r\n\f/");
    }
    return span;
}

struct text operand_suffix(const struct body *body, const struct operand *operand) {
    const struct text text = module_text(body->module, operand_span(operand));
    const char *dot = operand->flags & OPERAND_SUFFIX ? memrchr(text.data, '.', text.size) : NULL;
    return dot ? (struct text){dot, (size_t)(text.data + text.size - dot)} : (struct text){"", 0};
}

/* Splits a sum or an address. Any other operand is its own base. */
static struct location base_and_offset(const struct body *body, const struct operand *operand) {
    if (operand->kind != OPERAND_SUM && operand->kind != OPERAND_ADDRESS)
        return (struct location){.base = operand};
    const struct operand *items = operand_items(operand);
    const uint64_t offset = operand_count(operand) > 1 ? operand_constant(body, &items[1]) : 0;
    return (struct location){.base = items, .offset = (int64_t)offset};
}

struct location operand_location(const struct body *body, const struct operand *operand) {
    if (operand->kind != OPERAND_ELEMENT)
        return base_and_offset(body, operand);
    const struct operand *items = operand_items(operand);
    const struct variable *array = symbol_variable(operand_symbol(body, &items[0]));
    /* ptxas counts in scalars, even in an array of vectors. */
    const uint32_t scale = array ? type_size(array->type) : 1;
    const struct location index = base_and_offset(body, &items[1]);
    const bool fixed = operand_is_constant(index.base);
    const uint64_t elements = fixed ? operand_constant(body, index.base) : (uint64_t)index.offset;
    return (struct location){items, fixed ? NULL : index.base, (int64_t)(elements * scale), scale};
}

struct span statement_opcode_word(const struct module *module, const struct statement *instruction,
                                  uint32_t index) {
    const struct source *source = module->source;
    const struct operand *guard = statement_guard(instruction);
    const uint32_t start =
        guard ? source_skip_trivia(source, operand_span(guard).end) : instruction->span.start;
    struct span word = {start, start + (uint32_t)instruction->opcode->name.size};
    for (uint32_t i = 0; i < index; i++) {
        word.start =
            source->text[word.end] == '.' ? word.end : source_skip_trivia(source, word.end);
        word.end = word.start + (uint32_t)instruction->opcode->modifiers[i].size;
    }
    return word;
}

struct span statement_opcode_span(const struct module *module,
                                  const struct statement *instruction) {
    return (struct span){
        statement_opcode_word(module, instruction, 0).start,
        statement_opcode_word(module, instruction, instruction->opcode->modifier_count).end};
}

const char *statement_guard_text(struct arena *arena, const struct body *body,
                                 const struct statement *statement) {
    const struct operand *guard = statement_guard(statement);
    if (!guard)
        return "";
    return text_format(arena, "@%s%.*s ", guard->flags & OPERAND_NOT ? "!" : "",
                       TEXT_ARGS(module_text(body->module, operand_name_span(body, guard))));
}

bool *body_named_symbols(struct arena *arena, const struct body *body) {
    bool *is_named = NEW_ARRAY(arena, bool, body->symbol_count);
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (body->operands[i].kind == OPERAND_LOCAL_SYMBOL)
            is_named[body->operands[i].value] = true;
    return is_named;
}

const struct operand *statement_result(const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION || statement->operand_count == 0 ||
        !(statement->opcode->effects & EFFECT_RESULT))
        return NULL;
    const struct operand *first = statement->operands;
    if (statement->opcode->mnemonic == OP_CALL)
        return first->kind == OPERAND_LIST ? first : NULL;
    return operand_is_address(first) || operand_is_constant(first) ? NULL : first;
}

const struct operand *statement_address(const struct statement *statement) {
    for (uint32_t i = 0; i < statement->operand_count; i++)
        if (operand_is_address(&statement->operands[i]))
            return &statement->operands[i];
    return NULL;
}

const struct statement *body_statement_at(const struct body *body, uint32_t offset) {
    uint32_t low = 0, high = body->statement_count;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        *(body->statements[middle].span.start <= offset ? &low : &high) = middle;
    }
    return &body->statements[low];
}

const struct statement *operand_statement(const struct body *body, const struct operand *operand) {
    return body_statement_at(body, operand->start);
}

const struct function *symbol_function(const struct module *module, const struct symbol *symbol) {
    if (!symbol || symbol->kind != SYMBOL_FUNCTION)
        return NULL;
    /* ptxas allows no chain of aliases. The limit keeps a cycle of them from hanging us. */
    const struct function *function = symbol->function;
    for (int hops = 0; hops < 8 && function->alias_of != NO_INDEX; hops++)
        function = module->top.symbols[function->alias_of].function;
    return function;
}

struct call statement_call(const struct body *body, const struct statement *statement) {
    struct call call = {0};
    const struct operand *operand = statement->operands, *end = operand + statement->operand_count;
    if (operand < end && operand->kind == OPERAND_LIST) {
        call.results = operand_items(operand);
        call.result_count = operand_count(operand++);
    }
    if (operand == end || !operand_symbol(body, operand) || operand->flags)
        return call;
    call.target = operand++;
    call.callee = symbol_function(body->module, operand_symbol(body, call.target));
    if (operand < end && operand->kind == OPERAND_LIST) {
        call.arguments = operand_items(operand);
        call.argument_count = operand_count(operand++);
    }
    call.table = operand < end ? operand : NULL;
    return call;
}

uint32_t directive_size(const struct directive *directive, uint32_t axis) {
    return axis < directive->value_count ? directive->values[axis] : 1;
}

uint64_t directive_thread_count(const struct directive *directive) {
    uint64_t threads = 1;
    for (uint32_t i = 0; i < directive->value_count; i++) {
        threads *= directive->values[i];
        threads = threads < UINT32_MAX ? threads : UINT32_MAX;
    }
    return threads;
}

const struct function *module_function_at(const struct module *module, uint32_t offset) {
    const struct statement *owner = body_statement_at(&module->top, offset);
    const struct function *function =
        owner->kind == STATEMENT_FUNCTION ? module->top.symbols[owner->symbol].function : NULL;
    return function && function->body.statement_count && offset >= function->body_span.start &&
                   offset < function->body_span.end
               ? function
               : NULL;
}
