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

static const char *const root_variables[] = {"CUDA_HOME", "CUDA_PATH"};

/* As NVIDIA's installers, conda, wheels and Debian lay it out. */
static const char *const library_folders[] = {
    "lib64",
    "lib",
    "targets/x86_64-linux/lib",
    "targets/sbsa-linux/lib",
    "targets/aarch64-linux/lib",
    "lib/x86_64-linux-gnu",
    "lib/aarch64-linux-gnu",
};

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
    const bool is_library = dladdr((const void *)root_variables, &own) && own.dli_fname &&
                            strstr(basename(own.dli_fname), ".so");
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

/* ptxfix-ptxas lists itself, and what it ran, which may be a script or a copy that leads back. */
static bool leads_to_stand_in(struct arena *arena, const char *path) {
    const char *listed = setting("PTXFIX_STAND_INS");
    char resolved[PATH_MAX];
    return listed && realpath(path, resolved) &&
           strstr(listed, text_format(arena, ":%s:", resolved));
}

/* `path` if it can be run, and is not ptxfix-ptxas under another name. */
static const char *real_program(struct arena *arena, const char *path) {
    char resolved[PATH_MAX];
    return path && usable(path, X_OK) && realpath(path, resolved) &&
                   strcmp(strrchr(resolved, '/'), "/ptxfix-ptxas") != 0 &&
                   !leads_to_stand_in(arena, path)
               ? path
               : NULL;
}

static const char *find_on_path(struct arena *arena, const char *name) {
    const char *found = NULL;
    for (const char *rest = setting("PATH"); rest && *rest && !found; rest += *rest == ':') {
        const struct text folder = {rest, strcspn(rest, ":")};
        if (folder.size > 0)
            found = real_program(arena, text_format(arena, "%.*s/%s", TEXT_ARGS(folder), name));
        rest += folder.size;
    }
    return found;
}

static const char *find_program(struct arena *arena, const char *name) {
    const char *found = find_on_path(arena, name);
    for (size_t i = 0; i < COUNT_OF(root_variables) && !found; i++) {
        const char *root = setting(root_variables[i]);
        if (root)
            found = real_program(arena, text_format(arena, "%s/bin/%s", root, name));
    }
    static const char *const wheels[] = {"nvidia/cu[0-9]*", "nvidia/cuda_nvcc",
                                         "triton/backends/nvidia"};
    for (size_t i = 0; i < COUNT_OF(wheels) && !found; i++)
        found = real_program(
            arena, toolkit_packaged(arena, text_format(arena, "%s/bin/%s", wheels[i], name)));
    return found;
}

bool toolkit_offers_ptxas(struct job *job) {
    return options_get(job->options, OPTION_PTXAS) || setting("PTXAS") ||
           find_program(job->arena, "ptxas");
}

static const char *named_ptxas(struct job *job, const char *name, const char *named_by) {
    const char *found = strchr(name, '/') ? NULL : find_on_path(job->arena, name);
    if (!found)
        found = usable(name, X_OK);
    if (!found)
        report_unavailable(job, NOWHERE, "toolkit", "cannot run '%s', the ptxas that %s names: %s",
                           name, named_by, strerror(errno));
    return found;
}

static bool names_stand_in(struct arena *arena, const char *name) {
    return strcmp(name, "ptxfix-ptxas") == 0 || leads_to_stand_in(arena, name);
}

const char *toolkit_ptxas(struct job *job) {
    const struct option *option = options_get(job->options, OPTION_PTXAS);
    if (option && !names_stand_in(job->arena, option->text))
        return named_ptxas(job, option->text, "--ptxas");
    const char *variable = setting("PTXAS");
    if (variable && !names_stand_in(job->arena, variable))
        return named_ptxas(job, variable, "PTXAS");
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

const char *toolkit_nvlink(struct job *job, const char *ptxas) {
    const char *found =
        usable(text_format(job->arena, "%s/nvlink", folder_of(job->arena, ptxas)), X_OK);
    if (!found)
        found = find_program(job->arena, "nvlink");
    if (!found)
        report_unavailable(
            job, NOWHERE, "toolkit",
            "cannot find nvlink beside '%s', on PATH or under CUDA_HOME or CUDA_PATH", ptxas);
    return found;
}

const char *toolkit_device_runtime(struct job *job, const char *ptxas, const char *nvlink) {
    struct arena *arena = job->arena;
    const char *on_path = find_on_path(arena, "nvlink");
    const char *const roots[] = {
        text_format(arena, "%s/..", folder_of(arena, ptxas)),
        text_format(arena, "%s/..", folder_of(arena, nvlink)),
        setting(root_variables[0]),
        setting(root_variables[1]),
        on_path ? text_format(arena, "%s/..", folder_of(arena, on_path)) : NULL,
    };
    for (size_t root = 0; root < COUNT_OF(roots); root++)
        for (size_t i = 0; roots[root] && i < COUNT_OF(library_folders); i++) {
            const char *path =
                text_format(arena, "%s/%s/libcudadevrt.a", roots[root], library_folders[i]);
            if (usable(path, R_OK))
                return path;
        }
    report_unavailable(job, NOWHERE, "toolkit",
                       "cannot find libcudadevrt.a in the toolkit of '%s' or under CUDA_HOME or "
                       "CUDA_PATH",
                       nvlink);
    return NULL;
}

/* The folder above that of a program on PATH, or NULL. */
static const char *prefix_of(struct arena *arena, const char *name) {
    const char *program = strchr(name, '/') ? name : find_on_path(arena, name);
    return program ? text_format(arena, "%s/..", folder_of(arena, program)) : NULL;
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
        setting(root_variables[0]),
        setting(root_variables[1]),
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

uint32_t toolkit_release(struct job *job) {
    const char *words[] = {toolkit_offers_ptxas(job) ? toolkit_ptxas(job) : NULL, "--version"};
    struct arena *arena = arena_child(job->arena);
    struct workdir *workdir = words[0] ? workdir_open(job, arena) : NULL;
    struct outcome outcome;
    const char *release = workdir && workdir_run(workdir, (command_line){words, 2, 0}, &outcome)
                              ? strstr(outcome.log.data, "release ")
                              : NULL;
    arena_free(arena);
    if (!release)
        return 0;
    char *dot;
    const unsigned long major = strtoul(release + strlen("release "), &dot, 10);
    return *dot == '.' ? (uint32_t)(100 * major + strtoul(dot + 1, NULL, 10)) : 0;
}
