/* Lowered code keeps the layout of isa/tensor_map.h in a map, and cannot read NVIDIA's. */
#include "isa/tensor_map.h"

#include "analysis/offsets.h"
#include "parser/load.h"
#include "passes/lower/lower.h"

#include <inttypes.h>

void tensor_map_write_macros(struct builder *out) {
    builder_printf(out, ".macro map_tag(?to) { mov.b64 ?to, %#" PRIx64 "; }\n", TENSOR_MAP_TAG);
    builder_puts(out, ".macro map_field(?op, ?value, ?map, ?field, ?index) {\n");
    for (const struct tensor_map_field *field = TENSOR_MAP_FIELDS; field->name; field++)
        builder_printf(out,
                       ".if ?field == .%s { .let ?at = %zu + %zu * ?index; .let ?size = %zu;\n"
                       "    .if ?op == .ld { ld.u?size ?value, [?map+?at]; }\n"
                       "    .else { %s st.u?size [?map+?at], ?value; } }\n",
                       field->name, field->offset, field->item_size, 8 * field->item_size,
                       field->is_count ? "sub.u32 ?value, ?value, 1;" : "");
    /* The logarithm of each element's size, in two bits. */
    uint32_t shifts = 0;
    for (uint32_t i = 0; i < TENSOR_ELEMENT_COUNT; i++)
        shifts |= (uint32_t)__builtin_ctz(TENSOR_ELEMENTS[i].size) << 2 * i;
    builder_printf(
        out,
        "}\n.macro element_shift(?to, ?elemtype) {\n"
        "    shl.b32 ?to, ?elemtype, 1; shr.u32 ?to, %#x, ?to; and.b32 ?to, ?to, 3;\n}\n",
        shifts);
}

/* The map of a tensor copy that is to be lowered, or NULL. */
static const struct operand *lowered_map_of(const struct statement *statement) {
    if (!statement_is(statement, OP_CP) || opcode_has(statement->opcode, ".prefetch"))
        return NULL;
    for (uint32_t i = 0; i < statement->operand_count; i++)
        if (statement->operands[i].kind == OPERAND_TUPLE)
            return operand_items(&statement->operands[i]);
    return NULL;
}

static void validate_maps_in(struct job *job, struct arena *arena, const struct function *kernel,
                             const struct aim *aim) {
    const struct values values = values_build(arena, kernel);
    const struct offsets offsets = offsets_build(arena, &values, 1);
    for (uint32_t i = 0; i < kernel->body.statement_count; i++) {
        const struct statement *statement = &kernel->body.statements[i];
        const struct operand *map = lowered_map_of(statement);
        if (!map || aim_header(aim, statement->opcode).target.sm >= FIRST_SM_WITH_CLUSTERS)
            continue;
        const struct operand *name = offsets_pointer(&offsets, map).name;
        const struct symbol *symbol = name ? operand_symbol(&kernel->body, name) : NULL;
        if (!symbol || symbol->kind != SYMBOL_VARIABLE || symbol->variable->space != SPACE_PARAM)
            continue;
        report_error(job, place_in(kernel->body.module, statement->span), "lower",
                     "this copy's tensor map comes from the host, in '%.*s', and lowered code "
                     "cannot read NVIDIA's layout",
                     TEXT_ARGS(symbol->name));
        report_note(job, NOWHERE,
                    "run the program with 'ptxfix exec --lower', which encodes its maps for "
                    "lowered code");
        return;
    }
}

void tensor_map_validate(struct job *job, const struct module *module, const struct aim *aim) {
    bool has_maps = false;
    for (uint32_t i = 0; i < module->opcodes.list.count; i++)
        has_maps |= opcode_has(module->opcodes.list.items[i], ".tensor");
    if (!has_maps || options_get(job->options, OPTION_ENCODED_TENSOR_MAPS))
        return;
    module = module_load(job, job->arena, module);
    struct arena *arena = arena_child(job->arena);
    for (uint32_t i = 0; i < module->function_count; i++) {
        arena_reset(arena);
        if (module->functions[i]->is_kernel)
            validate_maps_in(job, arena, module->functions[i], aim);
    }
    arena_free(arena);
}
