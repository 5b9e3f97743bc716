/* The rule engine: reads rules (docs/patches.md), finds what they match, and writes the edits. */
#ifndef PASSES_RULES_RULES_H
#define PASSES_RULES_RULES_H

#include "ir/edit.h"
#include "parser/parser.h"

/* The rule files and PTX under passes/, which tools/make/embed.sh builds into the library. Each is
 * named by its path, such as "passes/link/builtins.ptx". rule_file gives NULL if there is none. */
extern const struct source rule_files[];
extern const uint32_t rule_file_count;
const struct source *rule_file(const char *path);

/* The rules, macros and definitions of any number of texts, in the order of their reading. They
 * live in the job's arena, and serve one module and what is rewritten from it. */
struct rules;

struct rules *rules_new(struct job *job);
/* Each is false after an error. The source must outlive the rules. */
bool rules_read(struct rules *rules, const struct source *source);
/* The files of rules/ whose names match, such as "passes/lower/rules/[a-z]*.rules", in the order of
 * their names. */
bool rules_read_builtin(struct rules *rules, const char *glob);
/* A pattern and its condition, as a rule that changes nothing. */
bool rules_read_pattern(struct rules *rules, const struct source *source);

/* Takes the rules that were read so far out of use. Their macros and definitions stay, and later
 * ones may have the same names. */
void rules_set_aside(struct rules *rules);
/* Puts them back, after the others. */
void rules_bring_back(struct rules *rules);
/* Forgets all that was written, for another start on the same module. */
void rules_restart(struct rules *rules);
/* Shows the text of a .note, unless it is empty or was shown before. */
void rules_show_note(struct rules *rules, struct place place, struct text note);

/* Whether some pattern spells out the opcode's name, and asks for no modifier that it lacks. */
bool rules_name_opcode(void *rules, const struct opcode *opcode);
uint32_t rules_count(const struct rules *rules);
/* Where the pattern of rule number `rule` is written. */
struct place rules_place(const struct rules *rules, uint32_t rule);

/* All zero asks for every instruction of the module. */
struct rule_request {
    /* Whether the rules should see this instruction. Called on many threads at once. */
    bool (*picks)(const void *context, const struct function *function,
                  const struct statement *statement);
    /* Likewise, whether this rule may match it. The statement is NULL at a function's entry. */
    bool (*allows)(const void *context, const struct statement *statement, uint32_t rule);
    /* What sm() gives for this opcode, which is NULL at an entry; if absent, the module's own. */
    uint32_t (*sm)(const void *context, const struct opcode *opcode);
    /* What known(.name) gives; NO_INDEX makes it absent. The statement is NULL at an entry. */
    uint32_t (*known)(const void *context, const struct function *function,
                      const struct statement *statement, struct text name);
    const void *context;
    const bool *functions; /* by index: those to work in */
    uint32_t *counts;      /* by rule: if given, matches are only counted, and not returned */
    uint32_t version;      /* what version() gives; 0 for the module's own */
    bool keeps_to_header;  /* refuse to write what the module's .version or .target lacks */
    bool is_tentative;     /* return refusals and notes, and explain nothing */
};

struct rule_match {
    const struct function *function;
    const struct statement *statement; /* NULL at the function's entry */
    uint32_t rule;       /* NO_INDEX for an instruction that `picks` chose and no rule matched */
    const char *refusal; /* these two only if the request is tentative */
    struct text note;
};

typedef VECTOR(struct rule_match) rule_match_vector;

/* The matches, in the order of the text. With an editor, also records their edits, explains them,
 * reports every refusal, and validates all that the rules write.
 *
 * From outlines, it loads the instructions that the rules may match. A request with `picks` is the
 * exception: it sees only the instructions that the module has. */
rule_match_vector rules_apply(struct rules *rules, const struct module *module,
                              struct editor *editor, struct rule_request request);

/* What threads() gives in this function, which may be NULL. */
uint32_t rules_most_threads(const struct function *function);

/* Whether the run of an .each may go on past such an instruction, which must then be loaded. */
bool rules_run_passes(const struct opcode *opcode);

/* Every illegal instruction, in order; its rule is NO_INDEX if spellings.rules has none. With an
 * editor, also repairs those that have one. */
rule_match_vector spellings_find(struct job *job, const struct module *module,
                                 struct editor *editor);

/* The instruction that comes nearest to a rule that matched nothing, and what keeps it away. */
struct near_miss {
    const struct statement *statement; /* NULL if nothing is near */
    const char *reason;
    uint32_t score; /* higher is nearer */
};
struct near_miss rules_nearest_miss(struct rules *rules, uint32_t index,
                                    const struct module *module, struct rule_request request);

/* ---- The user's own rules, which also override those of --lower ---- */

/* Those of --replace and --rules; NULL after an error. With --lower, its rules are read first and
 * set aside, so that the user's can call their macros. */
struct rules *replace_read_rules(struct job *job);
/* For the first parse: the opcodes that --replace or grep's patterns may match. It reports nothing,
 * and reads no rule file, since that may be a pipe. */
struct opcode_filter replace_filter(struct job *job);
/* Counts matches of a rule, whichever pass found them. Returns what match_count_add does. */
struct match_count *replace_count_rule(struct job *job, uint32_t rule, uint32_t count);

#endif
