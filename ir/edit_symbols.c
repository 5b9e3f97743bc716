/* Edits to declarations, and fresh names. */
#include "ir/editor.h"
#include "lexer/lexer.h"

#include <ctype.h>
#include <stdlib.h>

static void set_linkage(struct editor *editor, struct span present, uint32_t start,
                        enum linkage linkage) {
    editor->has_reshaped = true;
    if (linkage == LINKAGE_INTERNAL)
        edit_remove(editor, present);
    else if (span_is_empty(present))
        edit_replace(editor, (struct span){start, start}, "%s ", linkage_name(linkage));
    else
        edit_replace(editor, present, "%s", linkage_name(linkage));
}

static void set_head(struct editor *editor, const struct redeclaration *change) {
    const struct variable *variable = change->symbol->variable;
    if (change->linkage != change->symbol->linkage)
        set_linkage(editor, variable->linkage_span, variable->head.start, change->linkage);
    if (change->space != variable->space)
        edit_replace(editor, variable->space_span, "%s", space_name(change->space));
}

void edit_remove_symbol(struct editor *editor, const struct body *body,
                        const struct symbol *symbol) {
    if (symbol->kind != SYMBOL_VARIABLE) {
        edit_remove(editor, body->statements[symbol->statement].span);
        edit_absorb_inner(editor);
    } else if (!symbol->variable->from_range) {
        VECTOR_PUSH(editor->arena, &editor->redeclarations,
                    (struct redeclaration){.body = body, .symbol = symbol, .removed = true});
    }
}

void edit_qualify_symbol(struct editor *editor, const struct body *body,
                         const struct symbol *symbol, enum linkage linkage, enum space space) {
    if (symbol->kind == SYMBOL_FUNCTION && linkage != symbol->linkage)
        set_linkage(editor, symbol->function->linkage_span, symbol->function->header_span.start,
                    linkage);
    else if (symbol->kind == SYMBOL_VARIABLE &&
             (linkage != symbol->linkage || space != symbol->variable->space))
        VECTOR_PUSH(editor->arena, &editor->redeclarations,
                    (struct redeclaration){body, symbol, linkage, space, false});
}

void edit_alignment(struct editor *editor, const struct variable *variable, uint32_t alignment) {
    struct lexer lexer = lexer_over(editor->module->source, variable->head);
    struct span span = {variable->space_span.end, variable->space_span.end};
    if (!variable->align) {
        edit_replace(editor, span, " .align %u", alignment);
        return;
    }
    while (lexer_next(&lexer, &span) != TOKEN_ALIGN)
        continue;
    lexer_next(&lexer, &span);
    edit_replace(editor, span, "%u", alignment);
}

/* Ends a declaration at `separator`, and starts another with the changed head. */
static void split(struct editor *editor, struct span separator,
                  const struct redeclaration *change) {
    editor->has_reshaped = true;
    struct editor *head = editor_new(editor->arena, editor->module);
    set_head(head, change);
    const struct span after = {separator.end, separator.end};
    edit_replace(editor, separator, ";\n");
    edit_insert_copy(editor, separator.end, head, change->symbol->variable->head);
    edit_replace(editor, after, " ");
}

/* Rewrites the declaration that `change` concerns, and returns the first change for a later one. */
static const struct redeclaration *settle(struct editor *editor, const struct redeclaration *change,
                                          const struct redeclaration *end) {
    const struct body *body = change->body;
    const struct statement *statement = &body->statements[change->symbol->statement];
    const struct symbol *first = &body->symbols[statement->symbol];
    const struct symbol *last = first + statement->symbol_count - 1;
    struct redeclaration kept = {0};
    for (const struct symbol *symbol = first; symbol <= last; symbol++) {
        const struct variable *variable = symbol->variable;
        struct redeclaration own = {body, symbol, symbol->linkage, variable->space, false};
        for (; change < end && change->symbol == symbol; change++)
            own = own.removed ? own : *change;
        if (own.removed)
            continue;
        if (!kept.symbol) {
            set_head(editor, &own);
            edit_remove(editor, (struct span){first->span.start, symbol->span.start});
        } else {
            const struct span gap = {kept.symbol->variable->declarator.end, symbol->span.start};
            if (own.linkage != kept.linkage || own.space != kept.space)
                split(editor, gap, &own);
            else if (kept.symbol + 1 != symbol)
                edit_replace(editor, gap, ", ");
        }
        kept = own;
    }
    edit_remove(editor, kept.symbol ? (struct span){kept.symbol->variable->declarator.end,
                                                    last->variable->declarator.end}
                                    : statement->span);
    return change;
}

static int by_position(const void *left, const void *right) {
    const uint32_t a = ((const struct redeclaration *)left)->symbol->span.start;
    const uint32_t b = ((const struct redeclaration *)right)->symbol->span.start;
    return (a > b) - (a < b);
}

void editor_settle_declarations(struct editor *editor) {
    const uint32_t count = editor->redeclarations.count;
    if (count == 0)
        return;
    qsort(editor->redeclarations.items, count, sizeof(struct redeclaration), by_position);
    const struct redeclaration *change = editor->redeclarations.items, *end = change + count;
    uint32_t added = editor->splices.count;
    while (change < end)
        change = settle(editor, change, end);
    /* The new splices cover the removed names, so edits in their initializers must be dropped. */
    for (; added < editor->splices.count; added++)
        editor->splices.items[added].absorbs = true;
    editor->redeclarations.count = 0;
}

/* In taken_names, a range `%r<N>` is kept as "%r<". The value of any other name is the last number
 * that was tried after it, so that asking for one name many times stays cheap. */
static void take_names(struct editor *editor, const struct body *body, char initial) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        struct text name = symbol->name;
        if (!name.size || name.data[0] != initial)
            continue;
        if (symbol->kind == SYMBOL_VARIABLE && symbol->variable->range)
            name = text_of(text_format(editor->arena, "%.*s<", TEXT_ARGS(name)));
        *table_slot(editor->arena, &editor->taken_names, name) = 0;
    }
}

static bool is_in_range(struct editor *editor, struct text name) {
    struct text stem = name;
    while (stem.size && isdigit((unsigned char)stem.data[stem.size - 1]))
        stem.size--;
    return stem.size < name.size &&
           table_get(&editor->taken_names,
                     text_of(text_format(editor->arena, "%.*s<", TEXT_ARGS(stem)))) != NO_INDEX;
}

const char *edit_fresh_name(struct editor *editor, const char *wanted) {
    struct table *taken = &editor->taken_names;
    if (!editor->has_initial[(uint8_t)wanted[0]]) {
        editor->has_initial[(uint8_t)wanted[0]] = true;
        take_names(editor, &editor->module->top, wanted[0]);
        for (uint32_t i = 0; i < editor->module->function_count; i++)
            take_names(editor, &editor->module->functions[i]->body, wanted[0]);
    }
    const struct text base = text_of(text_copy(editor->arena, text_of(wanted)));
    const uint32_t tried = table_get(taken, base);
    uint32_t number = tried == NO_INDEX ? 0 : tried;
    struct text name = base;
    while (table_get(taken, name) != NO_INDEX || is_in_range(editor, name)) {
        name = text_of(text_format(editor->arena, "%s_%u", wanted, ++number));
        if (is_in_range(editor, name))
            name = text_of(text_format(editor->arena, "%s_", name.data));
    }
    *table_slot(editor->arena, taken, name) = 0;
    *table_slot(editor->arena, taken, base) = number;
    return name.data;
}
