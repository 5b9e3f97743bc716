/* --fix-names. An illegal name gets the same new one in every
 * scope, and no scope has that yet, so each use still finds the declaration that it found. */
#include "passes/names/renaming.h"
#include "passes/passes.h"

struct fixer {
    struct arena *arena;
    struct renaming renaming;
    struct table ranges; /* the illegal names that some scope declares as name<N> */
    struct table stems;  /* of every name, if there are any such */
};

typedef void visit_function(struct fixer *fixer, const struct symbol *symbol, bool at_top);

static void visit_body(struct fixer *fixer, const struct body *body, visit_function *visit) {
    for (uint32_t i = 0; i < body->symbol_count; i++)
        visit(fixer, &body->symbols[i], body == &body->module->top);
}

static void visit_symbols(struct fixer *fixer, const struct module *module, visit_function *visit) {
    visit_body(fixer, &module->top, visit);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        visit_body(fixer, body, visit);
        for (uint32_t j = 0; j < body->symbol_count; j++)
            if (body->symbols[j].kind == SYMBOL_FUNCTION)
                visit_body(fixer, &body->symbols[j].function->body, visit);
    }
}

static bool is_illegal(const struct symbol *symbol, bool at_top, bool is_range) {
    /* A prototype's parameters need no names. */
    if (symbol->kind == SYMBOL_UNDECLARED || symbol->name.size == 0 || text_is(symbol->name, "_"))
        return false;
    return !name_is_well_formed(symbol->name) ||
           (at_top && !is_range && name_is_predeclared(symbol->name));
}

static void note_if_illegal(struct fixer *fixer, const struct symbol *symbol, bool at_top) {
    bool is_range = symbol->kind == SYMBOL_VARIABLE && symbol->variable->range;
    if (!is_illegal(symbol, at_top, is_range))
        return;
    if (is_range)
        *table_slot(fixer->arena, &fixer->ranges, symbol->name) = 0;
    if (table_get(&fixer->renaming.indices, symbol->name) == NO_INDEX)
        renaming_add(fixer->arena, &fixer->renaming,
                     (struct new_name){.from = symbol->name, .span = symbol->span});
}

static void note_stem(struct fixer *fixer, const struct symbol *symbol, bool at_top) {
    (void)at_top;
    *table_slot(fixer->arena, &fixer->stems, name_stem(symbol->name)) = 0;
}

/* A range's name cannot end in a digit, nor be the stem of any other name. */
static const char *fresh_stem(struct fixer *fixer, const char *wanted) {
    const char *name = wanted;
    for (uint32_t number = 1;; number++) {
        struct text text = text_of(name);
        if (name_stem(text).size == text.size && table_get(&fixer->stems, text) == NO_INDEX)
            return name;
        name = text_format(fixer->arena, "%s_%u_", wanted, number);
    }
}

static void choose_names(struct fixer *fixer, struct editor *editor, bool ranges) {
    for (uint32_t i = 0; i < fixer->renaming.names.count; i++) {
        struct new_name *name = &fixer->renaming.names.items[i];
        if (ranges != (table_get(&fixer->ranges, name->from) != NO_INDEX))
            continue;
        const char *wanted = name_made_legal(fixer->arena, name->from);
        name->to = ranges ? fresh_stem(fixer, wanted) : edit_fresh_name(editor, wanted);
        *table_slot(fixer->arena, &fixer->stems, name_stem(text_of(name->to))) = 0;
    }
}

struct renaming renaming_of_illegal_names(struct arena *arena, const struct module *module) {
    struct fixer fixer = {.arena = arena, .renaming.every_scope = true};
    visit_symbols(&fixer, module, note_if_illegal);
    if (fixer.ranges.count)
        visit_symbols(&fixer, module, note_stem);
    struct editor *editor = editor_new(arena, module);
    choose_names(&fixer, editor, false);
    choose_names(&fixer, editor, true);
    return fixer.renaming;
}

const char *name_after_fixing(struct arena *arena, const struct module *module,
                              const struct renaming **fixes, struct text name) {
    if (!*fixes) {
        struct renaming renaming = renaming_of_illegal_names(arena, module);
        *fixes = arena_copy(arena, &renaming, 1, sizeof renaming);
    }
    const char *fixed = renaming_find(*fixes, name);
    return fixed ? fixed : text_copy(arena, name);
}

void pass_fix_names(struct job *job, const struct module *module, struct editor *editor) {
    struct renaming renaming = renaming_of_illegal_names(job->arena, module);
    renaming_apply(job, &renaming, module, editor);
    for (uint32_t i = 0; i < renaming.names.count; i++) {
        const struct new_name *name = &renaming.names.items[i];
        report_remark(job, place_in(module, name->span), "renamed", "'%.*s' is now '%s'",
                      TEXT_ARGS(name->from), name->to);
    }
}
