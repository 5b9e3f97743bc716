/* Tells `exec` the PTX of each cubin that ptxas or NVRTC makes. Their results stay as they are. */
#include "base/file.h"
#include "binary/elf.h"
#include "intercept/forward.h"
#include "intercept/images.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- ptxas. This library is preloaded into it too, whichever copy a compiler runs. ---- */

/* The value of `NAME VALUE` or `NAME=VALUE`, with `*words` moved to its last word; or NULL. */
static const char *option_value(char ***words, const char *name, const char *long_name) {
    const char *word = **words, *equals = strchrnul(word, '=');
    const struct text given = {word, (size_t)(equals - word)};
    if (!text_is(given, name) && !text_is(given, long_name))
        return NULL;
    return *equals ? equals + 1 : (*words)[1] ? *++*words : NULL;
}

static void note_assembly(struct job *job, void *arguments) {
    struct image_code code = {.name = ""};
    struct builder options = {.arena = job->arena};
    const char *output = "elf.o", *value;
    struct text contents;
    struct stat file;
    for (char **word = (char **)arguments + 1; *word; word++) {
        if ((value = option_value(&word, "-o", "--output-file")) != NULL)
            output = value;
        else if (stat(*word, &file) != 0 || !S_ISREG(file.st_mode))
            builder_printf(&options, "%s ", *word);
        else if (file_read(job, job->arena, *word, &contents) && strstr(contents.data, ".version"))
            VECTOR_PUSH(job->arena, &code.inputs, text_of(contents.data));
        else
            code.lack = "an option of ptxas names a file";
    }
    char path[PATH_MAX];
    code.ptxas = text_of(realpath("/proc/self/exe", path) ? path : "");
    code.options = builder_text(&options);
    if (stat(output, &file) == 0 && S_ISREG(file.st_mode) &&
        file_read(job, job->arena, output, &contents))
        image_tell_source(job, contents.data, &code);
}

static void end_of_ptxas(int status, void *arguments) {
    if (status == 0)
        job_run(NO_SETTINGS, NULL, note_assembly, arguments);
}

/* glibc gives a constructor the arguments of main. Triton also has a "ptxas-blackwell". */
__attribute__((constructor)) static void watch_ptxas(int count, char **arguments) {
    if (count < 2 || strncmp(basename(arguments[0]), "ptxas", strlen("ptxas")) != 0)
        return;
    /* ptxas cuts its own at each '='. */
    char **copies = (char **)calloc((size_t)count + 1, sizeof *copies);
    for (int i = 0; copies && i < count; i++)
        copies[i] = strdup(arguments[i]);
    if (copies)
        on_exit(end_of_ptxas, (void *)copies);
}

/* ---- NVRTC, which keeps the PTX of a program that it has compiled to a cubin ---- */

typedef int nvrtc_get(void *program, char *bytes);
typedef int nvrtc_get_size(void *program, size_t *size);

struct compilation {
    const void *caller;
    void *program;
    struct text cubin;
};

#define NVRTC(type, call, name) AS_FUNCTION(type *, lookup_for((call)->caller, "libnvrtc.", name))

/* From CUDA 13 on, the last string of a note says what NVRTC gave its assembler. */
static struct text recorded_options(struct arena *arena, struct text cubin) {
    struct elf elf;
    const struct elf_section *note =
        elf_read(arena, cubin, &elf) ? elf_section_named(&elf, ".note.nv.tkinfo") : NULL;
    struct text rest = {0}, options = {0};
    if (note)
        bytes_slice(cubin, note->header.sh_offset, note->header.sh_size, &rest);
    while (rest.size) {
        const struct text string = text_split(&rest, '\0');
        options = text_starts_with(string, "-") ? string : options;
    }
    return options;
}

static void note_compilation(struct job *job, void *context) {
    const struct compilation *call = context;
    size_t size = 0;
    if (NVRTC(nvrtc_get_size, call, "nvrtcGetPTXSize")(call->program, &size) != 0 || size <= 1)
        return;
    char *ptx = arena_alloc(job->arena, size + 1, 1);
    struct image_code code = {.name = "", .options = recorded_options(job->arena, call->cubin)};
    if (NVRTC(nvrtc_get, call, "nvrtcGetPTX")(call->program, ptx) == 0)
        VECTOR_PUSH(job->arena, &code.inputs, text_of(ptx));
    image_tell_source(job, call->cubin.data, &code);
}

int nvrtcGetCUBIN(void *program, char *bytes) {
    enum { NVRTC_ERROR_INTERNAL_ERROR = 11 };
    struct compilation call = {__builtin_return_address(0), program, {bytes, 0}};
    nvrtc_get *get = NVRTC(nvrtc_get, &call, "nvrtcGetCUBIN");
    nvrtc_get_size *get_size = NVRTC(nvrtc_get_size, &call, "nvrtcGetCUBINSize");
    const int result = get ? get(program, bytes) : NVRTC_ERROR_INTERNAL_ERROR;
    if (result == 0 && get_size(program, &call.cubin.size) == 0 && call.cubin.size)
        job_run(NO_SETTINGS, NULL, note_compilation, &call);
    return result;
}
