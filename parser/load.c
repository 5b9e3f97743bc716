#include "parser/load.h"

#include "base/parallel.h"
#include "parser/state.h"

const struct function *function_load(struct parser *parser, struct arena *arena,
                                     const struct function *function) {
    const struct body *outline = &function->body;
    if (!outline->is_outline)
        return function;
    struct function *loaded = arena_copy(arena, function, 1, sizeof *function);
    parser->outline_next = outline->statements;
    parser->outline_last = outline->statements + outline->statement_count - 1;
    /* The text parsed before. It fails now only if a mapped file has changed, which the file's
     * guard reports. */
    struct span where;
    return parse_new_body(parser, arena, outline->module, loaded, &where) ? function : loaded;
}

struct module *module_with_functions(struct arena *arena, const struct module *module,
                                     const struct function *const *loaded) {
    struct module *copy = arena_copy(arena, module, 1, sizeof *module);
    struct symbol *symbols =
        arena_copy(arena, module->top.symbols, module->top.symbol_count, sizeof *symbols);
    const struct function **functions =
        NEW_ARRAY(arena, const struct function *, module->function_count);
    for (uint32_t i = 0; i < module->function_count; i++) {
        struct function *function =
            arena_copy(arena, loaded[i] ? loaded[i] : module->functions[i], 1, sizeof *function);
        function->body.module = copy;
        functions[i] = symbols[function->symbol].function = function;
    }
    copy->top.module = copy;
    copy->top.symbols = symbols;
    copy->functions = functions;
    return copy;
}

struct load_filter load_filter_new(struct arena *arena, const struct module *module,
                                   bool (*wants)(void *context, const struct opcode *opcode),
                                   void *context) {
    bool *wanted = NEW_ARRAY(arena, bool, module->opcodes.list.count);
    struct load_filter filter = {wanted, .omits_all = true, .omits_labels = true};
    for (uint32_t i = 0; i < module->opcodes.list.count; i++) {
        const struct opcode *opcode = module->opcodes.list.items[i];
        const bool is_added = !module_has_all(module, opcode) && wants(context, opcode);
        wanted[i] = is_added || module_has_all(module, opcode);
        filter.omits_all &= !is_added;
        filter.omits_labels &= !(is_added && (opcode->effects & EFFECT_JUMPS));
    }
    return filter;
}

struct parser *parser_with_filter(struct arena *arena, const struct module *module,
                                  struct load_filter filter) {
    struct parser *parser = parser_for_bodies(arena, module);
    parser->load = filter;
    return parser;
}

struct module_loading {
    const struct module *module;
    struct load_filter filter;
    const struct function **loaded;
};

static void load_function(struct worker *worker, uint32_t index) {
    const struct module_loading *loading = worker->shared;
    struct parser *parser = worker->state;
    if (!parser) {
        parser = worker->state =
            parser_with_filter(worker->scratch, loading->module, loading->filter);
        parser->opcode_arena = worker->arena;
    }
    loading->loaded[index] =
        function_load(parser, worker->arena, loading->module->functions[index]);
}

const struct module *module_load_some(const struct job *job, struct arena *arena,
                                      const struct module *module,
                                      bool (*wants)(void *context, const struct opcode *opcode),
                                      void *context) {
    const struct load_filter filter =
        wants ? load_filter_new(arena, module, wants, context) : (struct load_filter){0};
    const uint32_t count = module->function_count;
    if (!module->is_loaded || filter.omits_all)
        return module;
    struct module_loading loading = {module, filter,
                                     NEW_ARRAY(arena, const struct function *, count)};
    parallel_for(arena, parallel_threads(job, module->source->size), count, load_function,
                 &loading);
    struct module *copy = module_with_functions(arena, module, loading.loaded);
    copy->is_loaded = filter.wanted;
    return copy;
}

const struct module *module_load(const struct job *job, struct arena *arena,
                                 const struct module *module) {
    return module_load_some(job, arena, module, NULL, NULL);
}
