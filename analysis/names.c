#include "analysis/names.h"

#include "ir/edit.h"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool may_follow(char c) {
    return is_letter(c) || is_digit(c) || c == '_' || c == '$';
}

bool name_is_well_formed(struct text name) {
    const char first = name.size ? name.data[0] : '\0';
    if (!is_letter(first) && !(name.size > 1 && (first == '_' || first == '$' || first == '%')))
        return false;
    for (size_t i = 1; i < name.size; i++)
        if (!may_follow(name.data[i]))
            return false;
    return !(first == 'W' && text_is(name, "WARP_SZ")) &&
           !(first == 'f' && text_is(name, "function_name")) &&
           !(first == 'i' && text_is(name, "inlined_at"));
}

bool name_is_predeclared(struct text name) {
    /* No document mentions A7, but every ptxas from 11.8 to 13.5 refuses it. */
    return text_is(name, "A7") ||
           (text_starts_with(name, "%") && special_named(name) != SPECIAL_NONE);
}

const char *name_made_legal(struct arena *arena, struct text name) {
    struct builder out = {.arena = arena};
    for (size_t i = 0; i < name.size; i++) {
        const bool legal = may_follow(name.data[i]) || (i == 0 && name.data[i] == '%');
        builder_append(&out, legal ? (struct text){name.data + i, 1} : text_of("_$_"));
    }
    if (text_equal(builder_text(&out), name))
        builder_puts(&out, "_$_");
    return builder_text(&out).data;
}

struct text name_stem(struct text name) {
    while (name.size > 0 && is_digit(name.data[name.size - 1]))
        name.size--;
    return name;
}

void renaming_add(struct arena *arena, struct renaming *renaming, struct new_name name) {
    *table_slot(arena, &renaming->indices, name.from) = renaming->names.count;
    VECTOR_PUSH(arena, &renaming->names, name);
}

const char *renaming_find(const struct renaming *renaming, struct text name) {
    uint32_t index = table_get(&renaming->indices, name);
    return index == NO_INDEX ? NULL : renaming->names.items[index].to;
}

/* An illegal name gets the same new name in every scope, and no scope has that name yet. So each
 * use still finds the declaration that it found before. */
struct fixer {
    struct arena *arena;
    struct renaming renaming;
    struct table ranges; /* the illegal names that some scope declares as name<N> */
    struct table stems;  /* of every name, if there are any such */
};

static bool is_illegal(const struct symbol *symbol, bool at_top, bool is_range) {
    /* A prototype's parameters need no names. */
    if (symbol->kind == SYMBOL_UNDECLARED || symbol->name.size == 0 || text_is(symbol->name, "_"))
        return false;
    return !name_is_well_formed(symbol->name) ||
           (at_top && !is_range && name_is_predeclared(symbol->name));
}

/* Notes the illegal names, or else the stems, of a body and of each function that it declares. */
static void note_names(struct fixer *fixer, const struct body *body, bool wants_stems) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        const bool is_range = symbol->kind == SYMBOL_VARIABLE && symbol->variable->range;
        if (wants_stems)
            *table_slot(fixer->arena, &fixer->stems, name_stem(symbol->name)) = 0;
        if (wants_stems || !is_illegal(symbol, body == &body->module->top, is_range))
            continue;
        if (is_range)
            *table_slot(fixer->arena, &fixer->ranges, symbol->name) = 0;
        if (table_get(&fixer->renaming.indices, symbol->name) == NO_INDEX)
            renaming_add(fixer->arena, &fixer->renaming,
                         (struct new_name){.from = symbol->name, .span = symbol->span});
    }
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (body->symbols[i].kind == SYMBOL_FUNCTION)
            note_names(fixer, &body->symbols[i].function->body, wants_stems);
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
    note_names(&fixer, &module->top, false);
    if (fixer.ranges.count)
        note_names(&fixer, &module->top, true);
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
