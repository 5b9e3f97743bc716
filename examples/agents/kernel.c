#include "kernel.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *const buffer_names[BUFFER_COUNT] = {"x",  "y",  "z",  "vx", "vy", "vz",
                                                       "mx", "my", "mz", "mw", "ox", "oy"};

void fail(const char *what, const char *why) {
    fprintf(stderr, "agents: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

void check_driver(CUresult result, const char *call) {
    if (result != CUDA_SUCCESS) {
        const char *message = "unknown error";
        cuGetErrorString(result, &message);
        fail(call, message);
    }
}

static void check_nvrtc(nvrtcResult result) {
    if (result != NVRTC_SUCCESS) {
        fail("NVRTC", nvrtcGetErrorString(result));
    }
}

static void check_ptxfix(ptxfix_status status, const ptxfix_report *report) {
    if (status != PTXFIX_OK) {
        ptxfix_buffer text = {0};
        ptxfix_report_format(report, PTXFIX_PLAIN, &text);
        fail("ptxfix", text.data != NULL ? text.data : "out of memory");
    }
}

void *allocated(void *memory) {
    if (memory == NULL) {
        fail("allocating", "out of memory");
    }
    return memory;
}

/* Microseconds since `*mark`, which then moves to the present. */
static double lap(struct timespec *mark) {
    const struct timespec start = *mark;
    clock_gettime(CLOCK_MONOTONIC, mark);
    return 1e6 * (double)(mark->tv_sec - start.tv_sec) +
           1e-3 * (double)(mark->tv_nsec - start.tv_nsec);
}

static int current_architecture(void) {
    CUdevice device = 0;
    int major = 0;
    int minor = 0;
    DRIVER(cuCtxGetDevice(&device));
    DRIVER(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    DRIVER(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    return 10 * major + minor;
}

/* `size` counts the final NUL, as NVRTC has it. */
static char *compile_to_ptx(const char *cuda_source, enum declaration declaration, size_t *size) {
    char architecture[32];
    char mode[32];
    snprintf(architecture, sizeof architecture, "-arch=compute_%d", current_architecture());
    snprintf(mode, sizeof mode, "-DMODE=%d", (int)declaration);
    /* Without -rdc, the compiler would define the extern arrays itself. */
    const char *const options[] = {architecture, mode, "-rdc=true"};
    nvrtcProgram program = NULL;
    check_nvrtc(nvrtcCreateProgram(&program, cuda_source, "agents.cu", 0, NULL, NULL));
    if (nvrtcCompileProgram(program, 3, options) != NVRTC_SUCCESS) {
        check_nvrtc(nvrtcGetProgramLogSize(program, size));
        char *log = allocated(malloc(*size));
        check_nvrtc(nvrtcGetProgramLog(program, log));
        fail("NVRTC", log);
    }
    check_nvrtc(nvrtcGetPTXSize(program, size));
    char *ptx = allocated(malloc(*size));
    check_nvrtc(nvrtcGetPTX(program, ptx));
    check_nvrtc(nvrtcDestroyProgram(&program));
    return ptx;
}

/* Runs ptxas, once, and makes the template the kernel's source. */
static void make_template(struct kernel *kernel, ptxfix_report *report) {
    for (int i = 0; i < BUFFER_COUNT; i++) {
        char late[32];
        snprintf(late, sizeof late, "%s=late", buffer_names[i]);
        check_ptxfix(ptxfix_options_set(kernel->options, kernel->option, late, report), report);
    }
    ptxfix_buffer image;
    check_ptxfix(ptxfix_assemble(kernel->source, kernel->options, &image, report), report);
    ptxfix_close(kernel->source);
    check_ptxfix(ptxfix_open(image.data, image.size, "template", NULL, &kernel->source, report),
                 report);
    ptxfix_buffer_free(&image);
}

static void load(struct kernel *kernel, const void *image) {
    DRIVER(cuModuleLoadData(&kernel->module, image));
    DRIVER(cuModuleGetFunction(&kernel->step, kernel->module, "step"));
}

struct kernel kernel_compile(const char *cuda_source, enum declaration declaration,
                             enum method method) {
    struct kernel kernel = {.method = method,
                            .option = declaration == EXTERN_ARRAYS ? "address" : "pointer",
                            .options = allocated(ptxfix_options_new())};
    ptxfix_report *report = allocated(ptxfix_report_new());
    size_t size = 0;
    char *ptx = compile_to_ptx(cuda_source, declaration, &size);
    if (method == SET_VARIABLES) {
        load(&kernel, ptx);
    } else {
        check_ptxfix(ptxfix_open(ptx, size, "agents.ptx", NULL, &kernel.source, report), report);
    }
    if (method == BIND_TEMPLATE) {
        make_template(&kernel, report);
    }
    free(ptx);
    ptxfix_report_free(report);
    return kernel;
}

static struct cost set_variables(const struct kernel *kernel,
                                 const CUdeviceptr buffers[BUFFER_COUNT]) {
    struct timespec mark = {0};
    lap(&mark);
    for (int i = 0; i < BUFFER_COUNT; i++) {
        CUdeviceptr variable = 0;
        DRIVER(cuModuleGetGlobal(&variable, NULL, kernel->module, buffer_names[i]));
        DRIVER(cuMemcpyHtoD(variable, &buffers[i], sizeof buffers[i]));
    }
    return (struct cost){.load = lap(&mark)};
}

struct cost kernel_rebind(struct kernel *kernel, const CUdeviceptr buffers[BUFFER_COUNT]) {
    /* The old code may not be unloaded while it runs. */
    DRIVER(cuCtxSynchronize());
    if (kernel->method == SET_VARIABLES) {
        return set_variables(kernel, buffers);
    }
    ptxfix_report *report = allocated(ptxfix_report_new());
    struct cost cost;
    struct timespec mark = {0};
    lap(&mark);
    for (int i = 0; i < BUFFER_COUNT; i++) {
        check_ptxfix(ptxfix_options_set_address(kernel->options, kernel->option, buffer_names[i],
                                                buffers[i], report),
                     report);
    }
    cost.options = lap(&mark);

    ptxfix_buffer image;
    check_ptxfix(kernel->method == BIND_TEMPLATE
                     ? ptxfix_bind(kernel->source, kernel->options, &image, report)
                     : ptxfix_rewrite(kernel->source, kernel->options, &image, report),
                 report);
    cost.ptxfix = lap(&mark);

    if (kernel->module != NULL) {
        DRIVER(cuModuleUnload(kernel->module));
    }
    cost.unload = lap(&mark);
    load(kernel, image.data);
    cost.load = lap(&mark);
    ptxfix_buffer_free(&image);
    ptxfix_report_free(report);
    return cost;
}

void kernel_free(struct kernel *kernel) {
    DRIVER(cuModuleUnload(kernel->module));
    ptxfix_close(kernel->source);
    ptxfix_options_free(kernel->options);
}
