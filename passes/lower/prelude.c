/* What the built-in rules take from C: the layout of a tensor map, and the messages with which
 * lowered code stops, since PTX has no strings. */
#include "isa/tensor_map.h"
#include "passes/lower/lower.h"

#include <inttypes.h>

static const struct {
    const char *name, *text;
} messages[] = {
    {"ptxfix_name", "ptxfix --lower"},
    {"ptxfix_foreign_map", "this tensor map was not made by lowered code; if the host made it, run "
                           "the program with 'ptxfix exec --lower'"},
    {"ptxfix_misaligned_box", "a tensor copy must start at a multiple of 16 bytes in its row"},
    {"ptxfix_short_launch", "launch this kernel with the dynamic shared memory that ptxfix named"},
};

static void write_map_macros(struct builder *out) {
    builder_printf(out, ".macro map_tag(?to) { mov.b64 ?to, %#" PRIx64 "; }\n", TENSOR_MAP_TAG);
    builder_puts(out, ".macro map_field(?op, ?value, ?map, ?field, ?index) {\n");
    for (const struct tensor_map_field *field = TENSOR_MAP_FIELDS; field->name; field++)
        builder_printf(out,
                       ".if ?field == .%s { .let ?at = %zu + %zu * ?index; .let ?size = %zu;\n"
                       "    .if ?op == .ld { ld.u?size ?value, [?map+?at]; }\n"
                       "    .else .if ?op == .hoisted { cvt.u?(?size == 64 ? 64 : 32).u64 ?value, "
                       "%%lowered_map?(?map + ?at); }\n"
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

bool lower_read_rules(struct job *job, struct rules *rules) {
    struct builder out = {.arena = job->arena};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        builder_printf(&out, ".global .u8 %s[] = {", messages[i].name);
        for (const char *letter = messages[i].text; *letter; letter++)
            builder_printf(&out, "%d, ", *letter);
        builder_puts(&out, "0};\n");
    }
    write_map_macros(&out);
    const struct text text = text_of(text_copy(job->arena, builder_text(&out)));
    return rules_read(rules, source_new(job->arena, "the prelude of --lower", text)) &&
           rules_read_builtin(rules, "passes/lower/rules/*.rules");
}
