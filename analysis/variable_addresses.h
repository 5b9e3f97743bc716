/* Which registers of a function hold an address inside certain module variables, and where. */
#ifndef ANALYSIS_VARIABLE_ADDRESSES_H
#define ANALYSIS_VARIABLE_ADDRESSES_H

#include "analysis/offsets.h"

enum certainty {
    POINTS_ELSEWHERE,
    POINTS_EXACTLY, /* at `offset` in `symbol`, on every path */
    POINTS_PERHAPS, /* is, or may be, made from the address of `symbol` */
    POINTS_SEVERAL, /* likewise, but also from that of some other watched variable */
};

struct variable_address {
    enum certainty certainty;
    uint32_t symbol; /* in module->top.symbols; of several, any one */
    uint64_t offset;
};

struct variable_addresses {
    struct offsets offsets;
    const uint32_t *watched;
    struct graph graph; /* starts with a node for each value */
};

/* `watched` is by module symbol, and NO_INDEX for those of no interest. Addresses are followed
 * through instructions that only compute; not through memory or calls. */
struct variable_addresses variable_addresses_build(struct arena *arena,
                                                   const struct function *function,
                                                   const uint32_t *watched);
/* Where an operand points. It may be a source register, a name, a sum, an address or an element. */
struct variable_address variable_address_of(const struct variable_addresses *addresses,
                                            const struct operand *operand);
/* Where an SSA value points. The answer is never POINTS_EXACTLY. */
struct variable_address variable_address_in(const struct variable_addresses *addresses,
                                            uint32_t value);
/* Whether an instruction's only effect is to put something computed from its operands into
 * registers. */
bool instruction_only_computes(const struct statement *instruction);

#endif
