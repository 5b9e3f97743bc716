/* Merging debug data. The sections of one name become one, since ptxas would keep them apart. */
#include "lexer/lexer.h"
#include "passes/link/linker.h"

#include <inttypes.h>

struct merger {
    struct linker *linker;
    struct arena *arena;
    struct table paths; /* `"a.rs", 0, 0` of each .file, to its number in the result */
    uint32_t last_file;
    struct table sizes;  /* of each section so far, in bytes */
    struct table labels; /* the names within functions that any section mentions */
};

typedef void statement_visitor(struct merger *merger, const struct unit *unit,
                               const struct statement *statement, struct table *table);

static void visit(struct merger *merger, const struct unit *unit, enum statement_kind kind,
                  statement_visitor *visitor, struct table *table) {
    const struct module *module = unit->module;
    for (uint32_t f = 0; f <= module->function_count; f++) {
        const struct body *body = f ? &module->functions[f - 1]->body : &module->top;
        for (uint32_t i = 0; i < body->statement_count; i++)
            if (body->statements[i].kind == kind)
                visitor(merger, unit, &body->statements[i], table);
    }
}

/* Stands after the directive's own word. */
static struct lexer lexer_within(const struct unit *unit, const struct statement *statement) {
    struct lexer lexer = {unit->module->source->text, statement->span.start, statement->span.end,
                          false};
    lexer_next(&lexer, &(struct span){0});
    return lexer;
}

/* The first unit keeps its numbers. `numbers` takes each old one, as written, to the new. */
static void number_file(struct merger *merger, const struct unit *unit,
                        const struct statement *file, struct table *numbers) {
    struct lexer lexer = lexer_within(unit, file);
    struct span number, path;
    lexer_next(&lexer, &number);
    lexer_next(&lexer, &path);
    path.end = file->span.end;
    const struct text written = module_text(unit->module, number);
    uint32_t *known = table_slot(merger->arena, &merger->paths, module_text(unit->module, path));
    if (unit == merger->linker->units.items) {
        *known = (uint32_t)lexer_number(TOKEN_INTEGER, written);
        merger->last_file = *known > merger->last_file ? *known : merger->last_file;
        return;
    }
    if (*known == NO_INDEX)
        edit_replace(unit->editor, number, "%u", *known = ++merger->last_file);
    else
        edit_remove(unit->editor, file->span);
    *table_slot(merger->arena, numbers, written) = *known;
}

/* .loc FILE 7 1, function_name $L__info_string0, inlined_at FILE 20 5 */
static void renumber_location(struct merger *merger, const struct unit *unit,
                              const struct statement *location, struct table *numbers) {
    (void)merger;
    struct lexer lexer = lexer_within(unit, location);
    struct span span;
    for (bool is_file = true; lexer_next(&lexer, &span) != TOKEN_END;) {
        const struct text token = module_text(unit->module, span);
        if (is_file && table_get(numbers, token) != NO_INDEX)
            edit_replace(unit->editor, span, "%u", table_get(numbers, token));
        is_file = text_is(token, "inlined_at");
    }
}

/* `.b32 .debug_abbrev+8` is an offset into this unit's part, which now follows the others'. */
static void shift_offsets(struct merger *merger, const struct unit *unit,
                          const struct statement *section, struct table *unused) {
    (void)unused;
    struct lexer lexer = lexer_within(unit, section);
    struct span span, next;
    lexer_next(&lexer, &span);
    for (int kind; (kind = lexer_next(&lexer, &span)) != TOKEN_END;) {
        const struct text name = module_text(unit->module, span);
        uint64_t offset = kind == TOKEN_DOT_WORD ? table_get(&merger->sizes, name) : NO_INDEX;
        if (offset == NO_INDEX)
            continue;
        struct lexer ahead = lexer;
        const bool adds = lexer_next(&ahead, &next) == '+';
        if (adds && lexer_next(&ahead, &next) == TOKEN_INTEGER) {
            offset += lexer_number(TOKEN_INTEGER, module_text(unit->module, next));
            span.end = next.end;
        }
        edit_replace(unit->editor, span, "%.*s+%" PRIu64, TEXT_ARGS(name), offset);
    }
}

static void measure_section(struct merger *merger, const struct unit *unit,
                            const struct statement *section, struct table *unused) {
    (void)unused;
    struct lexer lexer = lexer_within(unit, section);
    struct span name, span;
    lexer_next(&lexer, &name);
    uint32_t *size = table_slot(merger->arena, &merger->sizes, module_text(unit->module, name));
    uint32_t width = 0;
    *size = *size == NO_INDEX ? 0 : *size;
    for (int kind; (kind = lexer_next(&lexer, &span)) != TOKEN_END;) {
        const enum type type =
            kind == TOKEN_DOT_WORD ? type_named(module_text(unit->module, span)) : TYPE_NONE;
        width = type != TYPE_NONE ? type_size(type) : width;
        if (type != TYPE_NONE || kind == ',')
            *size += width;
    }
}

/* Sections name labels such as $L__tmp0 with no regard to scope, so those must be unique. */
static void rename_labels(struct merger *merger, uint32_t index) {
    struct linker *linker = merger->linker;
    struct unit *unit = &linker->units.items[index];
    const struct module *module = unit->module;
    struct renaming renaming = {.every_scope = true};
    for (uint32_t f = 0; f < module->function_count; f++) {
        const struct function *function = module->functions[f];
        if (unit->dropped[module->top.symbols[function->symbol].canonical])
            continue;
        for (uint32_t i = 0; i < function->body.symbol_count; i++) {
            const struct symbol *symbol = &function->body.symbols[i];
            if (table_get(&merger->labels, symbol->name) != NO_INDEX &&
                table_get(&linker->names, symbol->name) < index &&
                symbol->kind != SYMBOL_UNDECLARED && !module_find(module, symbol->name) &&
                !renaming_find(&renaming, symbol->name))
                linker_rename(linker, unit, &renaming, symbol);
        }
    }
    renaming_apply(linker->job, &renaming, module, unit->editor);
}

static void note_labels(struct merger *merger, const struct body *top) {
    for (uint32_t i = 0; i < top->reference_count; i++)
        if (top->references[i].kind == REFERENCE_DEBUG && top->references[i].symbol == NO_INDEX)
            *table_slot(merger->arena, &merger->labels,
                        module_text(top->module, top->references[i].name)) = 0;
}

struct section_part {
    const struct unit *unit;
    const struct statement *section;
    struct text name;
    struct span contents; /* between the braces */
};

static struct section_part part_of(const struct unit *unit, const struct statement *section) {
    struct lexer lexer = lexer_within(unit, section);
    struct span name, brace;
    lexer_next(&lexer, &name);
    while (lexer_next(&lexer, &brace) != '{')
        name.end = brace.end;
    return (struct section_part){
        unit, section, module_text(unit->module, name), {brace.end, section->span.end - 1}};
}

/* Into the last of each name, which follows all the code that they describe. */
static void join_sections(const struct merger *merger) {
    const struct linker *linker = merger->linker;
    VECTOR(struct section_part) parts = {0};
    struct table lasts = {0};
    for (uint32_t u = 0; u < linker->units.count; u++) {
        const struct body *top = &linker->units.items[u].module->top;
        for (uint32_t i = 0; i < top->statement_count; i++) {
            if (top->statements[i].kind != STATEMENT_SECTION)
                continue;
            const struct section_part part = part_of(&linker->units.items[u], &top->statements[i]);
            *table_slot(merger->arena, &lasts, part.name) = parts.count;
            VECTOR_PUSH(merger->arena, &parts, part);
        }
    }
    for (uint32_t i = 0; i < parts.count; i++) {
        const struct section_part *part = &parts.items[i],
                                  *last = &parts.items[table_get(&lasts, part->name)];
        if (part->unit == last->unit)
            continue;
        edit_insert_copy(last->unit->editor, last->contents.start, part->unit->editor,
                         part->contents);
        edit_remove(part->unit->editor, part->section->span);
        edit_absorb_inner(part->unit->editor);
    }
}

void link_debug_data(struct linker *linker) {
    struct merger merger = {.linker = linker, .arena = linker->job->arena};
    for (uint32_t i = 0; i < linker->units.count; i++)
        note_labels(&merger, &linker->units.items[i].module->top);
    for (uint32_t i = 0; i < linker->units.count; i++) {
        const struct unit *unit = &linker->units.items[i];
        struct table numbers = {0};
        visit(&merger, unit, STATEMENT_FILE, number_file, &numbers);
        if (i > 0) {
            visit(&merger, unit, STATEMENT_LOC, renumber_location, &numbers);
            visit(&merger, unit, STATEMENT_SECTION, shift_offsets, NULL);
            rename_labels(&merger, i);
        }
        visit(&merger, unit, STATEMENT_SECTION, measure_section, NULL);
    }
    join_sections(&merger);
}
