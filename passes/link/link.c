/* --link and --override. */
#include "base/file.h"
#include "parser/parser.h"
#include "passes/link/linker.h"

void linker_add(struct linker *linker, const struct module *module, struct editor *editor,
                bool overrides) {
    struct arena *arena = linker->job->arena;
    for (uint32_t f = 0; f <= module->function_count; f++) {
        const struct body *body = f ? &module->functions[f - 1]->body : &module->top;
        for (uint32_t i = 0; i < body->symbol_count; i++) {
            uint32_t *first = table_slot(arena, &linker->names, body->symbols[i].name);
            *first = *first == NO_INDEX ? linker->units.count : *first;
        }
    }
    bool *dropped = NEW_ARRAY(arena, bool, module->top.symbol_count);
    VECTOR_PUSH(arena, &linker->units, (struct unit){module, editor, overrides, dropped, {0}});
}

const char *linker_rename(struct linker *linker, struct unit *unit, struct renaming *renaming,
                          const struct symbol *symbol) {
    struct arena *arena = linker->job->arena;
    const uint32_t index = (uint32_t)(unit - linker->units.items);
    const char *wanted = text_format(arena, "%.*s_%u", TEXT_ARGS(symbol->name), index), *name;
    do
        name = edit_fresh_name(unit->editor, wanted);
    while (table_get(&linker->names, text_of(name)) != NO_INDEX);
    *table_slot(arena, &linker->names, text_of(name)) = index;
    renaming_add(arena, renaming, (struct new_name){symbol->name, name, symbol->span});
    return name;
}

static void add_files(struct linker *linker, enum option_id id) {
    struct job *job = linker->job;
    const struct option_list paths = options_all(job->options, id);
    for (uint32_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i].text;
        struct text bytes;
        const struct module *module = file_read(job, job->arena, path, &bytes)
                                          ? parse_bytes(job, job->arena, path, bytes)
                                          : NULL;
        if (module) {
            pass_note_cleaned_bytes(job, module);
            linker_add(linker, module, editor_new(job->arena, module), id == OPTION_OVERRIDE);
        }
    }
}

/* Makes the edits that turn the first unit into the whole. */
static void join(struct linker *linker) {
    link_headers(linker);
    link_symbols(linker);
    link_debug_data(linker);
    struct editor *editor = linker->units.items[0].editor;
    const uint32_t end = linker->units.items[0].module->source->size;
    for (uint32_t i = 1; i < linker->units.count && !job_failed(linker->job); i++) {
        const struct unit *unit = &linker->units.items[i];
        edit_replace(editor, (struct span){end, end}, "\n");
        edit_insert_copy(editor, end, unit->editor, (struct span){0, unit->module->source->size});
    }
}

void pass_link(struct job *job, const struct module *module, struct editor *editor) {
    struct linker linker = {.job = job};
    linker_add(&linker, module, editor, false);
    add_files(&linker, OPTION_LINK);
    add_files(&linker, OPTION_OVERRIDE);
    if (!job_failed(job))
        join(&linker);
}

struct text link_modules(struct job *job, const struct module *const *modules, uint32_t count) {
    struct linker linker = {.job = job};
    for (uint32_t i = 0; i < count; i++)
        linker_add(&linker, modules[i], editor_new(job->arena, modules[i]), false);
    join(&linker);
    if (job_failed(job))
        return (struct text){0};
    const struct module *joined =
        parse_source(job, job->arena, emit_source(linker.units.items[0].editor, job->arena));
    if (!joined)
        return (struct text){0};
    /* ptxas needs each name declared before its first use. */
    struct editor *editor = editor_new(job->arena, joined);
    pass_declare_first(job, joined, editor);
    const struct source *whole = emit_source(editor, job->arena);
    return source_text(whole, (struct span){0, whole->size});
}
