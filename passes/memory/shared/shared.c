/* --shared and --shared-all: which variables move, and their declarations. */
#include "analysis/shared_memory.h"
#include "analysis/sweep.h"
#include "base/parallel.h"
#include "isa/limits.h"
#include "parser/load.h"
#include "passes/memory/shared/changes.h"
#include "passes/name_patterns.h"
#include "passes/names/symbols.h"

#include <inttypes.h>
#include <string.h>

/* The symbols that NAME or NAME=BYTES stands for. */
static index_vector symbols_of_option(struct job *job, const struct module *module,
                                      const struct option *option) {
    struct text rest = text_of(option->text);
    return symbols_called(job, module, OPTION_SHARED,
                          text_copy(job->arena, text_split(&rest, '=')));
}

/* Why `bytes` cannot be the symbol's size; or NULL. Sets the first dimension that they make. */
static const char *why_not_sized(const struct symbol *symbol, uint64_t bytes, uint64_t *dimension) {
    const struct variable *variable = symbol_variable(symbol);
    if (!variable || !variable_is_unsized(variable))
        return variable && variable->size == bytes ? NULL : "it is not an unsized array";
    uint64_t element = variable_element_size(variable);
    for (uint32_t i = 1; i < variable->rank; i++)
        element *= variable->dimensions[i];
    *dimension = element ? bytes / element : 0;
    return *dimension * element == bytes ? NULL : "that is not a whole number of its elements";
}

/* Writes the size of NAME=BYTES into the brackets. pass_shared then sees an ordinary variable. */
void pass_size_arrays(struct job *job, const struct module *module, struct editor *editor) {
    const struct option_list options = options_all(job->options, OPTION_SHARED);
    uint64_t *sizes = NEW_ARRAY(job->arena, uint64_t, module->top.symbol_count);
    for (uint32_t i = 0; i < options.count; i++) {
        const char *equals = strchr(options.items[i].text, '=');
        uint64_t bytes = 0;
        if (equals && (!text_to_u64(text_of(equals + 1), &bytes) || !bytes))
            report_usage(job, NOWHERE, "--shared %s: BYTES must be a number above 0",
                         options.items[i].text);
        const index_vector found =
            bytes ? symbols_of_option(job, module, &options.items[i]) : (index_vector){0};
        for (uint32_t j = 0; j < found.count; j++)
            sizes[found.items[j]] = bytes;
    }
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        const uint64_t bytes = sizes[symbol->canonical];
        uint64_t dimension = 0;
        const char *why = bytes ? why_not_sized(symbol, bytes, &dimension) : NULL;
        if (why) {
            report_error(job, place_in(module, symbol->span), "shared",
                         "cannot give '%.*s' %" PRIu64 " bytes: %s", TEXT_ARGS(symbol->name), bytes,
                         why);
        } else if (dimension) {
            const uint32_t open = source_skip_trivia(module->source, symbol->span.end) + 1;
            const char *close = strchr(module->source->text + open, ']');
            edit_replace(editor, (struct span){open, (uint32_t)(close - module->source->text)},
                         "%" PRIu64, dimension);
        }
    }
}

static const char *why_not_shared(const struct symbol *symbol) {
    if (symbol->kind != SYMBOL_VARIABLE)
        return "it is not a variable";
    const struct variable *variable = symbol->variable;
    if (variable->space == SPACE_SHARED)
        return NULL;
    if (variable->space != SPACE_GLOBAL)
        return "it is not in '.global' memory";
    if (type_class(variable->type) == CLASS_OPAQUE)
        return "it is a texture, sampler or surface";
    if (variable->managed)
        return "it is managed memory, which the host shares";
    if (!span_is_empty(variable->initializer))
        return "it has an initializer, and shared memory cannot";
    if (variable->size > DEFAULT_SHARED_BYTES)
        return "static shared memory ends at 48 KiB; an unsized '.extern' array can have more";
    return NULL;
}

static void track(struct job *job, const struct module *module, const struct symbol *symbol,
                  bool *tracked) {
    const char *why = why_not_shared(symbol);
    if (why)
        report_error(job, place_in(module, symbol->span), "shared", "cannot make '%.*s' shared: %s",
                     TEXT_ARGS(symbol->name), why);
    else
        tracked[symbol->canonical] = true;
}

static void track_all(struct job *job, const struct module *module, bool *tracked) {
    struct table addressed = {0};
    const struct option_list addresses = options_all(job->options, OPTION_ADDRESS);
    for (uint32_t i = 0; i < addresses.count; i++)
        *table_slot(job->arena, &addressed, text_of(addresses.items[i].name)) = 0;
    bool any = false;
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical == i && table_get(&addressed, symbol->name) == NO_INDEX &&
            symbol_is_unsized_extern(symbol, SPACE_GLOBAL)) {
            track(job, module, symbol, tracked);
            any = true;
        }
    }
    if (!any)
        report_remark(job, place_of_file(module->source), "shared",
                      "--shared-all found no unsized '.extern .global' array to move");
}

static bool *find_tracked(struct job *job, const struct module *module) {
    bool *tracked = NEW_ARRAY(job->arena, bool, module->top.symbol_count);
    const struct option_list names = options_all(job->options, OPTION_SHARED);
    for (uint32_t i = 0; i < names.count; i++) {
        const index_vector found = symbols_of_option(job, module, &names.items[i]);
        for (uint32_t j = 0; j < found.count; j++)
            track(job, module, &module->top.symbols[found.items[j]], tracked);
    }
    if (options_get(job->options, OPTION_SHARED_ALL))
        track_all(job, module, tracked);
    return tracked;
}

static void refuse_initializers(struct job *job, const struct body *body, const bool *tracked) {
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        if (reference->kind != REFERENCE_INITIALIZER || reference->local ||
            reference->symbol == NO_INDEX || !tracked[reference->symbol])
            continue;
        report_error(job, place_in(body->module, reference->span), "shared",
                     "cannot move '%.*s' to shared memory: an initializer holds its address",
                     TEXT_ARGS(module_text(body->module, reference->name)));
        report_note(job, NOWHERE,
                    "a shared address exists only in a launch; take it in the kernel");
    }
}

static void report_launch_needs(struct job *job, const struct module *module,
                                const struct symbol *symbol) {
    const struct place file = place_of_file(module->source);
    if (!variable_is_unsized(symbol->variable))
        report_remark(job, file, "shared",
                      "'%.*s' is now %" PRIu64 " bytes of static shared memory: each block has its "
                      "own, which starts undefined and which the host cannot reach",
                      TEXT_ARGS(symbol->name), symbol->variable->size);
    else if (!options_get(job->options, OPTION_SHARED_BYTES))
        report_remark(job, file, "shared",
                      "a launch now needs dynamic shared bytes for '%.*s' (--shared-bytes, or "
                      "sharedMemBytes of cuLaunchKernel)",
                      TEXT_ARGS(symbol->name));
}

static bool has_new_size(struct job *job, const struct symbol *symbol) {
    const struct option_list options = options_all(job->options, OPTION_SHARED);
    for (uint32_t i = 0; i < options.count; i++) {
        struct text rest = text_of(options.items[i].text);
        const char *glob = text_copy(job->arena, text_split(&rest, '='));
        if (rest.size && name_matches(job->arena, glob, symbol->name))
            return true;
    }
    return false;
}

static void move_declarations(struct job *job, const struct module *module, struct editor *editor,
                              const bool *tracked) {
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        const struct symbol *canonical = &module->top.symbols[symbol->canonical];
        if (!tracked[symbol->canonical] || symbol->kind != SYMBOL_VARIABLE)
            continue;
        const bool needs_storage =
            canonical->linkage == LINKAGE_EXTERN && has_new_size(job, symbol);
        if (symbol->variable->space == SPACE_SHARED && !needs_storage)
            continue;
        pass_explain(job, module, symbol->span, "'%.*s' moves to shared memory",
                     TEXT_ARGS(symbol->name));
        /* An unsized array becomes dynamic shared memory; any other needs storage here. */
        enum linkage linkage = symbol->linkage == LINKAGE_COMMON ? LINKAGE_WEAK : symbol->linkage;
        if (variable_is_unsized(canonical->variable))
            linkage = LINKAGE_EXTERN;
        else if (symbol == canonical && linkage == LINKAGE_EXTERN)
            linkage = LINKAGE_INTERNAL;
        edit_qualify_symbol(editor, &module->top, symbol, linkage, SPACE_SHARED);
        if (symbol == canonical)
            report_launch_needs(job, module, symbol);
    }
}

/* The state spaces, as bits, of the tracked variables that a function names. */
static uint32_t spaces_named(const struct function *function, const bool *tracked) {
    const struct body *body = &function->body;
    uint32_t spaces = 0;
    for (uint32_t i = 0; i < body->module_use_count; i++) {
        const uint32_t symbol = body->operands[body->module_uses[i]].value;
        if (tracked[symbol])
            spaces |= 1U << symbol_space(&body->module->top.symbols[symbol]);
    }
    return spaces;
}

struct group_work {
    struct flow_plan plan;
    struct load_filter filter; /* for the sweep */
    bool explains;
    const char *temporaries[2];
    struct edit_batch *edits; /* by group */
    bool *reads;              /* likewise: whether it may load from the arrays */
    change_vector *changes;   /* likewise, but only if any is left to report */
};

struct group_worker {
    struct parser *parser, *filtering_parser;
    struct arena *bodies;
    struct editor *editor;
    struct known_forms forms;
};

/* Most groups need neither their whole bodies nor pointer flow. False if this one does. */
static bool decide_by_sweep(struct decider *decider, struct parser *parser,
                            const struct flow_plan *plan, struct members members) {
    for (uint32_t i = 0; i < members.count; i++) {
        const struct function *function = plan->groups.module->functions[members.indices[i]];
        index_vector uses;
        if (!spaces_named(function, plan->tracked))
            continue;
        decider->function = function = function_load(parser, decider->scratch, function);
        if (!sweep_finds_only_sums(decider->scratch, function, plan->tracked, &uses) ||
            !changes_decide_for_sums(decider, uses))
            return false;
    }
    return true;
}

static void rewrite_group(struct worker *worker, uint32_t group) {
    const struct group_work *work = worker->shared;
    const struct module *module = work->plan.groups.module;
    const struct members members = group_members(&work->plan.groups, group);
    uint32_t spaces = 0;
    for (uint32_t i = 0; i < members.count; i++)
        spaces |= spaces_named(module->functions[members.indices[i]], work->plan.tracked);
    if (!spaces)
        return;
    struct arena *arena = worker->arena;
    struct group_worker *own = worker->state;
    if (!own) {
        own = worker->state = NEW(arena, struct group_worker);
        *own = (struct group_worker){parser_for_bodies(arena, module),
                                     parser_with_filter(arena, module, work->filter),
                                     arena_child(arena),
                                     editor_new(arena, module),
                                     {.arena = arena}};
    }
    arena_reset(worker->scratch);
    struct decider decider = {arena, worker->scratch, &own->forms, .explains = work->explains};
    if (spaces != 1U << SPACE_GLOBAL || work->explains ||
        !decide_by_sweep(&decider, own->filtering_parser, &work->plan, members)) {
        flow_load_group(&work->plan, group, own->parser, own->bodies);
        decider.flow = flow_of_group(worker->scratch, &work->plan, group);
        decider.changes.count = 0;
        /* Code that already works on shared memory, such as our own output, stays as it is. */
        if ((spaces & 1U << SPACE_GLOBAL) || shared_is_half_patched(&decider))
            changes_decide(&decider);
    }
    const change_vector changes = decider.changes;
    work->reads[group] = decider.loads;
    for (uint32_t i = 0; i < changes.count; i++)
        work->reads[group] |= changes.items[i].kind == CHANGE_TAKE_GENERIC;
    const bool keeps = changes_apply(own->editor, work->temporaries, changes);
    work->edits[group] = editor_take_batch(own->editor);
    for (uint32_t i = 0; keeps && i < changes.count; i++)
        VECTOR_PUSH(arena, &work->changes[group], changes.items[i]);
    if (keeps)
        own->bodies = arena_child(arena);
    arena_reset(own->bodies);
}

void pass_shared(struct job *job, const struct module *module, struct editor *editor) {
    const bool *tracked = find_tracked(job, module);
    refuse_initializers(job, &module->top, tracked);
    for (uint32_t i = 0; i < module->function_count; i++)
        refuse_initializers(job, &module->functions[i]->body, tracked);

    struct group_work work = {flow_plan(job->arena, module, tracked),
                              load_filter_new(job->arena, module, sweep_needs, NULL),
                              options_get(job->options, OPTION_EXPLAIN) != NULL,
                              .temporaries = {edit_fresh_name(editor, "%shared_r"),
                                              edit_fresh_name(editor, "%shared_rd")}};
    const uint32_t count = work.plan.groups.count;
    work.edits = NEW_ARRAY(job->arena, struct edit_batch, count);
    work.reads = NEW_ARRAY(job->arena, bool, count);
    work.changes = NEW_ARRAY(job->arena, change_vector, count);
    struct arena *arena = arena_child(job->arena);
    parallel_for(arena, parallel_threads(job, module->source->size), count, rewrite_group, &work);
    for (uint32_t group = 0; group < count; group++)
        editor_add_batch(editor, work.edits[group]);
    changes_report(job, module, editor, work.changes, count);
    arena_free(arena);
    if (job_failed(job))
        return;
    move_declarations(job, module, editor, tracked);
    /* An overlap may be meant in two cases. --shared-all asks for what `extern __shared__` means in
     * CUDA, and an array that is never loaded from can only be another name for one that is. */
    const bool may_be_meant =
        options_get(job->options, OPTION_SHARED_ALL) || !memchr(work.reads, true, count);
    report_overlaps(job, module, tracked, !may_be_meant || pass_context(job)->launches);
}
