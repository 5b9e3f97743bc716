/* Faults in debug data that can be repaired, so that the rest of it stays. */

#include "analysis/header_faults.h"
#include "analysis/symbols.h"
#include "lexer/lexer.h"

struct debug_survey {
    struct arena *arena;
    const struct module *module;
    debug_fault_vector faults;
    bool *cut;         /* by top-level statement */
    struct table gone; /* the stray labels */
};

static void add(struct debug_survey *survey, enum debug_fault_kind kind, struct span span,
                struct span cut) {
    VECTOR_PUSH(survey->arena, &survey->faults, (struct debug_fault){kind, span, cut});
}

static void add_statement(struct debug_survey *survey, enum debug_fault_kind kind, uint32_t index) {
    const struct span span = survey->module->top.statements[index].span;
    survey->cut[index] = true;
    add(survey, kind, span, span);
}

/* For rustc, LLVM writes .debug_aranges as if all code lay in one section. It ends that with a
 * stray label, and pads with `.b84,255`. The section is only an index, which nvcc leaves out. */
static bool is_broken_index(const struct module *module, const struct statement *section) {
    struct lexer lexer = lexer_over(module->source, section->span);
    struct span span;
    lexer_next(&lexer, &span);
    lexer_next(&lexer, &span);
    if (!text_is(module_text(module, span), ".debug_aranges"))
        return false;
    while (lexer_next(&lexer, &span) != TOKEN_END)
        if (text_is(module_text(module, span), ".b84") ||
            text_starts_with(module_text(module, span), "$L__sec_end"))
            return true;
    return false;
}

/* `files` has the latest .file of each number. `.file 1 "/src" "a.c"` is repaired by cutting the
 * `" "`, or the folder if the name is absolute. */
static void survey_file(struct debug_survey *survey, struct table *files, uint32_t index) {
    const struct module *module = survey->module;
    const struct span whole = module->top.statements[index].span;
    const char *text = module->source->text;
    struct lexer lexer = lexer_over(module->source, whole);
    struct span number, folder, name;
    lexer_next(&lexer, &number);
    lexer_next(&lexer, &number);
    uint32_t *latest = table_slot(survey->arena, files, module_text(module, number));
    const struct span earlier =
        *latest == NO_INDEX ? (struct span){0, 0} : module->top.statements[*latest].span;
    *latest = index;
    if (text_equal(module_text(module, earlier), module_text(module, whole))) {
        add_statement(survey, DEBUG_REPEATED_FILE, index);
        return;
    }
    if (!span_is_empty(earlier))
        add(survey, DEBUG_CLASHING_FILE, number, earlier);
    while (lexer_next(&lexer, &folder) != TOKEN_STRING)
        continue;
    if (lexer_next(&lexer, &name) == TOKEN_STRING)
        add(survey, DEBUG_SPLIT_PATH, name,
            text[name.start + 1] == '/' ? (struct span){folder.start + 1, name.start + 2}
                                        : (struct span){folder.end - 1, name.start + 1});
}

static void survey_statements(struct debug_survey *survey) {
    const struct module *module = survey->module;
    struct table files = {0};
    bool has_data = false;
    for (uint32_t i = 0; i < module->top.statement_count; i++) {
        const struct statement *statement = &module->top.statements[i];
        if (statement->kind == STATEMENT_LABEL) {
            *table_slot(survey->arena, &survey->gone, module->top.symbols[statement->symbol].name) =
                0;
            add_statement(survey, DEBUG_STRAY_LABEL, i);
        } else if (statement->kind == STATEMENT_SECTION && is_broken_index(module, statement)) {
            add_statement(survey, DEBUG_RANGES, i);
        } else if (statement->kind == STATEMENT_FILE) {
            survey_file(survey, &files, i);
        } else if (statement->kind == STATEMENT_SECTION || statement->kind == STATEMENT_DWARF) {
            has_data = true;
        }
    }
    const struct span word = targets_find(module, "debug");
    if (!has_data && !span_is_empty(word))
        add(survey, DEBUG_NO_SECTIONS, word, word);
}

/* Finds each .loc whose function_name is undefined, as after deleting the sections by hand. */
static void survey_locations(struct debug_survey *survey, const struct body *body) {
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        const struct statement *statement = &body->statements[reference->statement];
        if (reference->symbol != NO_INDEX || statement->kind != STATEMENT_LOC)
            continue;
        struct lexer lexer = lexer_over(body->module->source, statement->span);
        struct span comma;
        while (lexer_next(&lexer, &comma) != ',')
            continue;
        add(survey, DEBUG_LOST_INLINING, reference->name,
            (struct span){comma.start, statement->span.end});
    }
}

static bool is_lost(const struct debug_survey *survey, const struct table *inner,
                    const struct reference *reference) {
    const struct text name = module_text(survey->module, reference->name);
    return reference->symbol == NO_INDEX ? table_get(inner, name) == NO_INDEX
                                         : table_get(&survey->gone, name) != NO_INDEX;
}

/* Finds undefined names in sections, such as that of a static variable that was optimised away. */
static void survey_sections(struct debug_survey *survey) {
    const struct body *top = &survey->module->top;
    struct table inner = {0};
    bool has_data = false;
    for (uint32_t i = 0; i < top->reference_count; i++)
        has_data |= top->statements[top->references[i].statement].kind == STATEMENT_SECTION;
    for (uint32_t f = 0; f < survey->module->function_count && has_data; f++) {
        const struct body *body = &survey->module->functions[f]->body;
        for (uint32_t i = 0; i < body->symbol_count; i++)
            *table_slot(survey->arena, &inner, body->symbols[i].name) = 0;
    }
    for (uint32_t i = 0; i < top->reference_count; i++) {
        const struct reference *first = &top->references[i];
        if (top->statements[first->statement].kind != STATEMENT_SECTION ||
            survey->cut[first->statement])
            continue;
        const struct reference *last =
            reference_is_minuend(top, first) ? &top->references[++i] : first;
        const struct reference *lost = is_lost(survey, &inner, first) ? first : last;
        if (is_lost(survey, &inner, lost))
            add(survey, DEBUG_LOST_NAME, lost->name,
                (struct span){first->span.start, last->span.end});
    }
}

debug_fault_vector debug_faults(struct arena *arena, const struct module *module) {
    struct debug_survey survey = {.arena = arena, .module = module};
    survey.cut = NEW_ARRAY(arena, bool, module->top.statement_count);
    survey_statements(&survey);
    for (uint32_t i = 0; i < module->function_count; i++)
        survey_locations(&survey, &module->functions[i]->body);
    survey_sections(&survey);
    return survey.faults;
}
