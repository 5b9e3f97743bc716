#include "cli.h"

#include <string.h>

static ptxfix_status validate_in_place(const struct invocation *invocation) {
    if (invocation->output || invocation->diff)
        return fail(PTXFIX_USAGE, "-i cannot be combined with %s",
                    invocation->output ? "-o" : "--diff");
    for (size_t i = 0; i < invocation->file_count; i++)
        if (strcmp(invocation->files[i], "-") == 0)
            return fail(PTXFIX_USAGE, "-i cannot rewrite standard input");
    return PTXFIX_OK;
}

static ptxfix_status validate(const struct invocation *invocation) {
    if (invocation->in_place)
        return validate_in_place(invocation);
    if (invocation->file_count > 1 && (invocation->output || !invocation->diff)) {
        fail(PTXFIX_USAGE, "'%s' and '%s' cannot share one output", invocation->files[0],
             invocation->files[1]);
        note("-o OUT names the output of one file; -i rewrites several in place");
        return PTXFIX_USAGE;
    }
    return invocation->diff && invocation->output ? protect_input(invocation) : PTXFIX_OK;
}

static ptxfix_status process(const struct invocation *invocation, const char *path,
                             const ptxfix_module *module) {
    const char *output = invocation->output ? invocation->output : "-";
    return ptxfix_rewrite_file(module, invocation->options, invocation->in_place ? path : output,
                               invocation->report);
}

const struct command rewrite_command = {
    .name = "rewrite",
    .bit = REWRITE,
    .operands = "[PASSES] FILE [-o OUT] | [PASSES] -i FILE...",
    .summary = "Print the PTX with the chosen repairs, and nothing else, changed.",
    .example = "  ptxfix rewrite --shared smem kernel.ptx -o fixed.ptx\n"
               "  ptxfix rewrite --strip-debug --for-cuda 12.4 -i *.ptx\n",
    .takes_many_files = true,
    .validate = validate,
    .process = process,
};
