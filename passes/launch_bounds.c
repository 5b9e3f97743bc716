/* --launch-bounds and --max-registers, and the check of a kernel's directives. */
#include "passes/passes.h"
#include "passes/renaming.h"
#include "passes/symbols.h"

enum { MOST_THREADS = 1024, MOST_REGISTERS = 255 };

/* Of .maxntid or .reqntid; anything too large for 32 bits counts as the largest. */
static uint64_t thread_count(const struct directive *directive) {
    uint64_t threads = 1;
    for (uint32_t i = 0; i < directive->value_count; i++) {
        threads *= directive->values[i];
        threads = threads < UINT32_MAX ? threads : UINT32_MAX;
    }
    return threads;
}

struct kernel {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    const struct function *function;
};

static void remove_directives(const struct kernel *kernel, const char *name,
                              const struct directive *except) {
    for (uint32_t i = 0; i < kernel->function->directive_count; i++) {
        const struct directive *directive = &kernel->function->directives[i];
        if (directive != except && text_is(directive->name, name))
            edit_remove(kernel->editor, directive->span);
    }
}

static void set_directive(const struct kernel *kernel, const char *name, uint64_t value,
                          const char *rest) {
    const struct function *function = kernel->function;
    const struct directive *old = function_directive(function, name);
    remove_directives(kernel, name, old);
    if (old && old->value_count && old->values[0] == value && thread_count(old) == value)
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
static void keep_required_size(const struct kernel *kernel, const struct directive *required,
                               const struct option *option) {
    struct place place = place_in(kernel->module, required->span);
    unsigned threads = (unsigned)thread_count(required);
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

static void set_bounds(const struct kernel *kernel, const struct option *option) {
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
    check_option_limits(job, OPTION_LAUNCH_BOUNDS, 2, MOST_THREADS,
                        "KERNEL=THREADS[,BLOCKS], with THREADS");
    check_option_limits(job, OPTION_MAX_REGISTERS, 1, MOST_REGISTERS, "KERNEL=N, with N");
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
        struct kernel kernel = {job, module, editor, symbol->function};
        if (bounds[i])
            set_bounds(&kernel, bounds[i]);
        if (registers[i])
            set_directive(&kernel, ".maxnreg", registers[i]->numbers[0], "");
    }
}

static bool report_conflict(const struct kernel *kernel, const char *name, const char *other) {
    const struct directive *directive = function_directive(kernel->function, name);
    if (!directive || !function_directive(kernel->function, other))
        return false;
    report_error(kernel->job, place_in(kernel->module, directive->span), "launch-bounds",
                 "'%.*s' has both %s and %s, which ptxas refuses",
                 TEXT_ARGS(kernel->function->name), name, other);
    return true;
}

static void check_block_size(const struct kernel *kernel, const struct renaming **fixes) {
    struct job *job = kernel->job;
    const struct function *function = kernel->function;
    const struct directive *most = function_directive(function, ".maxntid");
    const struct directive *required = function_directive(function, ".reqntid");
    const struct directive *blocks = function_directive(function, ".minnctapersm");
    if (report_conflict(kernel, ".maxntid", ".reqntid")) {
        uint64_t threads = thread_count(required);
        if (threads == 0 || threads > thread_count(most) || threads > MOST_THREADS) {
            report_note(job, NOWHERE, "they disagree; remove the one that is wrong");
            return;
        }
        const char *name = name_after_fixing(job->arena, kernel->module, fixes, function->name);
        const char *value = text_format(job->arena, "%s=%u", name, (unsigned)threads);
        report_note(job, NOWHERE,
                    "--launch-bounds with %u threads keeps only the stricter .reqntid",
                    (unsigned)threads);
        report_repair(job, option_name(OPTION_LAUNCH_BOUNDS), value);
    } else if (required && thread_count(required) > MOST_THREADS) {
        report_warning(job, place_in(kernel->module, required->span), "launch-bounds",
                       "'%.*s' can never be launched: a block has at most %d threads",
                       TEXT_ARGS(function->name), MOST_THREADS);
    } else if (blocks && !most && !required) {
        report_warning(job, place_in(kernel->module, blocks->span), "launch-bounds",
                       "ptxas ignores .minnctapersm when the size of a block is not given");
        report_note(job, NOWHERE, "give it with --launch-bounds %.*s=THREADS",
                    TEXT_ARGS(function->name));
    }
}

static void check_directive(const struct kernel *kernel, const struct directive *directive) {
    struct job *job = kernel->job;
    struct place place = place_in(kernel->module, directive->span);
    bool is_size = text_is(directive->name, ".maxntid") || text_is(directive->name, ".reqntid");
    bool is_registers = text_is(directive->name, ".maxnreg");
    if (!is_size && !is_registers && !text_is(directive->name, ".minnctapersm"))
        return;
    if (!kernel->function->is_kernel) {
        report_error(job, place, "launch-bounds", "only a kernel can have %.*s",
                     TEXT_ARGS(directive->name));
        report_note(job, NOWHERE, "move it to the kernels that call '%.*s'",
                    TEXT_ARGS(kernel->function->name));
    } else if (is_size && thread_count(directive) == 0) {
        report_error(job, place, "launch-bounds", "a block cannot have 0 threads");
        report_note(job, NOWHERE, "a dimension that is not used is 1");
    } else if (is_registers && directive->values[0] > MOST_REGISTERS) {
        report_warning(job, place, "launch-bounds", "ptxas ignores a .maxnreg above %d",
                       MOST_REGISTERS);
        report_note(job, NOWHERE, "set another with --max-registers %.*s=N",
                    TEXT_ARGS(kernel->function->name));
    }
}

void check_launch_bounds(struct job *job, const struct module *module) {
    const struct renaming *fixes = NULL;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct kernel kernel = {job, module, NULL, module->functions[i]};
        for (uint32_t j = 0; j < kernel.function->directive_count; j++)
            check_directive(&kernel, &kernel.function->directives[j]);
        if (!kernel.function->is_kernel)
            continue;
        check_block_size(&kernel, &fixes);
        if (report_conflict(&kernel, ".maxclusterrank", ".reqnctapercluster"))
            report_note(job, NOWHERE, "remove one of them");
    }
}
