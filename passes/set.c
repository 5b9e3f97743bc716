/* --set NAME=V,V,...: a new initializer. As in PTX, elements that get no value are 0. */
#include "lexer/lexer.h"
#include "lexer/limits.h"
#include "passes/passes.h"
#include "passes/symbols.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* An open first dimension is written out with zeros, so that the array keeps its size. */
#define MOST_PADDING (UINT32_C(1) << 24)

struct setter {
    struct job *job;
    const struct variable *variable;
    const struct option *option;
    struct text rest; /* the values that are not written yet */
    uint64_t padding; /* how many elements are still owed */
    struct builder out;
};

static bool write_float(struct setter *setter, struct text word) {
    const bool is_single = type_bits(setter->variable->type) == 32;
    double wide;
    if (!text_to_double(text_copy(setter->job->arena, word), &wide))
        return false;
    const float narrow = (float)wide;
    uint64_t wide_bits;
    uint32_t narrow_bits;
    memcpy(&wide_bits, &wide, sizeof wide);
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    if (is_single)
        builder_printf(&setter->out, "0f%08" PRIX32, narrow_bits);
    else
        builder_printf(&setter->out, "0d%016" PRIX64, wide_bits);
    return !is_single || isfinite(narrow) || !isfinite(wide);
}

static bool write_scalar(struct setter *setter, struct text word) {
    const enum type type = setter->variable->type;
    const uint32_t bits = type_bits(type);
    struct lexer lexer = {.text = text_copy(setter->job->arena, word),
                          .limit = (uint32_t)word.size};
    const bool is_negative = lexer.text[0] == '-';
    const bool takes_floats = (bits == 32 || bits == 64) && type_class(type) != CLASS_SIGNED &&
                              type_class(type) != CLASS_UNSIGNED;
    struct span span;
    uint64_t value;
    if (lexer_next(&lexer, &span) == (bits == 32 ? TOKEN_F32 : TOKEN_F64) &&
        span.end == word.size) {
        builder_append(&setter->out, word);
        return takes_floats;
    }
    if (type_class(type) == CLASS_FLOAT ||
        !text_to_u64((struct text){word.data + is_negative, word.size - is_negative}, &value))
        return takes_floats && write_float(setter, word);
    builder_printf(&setter->out, "%s%" PRIu64, is_negative ? "-" : "", value);
    const uint64_t most = bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
    return is_negative ? value <= most / 2 + 1 && type_class(type) != CLASS_UNSIGNED
                       : value <= (type_class(type) == CLASS_SIGNED ? most / 2 : most);
}

/* A vector is one more dimension. */
static void write_level(struct setter *setter, uint32_t level) {
    const struct variable *variable = setter->variable;
    if (level == variable->rank + (variable->vector_length > 1)) {
        const struct text word = setter->rest.size ? text_split(&setter->rest, ',') : text_of("0");
        setter->padding -= setter->padding > 0;
        if (!write_scalar(setter, word))
            report_error(setter->job, NOWHERE, "set", "--set %s: '%.*s' is no value of type %s",
                         setter->option->name, TEXT_ARGS(word), type_name(variable->type));
        return;
    }
    const bool is_vector = level == variable->rank;
    const uint64_t count = is_vector ? variable->vector_length : variable->dimensions[level];
    builder_puts(&setter->out, "{");
    for (uint64_t i = 0; i < count && (setter->rest.size || setter->padding || is_vector); i++) {
        builder_puts(&setter->out, i ? ", " : "");
        write_level(setter, level + 1);
    }
    builder_puts(&setter->out, "}");
}

static bool takes_numbers(enum type type) {
    const enum type_class class = type_class(type);
    return class == CLASS_BITS || class == CLASS_UNSIGNED || class == CLASS_SIGNED ||
           type == TYPE_F32 || type == TYPE_F64;
}

static const char *why_not_set(const struct symbol *symbol) {
    if (symbol->kind != SYMBOL_VARIABLE)
        return "it is not a variable";
    const struct variable *variable = symbol->variable;
    if (symbol->linkage == LINKAGE_EXTERN || symbol->linkage == LINKAGE_COMMON)
        return "another module may define it";
    if (variable->space != SPACE_GLOBAL && variable->space != SPACE_CONST)
        return "only '.global' and '.const' variables have initializers";
    if (!takes_numbers(variable->type))
        return "its type takes no numbers as an initializer";
    return variable->rank > LIMIT_NESTING ? "it has too many dimensions" : NULL;
}

static bool has_open_dimension(const struct module *module, const struct symbol *symbol) {
    struct lexer lexer = {.text = module->source->text,
                          .cursor = symbol->span.end,
                          .limit = symbol->variable->declarator.end};
    struct span span;
    return lexer_next(&lexer, &span) == '[' && lexer_next(&lexer, &span) == ']';
}

static void set_variable(struct job *job, const struct module *module, struct editor *editor,
                         const struct symbol *symbol, const struct option *option) {
    const struct variable *variable = symbol->variable;
    const uint64_t count = variable->size / type_size(variable->type);
    const struct span old = variable->initializer;
    struct setter setter = {job,
                            variable,
                            option,
                            text_of(option->value),
                            has_open_dimension(module, symbol) ? count : 0,
                            {.arena = job->arena}};
    if (setter.padding > MOST_PADDING) {
        report_error(job, place_in(module, symbol->span), "limit",
                     "--set: more than the limit of %u elements in an array that states no length",
                     MOST_PADDING);
        return;
    }
    write_level(&setter, 0);
    if (setter.rest.size)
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
