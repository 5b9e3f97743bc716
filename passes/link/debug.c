/* Merging debug data. The sections of one name become one, since ptxas would keep them apart. */
#include "lexer/lexer.h"
#include "passes/link/linker.h"

#include <inttypes.h>

struct merger {
    struct linker *linker;
    struct arena *arena;
    struct table paths; /* `"a.rs", 0, 0` of each .file, to its number in the result */
    uint32_t last_file;
    struct table sizes; /* of each section so far, in bytes */
    struct abbreviations abbreviations;
    VECTOR(struct debug_section) sections; /* of the units so far */
    struct table lasts;                    /* by name: the last of those sections */
};

/* A lexer for the statement, positioned after its first token. */
static struct lexer lexer_within(const struct unit *unit, const struct statement *statement) {
    struct lexer lexer = lexer_over(unit->module->source, statement->span);
    lexer_next(&lexer, &(struct span){0});
    return lexer;
}

/* The first unit keeps its numbers. `numbers` maps each old one, as written, to the new. */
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
static void renumber_location(const struct unit *unit, const struct statement *location,
                              const struct table *numbers) {
    struct lexer lexer = lexer_within(unit, location);
    struct span span;
    for (bool is_file = true; lexer_next(&lexer, &span) != TOKEN_END;) {
        const struct text token = module_text(unit->module, span);
        if (is_file && table_get(numbers, token) != NO_INDEX)
            edit_replace(unit->editor, span, "%u", table_get(numbers, token));
        is_file = text_is(token, "inlined_at");
    }
}

/* Returns the new number of each file. A .loc may come before its .file, so it takes two rounds. */
static struct table renumber_files(struct merger *merger, const struct unit *unit) {
    const struct module *module = unit->module;
    struct table numbers = {0};
    for (int round = 0; round == 0 || (round == 1 && numbers.count); round++) {
        for (uint32_t f = 0; f <= module->function_count; f++) {
            const struct body *body = f ? &module->functions[f - 1]->body : &module->top;
            for (uint32_t i = 0; i < body->statement_count; i++) {
                if (round == 0 && body->statements[i].kind == STATEMENT_FILE)
                    number_file(merger, unit, &body->statements[i], &numbers);
                if (round == 1 && body->statements[i].kind == STATEMENT_LOC)
                    renumber_location(unit, &body->statements[i], &numbers);
            }
        }
    }
    return numbers;
}

/* `.b32 .debug_loc+8` is an offset into this unit's part, which now follows the others'. */
static void shift_offsets(struct merger *merger, const struct unit *unit, struct span contents) {
    struct lexer lexer = lexer_over(unit->module->source, contents);
    struct span span, next;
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

/* The abbreviations are left out, since all units share one table of them. */
static void place_sections(struct merger *merger, const struct unit *unit) {
    const struct debug_section *first = unit->sections.items;
    for (uint32_t i = 0; i < unit->sections.count; i++)
        shift_offsets(merger, unit, first[i].contents);
    for (uint32_t i = 0; i < unit->sections.count; i++) {
        *table_slot(merger->arena, &merger->lasts, first[i].name) = merger->sections.count;
        VECTOR_PUSH(merger->arena, &merger->sections, first[i]);
        if (first[i].is_dropped || text_is(first[i].name, ".debug_abbrev"))
            continue;
        uint32_t *size = table_slot(merger->arena, &merger->sizes, first[i].name);
        *size =
            (*size == NO_INDEX ? 0 : *size) + dwarf_size(merger->arena, unit, first[i].contents);
    }
}

/* Returns whether .debug_info is among them. */
static bool find_sections(struct arena *arena, struct unit *unit) {
    const struct body *top = &unit->module->top;
    bool has_info = false;
    for (uint32_t i = 0; i < top->statement_count; i++) {
        const struct statement *statement = &top->statements[i];
        if (statement->kind != STATEMENT_SECTION)
            continue;
        struct lexer lexer = lexer_within(unit, statement);
        struct span name, brace;
        lexer_next(&lexer, &name);
        while (lexer_next(&lexer, &brace) != '{')
            name.end = brace.end;
        const struct span contents = {brace.end, statement->span.end - 1};
        const struct debug_section section = {unit->editor, module_text(unit->module, name),
                                              statement->span, contents, false};
        VECTOR_PUSH(arena, &unit->sections, section);
        has_info |= text_is(section.name, ".debug_info");
    }
    return has_info;
}

static void drop_descriptions(struct job *job, const struct unit *unit) {
    for (uint32_t i = 0; i < unit->sections.count; i++) {
        struct debug_section *section = &unit->sections.items[i];
        const bool is_info = text_is(section->name, ".debug_info");
        section->is_dropped = is_info || text_starts_with(section->name, ".debug_pub");
        if (is_info)
            report_warning(job, place_in(unit->module, section->whole), "debug-data",
                           "this cannot be merged with the other modules' descriptions, so a "
                           "debugger gets this module's lines but not its variables");
    }
}

/* Merges the sections of each name into the last one, which follows all the code they describe. */
static void join_sections(struct merger *merger) {
    builder_puts(&merger->abbreviations.text, ".b8 0\n");
    for (uint32_t i = 0; i < merger->sections.count; i++) {
        const struct debug_section *section = &merger->sections.items[i];
        const struct debug_section *last =
            &merger->sections.items[table_get(&merger->lasts, section->name)];
        const bool is_table =
            merger->abbreviations.count && text_is(section->name, ".debug_abbrev");
        const bool keeps_contents = !is_table && !section->is_dropped;
        if (keeps_contents && section->editor == last->editor)
            continue;
        if (keeps_contents)
            edit_insert_copy(last->editor, last->contents.start, section->editor,
                             section->contents);
        if (section == last)
            edit_replace(section->editor, section->contents, "\n%s",
                         is_table ? builder_text(&merger->abbreviations.text).data : "");
        else
            edit_remove(section->editor, section->whole);
        if (section != last || !span_is_empty(section->contents))
            edit_absorb_inner(section->editor);
    }
}

void link_debug_data(struct linker *linker) {
    struct arena *arena = linker->job->arena;
    struct merger merger = {.linker = linker, .arena = arena, .abbreviations.text.arena = arena};
    bool adds_descriptions = false; /* the first unit alone can keep its own as they are */
    for (uint32_t i = 0; i < linker->units.count; i++)
        adds_descriptions |= find_sections(arena, &linker->units.items[i]) && i > 0;
    for (uint32_t i = 0; i < linker->units.count; i++) {
        const struct unit *unit = &linker->units.items[i];
        const struct table numbers = renumber_files(&merger, unit);
        if (adds_descriptions && !dwarf_renumber(arena, unit, &merger.abbreviations, &numbers))
            drop_descriptions(linker->job, unit);
        place_sections(&merger, unit);
    }
    join_sections(&merger);
}
