/* --builtins: the functions of passes/link/builtins.ptx. */
#include "parser/parser.h"
#include "passes/link/library.h"
#include "passes/rules/rules.h"

#include <string.h>

/* Overloads of llvm.memcpy and its like end in their types, of which only the length's matters:
 * llvm_memcpy_p0_p0_i64 and llvm_memcpy_p0i8_p0i8_i64 are both llvm_memcpy_i64. */
static const char *builtin_for(struct arena *arena, const char *name) {
    struct builder out = {.arena = arena};
    if (strncmp(name, "llvm_", strlen("llvm_")) != 0)
        return name;
    for (struct text rest = text_of(name); rest.size;) {
        const struct text word = text_split(&rest, '_');
        if (!text_is(word, "p0") && !text_is(word, "p0i8"))
            builder_printf(&out, "%s%.*s", out.size ? "_" : "", TEXT_ARGS(word));
    }
    return builder_text(&out).data;
}

#define BUILTINS "passes/link/builtins.ptx"

/* Quicker than a parse: only in a function's header does '(' come right after a name. */
bool builtins_have(struct job *job, struct text name) {
    const char *supplier = builtin_for(job->arena, library_spelling(job->arena, name));
    const char *header = text_format(job->arena, "%s(", supplier);
    const char *text = rule_file(BUILTINS)->text;
    for (const char *at = strstr(text, header); at; at = strstr(at + 1, header))
        if (at[-1] == ' ' || at[-1] == '\n')
            return true;
    return false;
}

void pass_builtins(struct job *job, const struct module *module, struct editor *editor) {
    const need_vector needs = library_needs(job->arena, module, builtin_for);
    const struct module *builtins =
        needs.count ? parse_source(job, job->arena, rule_file(BUILTINS)) : NULL;
    if (builtins)
        library_supply(job, module, editor, builtins, needs);
}
