#include "base/toolkit/toolkit.h"

#include "base/options/options.h"
#include "base/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PACKAGES "lib*/python3*/*-packages/"
#define WHEELS PACKAGES "nvidia/cu*/"

/* NULL if it is unset or empty. */
static const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

/* `path` if it is a file that allows `mode`; otherwise NULL, with errno set. */
static const char *usable(const char *path, int mode) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, mode) != 0)
        return NULL;
    errno = EISDIR;
    return S_ISDIR(status.st_mode) ? NULL : path;
}

/* Where the program really is, past any symbolic link. */
static const char *folder_of(struct arena *arena, const char *program) {
    char resolved[PATH_MAX];
    const char *path = realpath(program, resolved) ? resolved : program;
    const char *slash = strrchr(path, '/');
    return slash ? text_copy(arena, (struct text){path, (size_t)(slash - path)}) : ".";
}

/* The last match, which of versioned names is the newest; NULL if there is none. */
static const char *find_match(struct arena *arena, const char *root, const char *pattern) {
    struct builder escaped = {.arena = arena};
    for (; *root; root++)
        builder_printf(&escaped, "%s%c", strchr("*?[\\", *root) ? "\\" : "", *root);
    builder_printf(&escaped, "/%s", pattern);
    glob_t matches;
    char found[PATH_MAX] = "";
    if (glob(builder_text(&escaped).data, 0, NULL, &matches) == 0) {
        (void)snprintf(found, sizeof found, "%s", matches.gl_pathv[matches.gl_pathc - 1]);
        globfree(&matches);
    }
    return *found ? text_copy(arena, text_of(found)) : NULL;
}

const char *toolkit_own_file(void) {
    Dl_info own;
    const bool is_library =
        dladdr(PACKAGES, &own) && own.dli_fname && strstr(basename(own.dli_fname), ".so");
    return is_library ? own.dli_fname : "/proc/self/exe";
}

const char *toolkit_own_folder(struct arena *arena) {
    return folder_of(arena, toolkit_own_file());
}

const char *toolkit_packaged(struct arena *arena, const char *pattern) {
    const char *folder = toolkit_own_folder(arena);
    /* pip puts the library in PACKAGES/ptxfix/, the programs in bin/, and the libraries of `exec`
     * in lib/ptxfix/. */
    static const char *const ways[] = {"../", "../" PACKAGES, "../../" PACKAGES};
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(ways) && !found; i++)
        found = find_match(arena, folder, text_format(arena, "%s%s", ways[i], pattern));
    return found;
}

bool toolkit_load_library(struct arena *arena, const char *file, const char *names,
                          void *functions) {
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    /* The wheel brings copies, for a machine that has none. */
    const char *copy =
        library ? NULL : toolkit_packaged(arena, text_format(arena, "ptxfix/%s", file));
    if (copy)
        library = dlopen(copy, RTLD_LAZY | RTLD_LOCAL);
    for (struct text rest = text_of(names); library && rest.size;) {
        /* ISO C cannot cast this to a function pointer. */
        const void *address = dlsym(library, text_copy(arena, text_split(&rest, ' ')));
        if (!address)
            return false;
        functions = mempcpy(functions, (const void *)&address, sizeof address);
    }
    return library != NULL;
}

/* ---- Programs ---- */

/* ptxfix-ptxas lists itself, and what it ran, which may be a script or a copy that leads back. */
static bool is_stand_in(struct arena *arena, const char *path) {
    const char *listed = setting("PTXFIX_STAND_INS");
    char resolved[PATH_MAX];
    return listed && realpath(path, resolved) &&
           strstr(listed, text_format(arena, ":%s:", resolved));
}

/* FOLDER/NAME if it can be run, and is not ptxfix-ptxas under another name. */
static const char *program_in(struct arena *arena, const char *folder, const char *name) {
    const char *path = folder && *folder ? text_format(arena, "%s/%s", folder, name) : NULL;
    char resolved[PATH_MAX];
    const bool is_real = path && usable(path, X_OK) && realpath(path, resolved) &&
                         strcmp(basename(resolved), "ptxfix-ptxas") != 0;
    return is_real && !is_stand_in(arena, path) ? path : NULL;
}

static const char *find_on_path(struct arena *arena, const char *name) {
    const char *found = NULL;
    for (struct text rest = text_of(setting("PATH") ? setting("PATH") : ""); rest.size && !found;)
        found = program_in(arena, text_copy(arena, text_split(&rest, ':')), name);
    return found;
}

static const char *find_program(struct arena *arena, const char *name) {
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH"};
    static const char *const wheels[] = {"nvidia/cu[0-9]*/bin", "nvidia/cuda_nvcc/bin",
                                         "triton/backends/nvidia/bin"};
    const char *found = find_on_path(arena, name);
    for (size_t i = 0; i < COUNT_OF(variables) && !found; i++)
        found = program_in(arena, setting(variables[i]), text_format(arena, "bin/%s", name));
    for (size_t i = 0; i < COUNT_OF(wheels) && !found; i++)
        found = program_in(arena, toolkit_packaged(arena, wheels[i]), name);
    return found;
}

bool toolkit_offers_ptxas(struct job *job) {
    return options_get(job->options, OPTION_PTXAS) || setting("PTXAS") ||
           find_program(job->arena, "ptxas");
}

const char *toolkit_ptxas(struct job *job) {
    const struct option *option = options_get(job->options, OPTION_PTXAS);
    const char *const names[] = {option ? option->text : NULL, setting("PTXAS")};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *name = names[i];
        if (!name || strcmp(name, "ptxfix-ptxas") == 0 || is_stand_in(job->arena, name))
            continue;
        const char *found = strchr(name, '/') ? NULL : find_on_path(job->arena, name);
        found = found ? found : usable(name, X_OK);
        if (!found)
            report_unavailable(job, NOWHERE, "toolkit",
                               "cannot run '%s', the ptxas that %s names: %s", name,
                               i == 0 ? "--ptxas" : "PTXAS", strerror(errno));
        return found;
    }
    const char *found = find_program(job->arena, "ptxas");
    if (!found) {
        report_unavailable(job, NOWHERE, "toolkit",
                           "cannot find ptxas on PATH or under CUDA_HOME or CUDA_PATH");
        report_note(job, NOWHERE,
                    "name it with --ptxas or PTXAS; it comes with the CUDA toolkit, or with "
                    "`pip install nvidia-cuda-nvcc`");
    }
    return found;
}

uint32_t toolkit_release(struct job *job) {
    const char *ptxas = toolkit_offers_ptxas(job) ? toolkit_ptxas(job) : NULL;
    const char *release = ptxas ? strstr(process_ask(job, ptxas, "--version"), "release ") : NULL;
    if (!release)
        return 0;
    char *dot;
    const unsigned long major = strtoul(release + strlen("release "), &dot, 10);
    return *dot == '.' ? (uint32_t)(100 * major + strtoul(dot + 1, NULL, 10)) : 0;
}

/* ---- Libraries ---- */

/* The folder above that of a program, which is sought on PATH unless it is a path; or NULL. */
static const char *prefix_of(struct arena *arena, const char *name) {
    const char *program = strchr(name, '/') ? name : find_on_path(arena, name);
    return program ? text_format(arena, "%s/..", folder_of(arena, program)) : NULL;
}

bool toolkit_linker(struct job *job, const char *ptxas, const char **nvlink,
                    const char **device_runtime) {
    /* As NVIDIA's installers, wheels, conda and Debian lay it out. */
    static const char *const layouts[] = {"lib64/libcudadevrt.a", "lib/libcudadevrt.a",
                                          "targets/*-linux/lib/libcudadevrt.a",
                                          "lib/*-linux-gnu/libcudadevrt.a"};
    struct arena *arena = job->arena;
    *nvlink = program_in(arena, folder_of(arena, ptxas), "nvlink");
    *nvlink = *nvlink ? *nvlink : find_program(arena, "nvlink");
    if (!*nvlink) {
        report_unavailable(
            job, NOWHERE, "toolkit",
            "cannot find nvlink beside '%s', on PATH or under CUDA_HOME or CUDA_PATH", ptxas);
        return false;
    }
    const char *const roots[] = {prefix_of(arena, ptxas), prefix_of(arena, *nvlink),
                                 setting("CUDA_HOME"), setting("CUDA_PATH"),
                                 prefix_of(arena, "nvlink")};
    for (size_t root = 0; root < COUNT_OF(roots); root++)
        for (size_t i = 0; roots[root] && i < COUNT_OF(layouts); i++)
            if ((*device_runtime = find_match(arena, roots[root], layouts[i])) != NULL)
                return true;
    report_unavailable(job, NOWHERE, "toolkit",
                       "cannot find libcudadevrt.a in the toolkit of '%s' or under CUDA_HOME or "
                       "CUDA_PATH",
                       *nvlink);
    return false;
}

bool toolkit_libdevice(struct job *job, const char **library, const char **bitcode) {
    /* As NVIDIA's installers and conda, the wheels of CUDA 13, and Debian lay it out. */
    static const char *const layouts[][2] = {
        {"nvvm/lib64/libnvvm.so*", "nvvm/libdevice/libdevice.10.bc"},
        {"lib/libnvvm.so*", "nvvm/libdevice/libdevice.10.bc"},
        {"lib/*-linux-gnu/libnvvm.so*", "lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc"},
        {WHEELS "lib/libnvvm.so*", WHEELS "nvvm/libdevice/libdevice.10.bc"},
        {WHEELS "nvvm/lib64/libnvvm.so*", WHEELS "nvvm/libdevice/libdevice.10.bc"},
    };
    struct arena *arena = job->arena;
    const struct option *option = options_get(job->options, OPTION_PTXAS);
    const char *ptxas = option ? option->text : setting("PTXAS");
    const char *const roots[] = {
        prefix_of(arena, ptxas ? ptxas : "ptxas"),
        setting("CUDA_HOME"),
        setting("CUDA_PATH"),
        prefix_of(arena, "nvcc"),
        setting("VIRTUAL_ENV"),
        setting("CONDA_PREFIX"),
        setting("HOME") ? text_format(arena, "%s/.local", setting("HOME")) : NULL,
        prefix_of(arena, "python3"),
        prefix_of(arena, "pip"),
    };
    for (size_t root = 0; root < COUNT_OF(roots); root++)
        for (size_t i = 0; roots[root] && i < COUNT_OF(layouts); i++) {
            *library = find_match(arena, roots[root], layouts[i][0]);
            *bitcode = *library ? find_match(arena, roots[root], layouts[i][1]) : NULL;
            if (*bitcode)
                return true;
        }
    *library = toolkit_packaged(arena, "nvidia/cu*/lib/libnvvm.so*");
    *bitcode = toolkit_packaged(arena, "nvidia/cu[0-9]*/nvvm/libdevice/libdevice.10.bc");
    if (*library && *bitcode)
        return true;
    report_unavailable(job, NOWHERE, "toolkit",
                       "cannot find libnvvm and libdevice.10.bc beside ptxas or nvcc, under "
                       "CUDA_HOME or CUDA_PATH, or among Python's packages");
    report_note(job, NOWHERE, "they come with the CUDA toolkit, or with `pip install nvidia-nvvm`");
    return false;
}
