/* --align: raises the alignment of each variable of that name, in the module or in a function. */
#include "passes/name_patterns.h"
#include "passes/passes.h"

struct alignments {
    struct table wanted, found; /* by name or glob */
    VECTOR(const struct option *) globs;
};

/* 0 if no option stands for the variable. */
static uint32_t wanted_for(struct job *job, struct alignments *alignments,
                           const struct symbol *symbol) {
    const uint32_t exact = table_get(&alignments->wanted, symbol->name);
    uint32_t largest = 0;
    for (uint32_t i = 0; i < alignments->globs.count; i++) {
        const struct option *glob = alignments->globs.items[i];
        if (!name_matches(job->arena, glob->name, symbol->name))
            continue;
        *table_slot(job->arena, &alignments->found, text_of(glob->name)) = 0;
        largest = glob->numbers[0] > largest ? (uint32_t)glob->numbers[0] : largest;
    }
    if (exact == NO_INDEX)
        return type_class(symbol->variable->type) == CLASS_OPAQUE ? 0 : largest;
    *table_slot(job->arena, &alignments->found, symbol->name) = 0;
    return exact;
}

/* The names of one declaration share its alignment, which is the largest that any is to have. */
static void align_in(struct job *job, struct editor *editor, const struct body *body,
                     struct alignments *alignments) {
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_VARIABLES || !statement->symbol_count)
            continue;
        const struct symbol *symbols = &body->symbols[statement->symbol];
        uint32_t alignment = 0;
        for (uint32_t j = 0; j < statement->symbol_count; j++) {
            const uint32_t own = wanted_for(job, alignments, &symbols[j]);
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
    struct alignments alignments = {0};
    for (uint32_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        const uint32_t bytes = (uint32_t)option->numbers[0];
        uint32_t *most = table_slot(job->arena, &alignments.wanted, text_of(option->name));
        *most = *most == NO_INDEX || bytes > *most ? bytes : *most;
        if (name_is_glob(option->name))
            VECTOR_PUSH(job->arena, &alignments.globs, option);
        if (option->count != 1 || (bytes & (bytes - 1)))
            report_usage(job, NOWHERE, "--align %s: the alignment must be one power of two",
                         option->text);
    }
    align_in(job, editor, &module->top, &alignments);
    for (uint32_t i = 0; i < module->function_count; i++)
        align_in(job, editor, &module->functions[i]->body, &alignments);
    for (uint32_t i = 0; i < options.count; i++) {
        const char *name = options.items[i].name;
        if (table_get(&alignments.found, text_of(name)) != NO_INDEX) {
            pass_count_name(job, module, OPTION_ALIGN, name, true);
            continue;
        }
        const struct symbol *symbol = pass_find_symbol(job, module, OPTION_ALIGN, name);
        if (symbol)
            report_error(job, place_in(module, symbol->span), "align",
                         "cannot align '%s': it is not a variable", name);
    }
}
