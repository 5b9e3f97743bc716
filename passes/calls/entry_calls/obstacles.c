/* Finds the reasons why a kernel cannot be cloned or launched. */
#include "ir/layout.h"
#include "isa/externs.h"
#include "passes/calls/entry_calls/plan.h"

static const struct {
    uint32_t version, sm;
    const char *why;
} oldest_header[] = {
    [REMEDY_CLONE] = {200, 20,
                      "a function with .param parameters needs PTX 2.0 and sm_20; raise the header "
                      "with --ptx-version and --target"},
    [REMEDY_LAUNCH] = {301, 35,
                       "a launch from the device needs PTX 3.1 and sm_35; raise the header with "
                       "--ptx-version and --target"},
};

/* The header pass runs later, and checks by itself that the text suits what it is asked for. */
static struct call_obstacle header_obstacle(const struct entry_plan *plan, enum remedy remedy) {
    const struct header *header = &plan->module->header;
    const ptxfix_options *options = plan->job->options;
    const bool new_target = options_get(options, OPTION_TARGET);
    const bool new_version = new_target || options_get(options, OPTION_PTX_VERSION) ||
                             options_get(options, OPTION_FOR_CUDA);
    if (!new_version && header->version != 0 && header->version < oldest_header[remedy].version)
        return (struct call_obstacle){header->version_span, oldest_header[remedy].why};
    if (!new_target && header->sm != 0 && header->sm < oldest_header[remedy].sm)
        return (struct call_obstacle){header->architecture, oldest_header[remedy].why};
    if (remedy == REMEDY_LAUNCH && header->address_size != 64)
        return (struct call_obstacle){header->version_span,
                                      "the device runtime needs '.address_size 64'"};
    return (struct call_obstacle){0};
}

static const struct statement *find_instruction(const struct function *function,
                                                bool (*wanted)(const struct opcode *opcode)) {
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        if (statement->kind == STATEMENT_INSTRUCTION && wanted(statement->opcode))
            return statement;
    }
    return NULL;
}

static bool makes_generic_parameter_address(const struct opcode *opcode) {
    return opcode->mnemonic == OP_CVTA && opcode->spaces[0] == SPACE_PARAM &&
           !(opcode->traits & TRAIT_TO);
}

/* These instructions would behave differently in a clone, whose parameters are in local memory. */
static bool needs_parameter_space(const struct opcode *opcode) {
    if (opcode->mnemonic == OP_ISSPACEP)
        return opcode->spaces[0] == SPACE_PARAM;
    return (opcode->mnemonic == OP_CP && opcode_has(opcode, ".tensor")) ||
           (opcode->mnemonic == OP_PREFETCH && opcode_has(opcode, ".tensormap"));
}

/* A function is not copied with the kernel, so its conversions stay as they are. */
static bool function_needs_parameter_space(const struct opcode *opcode) {
    return needs_parameter_space(opcode) ||
           (opcode->mnemonic == OP_CVTA && opcode->spaces[0] == SPACE_PARAM &&
            (opcode->traits & TRAIT_TO)) ||
           (opcode->mnemonic == OP_LD && opcode_has(opcode, ".param::entry"));
}

static struct call_obstacle parameter_obstacle(const struct layout *layout) {
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct parameter *parameter = &layout->parameters[i];
        if (type_class(parameter->type) == CLASS_OPAQUE)
            return (struct call_obstacle){parameter->symbol->span,
                                          "only the host can pass a texture, sampler or surface "
                                          "reference; pass its .u64 handle instead"};
        if (parameter->offset + parameter->size > MAX_PARAMETER_BYTES)
            return (struct call_obstacle){
                parameter->symbol->span, "its parameters take more room than any GPU has for them"};
    }
    return (struct call_obstacle){0};
}

static struct call_obstacle clone_obstacle(const struct function *kernel,
                                           const struct statement *need_in_functions) {
    if (!kernel->is_defined)
        return (struct call_obstacle){function_name_place(kernel).span,
                                      "its body is in another module; '--entry-calls launch' needs "
                                      "only the declaration"};
    if (!find_instruction(kernel, makes_generic_parameter_address))
        return (struct call_obstacle){0};
    const struct statement *need = find_instruction(kernel, needs_parameter_space);
    if (!need && kernel->body.call_count > 0)
        need = need_in_functions;
    if (!need)
        return (struct call_obstacle){0};
    return (struct call_obstacle){need->span,
                                  "this may need the address of a kernel's parameter, and "
                                  "a function's parameters are in local memory"};
}

/* An over-aligned kernel is launched through a twin that asks for less: see launch.c. */
static struct call_obstacle launch_obstacle(const struct function *kernel,
                                            const struct layout *layout) {
    const struct parameter *parameter = layout_over_aligned(layout);
    if (!parameter ||
        (kernel->is_defined && !find_instruction(kernel, makes_generic_parameter_address)))
        return (struct call_obstacle){0};
    return (struct call_obstacle){parameter->symbol->span,
                                  "this parameter is aligned to more than 16 bytes, so its offset "
                                  "differs from GPU to GPU; pass it through a pointer"};
}

const struct call_obstacle *obstacles_find(struct entry_plan *plan, enum remedy remedy) {
    const struct module *module = plan->module;
    struct arena *arena = plan->job->arena;
    struct call_obstacle *obstacles =
        NEW_ARRAY(arena, struct call_obstacle, module->function_count);
    const struct call_obstacle header = header_obstacle(plan, remedy);
    const struct statement *need_in_functions = NULL;
    for (uint32_t i = 0; i < module->function_count && !need_in_functions; i++)
        if (!module->functions[i]->is_kernel)
            need_in_functions =
                find_instruction(module->functions[i], function_needs_parameter_space);
    for (uint32_t i = 0; i < module->function_count; i++) {
        if (!plan->functions[i].first_caller)
            continue;
        const struct function *kernel = module->functions[i];
        const struct layout layout = kernel_layout(arena, kernel);
        obstacles[i] = header.why ? header : parameter_obstacle(&layout);
        if (!obstacles[i].why)
            obstacles[i] = remedy == REMEDY_CLONE ? clone_obstacle(kernel, need_in_functions)
                                                  : launch_obstacle(kernel, &layout);
    }
    const uint32_t *kernels = remedy == REMEDY_CLONE ? spaces_cloned_callers(plan) : NULL;
    for (uint32_t i = 0; kernels && i < module->function_count; i++)
        if (kernels[i] != NO_INDEX && !obstacles[kernels[i]].why)
            obstacles[kernels[i]] = spaces_find_obstacle(plan, module->functions[i]);
    return obstacles;
}

struct call_obstacle obstacles_first_for_clone(struct entry_plan *plan) {
    const struct call_obstacle *obstacles = obstacles_find(plan, REMEDY_CLONE);
    for (uint32_t i = 0; i < plan->calls.count; i++) {
        const struct entry_call *entry = &plan->calls.items[i];
        if (obstacles[entry->call.callee->index].why)
            return obstacles[entry->call.callee->index];
        if (entry->mismatch.why)
            return entry->mismatch;
    }
    for (uint32_t i = 0; i < plan->aliases.count; i++)
        if (!plan->aliases.items[i].kernel->is_defined)
            return (struct call_obstacle){function_name_place(plan->aliases.items[i].kernel).span,
                                          "this kernel's body is in another module"};
    return (struct call_obstacle){0};
}

static bool never_returns(struct arena *arena, const struct body *body,
                          const struct statement *instruction) {
    if (instruction->guarded || !statement_is(instruction, OP_CALL))
        return !instruction->guarded && statement_is(instruction, OP_TRAP);
    const struct function *callee = statement_call(body, instruction).callee;
    return callee &&
           (function_directive(callee, ".noreturn") || text_is(callee->name, "__assertfail") ||
            extern_origin(text_copy(arena, callee->name)).supplier == SUPPLIER_HANDLER);
}

void obstacles_warn_of_exit(const struct entry_plan *plan, const struct function *kernel) {
    struct arena *arena = plan->job->arena;
    const struct body *body = &kernel->body;
    const bool *is_named = body_named_symbols(arena, body);
    bool reachable = true;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (reachable && statement_is(statement, OP_EXIT)) {
            report_warning(plan->job, place_in(plan->module, statement->span), "entry-exit",
                           "when '%.*s' is called, 'exit' ends the calling thread",
                           TEXT_ARGS(kernel->name));
            report_note(plan->job, NOWHERE, "write 'ret' if the caller should go on");
            return;
        }
        if (statement->kind == STATEMENT_LABEL)
            reachable |= is_named[statement->symbol];
        else if (reachable && statement->kind == STATEMENT_INSTRUCTION)
            reachable = !never_returns(arena, body, statement);
    }
}
