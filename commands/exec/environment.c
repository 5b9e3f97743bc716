/* The run's folder, and the environment that leads the program to the libraries in it. */
#include "base/file.h"
#include "base/toolkit/toolkit.h"
#include "commands/exec/cache.h"
#include "commands/exec/exec.h"
#include "device/cuda/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FORWARDER "libcuda.so.1"
/* Of a kernel or a callback on the CPU device. */
#define DEFAULT_TIMEOUT_SECONDS "120"

static const char *const runtimes[] = {"libcudart.so.12", "libcudart.so.13"};

/* A warm cache has cubins whose PTX we never saw, so each compiler gets a folder of ours. */
static const char *const compiler_caches[][2] = {
    {"CUPY_CACHE_DIR", "cupy"},
    {"NUMBA_CACHE_DIR", "numba"},
    {"PYTORCH_KERNEL_CACHE_PATH", "pytorch"},
    {"TORCHINDUCTOR_CACHE_DIR", "inductor"},
    {"TRITON_CACHE_DIR", "triton"},
    {"VLLM_CACHE_ROOT", "vllm"},
    {"WARP_CACHE_PATH", "warp"},
};

/* ---- The folder ---- */

static const char *own_library(struct job *job, const char *name) {
    /* From the build, from an installed command, and from an installed libptxfix.so. */
    static const char *const folders[] = {"exec", "../lib/ptxfix", "../../lib/ptxfix"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path =
            text_format(job->arena, "%s/%s/%s", toolkit_own_folder(job->arena), folders[i], name);
        if (access(path, R_OK) == 0)
            return path;
    }
    report_unavailable(job, NOWHERE, "exec",
                       "cannot find lib/ptxfix/%s, which is installed with ptxfix", name);
    return NULL;
}

/* The path of NVIDIA's driver, or NULL with the reason in `fault`. */
static const char *find_gpu_driver(struct arena *arena, const char **fault) {
    /* To start the driver takes a good part of a second, so its device file stands in for that. */
    struct driver driver;
    *fault = access("/dev/nvidiactl", F_OK) == 0 ? NULL : driver_open(arena, &driver).message;
    if (*fault)
        return NULL;
    void *library = dlopen(FORWARDER, RTLD_LAZY | RTLD_LOCAL);
    const void *function = library ? dlsym(library, "cuInit") : NULL;
    Dl_info found;
    char *path = function && dladdr(function, &found) ? realpath(found.dli_fname, NULL) : NULL;
    arena_defer(arena, free, path);
    if (!path)
        *fault = text_format(arena, "cannot load the NVIDIA driver: %s", dlerror());
    return path;
}

static const char *choose_driver(struct exec_run *run) {
    struct job *job = run->job;
    const struct option *option = options_get(job->options, OPTION_DEVICE);
    const bool races = options_get(job->options, OPTION_RACES) != NULL;
    const char *device = option ? option->text : "auto", *fault = NULL;
    const bool needs_gpu = strcmp(device, "gpu") == 0;
    if (races && needs_gpu) {
        report_usage(job, NOWHERE, "--races needs --device cpu");
        return NULL;
    }
    const char *driver =
        races || strcmp(device, "cpu") == 0 ? NULL : find_gpu_driver(job->arena, &fault);
    if (driver)
        return driver;
    if (needs_gpu) {
        report_unavailable(job, NOWHERE, "driver", "%s", fault);
        report_note(job, NOWHERE, "--device cpu runs PTX without a GPU or its driver");
        return NULL;
    }
    if (fault)
        report_remark(job, NOWHERE, "driver", "there is no GPU, so the CPU device was used");
    run->is_cpu = true;
    return own_library(job, "libptxfix-cpu.so");
}

static void add_link(const struct exec_run *run, const char *name, const char *target) {
    const char *path = text_format(run->job->arena, "%s/%s", run->folder, name);
    if (target && symlink(target, path) != 0)
        report_unavailable(run->job, NOWHERE, "file", "cannot make '%s': %s", path,
                           strerror(errno));
}

static void add_setting(struct job *job, text_vector *parts, const char *name, const char *value) {
    if (value) {
        VECTOR_PUSH(job->arena, parts, text_of(name));
        VECTOR_PUSH(job->arena, parts, text_of(value));
    }
}

/* What the libraries read with channel_setting. The first entry of a name counts. */
static void write_settings(const struct exec_run *run) {
    struct job *job = run->job;
    const char *const own[][2] = {{"device", run->is_cpu ? "cpu" : "gpu"},
                                  {"passes", exec_patches_all(job) ? "" : NULL},
                                  {"record", run->record},
                                  {"only", run->recorded_kernels}};
    text_vector parts = {0};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        add_setting(job, &parts, own[i][0], own[i][1]);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (options_get(job->options, id))
            add_setting(job, &parts, option_name(id), options_get(job->options, id)->text);
    add_setting(job, &parts, "timeout", DEFAULT_TIMEOUT_SECONDS);
    const struct text bytes = message_bytes(exec_message(job, MESSAGE_REPLY, parts));
    file_write(job, text_format(job->arena, "%s/" EXEC_SETTINGS, run->folder), &bytes, 1);
}

bool exec_prepare_folder(struct exec_run *run) {
    struct job *job = run->job;
    /* LD_PRELOAD has no quoting, and the path of a socket is short. */
    enum { LONGEST_PARENT = 80 };
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || strpbrk(parent, " :;$") || strlen(parent) > LONGEST_PARENT)
        parent = "/tmp";
    char *folder = mkdtemp(text_format(job->arena, "%s/ptxfix-XXXXXX", parent));
    if (!folder) {
        report_unavailable(job, NOWHERE, "file", "cannot make a temporary folder in '%s': %s",
                           parent, strerror(errno));
        return false;
    }
    arena_defer(job->arena, cache_remove_folder, folder);
    run->folder = folder;
    const char *forwarder = own_library(job, FORWARDER);
    add_link(run, FORWARDER, forwarder);
    add_link(run, "libcuda.so", forwarder);
    add_link(run, EXEC_DRIVER, forwarder ? choose_driver(run) : NULL);
    for (size_t i = 0; i < COUNT_OF(runtimes) && run->is_cpu && !job_failed(job); i++)
        add_link(run, runtimes[i], own_library(job, runtimes[i]));
    write_settings(run);
    return !job_failed(job);
}

/* ---- The environment ---- */

struct environment {
    struct arena *arena;
    command_line entries;
};

/* With a `separator`, the value goes in front of any that the variable has. */
static void set(struct environment *environment, const char *name, const char *value,
                const char *separator) {
    const char *start = text_format(environment->arena, "%s=", name), *old = "";
    command_line *entries = &environment->entries;
    for (uint32_t i = entries->count; i-- > 0;) {
        if (!text_starts_with(text_of(entries->items[i]), start))
            continue;
        old = separator ? entries->items[i] + strlen(start) : "";
        entries->items[i] = entries->items[--entries->count];
    }
    const char *entry =
        text_format(environment->arena, "%s%s%s%s", start, value, *old ? separator : "", old);
    VECTOR_PUSH(environment->arena, entries, entry);
}

static void preload(struct environment *environment, const char *folder, const char *library) {
    set(environment, "LD_PRELOAD", text_format(environment->arena, "%s/%s", folder, library), ":");
}

command_line exec_environment(const struct exec_run *run) {
    struct job *job = run->job;
    struct environment environment = {.arena = job->arena};
    for (char **entry = environ; *entry; entry++)
        VECTOR_PUSH(job->arena, &environment.entries, *entry);

    set(&environment, EXEC_VARIABLE, run->folder, NULL);

    /* A library that is loaded already wins over any other of its name, whatever the program's
     * RPATH or a script's LD_LIBRARY_PATH says. */
    for (size_t i = 0; i < COUNT_OF(runtimes) && run->is_cpu; i++)
        preload(&environment, run->folder, runtimes[i]);
    preload(&environment, run->folder, FORWARDER);
    set(&environment, "LD_LIBRARY_PATH", run->folder, ":");
    set(&environment, "ASAN_OPTIONS", "verify_asan_link_order=0", ":");
    if (run->is_cpu)
        set(&environment, "NVCC_APPEND_FLAGS", "-cudart shared", " ");

    for (size_t i = 0; i < COUNT_OF(compiler_caches); i++)
        set(&environment, compiler_caches[i][0],
            text_format(job->arena, "%s/" CACHE_COMPILERS "/%s", run->cache, compiler_caches[i][1]),
            NULL);
    /* Programs choose the folder of this one in their code. */
    set(&environment, "JAX_ENABLE_COMPILATION_CACHE", "false", NULL);
    VECTOR_PUSH(job->arena, &environment.entries, NULL);
    return environment.entries;
}
