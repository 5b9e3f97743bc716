/* Illegal instructions that passes/rules/spellings.rules can repair. */
#ifndef PASSES_RULES_SPELLINGS_H
#define PASSES_RULES_SPELLINGS_H

#include "passes/rules/rules.h"

/* Every illegal instruction, in order; its rule is NO_INDEX if there is none. With an editor, also
 * repairs those that have one. */
rule_match_vector misspellings(struct job *job, const struct module *module, struct editor *editor);

#endif
