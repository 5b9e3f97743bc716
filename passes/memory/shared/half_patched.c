/* Where the array is declared shared already, `mov %rd1, smem` gives its offset. Native code knows
 * that. Code in which someone changed only the declaration takes it for a global address. Native
 * code must stay as it is, so the difference has to show in what the program does. */
#include "passes/memory/shared/changes.h"

struct patch_signs {
    bool is_wrong;        /* some use is wrong on every path */
    bool may_be_wrong;    /* the offset may reach a use that wants a global or generic address */
    bool uses_offset;     /* somewhere the program does take it for an offset */
    bool mixes_offset;    /* ... along with other values */
    struct change direct; /* a use that may be wrong, and that the offset reaches unchanged */
};

static void note_use(const struct decider *decider, const struct statement *statement,
                     const struct operand *operand, enum space wanted,
                     struct patch_signs *evidence) {
    const uint64_t facts = flow_facts(decider->flow, decider->function, operand);
    const uint64_t kinds = facts & ADDRESS_KINDS;
    if (!depends_on_array(facts) || wanted > SPACE_SHARED)
        return;
    const bool is_generic = kinds == ADDRESS_GENERIC_SHARED && !decider->flow->tested_spaces;
    if (wanted == SPACE_SHARED) {
        evidence->is_wrong |= is_generic;
        evidence->uses_offset = true;
        evidence->mixes_offset |= may_be_raw(facts) && !is_always_array(facts);
        return;
    }
    evidence->is_wrong |= kinds == ADDRESS_SHARED || (is_generic && wanted == SPACE_GLOBAL);
    evidence->may_be_wrong |= may_be_raw(facts);
    if (may_be_raw(facts) && (kinds & ADDRESS_SHARED) && !(kinds & ADDRESS_MIXED) &&
        !evidence->direct.kind)
        evidence->direct =
            (struct change){CHANGE_IN_DOUBT, decider->function, statement, .operand = operand};
}

static void note_instruction(const struct decider *decider, const struct statement *statement,
                             struct patch_signs *evidence) {
    const struct opcode *opcode = statement->opcode;
    if (opcode->mnemonic == OP_CVTA && statement->operand_count == 2) {
        const enum space from = (opcode->traits & TRAIT_TO) ? SPACE_GENERIC : opcode->spaces[0];
        note_use(decider, statement, &statement->operands[1], from, evidence);
    }
    /* The brackets of an instruction that we do not know may well want an offset. */
    for (struct access access = {.statement = statement}; opcode->mnemonic != OP_UNKNOWN &&
                                                          opcode->mnemonic != OP_TCGEN05 &&
                                                          access_next(&access);) {
        const struct operand *base = access_base(&access);
        /* ptxas gives a generic access the generic address of a name. */
        if (access.space != SPACE_GENERIC ||
            flow_node(decider->flow, decider->function, base) != NO_INDEX)
            note_use(decider, statement, base, access.space, evidence);
    }
}

bool shared_is_half_patched(struct decider *decider) {
    const struct flow *flow = decider->flow;
    struct patch_signs evidence = {0};
    for (uint32_t i = 0; i < flow->member_count; i++) {
        decider->function = flow->plan->functions[flow->members[i]].function;
        const struct body *body = &decider->function->body;
        for (uint32_t j = 0; j < body->statement_count; j++)
            if (body->statements[j].kind == STATEMENT_INSTRUCTION)
                note_instruction(decider, &body->statements[j], &evidence);
    }
    if (evidence.is_wrong || (evidence.may_be_wrong && !evidence.uses_offset) ||
        (evidence.direct.kind && !evidence.mixes_offset))
        return true;
    decider->function = evidence.direct.function;
    changes_add(decider, evidence.direct);
    return false;
}
