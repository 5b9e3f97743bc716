#include "commands/info/describe.h"

#include "base/options/options.h"
#include "commands/info/summary.h"

void describe_module(struct job *job, const struct module *module, struct builder *out) {
    struct summary summary = summarize(job->arena, module);
    text_vector names = {0};
    for (uint32_t i = 0; i < module->top.symbol_count; i++)
        VECTOR_PUSH(job->arena, &names, module->top.symbols[i].name);
    summary.demangled = demangle(job, names);
    if (options_get(job->options, OPTION_JSON))
        module_as_json(&summary, out);
    else
        module_as_table(&summary, out);
}

void describe_template(struct job *job, const struct cubin_template *bindable,
                       struct builder *out) {
    text_vector names = {0};
    for (uint32_t i = 0; i < bindable->kernel_count; i++)
        VECTOR_PUSH(job->arena, &names, text_of(bindable->kernels[i].name));
    const struct demangled demangled = demangle(job, names);
    if (options_get(job->options, OPTION_JSON))
        template_as_json(bindable, &demangled, out);
    else
        template_as_table(bindable, &demangled, out);
}
