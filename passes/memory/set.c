/* --set NAME=V,V,...: a new initializer. As in PTX, elements that get no value are 0. */
#include "isa/element.h"
#include "lexer/lexer.h"
#include "parser/constants.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

#include <inttypes.h>
#include <string.h>

/* An open first dimension is written out with zeros, so that the array keeps its size. */
#define MOST_PADDING (UINT32_C(1) << 24)

struct setter {
    struct job *job;
    const struct module *module;
    const struct symbol *symbol;
    const struct option *option;
    text_vector elements; /* as PTX spells them */
    struct text zero;
    uint32_t written;
    uint64_t padding; /* how many elements still have no value */
    struct builder out;
};

/* ---- From values to elements ---- */

/* No constant has more than 64 bits. */
static enum type constant_type(const struct variable *variable) {
    return variable->type == TYPE_B128 ? TYPE_U64 : variable->type;
}

static struct text spell_element(struct arena *arena, enum type type, uint64_t bits) {
    struct builder out = {.arena = arena};
    if (type == TYPE_F32 || type == TYPE_F64)
        constant_write(&out, bits, type);
    else
        element_print(&out, type, bits);
    return builder_text(&out);
}

/* A number of a wider type than the variable's takes several elements. */
static bool add_number(struct setter *setter, enum type type, struct text word) {
    struct arena *arena = setter->job->arena;
    const enum type own = constant_type(setter->symbol->variable);
    uint64_t bits, stored;
    if (element_parse(type, word, &bits) != ELEMENT_OK)
        return false;
    element_store(type, &stored, 0, bits);
    for (uint32_t i = 0; i < type_size(type) / type_size(own); i++)
        VECTOR_PUSH(arena, &setter->elements,
                    spell_element(arena, own, element_load(own, &stored, i)));
    return true;
}

/* What `name` or `generic(name)` refers to, with any `+offset`; NULL if `word` is neither. */
static const struct symbol *find_addressed(const struct module *module, struct text word) {
    const bool has_offset = memchr(word.data, '+', word.size) != NULL;
    struct text name = text_split(&word, '+');
    uint64_t offset;
    const size_t opening = strlen("generic(");
    const bool is_generic = text_starts_with(name, "generic(") && name.data[name.size - 1] == ')';
    if (is_generic)
        name = (struct text){name.data + opening, name.size - opening - 1};
    const struct symbol *symbol = module_find(module, name);
    if (!symbol || (has_offset && !text_to_u64(word, &offset)))
        return NULL;
    return symbol->kind == SYMBOL_VARIABLE ||
                   (symbol->kind == SYMBOL_FUNCTION && !has_offset && !is_generic)
               ? symbol
               : NULL;
}

static bool is_initialized_space(enum space space) {
    return space == SPACE_GLOBAL || space == SPACE_CONST;
}

static const char *why_no_address(const struct setter *setter, const struct symbol *target) {
    const enum type type = setter->symbol->variable->type;
    if (type_class(type) == CLASS_FLOAT || type_class(type) == CLASS_SIGNED ||
        type_bits(type) != setter->module->header.address_size)
        return "is an address, which does not fit the variable's type";
    if (target->kind == SYMBOL_VARIABLE && !is_initialized_space(target->variable->space))
        return "is not an address in '.global' or '.const' memory";
    return target->first_declared < setter->symbol->variable->head.start
               ? NULL
               : "is not declared before the variable";
}

/* NULL, or what is wrong with the value. */
static const char *add_value(struct setter *setter, enum type type, struct text word) {
    struct arena *arena = setter->job->arena;
    if (add_number(setter, type, word))
        return NULL;
    const struct symbol *target = find_addressed(setter->module, word);
    if (!target)
        return text_format(arena, "is not a value of type %s%s", type_name(type),
                           type == TYPE_B8 ? "; start with a type such as 'f32:' to give wider ones"
                                           : "");
    VECTOR_PUSH(arena, &setter->elements, word);
    return why_no_address(setter, target);
}

/* nvcc declares `float table[4]` as 16 bytes, so "f32:1,2" says what the values are. */
static bool read_values(struct setter *setter) {
    const enum type own = setter->symbol->variable->type;
    struct text rest = text_of(setter->option->value), word = rest;
    enum type type = constant_type(setter->symbol->variable);
    const char *problem = NULL;
    if (memchr(rest.data, ':', rest.size)) {
        word = text_split(&rest, ':');
        type = element_type_named(word);
        if (type_size(type) < type_size(own))
            problem =
                text_format(setter->job->arena, "is not a type as wide as %s", type_name(own));
    }
    while (!problem && rest.size) {
        word = text_split(&rest, ',');
        while (text_starts_with(word, " "))
            text_split(&word, ' ');
        problem = add_value(setter, type, word);
    }
    if (problem)
        report_error(setter->job, NOWHERE, "set", "--set %s: '%.*s' %s", setter->option->name,
                     TEXT_ARGS(word), problem);
    return !problem;
}

/* ---- The initializer ---- */

static bool has_more(const struct setter *setter) {
    return setter->written < setter->elements.count;
}

/* A vector is one more dimension. */
static void write_level(struct setter *setter, uint32_t level) {
    const struct variable *variable = setter->symbol->variable;
    if (level == variable->rank + (variable->vector_length > 1)) {
        setter->padding -= setter->padding > 0;
        builder_append(&setter->out,
                       has_more(setter) ? setter->elements.items[setter->written++] : setter->zero);
        return;
    }
    const bool is_vector = level == variable->rank;
    const uint64_t count = is_vector ? variable->vector_length : variable->dimensions[level];
    builder_puts(&setter->out, "{");
    for (uint64_t i = 0; i < count && (has_more(setter) || setter->padding || is_vector); i++) {
        builder_puts(&setter->out, i ? ", " : "");
        write_level(setter, level + 1);
    }
    builder_puts(&setter->out, "}");
}

/* PTX has no constants of the narrow floats. */
static bool takes_numbers(enum type type) {
    if (type_class(type) == CLASS_FLOAT)
        return type == TYPE_F32 || type == TYPE_F64;
    return type != TYPE_NONE && element_type_named(text_of(element_type_name(type))) == type;
}

static const char *why_not_set(const struct symbol *symbol) {
    if (symbol->kind != SYMBOL_VARIABLE)
        return "it is not a variable";
    const struct variable *variable = symbol->variable;
    if (symbol->linkage == LINKAGE_EXTERN || symbol->linkage == LINKAGE_COMMON)
        return "another module may define it";
    if (!is_initialized_space(variable->space))
        return "only '.global' and '.const' variables have initializers";
    if (!takes_numbers(constant_type(variable)))
        return "its type takes no numbers as an initializer";
    return variable->rank > LIMIT_NESTING ? "it has too many dimensions" : NULL;
}

static bool has_open_dimension(const struct module *module, const struct symbol *symbol) {
    struct lexer lexer = lexer_over(
        module->source, (struct span){symbol->span.end, symbol->variable->declarator.end});
    struct span span;
    const bool has_dimension = lexer_next(&lexer, &span) == '[';
    return has_dimension && lexer_next(&lexer, &span) == ']';
}

static void set_variable(struct job *job, const struct module *module, struct editor *editor,
                         const struct symbol *symbol, const struct option *option) {
    const struct variable *variable = symbol->variable;
    const uint64_t count = variable->size / type_size(variable->type);
    const struct span old = variable->initializer;
    struct setter setter = {job,
                            module,
                            symbol,
                            option,
                            .zero = spell_element(job->arena, constant_type(variable), 0),
                            .padding = has_open_dimension(module, symbol) ? count : 0,
                            .out = {.arena = job->arena}};
    if (setter.padding > MOST_PADDING) {
        report_error(job, place_in(module, symbol->span), "limit",
                     "--set: more than the limit of %u elements in an array that states no length",
                     MOST_PADDING);
        return;
    }
    if (!read_values(&setter))
        return;
    write_level(&setter, 0);
    if (has_more(&setter))
        report_error(job, place_in(module, symbol->span), "set",
                     "--set gives more values than the %" PRIu64 " that '%s' holds", count,
                     option->name);
    if (span_is_empty(old))
        edit_replace(editor, (struct span){variable->declarator.end, variable->declarator.end},
                     " = %s", builder_text(&setter.out).data);
    else
        edit_replace(editor, old, "%s", builder_text(&setter.out).data);
    pass_explain(job, module, symbol->span, "'%s' now starts as %s", option->name, option->value);
}

void pass_set(struct job *job, const struct module *module, struct editor *editor) {
    const struct option **chosen = symbols_named(job, module, OPTION_SET);
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (chosen[i] && why_not_set(symbol))
            report_error(job, place_in(module, symbol->span), "set", "cannot set '%s': %s",
                         chosen[i]->name, why_not_set(symbol));
        else if (chosen[i])
            set_variable(job, module, editor, symbol, chosen[i]);
    }
}
