#include "isa/externs.h"

#include <fnmatch.h>
#include <string.h>

static const char device_runtime[] = "cuda[A-Z]* __cudaCDP* __cudaDeviceSynchronize*";

/* The first row with a matching glob counts. */
static const struct {
    const char *globs;
    struct extern_origin origin;
} origins[] = {
    {"vprintf vfprintf malloc free __assertfail __profile __cuda_syscall* cnp[A-Z]* "
     "cudaGraphLaunch cudaGraphSetConditional cudaGraphKernelNodeSet*",
     {SUPPLIER_DRIVER, NULL}},
    {"__nv_*", {SUPPLIER_LIBRARY, "--libdevice supplies it"}},
    {"llvm.* llvm_*",
     {SUPPLIER_LIBRARY, "this is an LLVM intrinsic that the NVPTX back end should have lowered: "
                        "use an LLVM that knows it, or call libdevice instead"}},
    {"__nvvm_reflect*",
     {SUPPLIER_LIBRARY, "LLVM's nvvm-reflect pass should have replaced it with a constant"}},
    {"memcpy memmove memset memcmp bcmp strlen", {SUPPLIER_LIBRARY, "--builtins supplies it"}},
    {"__*[sdt]i[23] __*[sdt]f[23] __fix* __float* __mulo?i4",
     {SUPPLIER_LIBRARY, "the compiler's builtins should have supplied it: link compiler-rt, or "
                        "Rust's compiler_builtins"}},
    {"sin sinf cos cosf tan tanf tanh tanhf exp expf exp2 exp2f log logf log2 log2f pow powf fmod "
     "fmodf",
     {SUPPLIER_LIBRARY, "--libdevice supplies it"}},
    {"printf puts",
     {SUPPLIER_LIBRARY, "the compiler should have turned it into vprintf, which the driver has"}},
    {device_runtime,
     {SUPPLIER_LIBRARY, "the device runtime supplies it: assemble with -c, and link with "
                        "libcudadevrt.a"}},
    {"_optix_* _rt_*",
     {SUPPLIER_LIBRARY, "OptiX supplies it: give this module to OptiX, not to ptxas"}},
    {"*[pP]anic* abort *_abort rust_begin_unwind *unwrap_failed* *expect_failed* "
     "*slice_*_fail* *slice*len_mismatch_fail* *assert_fail* *handle_alloc_error* "
     "*capacity_overflow* __cxa_pure_virtual __cxa_throw _ZSt*__throw_* _ZSt9terminatev "
     "__assert _d_assert* _d_arraybounds* *raw_vec*handle_error* "
     "__stack_chk_fail gpu_report_exception* gpu_signal_exception",
     {SUPPLIER_HANDLER, NULL}},
};

static bool matches_any(const char *globs, const char *name) {
    while (*globs) {
        char glob[32] = {0};
        size_t length = strcspn(globs, " ");
        memcpy(glob, globs, length < sizeof glob ? length : sizeof glob - 1);
        if (fnmatch(glob, name, 0) == 0)
            return true;
        globs += length + (globs[length] == ' ');
    }
    return false;
}

struct extern_origin extern_origin(const char *name) {
    for (size_t i = 0; i < COUNT_OF(origins); i++)
        if (matches_any(origins[i].globs, name))
            return origins[i].origin;
    return (struct extern_origin){SUPPLIER_UNKNOWN, NULL};
}

bool extern_is_in_device_runtime(struct text name) {
    char start[64] = {0}; /* enough to tell, and this is asked for every call in a module */
    memcpy(start, name.data, name.size < sizeof start ? name.size : sizeof start - 1);
    return matches_any(device_runtime, start) && extern_origin(start).supplier != SUPPLIER_DRIVER;
}

bool extern_is_from_language_runtime(const char *name) {
    return matches_any("*[0-9_]4core[0-9]* _ZN4core[0-9]* *[0-9_]5alloc[0-9]* _ZN5alloc[0-9]* "
                       "_R*4core9panicking* core[._:]* abort *rust_begin_unwind __* _ZSt* gpu_*",
                       name);
}
