/* The check for what a module declares and nothing defines. */
#include "passes/externs.h"

#include "passes/passes.h"
#include "passes/renaming.h"
#include "passes/symbols.h"

#include <fnmatch.h>
#include <string.h>

/* The first row with a matching glob counts. */
static const struct {
    const char *globs;
    struct extern_origin origin;
} origins[] = {
    {"vprintf vfprintf malloc free __assertfail __profile __cuda_syscall* cnp[A-Z]* "
     "cudaGraphLaunch cudaGraphSetConditional cudaGraphKernelNodeSet*",
     {SUPPLIER_DRIVER, NULL}},
    {"__nv_*",
     {SUPPLIER_LIBRARY, "libdevice should have supplied it: link the toolkit's libdevice.10.bc "
                        "into the LLVM module before generating PTX"}},
    {"llvm.* llvm_*",
     {SUPPLIER_LIBRARY, "this is an LLVM intrinsic that the NVPTX back end should have lowered: "
                        "use an LLVM that knows it, or call libdevice instead"}},
    {"__nvvm_reflect*",
     {SUPPLIER_LIBRARY, "LLVM's nvvm-reflect pass should have replaced it with a constant"}},
    {"memcpy memmove memset memcmp bcmp strlen",
     {SUPPLIER_LIBRARY, "the GPU has no libc: the compiler should have expanded it inline, or "
                        "linked its builtins (compiler-rt, or Rust's compiler_builtins)"}},
    {"__*[sdt]i[23] __*[sdt]f[23] __fix* __float* __mulo?i4",
     {SUPPLIER_LIBRARY, "the compiler's builtins should have supplied it: link compiler-rt, or "
                        "Rust's compiler_builtins"}},
    {"sin sinf cos cosf tan tanf tanh tanhf exp expf exp2 exp2f log logf log2 log2f pow powf fmod "
     "fmodf",
     {SUPPLIER_LIBRARY, "the GPU has no libm: call the __nv_ function of that name, and link "
                        "libdevice"}},
    {"printf puts",
     {SUPPLIER_LIBRARY, "the compiler should have turned it into vprintf, which the driver has"}},
    {"cuda[A-Z]* __cudaCDP*",
     {SUPPLIER_LIBRARY, "the device runtime supplies it: assemble with -c, and link with "
                        "libcudadevrt.a"}},
    {"_optix_* _rt_*",
     {SUPPLIER_LIBRARY, "OptiX supplies it: give this module to OptiX, not to ptxas"}},
    {"*[pP]anic* abort *_abort rust_begin_unwind *unwrap_failed* *expect_failed* "
     "*slice_*_fail* *slice*len_mismatch_fail* *assert_fail* *handle_alloc_error* "
     "*capacity_overflow* __cxa_pure_virtual __cxa_throw _ZSt*__throw_* _ZSt9terminatev "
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

struct externs {
    struct job *job;
    const struct module *module;
    struct span *first_uses; /* by module symbol; NULL until a function is found missing */
    const struct renaming *fixes;
};

static void note_use(struct externs *externs, uint32_t symbol, struct span span) {
    if (symbol != NO_INDEX && span_is_empty(externs->first_uses[symbol]))
        externs->first_uses[symbol] = span;
}

static void note_uses(struct externs *externs, const struct body *body) {
    for (uint32_t i = 0; i < body->operand_count; i++)
        note_use(externs, operand_in_module(body, &body->operands[i]),
                 operand_span(&body->operands[i]));
    for (uint32_t i = 0; i < body->reference_count; i++)
        if (body->references[i].kind == REFERENCE_INITIALIZER)
            note_use(externs, reference_in_module(body, &body->references[i]),
                     body->references[i].name);
}

static struct span first_use(struct externs *externs, const struct symbol *symbol) {
    const struct module *module = externs->module;
    if (!externs->first_uses) {
        externs->first_uses = NEW_ARRAY(externs->job->arena, struct span, module->top.symbol_count);
        note_uses(externs, &module->top);
        for (uint32_t i = 0; i < module->function_count; i++)
            note_uses(externs, &module->functions[i]->body);
    }
    return externs->first_uses[symbol->canonical];
}

static void advise(struct externs *externs, const struct symbol *symbol,
                   struct extern_origin origin, bool is_used) {
    struct job *job = externs->job;
    const char *name =
        name_after_fixing(job->arena, externs->module, &externs->fixes, symbol->name);
    struct builder quoted = {.arena = job->arena};
    builder_shell_word(&quoted, text_of(name));
    const char *word = builder_text(&quoted).data;
    if (symbol->function->is_kernel) {
        report_note(job, NOWHERE, "define it, or link the module that does");
    } else if (is_used && origin.supplier == SUPPLIER_LIBRARY) {
        report_note(job, NOWHERE, "%s", origin.advice);
    } else if (!is_used || origin.supplier == SUPPLIER_HANDLER ||
               function_directive(symbol->function, ".noreturn")) {
        report_note(job, NOWHERE, "--stub %s gives it a body that traps", word);
        report_repair(job, option_name(OPTION_STUB), name);
    } else {
        report_note(job, NOWHERE,
                    "link the module that defines it; or, if it never runs, --stub %s gives it a "
                    "body that traps",
                    word);
    }
}

static void check_function_symbol(struct externs *externs, const struct symbol *symbol) {
    struct job *job = externs->job;
    const char *name = text_copy(job->arena, symbol->name);
    struct extern_origin origin = extern_origin(name);
    if (origin.supplier == SUPPLIER_DRIVER)
        return;
    struct span use = first_use(externs, symbol);
    struct place place = place_in(externs->module, symbol->span);
    if (symbol->linkage != LINKAGE_EXTERN)
        report_error(job, place, "unresolved-extern", "'%s' has no body, and is not .extern", name);
    else if (!span_is_empty(use))
        report_warning(job, place, "unresolved-extern",
                       "'%s' is used but not defined, so this module cannot be loaded alone", name);
    else
        return;
    if (!span_is_empty(use))
        report_note(job, place_in(externs->module, use), "it is used here");
    advise(externs, symbol, origin, !span_is_empty(use));
}

/* Shared arrays without a size are dynamic memory, and global ones are check_spaces's concern. */
static void check_variable(const struct externs *externs, const struct symbol *symbol) {
    const struct variable *variable = symbol->variable;
    bool unsized = variable_is_unsized(variable);
    if (unsized && variable->space != SPACE_CONST)
        return;
    report_warning(externs->job, place_in(externs->module, symbol->span), "unresolved-extern",
                   "'%.*s' is not defined, so %s", TEXT_ARGS(symbol->name),
                   unsized ? "this module cannot be loaded alone"
                           : "ptxas gives it storage of its own unless it is linked");
    if (variable->space == SPACE_GLOBAL)
        report_note(externs->job, NOWHERE,
                    "link the module that defines it, or place it with --address %.*s=0xADDRESS",
                    TEXT_ARGS(symbol->name));
    else
        report_note(externs->job, NOWHERE, "link the module that defines it");
}

void check_externs(struct job *job, const struct module *module) {
    struct externs externs = {.job = job, .module = module};
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical != i)
            continue;
        if (symbol_is_undefined_function(symbol))
            check_function_symbol(&externs, symbol);
        else if (symbol->kind == SYMBOL_VARIABLE && symbol->linkage == LINKAGE_EXTERN)
            check_variable(&externs, symbol);
    }
}
