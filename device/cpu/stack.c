/* How much of a thread's stack each function takes on a GPU.
 *
 * The driver makes room for the frames that ptxas can add up. Recursion and alloca must instead fit
 * into the stack's limit, so only a kernel that has them needs these sizes. They come from ptxas
 * if it is there, and are otherwise estimated from the registers that are live across calls. */
#include "analysis/cfg.h"
#include "base/toolkit/toolkit.h"
#include "binary/ptxas/ptxas.h"
#include "device/cpu/rows.h"

#include <stdlib.h>

/* The nodes are the module's functions, and then one that stands for any indirect call. */
static bool has_recursion(struct arena *arena, const struct code_loader *loader) {
    const uint32_t indirect = loader->program->by_address.count;
    edge_vector calls = {0};
    for (uint32_t i = 0; i < indirect; i++) {
        const struct routine *routine = loader->program->by_address.items[i];
        if (routine && loader->owner->functions.items[i].is_address_taken)
            VECTOR_PUSH(arena, &calls, (struct edge){indirect, i});
        for (uint32_t j = 0; routine && j < routine->code_length; j++) {
            const struct instruction *at = &routine->code[j];
            if (at->problem || !statement_is(at->statement, OP_CALL))
                continue;
            const uint64_t callee = (at->sources->addend - CODE_START) / CODE_STRIDE;
            VECTOR_PUSH(arena, &calls,
                        (struct edge){i, callee < indirect ? (uint32_t)callee : indirect});
        }
    }
    /* Functions that nothing calls are taken away. Only a cycle can keep some from going. */
    const struct adjacency callees = adjacency_build(arena, indirect + 1, &calls, false);
    uint32_t *callers = NEW_ARRAY(arena, uint32_t, indirect + 1);
    index_vector gone = {0};
    for (uint32_t i = 0; i < calls.count; i++)
        callers[calls.items[i].to]++;
    for (uint32_t i = 0; i <= indirect; i++)
        if (callers[i] == 0)
            VECTOR_PUSH(arena, &gone, i);
    for (uint32_t i = 0; i < gone.count; i++)
        for (uint32_t j = callees.first[gone.items[i]]; j < callees.first[gone.items[i] + 1]; j++)
            if (--callers[callees.nodes[j]] == 0)
                VECTOR_PUSH(arena, &gone, callees.nodes[j]);
    return gone.count <= indirect;
}

/* What `ptxas -v` says about the module, or "". */
static const char *ptxas_log(struct job *job, struct cpu_module *module) {
    if (module->ptxas_log)
        return module->ptxas_log;
    struct job silent = {.arena = job->arena, .options = job->options, .signals = job->signals};
    const uint32_t sm = module->emulator->settings.sm;
    struct assembly assembly = {module->base.image.module->header.sm <= sm ? sm : 0,
                                .is_trial = true, .is_verbose = true};
    const bool has_log =
        toolkit_offers_ptxas(job) && ptxas_assemble(&silent, module->base.image.module, &assembly);
    return module->ptxas_log = has_log ? text_copy(module->arena, assembly.log) : "";
}

/* Reads "Function properties for f\n  56 bytes stack frame, 16 bytes spill stores". */
static bool read_frame(struct arena *arena, const char *log, struct routine *routine) {
    static const char BETWEEN[] = " bytes stack frame, ";
    const char *heading =
        text_format(arena, "Function properties for %.*s\n", TEXT_ARGS(routine->function->name));
    const char *found = strstr(log, heading);
    char *rest;
    if (!found)
        return false;
    routine->gpu_frame_bytes = strtoull(found + strlen(heading), &rest, 10);
    if (strncmp(rest, BETWEEN, strlen(BETWEEN)) != 0)
        return false;
    const uint64_t spilled = strtoull(rest + strlen(BETWEEN), NULL, 10);
    routine->gpu_saved_bytes =
        spilled < routine->gpu_frame_bytes ? spilled : routine->gpu_frame_bytes;
    return true;
}

/* A function that calls saves three words, with its return address, and the registers that it needs
 * after the call. Pointers into its own frame are mostly worked out again instead. */
static void estimate_frame(struct arena *arena, struct routine *routine) {
    enum { OWN_WORDS = 3, POINTER_WORDS = 3, FRAME_ALIGNMENT = 8 };
    const uint32_t live =
        routine->function->is_kernel ? NO_INDEX : rows_live_across_calls(arena, routine);
    const uint32_t pointers = routine->local_bytes ? POINTER_WORDS : 0;
    const uint32_t words =
        live == NO_INDEX ? 0 : OWN_WORDS + (live > pointers ? live - pointers : 0);
    routine->gpu_saved_bytes = words * sizeof(uint32_t);
    routine->gpu_frame_bytes =
        aligned_up(routine->gpu_saved_bytes + routine->local_bytes, FRAME_ALIGNMENT);
}

/* Reads a kernel's "Used 42 registers, used 0 barriers, 2472 bytes cumulative stack size". Where
 * there is recursion, ptxas leaves all callees out of that sum. */
static uint64_t read_reserved_bytes(const char *own) {
    const char *end = strstr(own, " bytes cumulative"), *next = strstr(own + 1, "entry function '");
    return end && (!next || end < next) ? strtoull(memrchr(own, ' ', (size_t)(end - own)), NULL, 10)
                                        : 0;
}

void stack_size_frames(struct code_loader *loader) {
    struct device_code *program = loader->program;
    struct arena *arena = arena_child(loader->arena);
    program->has_dynamic_stack = program->has_dynamic_stack || has_recursion(arena, loader);
    const char *log = program->has_dynamic_stack ? ptxas_log(loader->job, loader->owner) : NULL;
    /* ptxas compiles a function anew for each kernel, and lists it after that kernel. */
    const char *own =
        log ? strstr(log, text_format(arena, "entry function '%.*s'",
                                      TEXT_ARGS(program->routines.items[0]->function->name)))
            : NULL;
    for (uint32_t i = 0; log && i < program->routines.count; i++) {
        struct routine *routine = program->routines.items[i];
        arena_reset(arena);
        if (routine->code && own && read_frame(arena, own, routine))
            routine->is_unreserved = routine->gpu_frame_bytes > read_reserved_bytes(own) && i > 0;
        else if (routine->code && !read_frame(arena, log, routine))
            estimate_frame(arena, routine);
    }
    arena_free(arena);
}
