/* From a launch's code to a function on the GPU. */
#include "base/bytes.h"
#include "base/options/options.h"
#include "base/toolkit/toolkit.h"
#include "binary/ptxas/ptxas.h"
#include "device/cuda/gpu.h"
#include "ir/edit.h"
#include "parser/parser.h"
#include "passes/workarounds/faults.h"

#include <inttypes.h>

enum { LOG_BYTES = 16384 };

static const char *driver_release(const struct gpu *gpu) {
    int version = 0;
    gpu->driver.cuDriverGetVersion(&version);
    return text_format(gpu->job->arena, "%d.%d", version / 1000, version % 1000 / 10);
}

static CUresult load_image(const struct gpu *gpu, struct gpu_module *loaded) {
    return gpu->driver.cuModuleLoadDataEx(&loaded->handle, loaded->base.image.cubin.data, 0, NULL,
                                          NULL);
}

/* The driver's compiler links nothing and takes none of ptxas's options. */
static bool driver_may_compile(const struct job *job, const struct module *module) {
    return !ptxas_device_runtime_use(module) && !options_get(job->options, OPTION_ARCH) &&
           !options_get(job->options, OPTION_XPTXAS);
}

static bool compile_in_driver(struct gpu *gpu, const struct module *module, const char *why,
                              struct gpu_module *loaded) {
    struct job *job = gpu->job;
    report_remark(job, NOWHERE, "driver", "%s, so the driver compiles the PTX", why);
    module = workarounds_for_compiler(job, module, true);
    if (!module)
        return false;
    loaded->base.image.cubin = messages_input(job->arena, module);
    char *log = arena_alloc(job->arena, LOG_BYTES + 1, 1);
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the size in place of a pointer */
    void *values[] = {log, (void *)(uintptr_t)LOG_BYTES};
    const CUresult result = gpu->driver.cuModuleLoadDataEx(
        &loaded->handle, loaded->base.image.cubin.data, COUNT_OF(options), options, values);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
        report_unavailable(job, place_in(module, module->header.version_span), "driver",
                           "this PTX is newer than the driver, which is for CUDA %s",
                           driver_release(gpu));
        report_note(job, NOWHERE, "lower it with --for-cuda %s, or update the driver",
                    driver_release(gpu));
    } else if (result == CUDA_ERROR_INVALID_PTX) {
        messages_relay(job, module, "driver", log);
    }
    return !job_failed(job) && gpu_check(gpu, result, "compile the PTX");
}

static bool is_foreign_code(CUresult result) {
    return result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
           result == CUDA_ERROR_INVALID_SOURCE || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

static bool accept_cubin(struct gpu *gpu, CUresult result) {
    if (!gpu_check(gpu, result, "load the cubin") && is_foreign_code(result))
        report_note(gpu->job, NOWHERE,
                    "it must be assembled for sm_%" PRIu32 ", by a ptxas that a driver for CUDA %s "
                    "supports",
                    gpu->sm, driver_release(gpu));
    return result == CUDA_SUCCESS;
}

/* The CUDA driver refuses a module in which a kernel's parameter is `.ptr .shared`. That is only
 * a hint, so it is left out. NULL after an error. */
static const struct module *without_shared_hints(struct job *job, const struct module *module) {
    struct editor *editor = editor_new(job->arena, module);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        for (uint32_t j = 0; function->is_kernel && j < function->parameter_count; j++) {
            const struct variable *parameter = function_parameters(function)[j].variable;
            if (parameter->pointer_space == SPACE_SHARED)
                edit_remove(editor, parameter->pointer_span);
        }
    }
    return editor_has_edits(editor) ? parse_source(job, job->arena, emit_source(editor, job->arena))
                                    : module;
}

static bool load_ptx(struct gpu *gpu, const struct module *module, struct gpu_module *loaded) {
    struct job *job = gpu->job;
    module = without_shared_hints(job, module);
    if (!module || !architecture_fits_device(job, module, gpu->sm))
        return false;
    const bool may_compile = driver_may_compile(job, module);
    if (may_compile && !toolkit_offers_ptxas(job))
        return compile_in_driver(gpu, module, "there is no ptxas", loaded);
    struct assembly assembly = {.device_sm = gpu->sm, .has_fallback = may_compile};
    if (!ptxas_assemble(job, module, &assembly))
        return !job_failed(job) &&
               compile_in_driver(
                   gpu, module,
                   text_format(job->arena, "this ptxas does not know sm_%" PRIu32, gpu->sm),
                   loaded);
    loaded->base.image.cubin = assembly.cubin;
    const CUresult result = load_image(gpu, loaded);
    if (may_compile && is_foreign_code(result))
        return compile_in_driver(
            gpu, module,
            text_format(job->arena, "the driver (CUDA %s) cannot load this ptxas's code for %s",
                        driver_release(gpu), assembly.architecture),
            loaded);
    return accept_cubin(gpu, result);
}

struct device_module *gpu_load(struct job *job, struct device *device, struct device_image image) {
    struct gpu *gpu = gpu_enter(job, device);
    struct gpu_module *loaded = NEW(gpu->arena, struct gpu_module);
    loaded->base = (struct device_module){device, image};
    const bool succeeded = image.cubin.size > 0 ? accept_cubin(gpu, load_image(gpu, loaded))
                                                : load_ptx(gpu, image.module, loaded);
    return succeeded ? &loaded->base : NULL;
}

/* ---- Kernels ---- */

static bool read_attribute(struct gpu *gpu, CUfunction function, CUfunction_attribute attribute,
                           int *value) {
    return gpu_check(gpu, gpu->driver.cuFuncGetAttribute(value, attribute, function),
                     "read the kernel's attributes");
}

static bool block_fits(struct gpu *gpu, const struct launch *launch, CUfunction function) {
    int most_threads = 0;
    int registers = 0;
    if (!read_attribute(gpu, function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &most_threads) ||
        !read_attribute(gpu, function, CU_FUNC_ATTRIBUTE_NUM_REGS, &registers))
        return false;
    const int64_t threads = (int64_t)launch->block[0] * launch->block[1] * launch->block[2];
    if (threads <= most_threads)
        return true;
    report_usage(gpu->job, NOWHERE,
                 "--block is %" PRId64 " threads, but this GPU runs '%s' with at most %d", threads,
                 launch->kernel, most_threads);
    report_note(gpu->job, NOWHERE,
                "it takes %d registers a thread; --launch-bounds %s=%" PRId64 " makes it fit",
                registers, launch->kernel, threads);
    return false;
}

/* Puts what the shared pointers point to after all else, and gives the dynamic bytes in all. The
 * memory that the driver reserves is stepped over, as some GPUs have it at address 0. */
static int64_t place_shared_pointers(const struct gpu *gpu, const struct launch *launch, int fixed,
                                     uint8_t *parameters) {
    if (launch->shared_pointers.count == 0)
        return launch->shared_bytes;
    uint64_t end = (uint64_t)gpu->reserved_shared_bytes + (uint64_t)fixed + launch->shared_bytes;
    for (uint32_t i = 0; i < launch->shared_pointers.count; i++) {
        const struct shared_pointer *pointer = &launch->shared_pointers.items[i];
        const struct parameter *parameter = &launch->layout.parameters[pointer->parameter];
        end = aligned_up(end, SHARED_POINTER_ALIGNMENT);
        little_endian_store(parameters + parameter->offset, parameter->size, end);
        end += pointer->size;
    }
    return (int64_t)end - fixed;
}

static bool reserve_shared(struct gpu *gpu, const struct launch *launch,
                           struct gpu_kernel *kernel) {
    CUfunction function = kernel->function;
    int fixed = 0;
    int allowed = 0;
    if (!read_attribute(gpu, function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &fixed) ||
        !read_attribute(gpu, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, &allowed))
        return false;
    kernel->parameters = arena_copy(gpu->job->arena, launch->parameters, launch->layout.size, 1);
    const int64_t dynamic = place_shared_pointers(gpu, launch, fixed, kernel->parameters);
    kernel->shared_bytes = (uint32_t)dynamic;
    if (dynamic <= allowed)
        return true;
    if (dynamic + fixed > gpu->most_shared_bytes) {
        report_usage(gpu->job, NOWHERE,
                     "%s %" PRId64 " is too large: this GPU gives a block %d bytes, "
                     "of which '%s' declares %d itself",
                     launch->shared_pointers.count ? "the dynamic shared memory of size"
                                                   : "--shared-bytes",
                     dynamic, gpu->most_shared_bytes, launch->kernel, fixed);
        return false;
    }
    return gpu_check(gpu,
                     gpu->driver.cuFuncSetAttribute(
                         function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)dynamic),
                     "opt in to more shared memory");
}

static bool allow_cluster(struct gpu *gpu, const struct gpu_module *module,
                          const struct launch *launch, CUfunction function) {
    const struct module *ptx = module->base.image.module;
    const struct directive *required =
        ptx ? function_directive(module_find(ptx, text_of(launch->kernel))->function,
                                 ".reqnctapercluster")
            : NULL;
    const uint64_t blocks = required ? directive_thread_count(required)
                                     : launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
    return blocks <= PORTABLE_CLUSTER_BLOCKS ||
           gpu_check(gpu,
                     gpu->driver.cuFuncSetAttribute(
                         function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, true),
                     "opt in to a large cluster");
}

bool gpu_prepare(struct gpu *gpu, const struct gpu_module *module, const struct launch *launch,
                 struct gpu_kernel *kernel) {
    return gpu_check(
               gpu,
               gpu->driver.cuModuleGetFunction(&kernel->function, module->handle, launch->kernel),
               text_format(gpu->job->arena, "load kernel '%s'", launch->kernel)) &&
           block_fits(gpu, launch, kernel->function) && reserve_shared(gpu, launch, kernel) &&
           allow_cluster(gpu, module, launch, kernel->function);
}
