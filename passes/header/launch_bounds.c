/* --launch-bounds and --max-registers. */
#include "isa/limits.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

struct edited_kernel {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    const struct function *function;
};

static void remove_directives(const struct edited_kernel *kernel, const char *name,
                              const struct directive *except) {
    for (uint32_t i = 0; i < kernel->function->directive_count; i++) {
        const struct directive *directive = &kernel->function->directives[i];
        if (directive != except && text_is(directive->name, name))
            edit_remove(kernel->editor, directive->span);
    }
}

static void set_directive(const struct edited_kernel *kernel, const char *name, uint64_t value,
                          const char *rest) {
    const struct function *function = kernel->function;
    const struct directive *old = function_directive(function, name);
    remove_directives(kernel, name, old);
    if (old && old->value_count && old->values[0] == value && directive_thread_count(old) == value)
        return;
    const char *text = text_format(kernel->job->arena, "%s %u%s", name, (unsigned)value, rest);
    if (old) {
        edit_replace(kernel->editor, old->span, "%s", text);
    } else {
        /* On a line of its own if the brace is, and lined up with that. */
        uint32_t end = function->header_span.end;
        uint32_t brace = function->body_span.start;
        bool starts_line = source_line_at(kernel->module->source, brace).start >= end;
        if (starts_line)
            edit_replace(kernel->editor, (struct span){brace, brace}, "%s\n", text);
        else
            edit_replace(kernel->editor, (struct span){end, end}, " %s", text);
    }
    pass_explain(kernel->job, kernel->module, old ? old->span : function->keyword_span,
                 "'%.*s' gets %s", TEXT_ARGS(function->name), text);
}

/* A kernel may rely on its .reqntid, which cannot stand beside .maxntid: so that one stays. */
static void keep_required_size(const struct edited_kernel *kernel, const struct directive *required,
                               const struct option *option) {
    struct place place = place_in(kernel->module, required->span);
    unsigned threads = (unsigned)directive_thread_count(required);
    if (threads > option->numbers[0]) {
        report_error(kernel->job, place, "launch-bounds",
                     "'%s' requires blocks of %u threads, which is more than %u", option->name,
                     threads, (unsigned)option->numbers[0]);
        report_note(kernel->job, NOWHERE,
                    "its code may rely on that size; use --launch-bounds %s=%u", option->name,
                    threads);
        return;
    }
    remove_directives(kernel, ".maxntid", NULL);
    report_remark(kernel->job, place, "launch-bounds",
                  "'%s' keeps its .reqntid, which is within the bound, in place of a .maxntid",
                  option->name);
}

static void set_bounds(const struct edited_kernel *kernel, const struct option *option) {
    const struct directive *required = function_directive(kernel->function, ".reqntid");
    if (required)
        keep_required_size(kernel, required, option);
    else
        set_directive(kernel, ".maxntid", option->numbers[0], ", 1, 1");
    if (option->count > 1)
        set_directive(kernel, ".minnctapersm", option->numbers[1], "");
}

static void check_option_limits(struct job *job, enum option_id id, uint32_t most_numbers,
                                uint32_t most, const char *form) {
    struct option_list options = options_all(job->options, id);
    for (uint32_t i = 0; i < options.count; i++)
        if (options.items[i].count > most_numbers || options.items[i].numbers[0] > most)
            report_usage(job, NOWHERE, "--%s takes %s at most %u, not '%s'", option_name(id), form,
                         most, options.items[i].text);
}

void pass_launch_bounds(struct job *job, const struct module *module, struct editor *editor) {
    check_option_limits(job, OPTION_LAUNCH_BOUNDS, 2, MAX_BLOCK_THREADS,
                        "KERNEL=THREADS[,BLOCKS], with THREADS");
    check_option_limits(job, OPTION_MAX_REGISTERS, 1, MAX_THREAD_REGISTERS, "KERNEL=N, with N");
    if (job_failed(job))
        return;
    const struct option **bounds = symbols_named(job, module, OPTION_LAUNCH_BOUNDS);
    const struct option **registers = symbols_named(job, module, OPTION_MAX_REGISTERS);
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (!bounds[i] && !registers[i])
            continue;
        if (symbol->kind != SYMBOL_FUNCTION || !symbol->function->is_kernel ||
            !symbol->function->is_defined) {
            report_error(job, place_in(module, symbol->span), "launch-bounds",
                         "'%.*s' is not a kernel that this module defines",
                         TEXT_ARGS(symbol->name));
            report_note(job, NOWHERE, "only an .entry with a body takes such directives");
            continue;
        }
        struct edited_kernel kernel = {job, module, editor, symbol->function};
        if (bounds[i])
            set_bounds(&kernel, bounds[i]);
        if (registers[i])
            set_directive(&kernel, ".maxnreg", registers[i]->numbers[0], "");
    }
}
