/* The user's own rules, which also override those of --lower. */
#ifndef PASSES_RULES_REPLACE_H
#define PASSES_RULES_REPLACE_H

#include "parser/parser.h"
#include "passes/rules/rules.h"

/* Those of --replace and --rules; NULL after an error. With --lower, its rules are read first and
 * set aside, so that the user's can call their macros. */
struct rules *replace_read_rules(struct job *job);
/* For the first parse: the opcodes that --replace or grep's patterns may match. It reports nothing,
 * and reads no rule file, since that may be a pipe. */
struct opcode_filter replace_filter(struct job *job);
/* Counts matches of a rule, whichever pass found them. Returns what match_count_add does. */
struct match_count *replace_count_rule(struct job *job, uint32_t rule, uint32_t count);

#endif
