/* --dynamic: moves static shared variables into dynamic shared memory. They stay in their space, so
 * no pointer changes its meaning: each use of a name becomes one new array plus an offset. Arrays
 * that were dynamic already move up, to make room. */
#include "passes/memory/dynamic.h"

#include "analysis/groups.h"
#include "base/bytes.h"
#include "passes/name_patterns.h"
#include "passes/passes.h"

#include <inttypes.h>

/* Where a variable lies; valid for the functions of one group. */
struct variable_place {
    bool moves;
    uint32_t group; /* plus 1, once it is placed */
    uint64_t offset;
};

struct dynamic_layout {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    dynamic_chooser *chooses;
    void *context;
    bool reports_growth;
    const char *array;
    uint64_t most_bytes;
    uint32_t alignment;
    struct variable_place *of_module;     /* by module symbol */
    struct variable_place **of_functions; /* by function index, then by symbol */
    struct table moved_names;
    /* Of the group that is being laid out. */
    uint32_t group;
    uint64_t end;
    uint32_t older_alignment; /* of the arrays that were dynamic already; 0 if it has none */
};

static bool is_chosen(const struct dynamic_layout *layout, const struct function *owner,
                      const struct symbol *symbol) {
    return symbol_space(symbol) == SPACE_SHARED && symbol->variable->size &&
           !symbol->variable->from_range && layout->chooses(layout->context, owner, symbol);
}

/* Compilers declare most shared variables inside their kernel, so bodies are searched too. */
static struct variable_place *choose_in(struct dynamic_layout *layout,
                                        const struct function *owner) {
    struct arena *arena = layout->job->arena;
    const struct body *body = owner ? &owner->body : &layout->module->top;
    struct variable_place *placements = NEW_ARRAY(arena, struct variable_place, body->symbol_count);
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (body->symbols[symbol->canonical].linkage == LINKAGE_EXTERN ||
            !is_chosen(layout, owner, symbol))
            continue;
        placements[i].moves = true;
        *table_slot(arena, &layout->moved_names, symbol->name) = i;
        edit_remove_symbol(layout->editor, body, symbol);
        pass_explain(layout->job, layout->module, symbol->span,
                     "'%.*s' moves to dynamic shared memory", TEXT_ARGS(symbol->name));
    }
    return placements;
}

static struct variable_place *placement_of(const struct dynamic_layout *layout,
                                           const struct function *function,
                                           const struct operand *name) {
    struct variable_place *placement =
        name->kind == OPERAND_MODULE_SYMBOL  ? &layout->of_module[name->value]
        : name->kind == OPERAND_LOCAL_SYMBOL ? &layout->of_functions[function->index][name->value]
                                             : NULL;
    return placement && placement->moves ? placement : NULL;
}

static bool names_older_array(const struct body *body, const struct operand *name) {
    return symbol_is_unsized_extern(operand_symbol(body, name), SPACE_SHARED);
}

static bool reads_dynamic_size(const struct operand *operand) {
    return operand->kind == OPERAND_SPECIAL && operand->value == SPECIAL_DYNAMIC_SMEM_SIZE;
}

/* Gives offsets from `end` on to the variables that the function names: with `own`, to those that a
 * kernel declares itself, and otherwise to the rest. Returns the new end. */
static uint64_t place_variables(struct dynamic_layout *layout, const struct function *function,
                                bool own, uint64_t end) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *name = &body->operands[i];
        struct variable_place *placement = placement_of(layout, function, name);
        if (reads_dynamic_size(name) && !layout->older_alignment)
            layout->older_alignment = 1;
        if (!placement && !names_older_array(body, name))
            continue;
        const struct variable *variable = operand_symbol(body, name)->variable;
        const uint32_t alignment = variable_alignment(variable);
        if (alignment > layout->alignment)
            layout->alignment = alignment;
        if (!placement && alignment > layout->older_alignment)
            layout->older_alignment = alignment;
        if (!placement || placement->group == layout->group + 1 ||
            own != (function->is_kernel && name->kind == OPERAND_LOCAL_SYMBOL))
            continue;
        *placement = (struct variable_place){true, layout->group + 1, aligned_up(end, alignment)};
        end = placement->offset + variable->size;
    }
    return end;
}

static void redirect_operand(const struct dynamic_layout *layout, const struct function *function,
                             const struct statement *statement, const struct operand *operand) {
    const struct location location = operand_location(&function->body, operand);
    const struct variable_place *placement = placement_of(layout, function, location.base);
    const bool has_brackets = operand_is_address(operand) && !statement_is_mov_or_cvta(statement);
    if (reads_dynamic_size(operand) && statement_is(statement, OP_MOV)) {
        const char *guard = statement_guard_text(layout->job->arena, &function->body, statement);
        const struct text size = module_text(layout->module, operand_span(statement->operands));
        edit_insert_after(layout->editor, statement, "%ssub.u32 %.*s, %.*s, %" PRIu64 ";", guard,
                          TEXT_ARGS(size), TEXT_ARGS(size), layout->end);
    } else if (!placement && !names_older_array(&function->body, location.base) &&
               !reads_dynamic_size(operand)) {
        return;
    } else if (location.index || reads_dynamic_size(operand)) {
        report_error(layout->job, place_in(layout->module, operand_span(operand)), "dynamic",
                     "cannot add an offset to this operand; move it to a register first");
    } else {
        edit_operand(layout->editor, operand, "%s%s+%" PRId64 "%s", has_brackets ? "[" : "",
                     layout->array,
                     (int64_t)(placement ? placement->offset : layout->end) + location.offset,
                     has_brackets ? "]" : "");
    }
}

static void redirect_uses(const struct dynamic_layout *layout, const struct function *function) {
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        for (uint32_t j = 0; j < statement->operand_count; j++)
            redirect_operand(layout, function, statement, &statement->operands[j]);
    }
}

/* Only one kernel runs in a launch, so the kernels' own variables may all start at one place. */
static void lay_out_group(struct dynamic_layout *layout, struct members group) {
    const uint32_t *members = group.indices, count = group.count;
    const struct function *const *functions = layout->module->functions;
    uint64_t *ends = NEW_ARRAY(layout->job->arena, uint64_t, count), common = 0;
    layout->older_alignment = 0;
    for (uint32_t i = 0; i < count; i++)
        common = place_variables(layout, functions[members[i]], false, common);
    layout->end = 0;
    for (uint32_t i = 0; i < count; i++) {
        ends[i] = place_variables(layout, functions[members[i]], true, common);
        layout->end = ends[i] > layout->end ? ends[i] : layout->end;
    }
    const bool has_older = layout->older_alignment != 0;
    layout->end = has_older ? aligned_up(layout->end, layout->older_alignment) : layout->end;
    layout->most_bytes = layout->end > layout->most_bytes ? layout->end : layout->most_bytes;
    for (uint32_t i = 0; layout->end && i < count; i++) {
        const struct function *function = functions[members[i]];
        redirect_uses(layout, function);
        if (!layout->reports_growth || !function->is_kernel || !(has_older || ends[i]))
            continue;
        struct job *job = layout->job;
        const struct launch_growth growth = {text_copy(job->arena, function->name),
                                             has_older ? layout->end : ends[i]};
        VECTOR_PUSH(job->arena, &pass_context(job)->launch_growths, growth);
        report_remark(job, place_of_file(layout->module->source), "dynamic",
                      "a launch of '%s' now needs %" PRIu64 " %sdynamic shared bytes "
                      "(--shared-bytes, or sharedMemBytes of cuLaunchKernel)",
                      growth.kernel, growth.shared_bytes, has_older ? "more " : "");
    }
}

static void redirect_debug_data(const struct dynamic_layout *layout) {
    const struct body *top = &layout->module->top;
    for (uint32_t i = 0; i < top->reference_count; i++) {
        const struct reference *reference = &top->references[i];
        const bool moved =
            reference->symbol != NO_INDEX
                ? layout->of_module[reference->symbol].moves
                : table_get(&layout->moved_names, module_text(layout->module, reference->name)) !=
                      NO_INDEX;
        if (moved && reference->kind == REFERENCE_DEBUG)
            edit_replace(layout->editor, reference->name, "%s", layout->array);
    }
}

static struct dynamic_move move_variables(struct dynamic_layout layout) {
    struct job *job = layout.job;
    const struct module *module = layout.module;
    layout.alignment = 16;
    layout.of_module = choose_in(&layout, NULL);
    layout.of_functions = NEW_ARRAY(job->arena, struct variable_place *, module->function_count);
    for (uint32_t i = 0; i < module->function_count; i++)
        layout.of_functions[i] = choose_in(&layout, module->functions[i]);
    if (!layout.moved_names.count)
        return (struct dynamic_move){0};
    layout.array = edit_fresh_name(layout.editor, "dynamic_shared");
    const struct groups groups = groups_find(job->arena, module);
    for (; layout.group < groups.count; layout.group++)
        lay_out_group(&layout, group_members(&groups, layout.group));
    redirect_debug_data(&layout);
    const struct statement *first = module->top.statements;
    while (first->kind != STATEMENT_FUNCTION && first->kind != STATEMENT_VARIABLES)
        first++;
    edit_insert_before(layout.editor, first, ".extern .shared .align %u .b8 %s[];",
                       layout.alignment, layout.array);
    return (struct dynamic_move){layout.array, layout.most_bytes};
}

struct dynamic_move dynamic_move_variables(struct job *job, const struct module *module,
                                           struct editor *editor, dynamic_chooser *chooses,
                                           void *context) {
    return move_variables(
        (struct dynamic_layout){job, module, editor, chooses, .context = context});
}

struct wanted_names {
    struct arena *arena;
    struct option_list globs;
    bool *matched; /* for each glob, whether it names some variable */
};

static bool is_wanted(void *context, const struct function *owner, const struct symbol *variable) {
    (void)owner;
    const struct wanted_names *wanted = context;
    bool is_named = false;
    for (uint32_t i = 0; i < wanted->globs.count; i++)
        if (name_matches(wanted->arena, wanted->globs.items[i].text, variable->name))
            is_named = wanted->matched[i] = true;
    return is_named;
}

void pass_dynamic(struct job *job, const struct module *module, struct editor *editor) {
    const struct option_list options = options_all(job->options, OPTION_DYNAMIC);
    bool *matched = NEW_ARRAY(job->arena, bool, options.count);
    struct wanted_names wanted = {job->arena, options, matched};
    move_variables(
        (struct dynamic_layout){job, module, editor, is_wanted, &wanted, .reports_growth = true});
    for (uint32_t i = 0; i < options.count; i++) {
        const char *name = options.items[i].text;
        if (matched[i])
            pass_count_name(job, module, OPTION_DYNAMIC, name, true);
        const struct symbol *symbol =
            matched[i] ? NULL : pass_find_symbol(job, module, OPTION_DYNAMIC, name);
        if (symbol && !symbol_is_unsized_extern(symbol, SPACE_SHARED))
            report_error(job, place_in(module, symbol->span), "dynamic",
                         "cannot make '%s' dynamic: it is not a static '.shared' variable of this "
                         "module",
                         name);
    }
}
