#include "toolkit/toolkit.h"

#include "api/options/options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static const char *find_on_path(struct arena *arena, const char *name) {
    const char *found = NULL;
    for (const char *rest = setting("PATH"); rest && *rest && !found; rest += *rest == ':') {
        const struct text folder = {rest, strcspn(rest, ":")};
        if (folder.size > 0)
            found = usable(text_format(arena, "%.*s/%s", TEXT_ARGS(folder), name), X_OK);
        rest += folder.size;
    }
    return found;
}

static const char *find_program(struct arena *arena, const char *name) {
    const char *found = find_on_path(arena, name);
    for (size_t i = 0; i < COUNT_OF(root_variables) && !found; i++) {
        const char *root = setting(root_variables[i]);
        if (root)
            found = usable(text_format(arena, "%s/bin/%s", root, name), X_OK);
    }
    return found;
}

/* Where the program really is, past any symbolic link. */
static const char *folder_of(struct arena *arena, const char *program) {
    char resolved[PATH_MAX];
    const char *path = realpath(program, resolved) ? resolved : program;
    const char *slash = strrchr(path, '/');
    return slash ? text_copy(arena, (struct text){path, (size_t)(slash - path)}) : ".";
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

const char *toolkit_ptxas(struct job *job) {
    const struct option *option = options_get(job->options, OPTION_PTXAS);
    if (option)
        return named_ptxas(job, option->text, "--ptxas");
    const char *variable = setting("PTXAS");
    if (variable)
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
