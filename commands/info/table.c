/* `info` for reading. Names come last on a line, since mangled ones can be of any length. */
#include "base/demangle.h"
#include "commands/info/summary.h"

#include <inttypes.h>

static void write_name(struct builder *out, const char *before, struct text name,
                       const char *after) {
    builder_puts(out, before);
    builder_printable(out, name);
    builder_puts(out, after);
}

static void write_demangled(struct builder *out, const char *indent, struct text name) {
    const struct text plain = demangle(out->arena, name);
    if (plain.size == 0)
        return;
    builder_puts(out, indent);
    write_name(out, "demangled: ", plain, "\n");
}

static void write_names(struct builder *out, const text_vector *names) {
    for (uint32_t i = 0; i < names->count; i++)
        write_name(out, i > 0 ? ", " : "", names->items[i], "");
}

static const char *parameter_type(struct arena *arena, const struct parameter *parameter) {
    const char *element = summary_parameter_type(arena, parameter);
    const uint32_t lanes = parameter->symbol ? parameter->symbol->variable->vector_length : 1;
    const uint32_t element_size = type_size(parameter->type) * lanes;
    if (parameter->is_aggregate && element_size > 0)
        return text_format(arena, "%s[%" PRIu64 "]", element, parameter->size / element_size);
    return element;
}

static void write_layout(struct builder *out, const struct layout *layout) {
    if (layout->count == 0) {
        builder_puts(out, "  parameters: none\n");
        return;
    }
    builder_printf(out, "  parameters: %" PRIu64 " bytes%s\n", layout->size,
                   layout_over_aligned(layout) ? ", at other offsets on other architectures" : "");
    builder_puts(out, "    offset    size  align  type        name\n");
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct parameter *parameter = &layout->parameters[i];
        builder_printf(out, "    %6" PRIu64 "  %6" PRIu64 "  %5" PRIu32 "  %-10s  ",
                       parameter->offset, parameter->size, parameter->alignment,
                       parameter_type(out->arena, parameter));
        builder_printable(out, parameter->name);
        if (summary_pointee(parameter))
            builder_printf(out, " (points to %s)", summary_pointee(parameter));
        builder_puts(out, "\n");
    }
}

static void write_kernel(struct builder *out, const struct kernel_summary *kernel) {
    const struct function *function = kernel->function;
    write_name(out, "\nkernel ", function->name, "");
    builder_printf(out, " (%s)\n", symbol_linkage_word(function_symbol(function)->linkage));
    write_demangled(out, "  ", function->name);
    for (uint32_t i = 0; i < function->directive_count; i++) {
        const struct directive *directive = &function->directives[i];
        if (!summary_shows_directive(function, directive))
            continue;
        write_name(out, "  ", directive->name, "");
        for (uint32_t k = 0; k < directive->value_count; k++)
            builder_printf(out, "%s%" PRIu32, k > 0 ? ", " : " ", directive->values[k]);
        builder_puts(out, "\n");
    }
    builder_printf(out, "  shared memory: %" PRIu64 " bytes static, %s",
                   kernel->shared.static_bytes,
                   kernel->shared.dynamic_arrays.count > 0 ? "dynamic through " : "no dynamic");
    write_names(out, &kernel->shared.dynamic_arrays);
    builder_puts(out, "\n");
    write_layout(out, &kernel->layout);
}

static void write_variable(struct builder *out, const struct symbol *symbol) {
    const struct variable *variable = symbol->variable;
    const char *size = variable_is_unsized(variable)
                           ? "unsized"
                           : text_format(out->arena, "%" PRIu64, variable->size);
    builder_printf(out, "  %-6s  %-8s  %10s  %5" PRIu32 "  %-7s  ", space_name(variable->space) + 1,
                   symbol_linkage_word(symbol->linkage), size, variable_alignment(variable),
                   summary_type(out->arena, variable->type, variable->vector_length));
    write_name(out, "", symbol->name, span_is_empty(variable->initializer) ? "" : " (initialized)");
    builder_puts(out, variable->managed ? " (managed)\n" : "\n");
}

static void write_header(struct builder *out, const struct module *module) {
    const struct header *header = &module->header;
    const struct text none = text_of("none");
    write_name(out, "version ", header->version ? module_text(module, header->version_span) : none,
               ", target");
    for (uint32_t i = 0; i < header->target_count; i++)
        write_name(out, " ", module_text(module, header->targets[i]), "");
    builder_printf(out, "%s, %" PRIu32 "-bit addresses\n", header->target_count > 0 ? "" : " none",
                   header->address_size);
}

void module_as_table(const struct module *module, struct builder *out) {
    const struct summary summary = summary_build(out->arena, module);
    write_header(out, module);
    for (uint32_t i = 0; i < summary.kernels.count; i++)
        write_kernel(out, &summary.kernels.items[i]);
    if (summary.kernels.count == 0)
        builder_puts(out, "\nno kernels\n");
    if (summary.variables.count > 0)
        builder_puts(out, "\nvariables\n  space   linkage         size  align  type     name\n");
    for (uint32_t i = 0; i < summary.variables.count; i++) {
        write_variable(out, summary.variables.items[i]);
        write_demangled(out, "    ", summary.variables.items[i]->name);
    }
    if (summary.externs.count > 0)
        builder_puts(out, "\nunresolved externs\n");
    for (uint32_t i = 0; i < summary.externs.count; i++) {
        const struct extern_summary *missing = &summary.externs.items[i];
        builder_printf(out, "  %-8s  ", missing->kind);
        write_name(out, "", missing->symbol->name,
                   missing->users.count > 0 ? ", used by " : ", not used");
        write_names(out, &missing->users);
        builder_puts(out, "\n");
        write_demangled(out, "    ", missing->symbol->name);
    }
}

void template_as_table(const struct cubin_template *bindable, struct builder *out) {
    write_name(out, "template for ", text_of(bindable->architecture), "");
    builder_printf(out, ", format %d\n", TEMPLATE_FORMAT_VERSION);
    for (uint32_t i = 0; i < bindable->kernel_count; i++) {
        write_name(out, "\nkernel ", text_of(bindable->kernels[i].name), "\n");
        write_demangled(out, "  ", text_of(bindable->kernels[i].name));
        write_layout(out, &bindable->kernels[i].layout);
    }
    builder_puts(out, "\nleft to bind\n  option     align  patches  name\n");
    for (uint32_t i = 0; i < bindable->symbol_count; i++) {
        const struct template_symbol *symbol = &bindable->symbols[i];
        builder_printf(out, "  %-9s  %5" PRIu32 "  %7" PRIu32,
                       symbol->is_pointer ? "--pointer" : "--address", symbol->alignment,
                       symbol->patch_count);
        write_name(out, "  ", text_of(symbol->name), "\n");
    }
}
