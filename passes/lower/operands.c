/* Rules take an operand to be a plain register, a constant, an address, or a vector in braces. Any
 * other operand of an instruction that is to be lowered goes through new registers first:
 *     cvt.f32.bf16 f, v.x;    becomes    { .reg .b16 t0; mov.b16 t0, v.x; cvt.f32.bf16 f, t0; } */
#include "passes/lower/lower.h"

struct hoisting {
    struct editor *editor;
    const struct body *body;
    const char *prefix;
    struct builder before, after;
    uint32_t count;
};

/* Returns the name of a new register that stands for `value`. */
static const char *stand_in(struct hoisting *hoisting, const struct variable *variable,
                            const char *value, bool is_written) {
    struct arena *arena = hoisting->before.arena;
    const uint32_t bits = type_bits(variable->type);
    const char *name = text_format(arena, "%s_%u", hoisting->prefix, hoisting->count++);
    const char *move = bits == 8 ? "cvt.u8.u8" : text_format(arena, "mov.b%u", bits);
    builder_printf(&hoisting->before, "\n.reg %s %s;\n%s %s, %s;", type_name(variable->type), name,
                   move, name, value);
    if (is_written)
        builder_printf(&hoisting->after, "%s %s, %s;\n", move, value, name);
    return name;
}

static void hoist(struct hoisting *hoisting, const struct operand *operand, bool is_written) {
    if (operand->kind >= OPERAND_TUPLE)
        for (uint32_t i = 0; i < operand_count(operand); i++)
            hoist(hoisting, &operand_items(operand)[i], is_written);
    const struct operand *base = operand->kind == OPERAND_SUM ? operand_items(operand) : operand;
    const struct symbol *symbol =
        base->kind == OPERAND_REGISTER ? operand_symbol(hoisting->body, base) : NULL;
    if (!symbol || symbol->kind != SYMBOL_VARIABLE ||
        (base == operand && symbol->variable->vector_length == 1))
        return;
    struct arena *arena = hoisting->before.arena;
    const struct variable *variable = symbol->variable;
    const char *text = text_copy(arena, module_text(hoisting->body->module, operand_span(operand)));
    if (base != operand || (operand->flags & OPERAND_SUFFIX)) {
        edit_operand(hoisting->editor, operand, "%s",
                     stand_in(hoisting, variable, text, is_written));
    } else if (variable->vector_length <= 4) {
        struct builder items = {.arena = arena};
        for (uint32_t i = 0; i < variable->vector_length; i++) {
            const char *element = text_format(arena, "%s.%c", text, "xyzw"[i]);
            builder_printf(&items, "%s%s", i ? ", " : "",
                           stand_in(hoisting, variable, element, is_written));
        }
        edit_operand(hoisting->editor, operand, "{%.*s}", TEXT_ARGS(builder_text(&items)));
    }
}

void lower_simplify_operands(struct job *job, const struct module *module, struct editor *editor,
                             const struct aim *aim) {
    const char *prefix = edit_fresh_name(editor, "%lowered_operand");
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        for (uint32_t j = 0; j < function->body.statement_count; j++) {
            const struct statement *statement = &function->body.statements[j];
            if (!aim_lacks(aim, function, statement))
                continue;
            struct hoisting hoisting = {editor, &function->body, prefix, .before.arena = job->arena,
                                        .after.arena = job->arena};
            for (uint32_t k = 0; k < statement->operand_count; k++)
                hoist(&hoisting, &statement->operands[k],
                      &statement->operands[k] == statement_result(statement));
            if (hoisting.count == 0)
                continue;
            edit_insert_before(editor, statement, "{%.*s",
                               TEXT_ARGS(builder_text(&hoisting.before)));
            edit_insert_after(editor, statement, "%.*s}", TEXT_ARGS(builder_text(&hoisting.after)));
        }
    }
}
