/* Most commands need few of a module's instructions. A sieve picks those while each function is
 * still in the cache, and the rest never reach memory. The result is an abridged module.
 *
 * Whatever a sieve says, a body keeps its first instruction, its calls, and every statement that is
 * no instruction. Syntax errors are the same as without one. */
#ifndef PARSER_SIEVE_H
#define PARSER_SIEVE_H

#include "ir/module.h"

/* What a sieve works with on one thread. */
struct sifter {
    const struct module *module; /* only its own level is parsed yet */
    void *context;               /* the sieve's; other threads have it too */
    struct arena *arena;         /* lasts as long as the parse */
    struct arena *scratch;       /* is emptied for each function */
    void *state;                 /* NULL at first */
};

/* Has one of the two functions. All zero is no sieve. */
struct sieve {
    const char *reader; /* the pass or command that the module will be fit for */
    /* Asked once for each opcode. The names in other instructions are not even looked up, so the
     * body may lack undeclared ones. */
    bool (*wants)(struct sifter *sifter, const struct opcode *opcode);
    /* Sets `keeps`, by statement, for a function with its whole body; false keeps it all.
     * Instructions that name anything but registers stay unasked. */
    bool (*marks)(struct sifter *sifter, const struct function *function, bool *keeps);
    void *context;
};

#define NO_SIEVE ((struct sieve){0})

#endif
