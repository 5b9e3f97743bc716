/* --align: raises the alignment of each variable of that name, in the module or in a function. */
#include "passes/passes.h"

/* The names of one declaration share its alignment, which is the largest that any is to have. */
static void align_in(struct job *job, struct editor *editor, const struct body *body,
                     const struct table *wanted, struct table *found) {
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_VARIABLES || !statement->symbol_count)
            continue;
        const struct symbol *symbols = &body->symbols[statement->symbol];
        uint32_t alignment = 0;
        for (uint32_t j = 0; j < statement->symbol_count; j++) {
            const uint32_t own = table_get(wanted, symbols[j].name);
            if (own == NO_INDEX)
                continue;
            *table_slot(job->arena, found, symbols[j].name) = own;
            alignment = own > alignment ? own : alignment;
        }
        const enum space space = symbols->variable->space;
        if (alignment <= variable_alignment(symbols->variable) || space == SPACE_REG ||
            space == SPACE_PARAM)
            continue;
        edit_alignment(editor, symbols->variable, alignment);
        pass_explain(job, body->module, statement->span, "now aligned to %u bytes", alignment);
    }
}

void pass_align(struct job *job, const struct module *module, struct editor *editor) {
    const struct option_list options = options_all(job->options, OPTION_ALIGN);
    struct table wanted = {0}, found = {0};
    for (uint32_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        const uint32_t bytes = (uint32_t)option->numbers[0];
        uint32_t *most = table_slot(job->arena, &wanted, text_of(option->name));
        *most = *most == NO_INDEX || bytes > *most ? bytes : *most;
        if (option->count != 1 || (bytes & (bytes - 1)))
            report_usage(job, NOWHERE, "--align %s: the alignment must be one power of two",
                         option->text);
    }
    align_in(job, editor, &module->top, &wanted, &found);
    for (uint32_t i = 0; i < module->function_count; i++)
        align_in(job, editor, &module->functions[i]->body, &wanted, &found);
    for (uint32_t i = 0; i < options.count; i++) {
        const char *name = options.items[i].name;
        const struct symbol *symbol = table_get(&found, text_of(name)) == NO_INDEX
                                          ? pass_find_symbol(job, module, OPTION_ALIGN, name)
                                          : NULL;
        if (symbol)
            report_error(job, place_in(module, symbol->span), "align",
                         "cannot align '%s': it is not a variable", name);
    }
}
