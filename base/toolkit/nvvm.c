/* libnvvm, NVIDIA's compiler from LLVM IR to PTX, which is loaded at run time. */
#include "base/file.h"
#include "base/toolkit/toolkit.h"

#include <dlfcn.h>

/* From nvvm.h. Each returns 0 for success. */
struct nvvm {
    int (*ir_version)(int *major, int *minor, int *debug_major, int *debug_minor);
    int (*create)(void **program);
    int (*destroy)(void **program);
    int (*add)(void *program, const char *bytes, size_t size, const char *name);
    int (*add_lazily)(void *program, const char *bytes, size_t size, const char *name);
    int (*compile)(void *program, int option_count, const char **options);
    int (*result_size)(void *program, size_t *size);
    int (*result)(void *program, char *text);
    int (*log_size)(void *program, size_t *size);
    int (*log)(void *program, char *text);
    void *program;
};

#define NVVM_FUNCTIONS                                                                             \
    "nvvmIRVersion nvvmCreateProgram nvvmDestroyProgram nvvmAddModuleToProgram "                   \
    "nvvmLazyAddModuleToProgram nvvmCompileProgram nvvmGetCompiledResultSize "                     \
    "nvvmGetCompiledResult nvvmGetProgramLogSize nvvmGetProgramLog"

static void destroy_program(void *resource) {
    struct nvvm *nvvm = resource;
    nvvm->destroy(&nvvm->program);
}

/* A module that keeps the address of each function, which makes libnvvm emit it whole. LLVM links
 * by name, so the true signatures need not be known. */
static struct text write_request(struct arena *arena, const struct nvvm *nvvm, text_vector names) {
    int major = 0, minor = 0, unused;
    nvvm->ir_version(&major, &minor, &unused, &unused);
    struct builder out = {.arena = arena};
    builder_printf(&out,
                   "target triple = \"nvptx64-nvidia-cuda\"\n"
                   "target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-"
                   "i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-"
                   "n16:32:64\"\n"
                   "!nvvmir.version = !{!0}\n!0 = !{i32 %d, i32 %d}\n",
                   major, minor);
    struct table seen = {0};
    for (uint32_t i = 0; i < names.count; i++) {
        uint32_t *first = table_slot(arena, &seen, names.items[i]);
        if (*first == NO_INDEX)
            builder_printf(&out,
                           "declare void @\"%.*s\"()\n"
                           "@keep%u = addrspace(1) global void ()* @\"%.*s\"\n",
                           TEXT_ARGS(names.items[i]), i, TEXT_ARGS(names.items[i]));
        *first = i;
    }
    return builder_text(&out);
}

static struct text fetch(struct arena *arena, void *program, int (*measure)(void *, size_t *),
                         int (*copy)(void *, char *)) {
    size_t size = 0;
    measure(program, &size);
    char *text = arena_alloc(arena, size + 1, 1);
    copy(program, text);
    return text_of(text);
}

bool nvvm_compile_libdevice(struct job *job, text_vector names, struct text *ptx) {
    const char *library, *bitcode_path;
    struct text bitcode;
    if (!toolkit_libdevice(job, &library, &bitcode_path) ||
        !file_read(job, job->arena, bitcode_path, &bitcode))
        return false;
    struct nvvm *nvvm = NEW(job->arena, struct nvvm);
    if (!toolkit_load_library(job->arena, library, NVVM_FUNCTIONS, nvvm)) {
        report_unavailable(job, NOWHERE, "toolkit", "cannot load libnvvm: %s", dlerror());
        return false;
    }
    if (nvvm->create(&nvvm->program) != 0)
        arena_fail(job->arena);
    arena_defer(job->arena, destroy_program, nvvm);
    const struct text request = write_request(job->arena, nvvm, names);
    if (nvvm->add(nvvm->program, request.data, request.size, "request") != 0 ||
        nvvm->add_lazily(nvvm->program, bitcode.data, bitcode.size, "libdevice") != 0 ||
        nvvm->compile(nvvm->program, 0, NULL) != 0) {
        report_unavailable(job, NOWHERE, "toolkit", "'%s' cannot compile '%s': %s", library,
                           bitcode_path,
                           fetch(job->arena, nvvm->program, nvvm->log_size, nvvm->log).data);
        return false;
    }
    *ptx = fetch(job->arena, nvvm->program, nvvm->result_size, nvvm->result);
    return true;
}
