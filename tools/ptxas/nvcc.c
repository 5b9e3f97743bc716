/* nvcc also embeds PTX, which never passes through ptxas, and which other GPUs would run unpatched.
 * Only nvcc's own command line tells whether it does. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct nvcc_request {
    bool names_code;   /* without -code or -gencode, nvcc embeds PTX by default */
    bool names_ptx;    /* as in "code=[sm_90,compute_90]" */
    bool has_arch;     /* "-arch=sm_90" alone stands for "-code=sm_90,compute_90" too */
    bool has_code;     /* -code, which undoes that */
    bool writes_cubin; /* and so no fatbin */
    bool wants_code;   /* the next word is the value of -code */
};

static void read_word(struct nvcc_request *request, const char *word) {
    const bool is_code = is_among(word, " -code --gpu-code ");
    const bool is_gencode = strstr(word, "arch=") && strstr(word, "code=");
    if (is_code || is_gencode || request->wants_code) {
        request->names_code = true;
        /* The first of "arch=compute_90,code=compute_90" is only what the source is compiled to. */
        const char *first = strstr(word, "compute_");
        request->names_ptx |= first && (!is_gencode || strstr(first + 1, "compute_"));
    }
    request->has_arch |= is_among(word, " -arch --gpu-architecture ");
    request->has_code |= is_code;
    request->writes_cubin |= is_among(word, " -cubin --cubin ");
    request->wants_code = is_code && !strchr(word, '=');
}

static void read_variable(struct nvcc_request *request, const char *name) {
    const char *value = getenv(name);
    char *words = strdup(value ? value : ""), *rest = words;
    for (const char *word; (word = strsep(&rest, " \t\n")) != NULL;)
        if (*word)
            read_word(request, word);
    free(words);
}

static FILE *open_process_file(long process, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", process, name);
    return fopen(path, "re");
}

/* False if the process is not nvcc. */
static bool read_command(struct nvcc_request *request, long process) {
    FILE *file = open_process_file(process, "cmdline");
    char *word = NULL;
    size_t room = 0;
    const bool is_nvcc = file && getdelim(&word, &room, '\0', file) > 0 &&
                         strcmp(strrchr(word, '/') ? strrchr(word, '/') + 1 : word, "nvcc") == 0;
    while (is_nvcc && getdelim(&word, &room, '\0', file) > 0)
        read_word(request, word);
    free(word);
    if (file)
        fclose(file);
    return is_nvcc;
}

static long parent_of(long process) {
    FILE *file = open_process_file(process, "status");
    char line[256];
    long parent = 0;
    while (file && !parent && fgets(line, sizeof line, file))
        if (strncmp(line, "PPid:", strlen("PPid:")) == 0)
            parent = strtol(line + strlen("PPid:"), NULL, 10);
    if (file)
        fclose(file);
    return parent;
}

enum caller find_caller(void) {
    enum { MOST_STEPS = 3 }; /* a shell, and a script of the user's, may lie between */
    struct nvcc_request request = {0};
    long process = getppid();
    for (int step = 1; !read_command(&request, process); step++) {
        if (step == MOST_STEPS)
            return NOT_NVCC;
        process = parent_of(process);
    }
    read_variable(&request, "NVCC_PREPEND_FLAGS");
    read_variable(&request, "NVCC_APPEND_FLAGS");
    const bool embeds_ptx =
        request.names_ptx || !request.names_code || (request.has_arch && !request.has_code);
    return embeds_ptx && !request.writes_cubin ? NVCC_WITH_PTX : NVCC_WITHOUT_PTX;
}
