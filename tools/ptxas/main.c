/* Patches, checks and keeps each module on the command line of ptxas. */
#include "stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct invocation *const invocation = &settings.invocation;

/* ---- Failures ---- */

/* `code` is NULL for any error that is not a rule's. */
static bool report_has(const char *code) {
    const ptxfix_diagnostic *found;
    for (size_t i = 0; (found = ptxfix_report_get(invocation->report, i)) != NULL; i++)
        if (code ? found->code && strcmp(found->code, code) == 0
                 : found->severity == PTXFIX_ERROR && strcmp(found->code, "rule") != 0)
            return true;
    return false;
}

/* `check` ends with a command for the file, which a compiler has removed by the time it is read. */
static ptxfix_status show_report(void) {
    const bool misses_name = report_has("name"), has_command = report_has("repair");
    const ptxfix_status status = flush_report(invocation, false);
    if (misses_name)
        note("if only some modules have that name, add --if-present to PTXFIX_OPTIONS");
    if (has_command)
        note("under ptxfix-ptxas, add those passes to PTXFIX_OPTIONS instead");
    return status;
}

void require(ptxfix_status status) {
    if (status != PTXFIX_OK)
        exit((int)worse(status, show_report()));
}

void *allocated(void *memory) {
    if (!memory)
        exit((int)out_of_memory());
    return memory;
}

char *format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(size < 0 ? NULL : text);
}

/* For a build with AddressSanitizer: this program leaves its memory to the system. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void); // NOLINT
int __lsan_is_turned_off(void) {                                       // NOLINT
    return 1;
}

/* ---- A module ---- */

/* A large module is never copied, and mostly not read: these bytes have no NUL after them. */
static ptxfix_buffer map_file(const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const off_t size = lseek(file, 0, SEEK_END);
    char *data =
        size ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : format("%s", "");
    if (data == MAP_FAILED)
        require(fail(PTXFIX_UNAVAILABLE, "cannot read '%s': %s", path, strerror(errno)));
    close(file);
    return (ptxfix_buffer){data, (size_t)size};
}

static const char *find_text(ptxfix_buffer bytes, const char *text) {
    return memmem(bytes.data, bytes.size, text, strlen(text));
}

/* As FOLDER/HASH.before.ptx and .after.ptx: compilers give their files random names. */
static void keep(ptxfix_buffer before, const char *stage, ptxfix_buffer text) {
    const char *folder = settings.keep_folder;
    if (!folder)
        return;
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        require(fail(PTXFIX_UNAVAILABLE, "cannot make '%s': %s", folder, strerror(errno)));
    const uint64_t hash = hash_bytes(EMPTY_HASH, before.data, before.size);
    require(ptxfix_write_file(format("%s/%016" PRIx64 ".%s.ptx", folder, hash, stage), text.data,
                              text.size, invocation->report));
}

/* A string or a stream cannot be read again, so ptxas gets a copy. Otherwise it gets the file
 * itself unless that is patched, since under -g the file's name is part of the cubin. */
static ptxfix_buffer read_input(struct ptxas_argument *input) {
    struct stat file;
    if (!input->string && strcmp(input->text, "-") != 0 && stat(input->text, &file) == 0 &&
        S_ISREG(file.st_mode))
        return map_file(input->text);
    ptxfix_buffer text = {(char *)input->string, input->string ? strlen(input->string) : 0};
    if (!input->string)
        require(ptxfix_read_text(input->text, &text, invocation->report));
    input->substitute = memory_file();
    require(ptxfix_write_file(input->substitute, text.data, text.size, invocation->report));
    return text;
}

/* If we cannot parse a module, ptxas reports its own error. Its cubin, which would be unpatched,
 * goes nowhere. */
static ptxfix_module *parse(const char *ptxas, const struct ptxas_argument *input,
                            ptxfix_buffer text) {
    ptxfix_module *module = NULL;
    const ptxfix_status status =
        input->substitute
            ? ptxfix_open(text.data, text.size, input->text, invocation->options, &module,
                          invocation->report)
            : ptxfix_open_file(input->text, invocation->options, &module, invocation->report);
    if (status == PTXFIX_REFUSED) {
        if (!find_argument(OUTPUT))
            add_pair("-o", "elf.o", OUTPUT);
        find_argument(OUTPUT)->substitute = memory_file();
        const int verdict = run_ptxas(ptxas);
        if (verdict)
            exit(verdict);
    }
    require(status);
    return module;
}

/* One setting serves every kernel, so a rule need not match. A name has to, or a slip in it would
 * never show: compilers hide the warnings of ptxas. Other faults of a rule show again. */
static void rewrite(const ptxfix_module *module, const char *path) {
    ptxfix_status status =
        ptxfix_rewrite_file(module, invocation->options, path, invocation->report);
    if (status == PTXFIX_REFUSED && !report_has(NULL)) {
        invocation->report = allocated(ptxfix_report_new());
        require(ptxfix_options_set(invocation->options, "if-present", NULL, invocation->report));
        status = ptxfix_rewrite_file(module, invocation->options, path, invocation->report);
    }
    require(status);
}

static void check(const char *name, ptxfix_buffer text) {
    ptxfix_module *module = NULL;
    require(
        ptxfix_open(text.data, text.size, name, invocation->options, &module, invocation->report));
    require(ptxfix_check(module, invocation->options, invocation->report));
    ptxfix_close(module);
}

/* The start of the first .target's name, such as "90a\n.address_", or "". */
static const char *target_of(ptxfix_buffer ptx) {
    const char *directive = find_text(ptx, ".target"), *end = ptx.data + ptx.size;
    const char *name = directive ? memmem(directive, (size_t)(end - directive), "sm_", 3) : NULL;
    return name ? format("%.*s", (int)(end - name < 12 ? end - name - 3 : 9), name + 3) : "";
}

/* The "sm_90" of "-arch=sm_90" or "--gpu-name sm_90"; or NULL. */
static const char *architecture(void) {
    const struct ptxas_argument *argument = find_argument(ARCHITECTURE);
    return argument ? strstr(argument->text, "sm_") : NULL;
}

/* ptxas takes a .target such as sm_120a only with that suffix in its own architecture. */
static void match_suffix(const char *target) {
    const char *name = architecture();
    char *suffix = NULL, *given = NULL;
    const long sm = strtol(target, &suffix, 10);
    if (!name || *suffix != 'a' || strtol(name + strlen("sm_"), &given, 10) != sm || *given == 'a')
        return;
    struct ptxas_argument *argument = find_argument(ARCHITECTURE);
    argument->text = format("%.*ssm_%lda", (int)(name - argument->text), argument->text, sm);
    note("assembling for sm_%lda, as the .target has that suffix", sm);
}

/* Under nvcc, the host code and the embedded PTX do not pass through here, and so do not change.
 * With -arch=compute_NN, as under `nvcc -ptx`, ptxas only checks PTX that nvcc then keeps. */
static void validate_program(ptxfix_buffer before, ptxfix_buffer after, bool is_patched) {
    const bool retargets_cub =
        strtol(target_of(before), NULL, 10) != strtol(target_of(after), NULL, 10) &&
        find_text(before, "11EmptyKernelIvE"); /* cub::EmptyKernel<void> */
    if (!retargets_cub && (settings.is_partial || !(is_patched || settings.patches)))
        return;
    const struct caller caller = find_caller();
    if (caller.is_nvcc && retargets_cub)
        require(fail(PTXFIX_REFUSED, "the passes change .target, by which the host code of CUB or "
                                     "Thrust chooses tile sizes"));
    const bool keeps_ptx = caller.embeds || (caller.is_nvcc && !architecture());
    if (!(is_patched && keeps_ptx) && !(settings.patches && caller.embeds_unseen))
        return;
    fail(PTXFIX_REFUSED, "nvcc keeps PTX or LTO IR of this code, which would stay unpatched");
    note("build with only '-gencode arch=compute_NN,code=sm_NN', or patch what nvcc built with "
         "'ptxfix rewrite', or add --partial to PTXFIX_OPTIONS");
    require(PTXFIX_REFUSED);
}

static void patch(const char *ptxas, struct ptxas_argument *input) {
    const ptxfix_buffer before = read_input(input);
    keep(before, "before", before);
    ptxfix_module *module = parse(ptxas, input, before);
    const char *path = memory_file();
    rewrite(module, path);
    const ptxfix_buffer after = map_file(path);
    const bool is_patched =
        before.size != after.size || memcmp(before.data, after.data, after.size) != 0;
    validate_program(before, after, is_patched);
    keep(before, "after", after);
    if (settings.checks)
        check(format("%s%s", input->text, is_patched ? " (patched)" : ""), after);
    match_suffix(target_of(after));
    if (is_patched) {
        input->substitute = path;
        input->module = module;
    }
    require(show_report());
}

/* ---- The whole ---- */

/* Triton keys its cache by this text. It also falls back silently to its own ptxas if this fails,
 * so faulty options, and the lack of a real ptxas, are left to stop the compilation. */
static int tell_version(const char *ptxas) {
    if (!ptxas) {
        show_report();
        puts("No ptxas was found, so every compilation will fail; posing as release 12.8, V12.8.0");
        return 0;
    }
    const int status = run_ptxas(ptxas);
    if (status == 0)
        printf("Patched by ptxfix, settings %016" PRIx64 "\n",
               hash_file(settings.fingerprint, "/proc/self/exe"));
    return status;
}

/* Of a GPU that it does not know, ptxas says only "not defined for option 'gpu-name'". The library
 * adds which release knows it, and an empty module is enough to make it say so. */
static void explain_failure(const char *ptxas) {
    static const char empty[] = ".version 6.3\n.target sm_50\n";
    ptxfix_module *module = NULL;
    ptxfix_options *options = allocated(ptxfix_options_new());
    if (ptxfix_options_set(options, "ptxas", ptxas, NULL) == PTXFIX_OK &&
        ptxfix_options_set(options, "arch", architecture(), NULL) == PTXFIX_OK &&
        ptxfix_open(empty, strlen(empty), "empty", options, &module, NULL) == PTXFIX_OK &&
        ptxfix_assemble(module, options, &(ptxfix_buffer){0}, invocation->report) == PTXFIX_USAGE)
        flush_report(invocation, false);
}

int main(int count, char **arguments) {
    exclude_program("/proc/self/exe");
    const ptxfix_status of_settings = settings_read();
    /* `nvcc --ptxas-prefix ptxfix-ptxas` runs "ptxfix-ptxas ptxas ...". */
    command_line_read(arguments +
                      (count > 1 && strcmp(arguments[1], "ptxas") == 0 ? 2 : count > 0));
    ptxfix_buffer ptxas = {0};
    const ptxfix_status of_ptxas =
        ptxfix_find_ptxas(invocation->options, &ptxas, invocation->report);
    if (find_argument(VERSION))
        return tell_version(ptxas.data);
    require(of_ptxas);
    if (find_argument(QUESTION))
        return run_ptxas(ptxas.data);
    require(of_settings);
    command_line_extend();
    /* --repair has to suit this ptxas and this GPU. */
    ptxfix_options_set(invocation->options, "ptxas", ptxas.data, NULL);
    if (architecture())
        ptxfix_options_set(invocation->options, "arch", architecture(), NULL);
    for (size_t i = 0; i < command_line.count; i++)
        if (command_line.items[i].role == INPUT)
            patch(ptxas.data, &command_line.items[i]);
    const int status = run_ptxas(ptxas.data);
    if (status != 0 && architecture())
        explain_failure(ptxas.data);
    return status;
}
