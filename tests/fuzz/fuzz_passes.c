/* Every pass and check on whatever parses, with options that name the module's own symbols. */
#include "analysis/legality.h"
#include "parser/load.h"
#include "tests/fuzz/target.h"

#include <string.h>

/* In a recipe, <a|b> is one of the words, and a letter after '$' is the name of some Variable,
 * Function, Kernel or Symbol of any kind. */
static const char *const recipes[] = {
    "fix-names",
    "rename=$S=<fresh|$S|%r1|$S_param_0>",
    "strip-debug",
    "stub=<$F|$F|*>",
    "set=$V=<1|1,2|-1|0.5>",
    "entry=<$F|*>",
    "only=<$K|*>",
    "entry-calls=<clone|launch>",
    "linkage=$S=<visible|weak|internal>",
    "pointer=$V<|||+8|+16>=<0x7f0000001000|0x1000>",
    "address=$V=<0x7f0000001000|0x1000|0xfffffffffffffff0>\n<|address=$V=0x2000>",
    "<prune|keep=$S>",
    "launch-bounds=$K=<64|128,2>\n<|max-registers=$K=32>",
    "<ptx-version=6.0|ptx-version=8.8|for-cuda=11.0|target=sm_52|target=sm_90a>",
};
static const char shared_recipe[] = "<shared=$V|shared-all>";

static bool is_of_kind(const struct symbol *symbol, char kind) {
    if (symbol->kind == SYMBOL_FUNCTION)
        return kind == 'S' || kind == (symbol->function->is_kernel ? 'K' : 'F');
    return symbol->kind == SYMBOL_VARIABLE && (kind == 'S' || kind == 'V');
}

static struct text choose_name(struct session *session, const struct body *top, char kind) {
    struct text name = text_of("missing");
    for (uint32_t i = 0, seen = 0; i < top->symbol_count; i++)
        if (is_of_kind(&top->symbols[i], kind) && session_choose(session, ++seen) == 0)
            name = top->symbols[i].name;
    return name;
}

static const char *choose_word(struct session *session, const char *at) {
    const char *word = NULL;
    for (uint32_t seen = 0; *at != '>'; at++)
        if ((*at == '<' || *at == '|') && session_choose(session, ++seen) == 0)
            word = at + 1;
    return word;
}

static const char *options_from(struct session *session, const ptxfix_module *module,
                                const char *recipe) {
    struct builder out = {.arena = session->arena};
    while (*recipe) {
        if (*recipe == '<') {
            recipe = choose_word(session, recipe);
        } else if (*recipe == '|' || *recipe == '>') {
            recipe = strchr(recipe, '>') + 1;
        } else if (*recipe == '$') {
            builder_append(&out, choose_name(session, &module->ptx->top, recipe[1]));
            recipe += 2;
        } else {
            builder_repeat(&out, *recipe++, 1);
        }
    }
    return builder_text(&out).data;
}

/* What an illegal instruction does is anyone's guess, and a second run may guess otherwise. */
static bool is_legal(const struct module *module) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        for (uint32_t j = 0; j < function->body.statement_count; j++) {
            const struct statement *statement = &function->body.statements[j];
            if (statement->kind == STATEMENT_INSTRUCTION &&
                !instruction_is_legal(function, statement))
                return false;
        }
    }
    return true;
}

static void rewrite(struct session *session, const ptxfix_module *module, const char *recipe,
                    bool is_idempotent) {
    const char *options = options_from(session, module, recipe);
    const struct text output = session_call(session, ptxfix_rewrite, module, options);
    if (!output.data || text_equal(output, module->ptx->original))
        return;
    const ptxfix_module *parsed_again = session_open(session, output);
    /* A pass may remove all that there was, and a file without PTX is refused. */
    if (!parsed_again && strstr(session->latest, "there is no PTX"))
        return;
    REQUIRE(session, parsed_again);
    if (is_idempotent) {
        const struct text second = session_call(session, ptxfix_rewrite, parsed_again, options);
        REQUIRE(session, text_equal(second, output));
    }
}

static ptxfix_status check(const ptxfix_module *module, const ptxfix_options *options,
                           ptxfix_buffer *unused, ptxfix_report *report) {
    (void)unused;
    return ptxfix_check(module, options, report);
}

static struct text findings(struct session *session, const ptxfix_module *module) {
    struct builder out = {.arena = session->arena};
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_check(module, NULL, report);
    const ptxfix_diagnostic *each;
    for (size_t i = 0; (each = ptxfix_report_get(report, i)) != NULL; i++)
        if (each->code)
            builder_printf(&out, "%u %s\n", (unsigned)each->line, each->code);
    ptxfix_report_free(report);
    return builder_text(&out);
}

/* Whole bodies must give what outlines give. */
static void compare_with_whole(struct session *session, const ptxfix_module *outlined) {
    ptxfix_module *whole = arena_copy(session->arena, outlined, 1, sizeof *outlined);
    whole->ptx = module_load(&(struct job){.threads = 1}, session->arena, outlined->ptx);
    REQUIRE(session, text_equal(findings(session, outlined), findings(session, whole)));
    const char *options = options_from(
        session, whole, session_choose(session, 2) ? shared_recipe : "replace=ld.global => ld");
    REQUIRE(session, text_equal(session_call(session, ptxfix_rewrite, outlined, options),
                                session_call(session, ptxfix_rewrite, whole, options)));
}

void fuzz(struct session *session, struct text input) {
    const ptxfix_module *module = session_open(session, input);
    if (!module || !module->ptx)
        return;
    session_call(session, check, module, "races");
    compare_with_whole(session, module);
    const char *style = options_from(session, module, "entry-calls=clone\n<|json>");
    REQUIRE(session, is_printable(session_call(session, ptxfix_describe, module, style)));
    rewrite(session, module, "format", true);
    rewrite(session, module, shared_recipe,
            is_legal(module_load(&(struct job){.threads = 1}, session->arena, module->ptx)));

    struct builder mixture = {.arena = session->arena};
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        rewrite(session, module, recipes[i], false);
        if (session_choose(session, 4) == 0)
            builder_printf(&mixture, "%s\n", recipes[i]);
    }
    builder_puts(&mixture, "<|shared-all>\n<|entry-calls=clone>\n<|format>\n<|diff>\n<|explain>");
    session_call(session, ptxfix_rewrite, module,
                 options_from(session, module, builder_text(&mixture).data));
}
