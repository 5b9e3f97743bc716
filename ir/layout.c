#include "ir/layout.h"

#define OPAQUE_ALIGNMENT 4
#define FIRST_VERSION_WITH_PARAMETER_LISTS 104

/* Before parameter lists, a kernel declared its parameters in its body. */
static uint32_t symbols_to_search(const struct function *kernel) {
    const uint32_t version = kernel->body.module->header.version;
    if (version != 0 && version < FIRST_VERSION_WITH_PARAMETER_LISTS)
        return kernel->body.symbol_count - kernel->result_count;
    return kernel->parameter_count;
}

static struct parameter unplaced_parameter(const struct symbol *symbol, uint32_t max_alignment) {
    const struct variable *variable = symbol->variable;
    const bool opaque = type_class(variable->type) == CLASS_OPAQUE;
    const uint32_t element = variable_element_size(variable);
    uint32_t alignment = variable->align > element ? variable->align : element;
    if (opaque)
        alignment = OPAQUE_ALIGNMENT;
    if (alignment > max_alignment)
        alignment = max_alignment;
    return (struct parameter){
        .name = symbol->name,
        .type = variable->type,
        .is_aggregate = variable->rank > 0 || variable->vector_length > 1,
        .size = opaque ? 0 : variable->size,
        .alignment = alignment > 0 ? alignment : 1,
        .symbol = symbol,
    };
}

static struct layout lay_out(struct arena *arena, const struct function *kernel, uint32_t start,
                             uint32_t max_alignment) {
    const struct symbol *symbols = function_parameters(kernel);
    const uint32_t symbol_count = symbols_to_search(kernel);
    struct parameter *parameters = NEW_ARRAY(arena, struct parameter, symbol_count);
    struct layout layout = {.parameters = parameters};
    for (uint32_t i = 0; i < symbol_count; i++) {
        const bool listed = i < kernel->parameter_count;
        if (symbols[i].kind != SYMBOL_VARIABLE ||
            (!listed && symbols[i].variable->space != SPACE_PARAM))
            continue;
        struct parameter parameter = unplaced_parameter(&symbols[i], max_alignment);
        const uint64_t excess = (start + layout.size) % parameter.alignment;
        parameter.offset = layout.size + (excess > 0 ? parameter.alignment - excess : 0);
        layout.size = parameter.offset + parameter.size;
        parameters[layout.count++] = parameter;
    }
    return layout;
}

struct layout kernel_layout_on(struct arena *arena, const struct function *kernel, uint32_t sm) {
    const struct layout from_zero = lay_out(arena, kernel, 0, UINT32_MAX);
    if (!layout_over_aligned(&from_zero))
        return from_zero;
    const struct gpu_limits *limits = gpu_limits(sm);
    const uint32_t start = from_zero.size > SMALL_PARAMETER_BYTES ? limits->large_parameter_base
                                                                  : limits->parameter_base;
    return lay_out(arena, kernel, start, UINT32_MAX);
}

struct layout kernel_layout(struct arena *arena, const struct function *kernel) {
    return kernel_layout_on(arena, kernel, kernel->body.module->header.sm);
}

struct layout kernel_layout_portable(struct arena *arena, const struct function *kernel) {
    return lay_out(arena, kernel, 0, PORTABLE_ALIGNMENT);
}

const struct parameter *layout_over_aligned(const struct layout *layout) {
    for (uint32_t i = 0; i < layout->count; i++)
        if (layout->parameters[i].alignment > PORTABLE_ALIGNMENT)
            return &layout->parameters[i];
    return NULL;
}
