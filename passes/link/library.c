#include "passes/link/library.h"

#include "analysis/walk.h"
#include "passes/link/linker.h"
#include "passes/names/symbols.h"

const char *library_spelling(struct arena *arena, struct text name) {
    struct builder out = {.arena = arena};
    for (size_t step; name.size; name = (struct text){name.data + step, name.size - step}) {
        step = text_starts_with(name, "_$_") ? 3 : 1;
        builder_repeat(&out, name.data[0] == '.' ? '_' : name.data[0], 1);
    }
    return builder_text(&out).data;
}

need_vector library_needs(struct arena *arena, const struct module *module,
                          supplier_function *supplier_of) {
    const struct body *top = &module->top;
    const struct adjacency users = use_graph_build(arena, module).users;
    need_vector needs = {0};
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (users.first[i] == users.first[i + 1] || !symbol_is_undefined_function(symbol))
            continue;
        const char *supplier = supplier_of(arena, library_spelling(arena, symbol->name));
        if (supplier)
            VECTOR_PUSH(arena, &needs, (struct need){symbol, supplier});
    }
    return needs;
}

struct supply {
    struct linker linker;
    struct unit *user, *library;
    const struct symbol **suppliers; /* by the user's canonical symbol */
    struct walk reached;             /* the library's symbols that are copied */
    struct renaming renaming;        /* of the library */
};

static void choose(struct supply *supply, need_vector needs) {
    struct job *job = supply->linker.job;
    const struct module *library = supply->library->module;
    for (uint32_t i = 0; i < needs.count; i++) {
        const struct symbol *wanted = needs.items[i].symbol;
        const struct symbol *found = module_find(library, text_of(needs.items[i].supplier));
        if (!found || found->kind != SYMBOL_FUNCTION || !found->function->is_defined)
            continue;
        supply->suppliers[wanted->canonical] = found;
        if (text_equal(wanted->name, found->name) && !symbols_disagree(job->arena, wanted, found))
            supply->user->dropped[wanted->canonical] = true;
        walk_from(&supply->reached, found->canonical);
        pass_explain(job, supply->user->module, wanted->span, "supplied by '%.*s' of %s",
                     TEXT_ARGS(found->name), library->source->name);
    }
    for (uint32_t i = 0; i < supply->reached.count; i++) {
        const struct symbol *symbol = &library->top.symbols[supply->reached.nodes[i]];
        const struct symbol *replaced = module_find(supply->user->module, symbol->name);
        if (table_get(&supply->linker.names, symbol->name) == 0 &&
            !(replaced && supply->user->dropped[replaced->canonical]))
            linker_rename(&supply->linker, supply->library, &supply->renaming, symbol);
    }
}

/* The prototype has another name or another shape than its supplier, so it gets a body. */
static void adapt(struct supply *supply, const struct symbol *wanted, struct renaming *fixes) {
    struct job *job = supply->linker.job;
    const struct module *module = supply->user->module;
    struct editor *editor = supply->user->editor;
    const struct function *prototype = wanted->function;
    const struct symbol *found = supply->suppliers[wanted->canonical];
    const char *name = renaming_find(&supply->renaming, found->name);
    const char *body = adapter_body(job->arena, prototype, found->function,
                                    name ? name : text_copy(job->arena, found->name));
    if (!body) {
        report_error(job, place_in(module, wanted->span), "link",
                     "this prototype of '%.*s' does not fit the function that supplies it",
                     TEXT_ARGS(wanted->name));
        report_note(job, place_in(supply->library->module, found->span), "that is defined here");
        return;
    }
    if (!name_is_well_formed(wanted->name))
        renaming_add(
            job->arena, fixes,
            (struct new_name){wanted->name,
                              edit_fresh_name(editor, name_made_legal(job->arena, wanted->name)),
                              wanted->span});
    for (uint32_t i = 0; i < prototype->result_count + prototype->parameter_count; i++) {
        const struct symbol *parameter = &prototype->body.symbols[i];
        edit_replace(editor, parameter->span, "%s" ADAPTER_PARAMETER "%u",
                     parameter->name.size ? "" : " ", i);
    }
    edit_qualify_symbol(editor, &module->top, wanted, LINKAGE_INTERNAL, SPACE_GENERIC);
    edit_replace(editor, (struct span){prototype->header_span.end, prototype->body_span.end},
                 "\n%s", body);
}

static void replace_prototypes(struct supply *supply) {
    const struct module *module = supply->user->module;
    struct renaming fixes = {0};
    for (uint32_t f = 0; f <= module->function_count; f++) {
        const struct body *body = f ? &module->functions[f - 1]->body : &module->top;
        for (uint32_t i = 0; i < body->symbol_count; i++) {
            const uint32_t canonical = symbol_in_module(body, &body->symbols[i]);
            if (canonical == NO_INDEX || !supply->suppliers[canonical])
                continue;
            if (f == 0 && i == canonical && !supply->user->dropped[i])
                adapt(supply, &body->symbols[i], &fixes);
            else
                edit_remove_symbol(supply->user->editor, body, &body->symbols[i]);
        }
    }
    renaming_apply(supply->linker.job, &fixes, module, supply->user->editor);
}

static void copy_reached(struct supply *supply) {
    const struct unit *library = supply->library;
    const struct body *top = &library->module->top;
    const uint32_t end = supply->user->module->source->size;
    renaming_apply(supply->linker.job, &supply->renaming, library->module, library->editor);
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (symbol->linkage == LINKAGE_VISIBLE || symbol->linkage == LINKAGE_WEAK)
            edit_qualify_symbol(library->editor, top, symbol, LINKAGE_INTERNAL,
                                symbol_space(symbol));
    }
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        if (!walk_has(&supply->reached, top->symbols[i].canonical))
            continue;
        edit_replace(supply->user->editor, (struct span){end, end}, "\n");
        edit_insert_copy(supply->user->editor, end, library->editor,
                         top->statements[top->symbols[i].statement].span);
        edit_replace(supply->user->editor, (struct span){end, end}, "\n");
    }
}

static const struct function *find_supplier(void *context, struct text name) {
    const struct supply *supply = context;
    const struct symbol *wanted = module_find(supply->user->module, name);
    return wanted && supply->suppliers[wanted->canonical]
               ? supply->suppliers[wanted->canonical]->function
               : NULL;
}

void library_supply(struct job *job, const struct module *module, struct editor *editor,
                    const struct module *library, need_vector needs) {
    struct supply supply = {
        .linker.job = job,
        .suppliers = NEW_ARRAY(job->arena, const struct symbol *, module->top.symbol_count),
        .reached = walk_new(job->arena, library->top.symbol_count,
                            use_graph_build(job->arena, library).uses),
    };
    linker_add(&supply.linker, module, editor, false);
    linker_add(&supply.linker, library, editor_new(job->arena, library), false);
    supply.user = &supply.linker.units.items[0];
    supply.library = &supply.linker.units.items[1];
    choose(&supply, needs);
    if (module->header.address_size != library->header.address_size) {
        for (uint32_t i = 0; i < needs.count; i++)
            if (supply.suppliers[needs.items[i].symbol->canonical])
                report_error(job, place_in(module, needs.items[i].symbol->span), "link",
                             "'%.*s' can be supplied only for .address_size 64",
                             TEXT_ARGS(needs.items[i].symbol->name));
        return;
    }
    for (uint32_t i = 0; i < library->top.symbol_count; i++)
        supply.library->dropped[i] = !walk_has(&supply.reached, library->top.symbols[i].canonical);
    link_adapt_calls(job, supply.user, find_supplier, &supply);
    link_rename_labels(&supply.linker);
    replace_prototypes(&supply);
    copy_reached(&supply);
}

static bool is_supplied(struct job *job, struct text name) {
    return (options_get(job->options, OPTION_BUILTINS) && builtins_have(job, name)) ||
           (options_get(job->options, OPTION_LIBDEVICE) && libdevice_has(job->arena, name));
}

void pass_declare_supplied(struct job *job, const struct module *module, struct editor *editor) {
    pass_declare_inner_functions(job, module, editor, is_supplied);
}
