/* The user's own rules, which also override those of --lower. */
#ifndef PASSES_RULES_REPLACE_H
#define PASSES_RULES_REPLACE_H

#include "passes/rules/rules.h"

/* Those of --replace and --rules; NULL after an error. With --lower, its rules are read first and
 * set aside, so that the user's can call their macros. */
struct rules *replace_read_rules(struct job *job);
/* For a match that another pass found. */
void replace_count_match(struct job *job, uint32_t rule);

#endif
