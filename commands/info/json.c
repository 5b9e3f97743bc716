/* `info --json`. Scripts rely on the keys, which docs/info.md lists. */
#include "base/json.h"
#include "base/demangle.h"
#include "commands/info/summary.h"

/* Starts an object of a list on a line of its own. */
static void open_item(struct json *json, uint32_t indent, struct text name) {
    json_break(json, indent);
    json_open(json, NULL, '{');
    json_text(json, "name", name);
}

static void open_symbol(struct json *json, struct text name) {
    open_item(json, 4, name);
    const struct text plain = demangle(json->out->arena, name);
    if (plain.size)
        json_text(json, "demangled", plain);
}

/* Starts the next member of the document on a line of its own. */
static struct json *next_line(struct json *json) {
    json_break(json, 2);
    return json;
}

static void write_layout(struct json *json, const struct layout *layout) {
    json_break(json, 5);
    json_number(json, "parameter_bytes", layout->size);
    json_bool(json, "portable_layout", !layout_over_aligned(layout));
    json_open(json, "parameters", '[');
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct parameter *parameter = &layout->parameters[i];
        open_item(json, 6, parameter->name);
        json_string(json, "type", summary_parameter_type(json->out->arena, parameter));
        json_bool(json, "aggregate", parameter->is_aggregate);
        json_number(json, "offset", parameter->offset);
        json_number(json, "size", parameter->size);
        json_number(json, "alignment", parameter->alignment);
        if (summary_pointee(parameter))
            json_string(json, "points_to", summary_pointee(parameter));
        json_close(json, '}');
    }
    json_break(json, 4);
    json_close(json, ']');
}

static void write_directives(struct json *json, const struct function *kernel) {
    json_open(json, "directives", '{');
    for (uint32_t i = 0; i < kernel->directive_count; i++) {
        const struct directive *directive = &kernel->directives[i];
        if (!summary_shows_directive(kernel, directive))
            continue;
        json_open(json, text_copy(json->out->arena, directive->name) + 1, '[');
        for (uint32_t k = 0; k < directive->value_count; k++)
            json_number(json, NULL, directive->values[k]);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void write_kernel(struct json *json, const struct kernel_summary *kernel) {
    const struct symbol *symbol = function_symbol(kernel->function);
    open_symbol(json, symbol->name);
    json_string(json, "linkage", symbol_linkage_word(symbol->linkage));
    write_directives(json, kernel->function);
    json_break(json, 5);
    json_number(json, "static_shared_bytes", kernel->shared.static_bytes);
    json_texts(json, "dynamic_shared", kernel->shared.dynamic_arrays);
    write_layout(json, &kernel->layout);
    json_close(json, '}');
}

static void write_variable(struct json *json, const struct symbol *symbol) {
    const struct variable *variable = symbol->variable;
    open_symbol(json, symbol->name);
    json_string(json, "linkage", symbol_linkage_word(symbol->linkage));
    json_string(json, "space", space_name(variable->space) + 1);
    json_string(json, "type",
                summary_type(json->out->arena, variable->type, variable->vector_length));
    if (variable_is_unsized(variable))
        json_literal(json, "size", "null");
    else
        json_number(json, "size", variable->size);
    json_number(json, "alignment", variable_alignment(variable));
    json_bool(json, "initialized", !span_is_empty(variable->initializer));
    json_bool(json, "managed", variable->managed);
    json_close(json, '}');
}

static void write_extern(struct json *json, const struct extern_summary *missing) {
    open_symbol(json, missing->symbol->name);
    json_string(json, "kind", missing->kind);
    json_texts(json, "used_by", missing->users);
    json_close(json, '}');
}

void module_as_json(const struct module *module, struct builder *out) {
    const struct summary summary = summary_build(out->arena, module);
    const struct header *header = &module->header;
    text_vector targets = {0};
    for (uint32_t i = 0; i < header->target_count; i++)
        VECTOR_PUSH(out->arena, &targets, module_text(module, header->targets[i]));
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(next_line(&json), "kind", "ptx");
    json_string(next_line(&json), "version",
                header->version ? text_copy(out->arena, module_text(module, header->version_span))
                                : NULL);
    json_texts(next_line(&json), "target", targets);
    json_number(next_line(&json), "address_size", header->address_size);
    json_open(next_line(&json), "kernels", '[');
    for (uint32_t i = 0; i < summary.kernels.count; i++)
        write_kernel(&json, &summary.kernels.items[i]);
    json_close(next_line(&json), ']');
    json_open(next_line(&json), "variables", '[');
    for (uint32_t i = 0; i < summary.variables.count; i++)
        write_variable(&json, summary.variables.items[i]);
    json_close(next_line(&json), ']');
    json_open(next_line(&json), "externs", '[');
    for (uint32_t i = 0; i < summary.externs.count; i++)
        write_extern(&json, &summary.externs.items[i]);
    json_close(next_line(&json), ']');
    builder_puts(out, "\n}\n");
}

void template_as_json(const struct cubin_template *bindable, struct builder *out) {
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(next_line(&json), "kind", "template");
    json_number(next_line(&json), "format_version", TEMPLATE_FORMAT_VERSION);
    json_string(next_line(&json), "architecture", bindable->architecture);
    json_open(next_line(&json), "kernels", '[');
    for (uint32_t i = 0; i < bindable->kernel_count; i++) {
        open_symbol(&json, text_of(bindable->kernels[i].name));
        write_layout(&json, &bindable->kernels[i].layout);
        json_close(&json, '}');
    }
    json_close(next_line(&json), ']');
    json_open(next_line(&json), "late", '[');
    for (uint32_t i = 0; i < bindable->symbol_count; i++) {
        const struct template_symbol *symbol = &bindable->symbols[i];
        open_item(&json, 4, text_of(symbol->name));
        json_string(&json, "option", symbol->is_pointer ? "pointer" : "address");
        json_number(&json, "alignment", symbol->alignment);
        json_number(&json, "patches", symbol->patch_count);
        json_close(&json, '}');
    }
    json_close(next_line(&json), ']');
    builder_puts(out, "\n}\n");
}
