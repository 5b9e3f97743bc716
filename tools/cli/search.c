/* `grep` and `diff`, which exit as their namesakes do: 0 or 1 is the answer, and 2 is trouble. */
#include "cli.h"

#include <string.h>

enum { TROUBLE = PTXFIX_USAGE };

static ptxfix_status print(struct invocation *invocation, const char *text, size_t size) {
    return ptxfix_write_file("-", text, size, invocation->report);
}

/* Each file's JSON is an array, "[" ITEMS "\n]\n", and all of them make one. */
static ptxfix_status print_matches(struct invocation *invocation, ptxfix_buffer found,
                                   bool is_first) {
    if (!invocation->json)
        return print(invocation, found.data, found.size);
    found.data[0] = is_first ? '[' : ',';
    return print(invocation, found.data, found.size - strlen("\n]\n"));
}

static ptxfix_status grep_file(struct invocation *invocation, const char *path, size_t *total) {
    ptxfix_module *module = NULL;
    ptxfix_buffer found = {0};
    size_t count = 0;
    ptxfix_status status = ptxfix_open_file(path, invocation->options, &module, invocation->report);
    if (status == PTXFIX_OK)
        status = ptxfix_grep(module, invocation->options, &found, &count, invocation->report);
    if (status == PTXFIX_OK && count)
        status = print_matches(invocation, found, *total == 0);
    *total += count;
    ptxfix_buffer_free(&found);
    ptxfix_close(module);
    return status;
}

/* A fault in the pattern would be the same for every file, so it is tried on an empty module. */
static ptxfix_status validate_pattern(struct invocation *invocation) {
    static const char empty[] = ".version 8.0\n";
    ptxfix_module *module = NULL;
    ptxfix_buffer found = {0};
    size_t count;
    ptxfix_status status =
        ptxfix_open(empty, strlen(empty), NULL, NULL, &module, invocation->report);
    if (status == PTXFIX_OK)
        status = ptxfix_grep(module, invocation->options, &found, &count, invocation->report);
    ptxfix_buffer_free(&found);
    ptxfix_close(module);
    return status;
}

static ptxfix_status grep(struct invocation *invocation) {
    const size_t first = !invocation->has_pattern;
    if (invocation->file_count == first)
        return fail(PTXFIX_USAGE, "no input file after the pattern (- is standard input)");
    if (first && ptxfix_options_set(invocation->options, "pattern", invocation->files[0],
                                    invocation->report) != PTXFIX_OK)
        return (ptxfix_status)TROUBLE;
    size_t total = 0;
    const bool stopped = validate_pattern(invocation) != PTXFIX_OK;
    bool failed = stopped;
    for (size_t i = first; i < invocation->file_count && !stopped; i++) {
        failed |= grep_file(invocation, invocation->files[i], &total) != PTXFIX_OK;
        if (flush_report(invocation, false) != PTXFIX_OK)
            return (ptxfix_status)TROUBLE;
    }
    const char *end = total ? "\n]\n" : "[]\n";
    failed |= invocation->json && print(invocation, end, strlen(end)) != PTXFIX_OK;
    return (ptxfix_status)(failed ? TROUBLE : total == 0);
}

const struct command grep_command = {
    .name = "grep",
    .bit = GREP,
    .operands = "[OPTIONS] PATTERN FILE...",
    .summary = "Print the instructions that match a pattern.",
    .example = "  ptxfix grep 'mul.lo.?t ?d, ?a, 3' *.ptx\n"
               "  ptxfix grep --totals ld.global kernel.ptx\n",
    .takes_many_files = true,
    .execute = grep,
};

static ptxfix_status diff(struct invocation *invocation) {
    if (invocation->file_count != 2)
        return fail(PTXFIX_USAGE, "'diff' takes two files, OLD and NEW");
    ptxfix_module *modules[2] = {NULL, NULL};
    ptxfix_buffer changes = {0};
    size_t count = 0;
    bool failed = false;
    for (size_t i = 0; i < 2; i++)
        failed |= ptxfix_open_file(invocation->files[i], invocation->options, &modules[i],
                                   invocation->report) != PTXFIX_OK;
    failed = failed ||
             ptxfix_diff(modules[0], modules[1], invocation->options, &changes, &count,
                         invocation->report) != PTXFIX_OK ||
             print(invocation, changes.data, changes.size) != PTXFIX_OK;
    ptxfix_buffer_free(&changes);
    ptxfix_close(modules[0]);
    ptxfix_close(modules[1]);
    return (ptxfix_status)(failed ? TROUBLE : count != 0);
}

const struct command diff_command = {
    .name = "diff",
    .bit = DIFF,
    .operands = "OLD NEW",
    .summary = "Compare the code of two builds, function by function.",
    .example = "  ptxfix diff before.ptx after.ptx\n",
    .takes_many_files = true,
    .execute = diff,
};
