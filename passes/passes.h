/* What a pass is, and what every pass may need. passes.def lists them. */
#ifndef PASSES_PASSES_H
#define PASSES_PASSES_H

#include "base/options/options.h"
#include "passes/pipeline.h"

/* A pass records edits or reports errors. After an error, all edits are thrown away. */
typedef void pass_function(struct job *job, const struct module *module, struct editor *editor);

enum module_part {
    PART_TARGET = 1 << 0,       /* the words of .target */
    PART_NAMES = 1 << 1,        /* which symbols the module has, and of what kind */
    PART_DECLARATIONS = 1 << 2, /* their linkage, space, alignment and size */
    PART_INITIALIZERS = 1 << 3,
    PART_DIRECTIVES = 1 << 4, /* between a function's header and its body */
    PART_INSTRUCTIONS = 1 << 5,
    PART_KERNEL_CALLS = 1 << 6, /* changed only by a pass that may add a call to a kernel */
    /* Which symbols are exported, which of them each function names, and where declarations lie.
     * Whatever its row says, a pass changes this if it sets the editor's has_reshaped. */
    PART_USES = 1 << 7,
};

/* All that the manager knows of a pass: its row in passes.def. */
struct pass {
    const char *name; /* as --explain shows it */
    pass_function *run;
    /* Any of these options asks for the pass. A row gives them as WHEN(OPTION_A, OPTION_B). */
    const enum option_id *options;
    uint32_t option_count;
    /* In place of options, for a pass that a module with calls to kernels needs. It may get
     * outlines. */
    bool (*has_work)(struct job *job, const struct module *module);
    /* The pass works on outlines (see ir/module.h), and loads any more that it needs. Other passes
     * get whole bodies, unless they read no instruction. */
    bool takes_outlines;
    /* The manager then validates the instructions that the pass added or changed. */
    bool writes_instructions;
    /* Sets of parts; 0 means all. A pass shares a parse with those before it if it reads nothing
     * that they changed, so `--shared tile --max-registers k=32` parses once. */
    uint32_t reads, changes;
};

#define PASS(function, ...) pass_function function;
#include "passes/passes.def"
#undef PASS

/* Whether the module calls a kernel, or an option of that pass is given. */
bool entry_calls_have_work(struct job *job, const struct module *module);

/* The one canonical symbol that an option's name or glob stands for. If there is none, reports that
 * with the nearest names, unless "if-present" is set, and returns NULL. */
const struct symbol *pass_find_symbol(struct job *job, const struct module *module,
                                      enum option_id option, const char *name);

/* In a binary, a name or a glob need only be found in one module. */
void pass_count_name(struct job *job, const struct module *module, enum option_id option,
                     const char *name, bool is_found);

/* A function that only bodies declare needs a prototype in the module before it can get a body. */
void pass_declare_inner_functions(struct job *job, const struct module *module,
                                  struct editor *editor,
                                  bool (*is_wanted)(struct job *job, struct text name));
/* Removes every declaration of the canonical symbols that are marked, and their aliases. */
void symbols_remove(struct job *job, const struct module *module, struct editor *editor,
                    const bool *dropped);

/* Reports each instruction that the edits made illegal. It parses only the text around them, unless
 * that shows a fault. */
void written_validate(struct job *job, struct editor *editor);
/* Follows the syntax errors in a pass's text. */
void written_note_unparsed(struct job *job, const char *pass);
/* For a pass that works in rounds. Returns the edited text, parsed and validated, of which `editor`
 * becomes an empty editor; or NULL after an error. */
const struct module *pass_next_round(struct job *job, struct editor *editor);

/* Says which bytes were cleaned when the module was read. */
void pass_note_cleaned_bytes(struct job *job, const struct module *module);

/* Under "explain", says why an edit is made, and returns true so that notes can follow. */
bool pass_explain(struct job *job, const struct module *module, struct span span,
                  const char *format, ...) PRINTF_LIKE(4, 5);

#endif
