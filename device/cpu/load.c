/* Gives the variables and functions that a kernel reaches their addresses and contents. */
#include "device/cpu/limits.h"
#include "device/cpu/loader.h"
#include "device/cpu/machine.h"
#include "isa/externs.h"
#include "parser/parser.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct place place_at(const struct code_loader *loader, struct span span) {
    return place_in(loader->launch->module, span);
}

static void report_unresolved(struct code_loader *loader, const struct symbol *symbol,
                              struct span use, const char *remedy) {
    report_error(loader->job, place_at(loader, use), "unresolved-extern",
                 "'%.*s' is used, but this module does not define it", TEXT_ARGS(symbol->name));
    report_note(loader->job, NOWHERE, "%s", remedy);
}

/* Such a module loads on a GPU, so only reaching the call is a fault here. */
static bool is_supplied_on_gpu(struct arena *arena, struct text name) {
    return extern_is_in_device_runtime(name) ||
           extern_origin(text_copy(arena, name)).supplier == SUPPLIER_DRIVER;
}

static uint64_t place_function(struct code_loader *loader, const struct symbol *symbol,
                               struct span use) {
    struct routine *routine = NEW(loader->arena, struct routine);
    routine->function = symbol->function;
    routine->alignment = REGION_ALIGNMENT;
    if (!symbol->function->is_defined) {
        routine->builtin = builtin_find(symbol->function);
        if (!routine->builtin && !is_supplied_on_gpu(loader->arena, symbol->name))
            report_unresolved(loader, symbol, use, "--stub gives it a body that traps");
    }
    VECTOR_PUSH(loader->arena, &loader->program->routines, routine);
    return CODE_START + (uint64_t)(loader->program->routines.count - 1) * CODE_STRIDE;
}

bool lives_in_frame(const struct body_places *scope, const struct symbol *symbol) {
    if (!scope->routine || symbol->kind != SYMBOL_VARIABLE)
        return false;
    const bool is_kernel_parameter =
        scope->routine->function->is_kernel && symbol->statement == NO_INDEX;
    return symbol->variable->space == SPACE_LOCAL ||
           (symbol->variable->space == SPACE_PARAM && !is_kernel_parameter);
}

/* NULL after reporting that the variable does not fit. */
static struct region *add_variable(struct code_loader *loader, struct area *area, uint64_t limit,
                                   const struct symbol *symbol, uint64_t size, uint64_t skew) {
    const struct variable *variable = symbol->variable;
    const uint64_t alignment = variable_alignment(variable);
    if (size > limit || area->storage_size + size > limit || alignment > limit) {
        report_unavailable(loader->job, place_at(loader, symbol->span), "limit",
                           "'%.*s' (%" PRIu64 " bytes) does not fit: the CPU device has %" PRIu64
                           " bytes for all %s variables",
                           TEXT_ARGS(symbol->name), size, limit, space_name(variable->space));
        return NULL;
    }
    const struct region region = {
        .label = text_format(loader->arena, "'%.*s'", TEXT_ARGS(symbol->name)),
        .space = variable->space,
        .size = size,
        .skew = (uint32_t)skew,
        .declared_alignment =
            variable->space == SPACE_SHARED && variable->size > 0 ? (uint32_t)alignment : 0,
    };
    return area_add(loader->arena, area, region, alignment);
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

static int compare_order(const void *a, const void *b) {
    const struct shared_variable *first = a, *second = b;
    if (first->order != second->order)
        return first->order < second->order ? -1 : 1;
    return (first->symbol > second->symbol) - (first->symbol < second->symbol);
}

static void lay_out_shared(struct shared_layout *layout) {
    if (layout->variables.count > 0)
        qsort(layout->variables.items, layout->variables.count, sizeof(struct shared_variable),
              compare_order);
    for (uint32_t i = 0; i < layout->variables.count; i++) {
        struct shared_variable *shared = &layout->variables.items[i];
        shared->offset =
            aligned_up(layout->static_size, variable_alignment(shared->symbol->variable));
        layout->static_size = shared->offset + shared->symbol->variable->size;
    }
    layout->is_known = true;
}

/* The kernel's own variables come first, then the module's, then those of functions. */
static uint64_t static_offset(struct code_loader *loader, const struct body_places *scope,
                              const struct symbol *symbol) {
    struct shared_layout *layout = loader->shared;
    const uint64_t group = !scope->routine ? 1 : scope->routine->function->is_kernel ? 0 : 2;
    const struct shared_variable key = {symbol, .order = group << 32 | symbol->span.start};
    if (!layout->is_known) {
        VECTOR_PUSH(loader->arena, &layout->variables, key);
        return 0;
    }
    const struct shared_variable *found =
        bsearch(&key, layout->variables.items, layout->variables.count, sizeof key, compare_order);
    return found->offset;
}

static uint64_t add_shared(struct code_loader *loader, const struct symbol *symbol, uint64_t size,
                           uint64_t offset) {
    struct area *area = &loader->program->shared;
    loader->shared->is_needed |= area->regions.count > 0;
    return address_of(
        add_variable(loader, area, LIMIT_SHARED_BYTES, symbol, size, offset % SHARED_ALIGNMENT));
}

/* Every unsized array is the launch's dynamic shared memory, which follows the rest. */
static uint64_t place_shared(struct code_loader *loader, const struct body_places *scope,
                             const struct symbol *symbol) {
    struct shared_layout *layout = loader->shared;
    if (!variable_is_unsized(symbol->variable))
        return add_shared(loader, symbol, symbol->variable->size,
                          static_offset(loader, scope, symbol));
    if (variable_alignment(symbol->variable) > layout->dynamic_alignment)
        layout->dynamic_alignment = variable_alignment(symbol->variable);
    if (!loader->dynamic_shared)
        loader->dynamic_shared =
            1 + add_shared(loader, symbol, loader->launch->shared_bytes,
                           aligned_up(layout->static_size, layout->dynamic_alignment));
    return loader->dynamic_shared - 1;
}

uint64_t loader_reserved_shared(struct code_loader *loader) {
    const struct region region = {"the reserved shared memory", SPACE_SHARED,
                                  .size = RESERVED_SHARED_BYTES, .starts_defined = true};
    if (!loader->reserved_shared)
        loader->reserved_shared =
            1 + area_add(loader->arena, &loader->program->shared, region, 1)->address;
    return loader->reserved_shared - 1;
}

/* ---- Other variables ---- */

static uint64_t place_stored(struct code_loader *loader, const struct body_places *scope,
                             const struct symbol *symbol, struct area *area, uint64_t limit) {
    const struct variable *variable = symbol->variable;
    struct region *region =
        add_variable(loader, area, limit, symbol, variable->size, skew_of(variable));
    if (!region)
        return 0;
    /* Unlike the arena, calloc leaves the pages of a huge array alone until they are used. */
    region->bytes = calloc(region->padded_size + 1, 1);
    if (!region->bytes)
        arena_fail(loader->arena);
    arena_defer(loader->arena, free, region->bytes);
    if (!span_is_empty(variable->initializer))
        VECTOR_PUSH(loader->arena, &loader->initializers,
                    (struct pending_initializer){scope, variable, region->bytes});
    return region->address;
}

/* Gives each shared pointer its memory, in a copy of the parameters. */
static void place_pointers(struct code_loader *loader) {
    const struct launch *launch = loader->launch;
    struct area *area = &loader->program->shared;
    loader->parameters = arena_copy(loader->arena, launch->parameters, launch->layout.size, 1);
    for (uint32_t i = 0; i < launch->layout.count; i++) {
        const struct symbol *symbol = launch->layout.parameters[i].symbol;
        loader->program->has_constant_pointers |= symbol->variable->pointer_space == SPACE_CONST;
    }
    for (uint32_t i = 0; i < launch->shared_pointers.count; i++) {
        const struct shared_pointer *pointer = &launch->shared_pointers.items[i];
        const struct parameter *parameter = &launch->layout.parameters[pointer->parameter];
        const struct variable memory = {
            .space = SPACE_SHARED, .type = TYPE_B8, .align = SHARED_POINTER_ALIGNMENT};
        struct symbol symbol = *parameter->symbol;
        symbol.variable = &memory;
        struct region *region =
            add_variable(loader, area, LIMIT_SHARED_BYTES, &symbol, pointer->size, 0);
        if (!region)
            return;
        region->label = pointer->label;
        little_endian_store(loader->parameters + parameter->offset, parameter->size,
                            region->address);
    }
}

static uint64_t place_parameter(struct code_loader *loader, const struct body_places *scope,
                                const struct symbol *symbol) {
    struct area *area = &loader->program->parameters;
    const struct parameter *parameter =
        &loader->launch->layout.parameters[symbol - function_parameters(scope->routine->function)];
    const uint64_t address = place_stored(loader, scope, symbol, area, LIMIT_CONST_BYTES);
    if (address)
        memcpy(area_nearest(area, address)->bytes, loader->parameters + parameter->offset,
               symbol->variable->size);
    return address;
}

static uint64_t place_variable(struct code_loader *loader, const struct body_places *scope,
                               const struct symbol *symbol, struct span use) {
    struct device_code *program = loader->program;
    const struct variable *variable = symbol->variable;
    if (lives_in_frame(scope, symbol)) {
        struct routine *routine = scope->routine;
        if (variable_alignment(variable) > routine->alignment)
            routine->alignment = variable_alignment(variable);
        return address_of(add_variable(loader, &routine->locals, LIMIT_STACK_BYTES, symbol,
                                       variable->size, skew_of(variable)));
    }
    if (variable->space == SPACE_SHARED)
        return place_shared(loader, scope, symbol);
    if (variable->space == SPACE_PARAM && scope->routine)
        return place_parameter(loader, scope, symbol);
    if (variable_is_unsized(variable) && symbol->linkage == LINKAGE_EXTERN)
        report_unresolved(loader, symbol, use,
                          "--bind gives it a buffer, and --shared makes it shared memory");
    if (variable->space == SPACE_CONST)
        return place_stored(loader, scope, symbol, &program->constant, LIMIT_CONST_BYTES);
    return place_stored(loader, scope, symbol, &program->global, LIMIT_GLOBAL_BYTES);
}

uint64_t loader_address(struct code_loader *loader, const struct body_places *scope,
                        const struct symbol *symbol, struct span use) {
    const struct module *module = loader->launch->module;
    if (symbol->kind == SYMBOL_FUNCTION) {
        const struct symbol *outer = module_find(module, symbol_function(module, symbol)->name);
        if (outer && outer->kind == SYMBOL_FUNCTION) {
            scope = &loader->top;
            symbol = outer;
        }
    }
    uint64_t *place = &scope->places[symbol - scope->body->symbols];
    if (!*place)
        *place = 1 + (symbol->kind == SYMBOL_FUNCTION ? place_function(loader, symbol, use)
                                                      : place_variable(loader, scope, symbol, use));
    return *place - 1;
}

/* ---- Initializers ---- */

struct filling {
    struct code_loader *loader;
    struct pending_initializer target;
};

static uint64_t referenced_bits(const struct filling *filling, const struct reference *reference) {
    struct code_loader *loader = filling->loader;
    const struct body_places *scope = reference->local ? filling->target.scope : &loader->top;
    const struct symbol *symbol =
        reference->symbol == NO_INDEX ? NULL : &scope->body->symbols[reference->symbol];
    if (!symbol || (symbol->kind != SYMBOL_VARIABLE && symbol->kind != SYMBOL_FUNCTION)) {
        report_error(loader->job, place_at(loader, reference->name), "undeclared",
                     "this name is not that of a variable or a function");
        return 0;
    }
    uint64_t address =
        loader_address(loader, scope, symbol, reference->name) + (uint64_t)reference->addend;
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
    const uint64_t bits = value->reference ? referenced_bits(filling, value->reference)
                                           : literal_bits(value->kind, value->bits, variable->type);
    memcpy(filling->target.bytes + value->index * size, &bits, size < 8 ? size : 8);
}

static struct body_places scope_of(struct arena *arena, const struct body *body,
                                   struct routine *routine) {
    return (struct body_places){body, NEW_ARRAY(arena, uint64_t, body->symbol_count + 1), routine};
}

static bool load_reachable(struct job *job, struct arena *arena, const struct launch *launch,
                           const struct function *kernel, struct shared_layout *shared,
                           struct device_code *program) {
    const struct body *top = &launch->module->top;
    const uint32_t earlier_errors = job->errors;
    struct code_loader loader = {
        .job = job, .arena = arena, .launch = launch, .program = program, .shared = shared};
    *program = (struct device_code){0};
    loader.top = scope_of(arena, top, NULL);
    program->global.next_address = GLOBAL_START;
    program->constant.next_address = CONST_START;
    program->parameters.next_address = PARAM_START;
    place_pointers(&loader);
    loader_address(&loader, &loader.top, &top->symbols[kernel->symbol], kernel->header_span);

    /* Code and initializers each name more of both. */
    for (uint32_t i = 0; i < program->routines.count && job->errors == earlier_errors; i++) {
        struct routine *routine = program->routines.items[i];
        /* Another kernel can have its address taken, but cannot be called. */
        if (routine->function->is_defined && (i == 0 || !routine->function->is_kernel)) {
            struct body_places *scope = NEW(arena, struct body_places);
            *scope = scope_of(arena, &routine->function->body, routine);
            decode_routine(&loader, scope);
        }
        while (loader.initializers.count > 0) {
            struct filling filling = {&loader,
                                      loader.initializers.items[--loader.initializers.count]};
            parse_initializer(arena, filling.target.scope->body, filling.target.variable,
                              fill_value, &filling);
        }
    }
    for (uint32_t i = 0; launch->observation && i < launch->observation->variables.count; i++) {
        struct watched_variable *variable = &launch->observation->variables.items[i];
        const uint64_t place = loader.top.places[variable->symbol - top->symbols];
        variable->address = place ? place - 1 : 0;
    }
    return job->errors == earlier_errors;
}

bool program_load(struct job *job, struct arena *arena, const struct launch *launch,
                  const struct function *kernel, struct device_code *program) {
    enum { LEAST_DYNAMIC_ALIGNMENT = 16 };
    struct shared_layout shared = {.dynamic_alignment = LEAST_DYNAMIC_ALIGNMENT};
    if (!load_reachable(job, arena, launch, kernel, &shared, program))
        return false;
    lay_out_shared(&shared);
    return !shared.is_needed || load_reachable(job, arena, launch, kernel, &shared, program);
}
