/* Gives the variables and functions that a kernel reaches their addresses and contents. */
#include "analysis/shared_memory.h"
#include "base/demangle.h"
#include "device/cpu/limits.h"
#include "device/cpu/loader.h"
#include "device/cpu/machine.h"
#include "isa/externs.h"
#include "parser/parser.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void report_unresolved(struct code_loader *loader, const struct symbol *symbol,
                              struct span use, const char *remedy) {
    report_error(loader->job, place_in(loader->module, use), "unresolved-extern",
                 "'%.*s' is used, but this module does not define it", TEXT_ARGS(symbol->name));
    demangle_note(loader->job, symbol->name);
    report_note(loader->job, NOWHERE, "%s", remedy);
}

/* Such a module loads on a GPU, so only reaching the call is a fault here. */
static bool is_supplied_on_gpu(struct arena *arena, struct text name) {
    return extern_is_in_device_runtime(name) ||
           extern_origin(text_copy(arena, name)).supplier == SUPPLIER_DRIVER;
}

/* Where the module keeps a variable or a function: NO_INDEX until the caller sets it. */
static uint32_t *index_of(struct cpu_module *module, const struct symbol *symbol) {
    const uintptr_t key = (uintptr_t)symbol;
    struct text text = {(const char *)&key, sizeof key};
    if (table_get(&module->indices, text) == NO_INDEX)
        text.data = arena_copy(module->arena, &key, 1, sizeof key);
    return table_slot(module->arena, &module->indices, text);
}

/* ---- Functions. Their addresses are the module's, as a pointer may pass between kernels. ---- */

static void add_routine(struct code_loader *loader, uint32_t index) {
    struct device_code *program = loader->program;
    while (program->by_address.count <= index)
        VECTOR_PUSH(loader->arena, &program->by_address, NULL);
    if (program->by_address.items[index])
        return;
    struct routine *routine = NEW(loader->arena, struct routine);
    routine->function = loader->owner->functions.items[index].symbol->function;
    routine->alignment = REGION_ALIGNMENT;
    routine->builtin =
        routine->function->is_defined ? NULL : builtin_find(loader->arena, routine->function);
    program->changes_heap |= routine->builtin && builtin_changes_heap(routine->builtin);
    program->by_address.items[index] = routine;
    VECTOR_PUSH(loader->arena, &program->routines, routine);
}

static uint64_t place_function(struct code_loader *loader, const struct symbol *symbol,
                               struct span use) {
    struct cpu_module *module = loader->owner;
    const struct symbol *outer =
        module_find(loader->module, symbol_function(loader->module, symbol)->name);
    symbol = outer && outer->kind == SYMBOL_FUNCTION ? outer : symbol;
    if (loader->program && !symbol->function->is_defined &&
        !builtin_find(loader->arena, symbol->function) &&
        !is_supplied_on_gpu(loader->arena, symbol->name))
        report_unresolved(loader, symbol, use, "--stub gives it a body that traps");
    uint32_t *index = index_of(module, symbol);
    if (*index == NO_INDEX) {
        VECTOR_PUSH(module->arena, &module->functions, (struct known_function){symbol, false});
        *index = module->functions.count - 1;
    }
    if (loader->program && loader->names_callee) {
        add_routine(loader, *index);
    } else if (!module->functions.items[*index].is_address_taken) {
        module->functions.items[*index].is_address_taken = true;
        module->taken_count++;
    }
    return CODE_START + (uint64_t)*index * CODE_STRIDE;
}

/* ---- Variables ---- */

bool variable_is_in_frame(const struct body_places *scope, const struct symbol *symbol) {
    if (!scope->routine || symbol->kind != SYMBOL_VARIABLE)
        return false;
    const bool is_kernel_parameter =
        scope->routine->function->is_kernel && symbol->statement == NO_INDEX;
    return symbol->variable->space == SPACE_LOCAL ||
           (symbol->variable->space == SPACE_PARAM && !is_kernel_parameter);
}

static void report_no_room(struct code_loader *loader, const struct symbol *symbol,
                           uint64_t limit) {
    report_unavailable(loader->job, place_in(loader->module, symbol->span), "limit",
                       "'%.*s' (%" PRIu64 " bytes) does not fit: the CPU device has %" PRIu64
                       " bytes for all %s variables",
                       TEXT_ARGS(symbol->name), symbol->variable->size, limit,
                       space_name(symbol->variable->space));
}

static const char *label_of(struct arena *arena, const struct symbol *symbol) {
    return text_format(arena, "'%.*s'", TEXT_ARGS(symbol->name));
}

/* NULL after reporting that the variable does not fit. */
static struct region *add_variable(struct code_loader *loader, struct area *area, uint64_t limit,
                                   const struct symbol *symbol, uint64_t skew) {
    const struct variable *variable = symbol->variable;
    struct arena *arena = variable->space == SPACE_CONST ? loader->owner->arena : loader->arena;
    const uint64_t size = variable->size, alignment = variable_alignment(variable);
    if (size > limit || area->storage_size + size > limit || alignment > limit) {
        report_no_room(loader, symbol, limit);
        return NULL;
    }
    const struct region region = {
        .label = label_of(arena, symbol),
        .space = variable->space,
        .size = size,
        .skew = (uint32_t)skew,
        .declared_alignment =
            variable->space == SPACE_SHARED && variable->size > 0 ? (uint32_t)alignment : 0,
    };
    return area_add(arena, area, region, alignment);
}

static uint64_t address_of(const struct region *region) {
    return region ? region->address : 0;
}

/* A variable gets the alignment that it declares and no more, so that an access which needs more
 * fails here, as it may on a GPU. */
static uint64_t skew_of(const struct variable *variable) {
    const uint64_t widest_access = variable->space == SPACE_GLOBAL ? 32 : 16;
    const uint64_t alignment = variable_alignment(variable);
    return variable->space != SPACE_PARAM && alignment < widest_access ? alignment : 0;
}

/* ---- Shared memory. Programs lean on where ptxas puts it, so it has that alignment. ---- */

/* The variables, then the reserved memory, then the dynamic memory, whose size is the launch's and
 * which every unsized array names. */
static void lay_out_shared(struct code_loader *loader, const struct function *kernel) {
    enum { LEAST_DYNAMIC_ALIGNMENT = 16 };
    struct cpu_module *module = loader->owner;
    struct device_code *program = loader->program;
    struct area *area = &program->shared;
    if (!module->shared_finder)
        module->shared_finder = shared_finder_new(
            module->arena, loader->module, use_graph_build(loader->job->arena, loader->module));
    const struct shared_usage usage = shared_usage_of(module->shared_finder, kernel);
    const uint64_t limit = max_shared_bytes(module->emulator->settings.sm);
    const uint32_t dynamic_index =
        usage.variables.count - usage.dynamic_arrays.count + *loader->uses_reserved;
    const struct symbol *dynamic = NULL;
    uint64_t alignment = LEAST_DYNAMIC_ALIGNMENT;
    for (uint32_t i = 0; i < usage.variables.count; i++) {
        const struct shared_variable *shared = &usage.variables.items[i];
        const struct variable *variable = shared->symbol->variable;
        if (variable_is_unsized(variable)) {
            *index_of(module, shared->symbol) = dynamic_index;
            dynamic = dynamic ? dynamic : shared->symbol;
            if (variable_alignment(variable) > alignment)
                alignment = variable_alignment(variable);
        } else {
            *index_of(module, shared->symbol) = area->regions.count;
            if (!add_variable(loader, area, limit, shared->symbol,
                              shared->offset % SHARED_ALIGNMENT))
                return;
        }
    }
    program->static_shared_bytes = usage.static_bytes;
    const struct region reserved = {"the reserved shared memory", SPACE_SHARED,
                                    .size = RESERVED_SHARED_BYTES, .starts_defined = true};
    if (*loader->uses_reserved)
        loader->reserved_address = area_add(loader->arena, area, reserved, 1)->address;
    if (dynamic) {
        program->dynamic_alignment = variable_alignment(dynamic->variable);
        add_variable(loader, area, limit, dynamic,
                     aligned_up(usage.static_bytes, alignment) % SHARED_ALIGNMENT);
    }
}

/* ---- Other variables ---- */

/* A .global or .const variable, which lasts as long as the module. NULL after an error. */
static const struct stored_variable *place_stored(struct code_loader *loader,
                                                  const struct body *body,
                                                  const struct symbol *symbol, struct span use) {
    struct cpu_module *module = loader->owner;
    const struct variable *variable = symbol->variable;
    uint32_t *index = index_of(module, symbol);
    if (*index != NO_INDEX)
        return &module->variables.items[*index];
    if (variable_is_unsized(variable) && symbol->linkage == LINKAGE_EXTERN) {
        report_unresolved(loader, symbol, use,
                          "--bind gives it a buffer, and --shared makes it shared memory");
        return NULL;
    }
    struct region *constant = NULL;
    if (variable->space == SPACE_CONST) {
        constant =
            add_variable(loader, &module->constant, MAX_CONST_BYTES, symbol, skew_of(variable));
        if (!constant)
            return NULL;
    }
    const struct region wanted = {label_of(loader->arena, symbol), .size = variable->size,
                                  .skew = (uint32_t)skew_of(variable), .kind = ALLOCATION_VARIABLE};
    const struct region *region =
        global_map(&module->emulator->memory, wanted, variable_alignment(variable));
    if (!region) {
        report_no_room(loader, symbol, module->emulator->settings.memory_bytes);
        return NULL;
    }
    if (constant)
        constant->bytes = region->bytes;
    if (!span_is_empty(variable->initializer))
        VECTOR_PUSH(loader->arena, &loader->initializers,
                    (struct pending_initializer){body, variable, region->bytes});
    VECTOR_PUSH(module->arena, &module->variables,
                (struct stored_variable){(constant ? constant : region)->address, region->address});
    *index = module->variables.count - 1;
    return &module->variables.items[*index];
}

static void place_parameters(struct code_loader *loader, const struct function *kernel) {
    struct device_code *program = loader->program;
    program->parameters.next_address = PARAM_START;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct symbol *symbol = &function_parameters(kernel)[i];
        struct region *region =
            add_variable(loader, &program->parameters, MAX_CONST_BYTES, symbol, 0);
        if (!region)
            return;
        region->bytes = NEW_ARRAY(loader->arena, uint8_t, region->padded_size + 1);
        program->has_constant_pointers |= symbol->variable->pointer_space == SPACE_CONST;
    }
}

static uint64_t place_variable(struct code_loader *loader, const struct body_places *scope,
                               const struct symbol *symbol, struct span use) {
    const struct variable *variable = symbol->variable;
    struct routine *routine = scope->routine;
    if (variable_is_in_frame(scope, symbol)) {
        if (variable_alignment(variable) > routine->alignment)
            routine->alignment = variable_alignment(variable);
        routine->local_bytes += variable->space == SPACE_LOCAL ? variable->size : 0;
        return address_of(
            add_variable(loader, &routine->locals, LIMIT_STACK_BYTES, symbol, skew_of(variable)));
    }
    if (variable->space == SPACE_SHARED)
        return loader->program->shared.regions.items[*index_of(loader->owner, symbol)].address;
    if (variable->space == SPACE_PARAM && routine)
        return loader->program->parameters.regions
            .items[symbol - function_parameters(routine->function)]
            .address;
    const struct stored_variable *stored = place_stored(loader, scope->body, symbol, use);
    return stored ? stored->address : 0;
}

uint64_t loader_address(struct code_loader *loader, const struct body_places *scope,
                        const struct symbol *symbol, struct span use) {
    uint64_t *place = &scope->places[symbol - scope->body->symbols];
    /* A function may be both called and pointed to, but an error about it is reported once. */
    if (symbol->kind == SYMBOL_FUNCTION && (!*place || !job_failed(loader->job)))
        *place = 1 + place_function(loader, symbol, use);
    else if (!*place)
        *place = 1 + place_variable(loader, scope, symbol, use);
    return *place - 1;
}

/* ---- Initializers ---- */

struct filling {
    struct code_loader *loader;
    struct pending_initializer target;
};

static uint64_t referenced_bits(const struct filling *filling, const struct reference *reference) {
    struct code_loader *loader = filling->loader;
    const struct body *body = reference->local ? filling->target.body : &loader->module->top;
    const struct symbol *symbol =
        reference->symbol == NO_INDEX ? NULL : &body->symbols[reference->symbol];
    uint64_t address = (uint64_t)reference->addend;
    if (symbol && symbol->kind == SYMBOL_FUNCTION) {
        address += place_function(loader, symbol, reference->name);
    } else if (symbol && symbol->kind == SYMBOL_VARIABLE &&
               (symbol->variable->space == SPACE_GLOBAL ||
                symbol->variable->space == SPACE_CONST)) {
        const struct stored_variable *stored = place_stored(loader, body, symbol, reference->name);
        address += stored ? stored->address : 0;
    } else {
        report_error(loader->job, place_in(loader->module, reference->name), "undeclared",
                     "this name is not that of a function, or of a .global or .const variable");
        return 0;
    }
    if (reference->generic && symbol->kind == SYMBOL_VARIABLE)
        address += space_window(symbol->variable->space);
    if (reference->mask)
        return (address & reference->mask) >> __builtin_ctzll(reference->mask);
    return address;
}

static void fill_value(void *context, const struct initial_value *value) {
    const struct filling *filling = context;
    const struct variable *variable = filling->target.variable;
    const uint64_t size = type_size(variable->type);
    if (size == 0 || value->index >= variable->size / size)
        return;
    const uint64_t bits = value->reference
                              ? referenced_bits(filling, value->reference)
                              : scalar_literal_bits(value->kind, value->bits, variable->type);
    memcpy(filling->target.bytes + value->index * size, &bits, size < 8 ? size : 8);
}

/* An initializer may name more variables, which have initializers too. */
static void fill_variables(struct code_loader *loader) {
    while (loader->initializers.count > 0) {
        struct filling filling = {loader, loader->initializers.items[--loader->initializers.count]};
        parse_initializer(loader->arena, filling.target.body, filling.target.variable, fill_value,
                          &filling);
    }
}

const struct stored_variable *module_variable(struct job *job, struct cpu_module *module,
                                              const struct symbol *symbol) {
    struct code_loader loader = {
        .job = job, .arena = job->arena, .owner = module, .module = module->base.image.module};
    const uint32_t earlier_errors = job->errors;
    place_stored(&loader, &loader.module->top, symbol, symbol->span);
    fill_variables(&loader);
    return job->errors == earlier_errors ? &module->variables.items[*index_of(module, symbol)]
                                         : NULL;
}

/* ---- Kernels ---- */

/* The copy of the handlers that suits the processor: see handlers.mk. */
static const struct handler_set *handler_set_choose(void) {
#ifdef HAS_AVX2_HANDLERS
    extern const struct handler_set HANDLER_SET_AVX2;
    /* Every processor that has these three has F16C too, for which clang 14 cannot ask. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2") && !getenv("PTXFIX_NO_AVX2"))
        return &HANDLER_SET_AVX2;
#endif
    return &HANDLER_SET;
}

static struct body_places scope_of(struct arena *arena, const struct body *body,
                                   struct routine *routine) {
    return (struct body_places){body, NEW_ARRAY(arena, uint64_t, body->symbol_count + 1), routine};
}

/* Adds what an indirect call may reach. */
static void add_taken_routines(struct code_loader *loader) {
    for (uint32_t i = 0; loader->program->has_indirect_calls && i < loader->owner->functions.count;
         i++)
        if (loader->owner->functions.items[i].is_address_taken)
            add_routine(loader, i);
}

static bool load_reachable(struct job *job, struct cpu_module *module,
                           const struct function *function, struct decoded_kernel *kernel) {
    const struct module *ptx = module->base.image.module;
    const uint32_t earlier_errors = job->errors;
    struct device_code *program = &kernel->program;
    arena_reset(kernel->arena);
    *program = (struct device_code){.module = ptx,
                                    .handler_set = handler_set_choose(),
                                    .constant = &module->constant,
                                    .lanes_in_lockstep = ptx->header.sm > 0 && ptx->header.sm < 70};
    struct code_loader loader = {.job = job,
                                 .arena = kernel->arena,
                                 .owner = module,
                                 .module = ptx,
                                 .variant = kernel->variant,
                                 .program = program,
                                 .top = scope_of(job->arena, &ptx->top, NULL),
                                 .uses_reserved = &kernel->uses_reserved,
                                 .names_callee = true};
    place_function(&loader, &ptx->top.symbols[function->symbol], function->header_span);
    loader.names_callee = false;
    place_parameters(&loader, function);
    lay_out_shared(&loader, function);
    for (uint32_t i = 0; i < program->routines.count && job->errors == earlier_errors; i++) {
        struct routine *routine = program->routines.items[i];
        /* Another kernel can have its address taken, but cannot be called. */
        if (routine->function->is_defined && (i == 0 || !routine->function->is_kernel)) {
            const struct body_places scope =
                scope_of(job->arena, &routine->function->body, routine);
            decode_routine(&loader, &scope);
        }
        fill_variables(&loader);
        if (i + 1 == program->routines.count)
            add_taken_routines(&loader);
    }
    if (job->errors == earlier_errors)
        stack_size_frames(&loader);
    return job->errors == earlier_errors;
}

static bool is_up_to_date(const struct cpu_module *module, const struct decoded_kernel *kernel,
                          struct kernel_variant variant) {
    return kernel->variant.is_clustered == variant.is_clustered &&
           kernel->variant.reached == variant.reached &&
           (!kernel->program.has_indirect_calls || kernel->taken_count == module->taken_count);
}

struct decoded_kernel *module_kernel(struct job *job, struct cpu_module *module,
                                     const struct function *function,
                                     struct kernel_variant variant) {
    struct decoded_kernel *kernel = module->kernels[function->index];
    if (kernel && is_up_to_date(module, kernel, variant))
        return kernel;
    module->kernels[function->index] = NULL;
    if (!kernel) {
        kernel = NEW(module->arena, struct decoded_kernel);
        kernel->arena = arena_child(module->arena);
    }
    kernel->variant = variant;
    /* Few kernels use the reserved shared memory, so it is laid out only in a second load. */
    kernel->uses_reserved = false;
    if (!load_reachable(job, module, function, kernel) ||
        (kernel->uses_reserved && !load_reachable(job, module, function, kernel))) {
        arena_free(kernel->arena);
        return NULL;
    }
    kernel->taken_count = module->taken_count;
    return module->kernels[function->index] = kernel;
}
