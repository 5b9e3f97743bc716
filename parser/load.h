/* Loads the instructions that an outline leaves out. (ir/module.h says what an outline is.) A body
 * that is already whole is never parsed again, so all of these take any function or module. */
#ifndef PARSER_LOAD_H
#define PARSER_LOAD_H

#include "parser/parser.h"

/* The function with its whole body, in `arena`. `parser` is from parser_for_bodies. To stay in the
 * cache, a thread loads one function, works on it, and then uses the same memory for the next. */
const struct function *function_load(struct parser *parser, struct arena *arena,
                                     const struct function *function);

/* A copy of the module in which every body is whole. It takes twice the size of the text. */
const struct module *module_load(const struct job *job, struct arena *arena,
                                 const struct module *module);

/* Likewise, but adds only the instructions whose opcodes `wants` accepts. It is asked once for each
 * opcode of the module, on the caller's thread. NULL accepts all. */
const struct module *module_load_some(const struct job *job, struct arena *arena,
                                      const struct module *module,
                                      bool (*wants)(void *context, const struct opcode *opcode),
                                      void *context);

/* The same choice, for function_load: a parser with the filter adds only those instructions. */
struct load_filter {
    const bool *wanted; /* by the module's opcodes; NULL for all */
    bool omits_all, omits_labels;
};

struct load_filter load_filter_new(struct arena *arena, const struct module *module,
                                   bool (*wants)(void *context, const struct opcode *opcode),
                                   void *context);
struct parser *parser_with_filter(struct arena *arena, const struct module *module,
                                  struct load_filter filter);

/* A copy of the module in which loaded[i], unless it is NULL, takes the place of function i. */
struct module *module_with_functions(struct arena *arena, const struct module *module,
                                     const struct function *const *loaded);

#endif
