/* What the built-in rules take from C: the layout of a tensor map, and the messages with which
 * lowered code stops, since PTX has no strings. */
#include "passes/lower/lower.h"

static const struct {
    const char *name, *text;
} messages[] = {
    {"ptxfix_name", "ptxfix --lower"},
    {"ptxfix_foreign_map", "this tensor map was not made by lowered code; if the host made it, run "
                           "the program with 'ptxfix exec --lower'"},
    {"ptxfix_misaligned_box", "a tensor copy must start at a multiple of 16 bytes in its row"},
    {"ptxfix_short_launch", "launch this kernel with the dynamic shared memory that ptxfix named"},
};

bool lower_read_rules(struct job *job, struct rules *rules) {
    struct builder out = {.arena = job->arena};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        builder_printf(&out, ".global .u8 %s[] = {", messages[i].name);
        for (const char *letter = messages[i].text; *letter; letter++)
            builder_printf(&out, "%d, ", *letter);
        builder_puts(&out, "0};\n");
    }
    tensor_map_write_macros(&out);
    const struct text text = text_of(text_copy(job->arena, builder_text(&out)));
    return rules_read(rules, source_new(job->arena, "the prelude of --lower", text)) &&
           rules_read_builtin(rules, "passes/lower/rules/*.rules");
}
