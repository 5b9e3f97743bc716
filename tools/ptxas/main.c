/* Patches, checks and keeps each module on the command line of ptxas. */
#include "stand_in.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* ---- A module ---- */

/* As FOLDER/HASH.before.ptx and .after.ptx: compilers give their files random names. */
static ptxfix_status keep(const struct settings *settings, ptxfix_buffer before, const char *stage,
                          ptxfix_buffer text) {
    if (!settings->keep_folder)
        return PTXFIX_OK;
    if (mkdir(settings->keep_folder, 0777) != 0 && errno != EEXIST)
        return fail(PTXFIX_UNAVAILABLE, "cannot make '%s': %s", settings->keep_folder,
                    strerror(errno));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".%s.ptx", settings->keep_folder,
             hash_bytes(EMPTY_HASH, before.data, before.size), stage);
    return ptxfix_write_file(path, text.data, text.size, settings->invocation.report);
}

static bool is_same(ptxfix_buffer a, ptxfix_buffer b) {
    return a.data && b.data && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static ptxfix_status check(const struct invocation *invocation, const char *path,
                           ptxfix_buffer text, bool is_patched) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s%s", path, is_patched ? " (patched)" : "");
    ptxfix_module *module = NULL;
    ptxfix_status status =
        ptxfix_open(text.data, text.size, name, invocation->options, &module, invocation->report);
    if (status == PTXFIX_OK)
        status = ptxfix_check(module, invocation->options, invocation->report);
    ptxfix_close(module);
    return status;
}

static ptxfix_status read_input(const struct ptxas_argument *input, ptxfix_buffer *text,
                                ptxfix_report *report) {
    if (!input->string)
        return ptxfix_read_text(input->text, text, report);
    *text = (ptxfix_buffer){strdup(input->string), strlen(input->string)};
    return text->data ? PTXFIX_OK : out_of_memory();
}

static bool can_be_read_again(const struct ptxas_argument *input) {
    struct stat file;
    return !input->string && strcmp(input->text, "-") != 0 && stat(input->text, &file) == 0 &&
           S_ISREG(file.st_mode);
}

/* Any other fault of a rule shows again under --if-present. */
static bool only_rules_fail(const ptxfix_report *report) {
    const ptxfix_diagnostic *found;
    for (size_t i = 0; (found = ptxfix_report_get(report, i)) != NULL; i++)
        if (found->severity == PTXFIX_ERROR && strcmp(found->code, "rule") != 0)
            return false;
    return true;
}

/* One setting serves every kernel, so a rule need not match. A name has to, or a slip in it would
 * never show: compilers hide the warnings of ptxas. */
static ptxfix_status rewrite(struct settings *settings, const ptxfix_module *module,
                             ptxfix_buffer *after) {
    struct invocation *invocation = &settings->invocation;
    ptxfix_status status = ptxfix_rewrite(module, invocation->options, after, invocation->report);
    if (status != PTXFIX_REFUSED || settings->is_lenient || !only_rules_fail(invocation->report))
        return status;
    ptxfix_report *fresh = ptxfix_report_new();
    if (!fresh)
        return out_of_memory();
    ptxfix_report_free(invocation->report);
    invocation->report = fresh;
    settings->is_lenient = true;
    status = ptxfix_options_set(invocation->options, "if-present", NULL, invocation->report);
    return status == PTXFIX_OK
               ? ptxfix_rewrite(module, invocation->options, after, invocation->report)
               : status;
}

/* The GPU's number in the first .target, or 0. Unless `suffix` is NULL, it gets what follows. */
static unsigned long target_of(const char *ptx, char **suffix) {
    const char *directive = strstr(ptx, ".target"),
               *name = directive ? strstr(directive, "sm_") : NULL;
    return name ? strtoul(name + strlen("sm_"), suffix, 10) : 0;
}

/* The "sm_90" of "-arch=sm_90" or "--gpu-name sm_90"; or NULL. */
static const char *architecture_of(const struct command_line *line) {
    const struct ptxas_argument *argument = find_argument(line, ARCHITECTURE);
    return argument ? strstr(argument->text, "sm_") : NULL;
}

/* ptxas takes a .target such as sm_120a only with that suffix in its own architecture. */
static void match_suffix(struct command_line *line, const char *ptx) {
    const char *name = architecture_of(line);
    char *suffix = NULL, *given = NULL;
    const unsigned long sm = target_of(ptx, &suffix);
    if (!name || !sm || *suffix != 'a' || strtoul(name + strlen("sm_"), &given, 10) != sm ||
        *given == 'a')
        return;
    struct ptxas_argument *argument = find_argument(line, ARCHITECTURE);
    snprintf(line->architecture, sizeof line->architecture, "%.*ssm_%lua",
             (int)(name - argument->text), argument->text, sm);
    argument->text = line->architecture;
    note("assembling for sm_%lua, as the .target has that suffix", sm);
}

/* Under nvcc, the host code and the embedded PTX do not pass through here, and so do not change. */
static ptxfix_status validate_program(const struct settings *settings, const char *before,
                                      const char *after) {
    const bool retargets_cub = target_of(before, NULL) != target_of(after, NULL) &&
                               strstr(before, "11EmptyKernelIvE"); /* cub::EmptyKernel<void> */
    if (settings->is_partial && !retargets_cub)
        return PTXFIX_OK;
    const enum caller caller = find_caller();
    if (caller != NOT_NVCC && retargets_cub)
        return fail(PTXFIX_REFUSED, "the passes change .target, by which the host code of CUB or "
                                    "Thrust chooses tile sizes");
    if (caller != NVCC_WITH_PTX)
        return PTXFIX_OK;
    fail(PTXFIX_REFUSED, "nvcc embeds PTX or LTO IR of this code, which would stay unpatched");
    note("build with only '-gencode arch=compute_NN,code=sm_NN', or patch what nvcc built with "
         "'ptxfix rewrite', or add --partial to PTXFIX_OPTIONS");
    return PTXFIX_REFUSED;
}

static ptxfix_status patch(struct settings *settings, struct command_line *line,
                           struct ptxas_argument *input, bool *is_malformed) {
    const struct invocation *invocation = &settings->invocation;
    ptxfix_buffer before = {0}, after = {0};
    ptxfix_module *module = NULL;
    ptxfix_status status = read_input(input, &before, invocation->report);
    if (status == PTXFIX_OK)
        status = keep(settings, before, "before", before);
    if (status == PTXFIX_OK)
        status = ptxfix_open(before.data, before.size, input->text, invocation->options, &module,
                             invocation->report);
    *is_malformed = status == PTXFIX_REFUSED;
    if (status == PTXFIX_OK)
        status = rewrite(settings, module, &after);
    const bool is_patched = status == PTXFIX_OK && !is_same(before, after);
    if (is_patched)
        status = validate_program(settings, before.data, after.data);
    if (status == PTXFIX_OK)
        status = keep(settings, before, "after", after);
    if (status == PTXFIX_OK && settings->checks)
        status = check(invocation, input->text, after, is_patched);
    if (status == PTXFIX_OK)
        match_suffix(line, after.data);
    /* Under -g the file's name is part of the cubin, so ptxas gets the file itself where it can. */
    const ptxfix_buffer given = is_patched ? after : before;
    if (is_patched || !can_be_read_again(input))
        status = worse(status, substitute(input, given.data, given.size));
    if (is_patched)
        input->lines = (struct line_map){.module = module, .options = invocation->options};
    else
        ptxfix_close(module);
    ptxfix_buffer_free(&before);
    ptxfix_buffer_free(&after);
    return status;
}

/* ---- The whole ---- */

/* Triton keys its cache by this text. It also falls back silently to its own ptxas if this fails,
 * so faulty options, and the lack of a real ptxas, are left to stop the compilation. */
static int tell_version(const struct settings *settings, const char *ptxas,
                        const struct command_line *line) {
    if (!ptxas) {
        puts("No ptxas was found, so every compilation will fail; posing as release 12.8, V12.8.0");
        return 0;
    }
    const int status = run_ptxas(ptxas, line);
    if (status == 0)
        printf("Patched by ptxfix, settings %016" PRIx64 "\n",
               hash_file(settings->fingerprint, "/proc/self/exe"));
    return status;
}

/* If we cannot parse a module, ptxas reports its own error. Its cubin, which would be unpatched,
 * goes nowhere. */
static int validate_malformed(const char *ptxas, struct command_line *line) {
    if (!find_argument(line, OUTPUT) && add_pair(line, "-o", "elf.o", OUTPUT) != PTXFIX_OK)
        return 0;
    return substitute(find_argument(line, OUTPUT), "", 0) == PTXFIX_OK ? run_ptxas(ptxas, line) : 0;
}

/* `check` ends with a command for the file, which a compiler has removed by the time it is read. */
static ptxfix_status say(struct invocation *invocation) {
    bool has_command = false, misses_name = false;
    const ptxfix_diagnostic *found;
    for (size_t i = 0; (found = ptxfix_report_get(invocation->report, i)) != NULL; i++) {
        has_command |= found->code && strcmp(found->code, "repair") == 0;
        misses_name |= found->code && strcmp(found->code, "name") == 0;
    }
    const ptxfix_status status = flush_report(invocation, false);
    if (misses_name)
        note("if only some modules have that name, add --if-present to PTXFIX_OPTIONS");
    if (has_command)
        note("under ptxfix-ptxas, add those passes to PTXFIX_OPTIONS instead");
    return status;
}

/* Of a GPU that it does not know, ptxas says only "not defined for option 'gpu-name'". The library
 * adds which release knows it, and an empty module is enough to make it say so. */
static void explain_failure(struct invocation *invocation, const char *ptxas, const char *arch) {
    static const char empty[] = ".version 6.3\n.target sm_50\n";
    ptxfix_module *module = NULL;
    ptxfix_buffer cubin = {0};
    ptxfix_options *options = ptxfix_options_new();
    if (options && ptxfix_options_set(options, "ptxas", ptxas, NULL) == PTXFIX_OK &&
        ptxfix_options_set(options, "arch", arch, NULL) == PTXFIX_OK &&
        ptxfix_open(empty, strlen(empty), "empty", options, &module, NULL) == PTXFIX_OK &&
        ptxfix_assemble(module, options, &cubin, invocation->report) == PTXFIX_USAGE)
        flush_report(invocation, false);
    ptxfix_buffer_free(&cubin);
    ptxfix_options_free(options);
    ptxfix_close(module);
}

static int assemble(struct settings *settings, const char *ptxas, struct command_line *line) {
    /* --repair has to suit this ptxas and this GPU. */
    ptxfix_options_set(settings->invocation.options, "ptxas", ptxas, NULL);
    if (architecture_of(line))
        ptxfix_options_set(settings->invocation.options, "arch", architecture_of(line), NULL);
    for (size_t i = 0; i < line->count; i++) {
        if (line->items[i].role != INPUT)
            continue;
        bool is_malformed = false;
        ptxfix_status status = patch(settings, line, &line->items[i], &is_malformed);
        const int verdict = is_malformed ? validate_malformed(ptxas, line) : 0;
        if (verdict)
            return verdict;
        status = worse(status, say(&settings->invocation));
        if (status != PTXFIX_OK)
            return (int)status;
    }
    const int status = run_ptxas(ptxas, line);
    if (status != 0 && architecture_of(line))
        explain_failure(&settings->invocation, ptxas, architecture_of(line));
    return status;
}

static int stand_in(struct settings *settings, struct command_line *line, ptxfix_buffer *ptxas) {
    struct invocation *invocation = &settings->invocation;
    const ptxfix_status of_settings = settings_read(settings);
    line->words.report = invocation->report;
    ptxfix_status status = command_line_read(line, settings->is_set || of_settings != PTXFIX_OK);
    if (status == PTXFIX_OK)
        status = ptxfix_find_ptxas(invocation->options, ptxas, invocation->report);
    if (status != PTXFIX_OK)
        status = worse(status, flush_report(invocation, false));
    if (find_argument(line, VERSION))
        return tell_version(settings, ptxas->data, line);
    if (status != PTXFIX_OK)
        return (int)status;
    if (find_argument(line, QUESTION))
        return run_ptxas(ptxas->data, line);
    status =
        of_settings == PTXFIX_OK ? command_line_extend(line, settings->ptxas_options) : of_settings;
    return status == PTXFIX_OK ? assemble(settings, ptxas->data, line) : (int)status;
}

int main(int count, char **arguments) {
    struct settings settings;
    /* `nvcc --ptxas-prefix ptxfix-ptxas` runs "ptxfix-ptxas ptxas ...". */
    const int skipped = count > 1 && strcmp(arguments[1], "ptxas") == 0 ? 2 : count > 0;
    struct command_line line = {.words = {.arguments = arguments + skipped, .is_plain = true}};
    ptxfix_buffer ptxas = {0};
    exclude_program("/proc/self/exe");
    const int status = stand_in(&settings, &line, &ptxas);
    ptxfix_buffer_free(&ptxas);
    command_line_free(&line);
    settings_free(&settings);
    return status;
}
