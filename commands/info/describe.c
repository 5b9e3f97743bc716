#include "commands/info/describe.h"

#include "base/options/options.h"
#include "commands/info/summary.h"

void describe_module(struct job *job, const struct module *module, struct builder *out) {
    const struct summary summary = summarize(job->arena, module);
    if (options_get(job->options, OPTION_JSON))
        module_as_json(&summary, out);
    else
        module_as_table(&summary, out);
}

void describe_template(struct job *job, const struct cubin_template *bindable,
                       struct builder *out) {
    if (options_get(job->options, OPTION_JSON))
        template_as_json(bindable, out);
    else
        template_as_table(bindable, out);
}
