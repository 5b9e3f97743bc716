/* `info --json`. The keys are a promise: docs/info.md lists them. */
#include "commands/info/summary.h"

#include <inttypes.h>

static const char *truth(bool value) {
    return value ? "true" : "false";
}

/* Starts the object that is item number `index` of a list, on a line of its own. */
static void open_item(struct builder *out, uint32_t index, size_t indent, struct text name) {
    builder_puts(out, index > 0 ? ",\n" : "\n");
    builder_repeat(out, ' ', indent);
    builder_puts(out, "{\"name\": ");
    builder_json_string(out, name);
}

static void open_symbol(struct builder *out, uint32_t index, const struct demangled *demangled,
                        struct text name) {
    open_item(out, index, 4, name);
    if (demangled_name(demangled, name).size == 0)
        return;
    builder_puts(out, ", \"demangled\": ");
    builder_json_string(out, demangled_name(demangled, name));
}

static void close_list(struct builder *out, uint32_t count, size_t indent) {
    if (count > 0) {
        builder_puts(out, "\n");
        builder_repeat(out, ' ', indent);
    }
    builder_puts(out, "]");
}

static void write_names(struct builder *out, const text_vector *names) {
    builder_puts(out, "[");
    for (uint32_t i = 0; i < names->count; i++) {
        builder_puts(out, i > 0 ? ", " : "");
        builder_json_string(out, names->items[i]);
    }
    builder_puts(out, "]");
}

static void write_layout(struct builder *out, const struct layout *layout) {
    builder_printf(out, ",\n     \"parameter_bytes\": %" PRIu64 ", \"portable_layout\": %s",
                   layout->size, truth(!layout_over_aligned(layout)));
    builder_puts(out, ", \"parameters\": [");
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct parameter *parameter = &layout->parameters[i];
        open_item(out, i, 6, parameter->name);
        builder_printf(out,
                       ", \"type\": \"%s\", \"aggregate\": %s, \"offset\": %" PRIu64
                       ", \"size\": %" PRIu64 ", \"alignment\": %" PRIu32,
                       parameter_element_word(out->arena, parameter),
                       truth(parameter->is_aggregate), parameter->offset, parameter->size,
                       parameter->alignment);
        if (pointer_word(parameter))
            builder_printf(out, ", \"points_to\": \"%s\"", pointer_word(parameter));
        builder_puts(out, "}");
    }
    close_list(out, layout->count, 4);
}

static void write_directives(struct builder *out, const struct function *kernel) {
    const char *separator = "";
    builder_puts(out, ", \"directives\": {");
    for (uint32_t i = 0; i < kernel->directive_count; i++) {
        const struct directive *directive = &kernel->directives[i];
        if (!is_launch_directive(kernel, directive))
            continue;
        builder_puts(out, separator);
        builder_json_string(out, (struct text){directive->name.data + 1, directive->name.size - 1});
        builder_puts(out, ": [");
        for (uint32_t k = 0; k < directive->value_count; k++)
            builder_printf(out, "%s%" PRIu32, k > 0 ? ", " : "", directive->values[k]);
        builder_puts(out, "]");
        separator = ", ";
    }
    builder_puts(out, "}");
}

static void write_kernels(struct builder *out, const struct summary *summary) {
    builder_puts(out, ",\n  \"kernels\": [");
    for (uint32_t i = 0; i < summary->kernels.count; i++) {
        const struct kernel_summary *kernel = &summary->kernels.items[i];
        const struct symbol *symbol = &summary->module->top.symbols[kernel->function->symbol];
        open_symbol(out, i, &summary->demangled, symbol->name);
        builder_printf(out, ", \"linkage\": \"%s\"", linkage_word(symbol->linkage));
        write_directives(out, kernel->function);
        builder_printf(out, ",\n     \"static_shared_bytes\": %" PRIu64 ", \"dynamic_shared\": ",
                       kernel->static_shared_bytes);
        write_names(out, &kernel->dynamic_shared);
        write_layout(out, &kernel->layout);
        builder_puts(out, "}");
    }
    close_list(out, summary->kernels.count, 2);
}

static void write_variables(struct builder *out, const struct summary *summary) {
    builder_puts(out, ",\n  \"variables\": [");
    for (uint32_t i = 0; i < summary->variables.count; i++) {
        const struct symbol *symbol = summary->variables.items[i];
        const struct variable *variable = symbol->variable;
        open_symbol(out, i, &summary->demangled, symbol->name);
        builder_printf(out,
                       ", \"linkage\": \"%s\", \"space\": \"%s\", \"type\": \"%s\", \"size\": %s"
                       ", \"alignment\": %" PRIu32 ", \"initialized\": %s, \"managed\": %s}",
                       linkage_word(symbol->linkage), space_name(variable->space) + 1,
                       element_word(out->arena, variable->type, variable->vector_length),
                       variable_is_unsized(variable)
                           ? "null"
                           : text_format(out->arena, "%" PRIu64, variable->size),
                       variable_alignment(variable), truth(!span_is_empty(variable->initializer)),
                       truth(variable->managed));
    }
    close_list(out, summary->variables.count, 2);
}

static void write_externs(struct builder *out, const struct summary *summary) {
    builder_puts(out, ",\n  \"externs\": [");
    for (uint32_t i = 0; i < summary->externs.count; i++) {
        const struct extern_summary *missing = &summary->externs.items[i];
        open_symbol(out, i, &summary->demangled, missing->symbol->name);
        builder_printf(out, ", \"kind\": \"%s\", \"used_by\": ", missing->kind);
        write_names(out, &missing->users);
        builder_puts(out, "}");
    }
    close_list(out, summary->externs.count, 2);
}

void module_as_json(const struct summary *summary, struct builder *out) {
    const struct header *header = &summary->module->header;
    text_vector targets = {0};
    for (uint32_t i = 0; i < header->target_count; i++)
        VECTOR_PUSH(out->arena, &targets, module_text(summary->module, header->targets[i]));
    builder_puts(out, "{\n  \"kind\": \"ptx\",\n  \"version\": ");
    if (header->version == 0)
        builder_puts(out, "null");
    else
        builder_json_string(out, module_text(summary->module, header->version_span));
    builder_puts(out, ",\n  \"target\": ");
    write_names(out, &targets);
    builder_printf(out, ",\n  \"address_size\": %" PRIu32, header->address_size);
    write_kernels(out, summary);
    write_variables(out, summary);
    write_externs(out, summary);
    builder_puts(out, "\n}\n");
}

void template_as_json(const struct cubin_template *bindable, const struct demangled *demangled,
                      struct builder *out) {
    builder_printf(out, "{\n  \"kind\": \"template\",\n  \"format_version\": %" PRIu32,
                   bindable->format_version);
    builder_puts(out, ",\n  \"architecture\": ");
    builder_json_string(out, text_of(bindable->architecture));
    builder_puts(out, ",\n  \"kernels\": [");
    for (uint32_t i = 0; i < bindable->kernel_count; i++) {
        open_symbol(out, i, demangled, text_of(bindable->kernels[i].name));
        write_layout(out, &bindable->kernels[i].layout);
        builder_puts(out, "}");
    }
    close_list(out, bindable->kernel_count, 2);
    builder_puts(out, ",\n  \"late\": [");
    for (uint32_t i = 0; i < bindable->symbol_count; i++) {
        const struct template_symbol *symbol = &bindable->symbols[i];
        open_item(out, i, 4, text_of(symbol->name));
        builder_printf(
            out, ", \"option\": \"%s\", \"alignment\": %" PRIu32 ", \"patches\": %" PRIu32 "}",
            symbol->is_pointer ? "pointer" : "address", symbol->alignment, symbol->patch_count);
    }
    close_list(out, bindable->symbol_count, 2);
    builder_puts(out, "\n}\n");
}
