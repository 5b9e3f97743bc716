#include "passes/memory/bindings.h"
#include "passes/names/symbols.h"

#include <inttypes.h>
#include <stdlib.h>

const char *binding_name(struct arena *arena, const struct option *option) {
    return option->offset == 0 ? option->name
                               : text_format(arena, "%s+%" PRIu64, option->name, option->offset);
}

static bool late_is_possible(struct job *job, const struct module *module, const char *name) {
    if (pass_context(job)->late == NULL) {
        report_usage(job, NOWHERE, "the address of '%s' can be late only in 'assemble'", name);
        report_note(job, NOWHERE,
                    "give an address here, or make a template with 'ptxfix assemble' and "
                    "finish it with 'ptxfix bind'");
        return false;
    }
    if (module->header.address_size != 64) {
        report_error(job, place_of_file(module->source), "template",
                     "a late address needs '.address_size 64'");
        report_note(job, NOWHERE, "give '%s' an address, to inline it in the text", name);
        return false;
    }
    return true;
}

static bool value_is_usable(struct job *job, const struct module *module,
                            const struct symbol *symbol, const struct option *option) {
    const char *name = binding_name(job->arena, option);
    const struct place place = place_in(module, symbol->span);
    if (option->late)
        return late_is_possible(job, module, name);
    if (option->numbers[0] == 0) {
        report_error(job, place, "address", "the address given for '%s' is null", name);
        report_note(job, NOWHERE, "allocate the buffer first, and give its device address");
        return false;
    }
    if (module->header.address_size < 64 && option->numbers[0] > UINT32_MAX) {
        report_error(job, place, "address",
                     "0x%" PRIx64 " is too wide for '%s': this module's addresses have 32 bits",
                     option->numbers[0], name);
        report_note(job, NOWHERE, "compile for 64 bits, so that the file has '.address_size 64'");
        return false;
    }
    return true;
}

static int compare_bindings(const void *left, const void *right) {
    const struct binding *a = left, *b = right;
    if (a->symbol != b->symbol)
        return a->symbol < b->symbol ? -1 : 1;
    if (a->option->offset != b->option->offset)
        return a->option->offset < b->option->offset ? -1 : 1;
    return (a->option > b->option) - (a->option < b->option);
}

static bool repeats(struct job *job, const struct binding *earlier, const struct binding *binding) {
    const struct option *a = earlier->option, *b = binding->option;
    if (earlier->symbol != binding->symbol || a->offset != b->offset)
        return false;
    if (a->late != b->late || (!a->late && a->numbers[0] != b->numbers[0]))
        report_usage(job, NOWHERE, "'%s' is given two addresses: %s and %s",
                     binding_name(job->arena, a), a->text, b->text);
    return true;
}

/* By symbol: which other option of --address, --pointer and --shared names it, or NULL. */
static const char **find_conflicts(struct job *job, const struct module *module,
                                   enum option_id id) {
    const char **conflicts = NEW_ARRAY(job->arena, const char *, module->top.symbol_count);
    const enum option_id others[] = {OPTION_SHARED,
                                     id == OPTION_ADDRESS ? OPTION_POINTER : OPTION_ADDRESS};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        const struct option_list list = options_all(job->options, others[i]);
        for (uint32_t j = 0; j < list.count; j++) {
            const struct option *option = &list.items[j];
            const char *name = others[i] == OPTION_SHARED ? option->text : option->name;
            const struct symbol *symbol = module_find(module, text_of(name));
            if (symbol != NULL)
                conflicts[symbol->canonical] = option_name(others[i]);
        }
    }
    return conflicts;
}

static struct bindings resolve(struct job *job, const struct module *module, enum option_id id) {
    const struct option_list list = options_all(job->options, id);
    const char **conflicts = find_conflicts(job, module, id);
    struct bindings bindings = {.items = NEW_ARRAY(job->arena, struct binding, list.count)};
    for (uint32_t i = 0; i < list.count; i++) {
        const struct option *option = &list.items[i];
        const struct symbol *symbol = pass_find_symbol(job, module, id, option->name);
        if (symbol == NULL)
            continue;
        option = option_for_symbol(job, option, symbol);
        if (conflicts[symbol->canonical] != NULL) {
            report_usage(job, NOWHERE, "'%s' is given to both --%s and --%s", option->name,
                         option_name(id), conflicts[symbol->canonical]);
        } else if (symbol->kind != SYMBOL_VARIABLE) {
            report_error(job, place_in(module, symbol->span), "address",
                         "--%s needs a variable, and '%s' is a %s", option_name(id), option->name,
                         symbol->kind == SYMBOL_FUNCTION ? "function" : "label or undeclared name");
            report_note(job, NOWHERE, "'ptxfix info' lists the module's variables");
        } else if (value_is_usable(job, module, symbol, option)) {
            bindings.items[bindings.count++] = (struct binding){option, symbol->canonical, NULL};
        }
    }
    return bindings;
}

struct bindings bindings_collect(struct job *job, const struct module *module, enum option_id id) {
    const struct bindings given = resolve(job, module, id);
    if (given.count > 1)
        qsort(given.items, given.count, sizeof *given.items, compare_bindings);
    uint32_t *first_of = no_indices(job->arena, module->top.symbol_count);
    struct bindings kept = {given.items, 0, first_of};
    for (uint32_t i = 0; i < given.count; i++) {
        const struct binding binding = given.items[i];
        if (kept.count > 0 && repeats(job, &kept.items[kept.count - 1], &binding))
            continue;
        if (first_of[binding.symbol] == NO_INDEX)
            first_of[binding.symbol] = kept.count;
        kept.items[kept.count++] = binding;
    }
    return kept;
}

const struct binding *binding_of_symbol(const struct bindings *bindings, uint32_t symbol) {
    const uint32_t first = symbol == NO_INDEX ? NO_INDEX : bindings->first_of[symbol];
    return first == NO_INDEX ? NULL : &bindings->items[first];
}

const struct binding *binding_of_operand(const struct bindings *bindings,
                                         const struct operand *operand) {
    return operand->kind == OPERAND_MODULE_SYMBOL ? binding_of_symbol(bindings, operand->value)
                                                  : NULL;
}

/* The last statement of the header. The module must have at least one statement. */
static const struct statement *end_of_header(const struct module *module) {
    const struct body *top = &module->top;
    uint32_t last = 0;
    while (last + 1 < top->statement_count && statement_is_header(&top->statements[last + 1]))
        last++;
    return &top->statements[last];
}

/* ptxas merges neighbouring accesses as far as a variable's alignment allows, so that must be
 * true of the real buffer. It assumes nothing from the size, and allows for two variables aliasing.
 * The placeholder is visible and has no initializer, so its contents are unknown. */
void binding_define_placeholder(struct job *job, const struct module *module, struct editor *editor,
                                struct binding *binding, enum option_id id, uint32_t alignment) {
    const char *wanted =
        text_format(job->arena, "__ptxfix_late_%" PRIu32, pass_context(job)->late->list.count);
    binding->placeholder = string_copy(job->arena, edit_fresh_name(editor, wanted));
    edit_insert_after(editor, end_of_header(module),
                      ".visible .global .align %" PRIu32 " .b8 %s[1];", alignment,
                      binding->placeholder);
    VECTOR_PUSH(job->arena, &pass_context(job)->late->list,
                (struct late_symbol){binding_name(job->arena, binding->option),
                                     binding->placeholder, alignment, id == OPTION_POINTER});
}

const char *binding_spell(struct arena *arena, const struct binding *binding, int64_t offset) {
    if (binding->placeholder == NULL)
        return text_format(arena, "0x%" PRIx64, binding->option->numbers[0] + (uint64_t)offset);
    return offset == 0 ? binding->placeholder
                       : text_format(arena, "%s+%" PRId64, binding->placeholder, offset);
}
