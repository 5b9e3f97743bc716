/* Applies passes/memory/fallbacks.rules to the instructions that a pass has chosen. */
#include "passes/memory/accesses.h"
#include "passes/rules/rules.h"

#include <string.h>

bool fallbacks_exist_for(const struct body *body, const struct statement *statement) {
    static const char suffix[] = "_original";
    if (statement == body->statements || statement[-1].kind != STATEMENT_LABEL)
        return false;
    const struct text label = body->symbols[statement[-1].symbol].name;
    return label.size > strlen(suffix) &&
           memcmp(label.data + label.size - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static struct text key_of(const struct statement *statement) {
    return (struct text){(const char *)&statement->span, sizeof statement->span};
}

void fallbacks_add(struct arena *arena, struct table *chosen, const struct statement *statement) {
    *table_slot(arena, chosen, key_of(statement)) = 0;
}

static bool is_chosen(const void *chosen, const struct function *function,
                      const struct statement *statement) {
    (void)function;
    return table_get(chosen, key_of(statement)) != NO_INDEX;
}

void edit_fallbacks(struct job *job, const struct module *module, struct editor *editor,
                    const struct table *chosen) {
    struct rules *rules = chosen->count ? rules_new(job) : NULL;
    if (!rules || !rules_read_builtin(rules, "passes/memory/fallbacks.rules"))
        return;
    const rule_match_vector matches = rules_apply(
        rules, module, editor,
        (struct rule_request){.picks = is_chosen, .context = chosen, .is_tentative = true});
    for (uint32_t i = 0; i < matches.count; i++)
        if (matches.items[i].rule == NO_INDEX)
            report_error(job, place_in(module, matches.items[i].statement->span), "rule",
                         "this may get an address that it cannot reach, and has no fallback");
}
