/* Finds the row that says what an opcode computes, and reads the modifiers that rows share. */
#include "device/cpu/semantics.h"
#include "device/cpu/warp.h"

#include <fenv.h>

static const struct semantics *const TABLES[] = {
    INTEGER_SEMANTICS, BIT_SEMANTICS,        FLOAT_SEMANTICS,  COMPARE_SEMANTICS, CONVERT_SEMANTICS,
    CLUSTER_SEMANTICS, TRANSFER_SEMANTICS,   ACCESS_SEMANTICS, CONTROL_SEMANTICS, ATOMIC_SEMANTICS,
    ASYNC_SEMANTICS,   COLLECTIVE_SEMANTICS, MATRIX_SEMANTICS, MMA_SEMANTICS,     WGMMA_SEMANTICS,
    VIDEO_SEMANTICS,   MBARRIER_SEMANTICS,
};

static const struct meaning {
    const char *words;
    enum modifier modifier;
    int value;
} MEANINGS[] = {
    {"rn", MOD_ROUND, FE_TONEAREST},
    {"rz", MOD_ROUND, FE_TOWARDZERO},
    {"rm", MOD_ROUND, FE_DOWNWARD},
    {"rp", MOD_ROUND, FE_UPWARD},
    {"rni", MOD_ROUND_INTEGER, FE_TONEAREST},
    {"rzi", MOD_ROUND_INTEGER, FE_TOWARDZERO},
    {"rmi", MOD_ROUND_INTEGER, FE_DOWNWARD},
    {"rpi", MOD_ROUND_INTEGER, FE_UPWARD},
    {"ftz", MOD_FTZ, 0},
    {"sat", MOD_SAT, 0},
    {"satfinite", MOD_SATFINITE, 0},
    {"relu", MOD_RELU, 0},
    {"NaN", MOD_NAN, 0},
    {"abs", MOD_ABS, 0},
    {"xorsign", MOD_XORSIGN, 0},
    {"cc", MOD_CC, 0},
    {"wrap", MOD_WRAP, 0},
    {"sync", MOD_SYNC, 0},
    {"eq", MOD_COMPARE, EQUAL},
    {"ne", MOD_COMPARE, LESS | GREATER},
    {"lt|lo", MOD_COMPARE, LESS},
    {"le|ls", MOD_COMPARE, LESS | EQUAL},
    {"gt|hi", MOD_COMPARE, GREATER},
    {"ge|hs", MOD_COMPARE, GREATER | EQUAL},
    {"equ", MOD_COMPARE, UNORDERED | EQUAL},
    {"neu", MOD_COMPARE, UNORDERED | LESS | GREATER},
    {"ltu", MOD_COMPARE, UNORDERED | LESS},
    {"leu", MOD_COMPARE, UNORDERED | LESS | EQUAL},
    {"gtu", MOD_COMPARE, UNORDERED | GREATER},
    {"geu", MOD_COMPARE, UNORDERED | GREATER | EQUAL},
    {"num", MOD_COMPARE, LESS | EQUAL | GREATER},
    {"nan", MOD_COMPARE, UNORDERED},
    {"and", MOD_COMBINE, 0x8},
    {"or", MOD_COMBINE, 0xe},
    {"xor", MOD_COMBINE, 0x6},
    {SET_STRONG, MOD_STRONG, 0},
    {"acquire|acq_rel", MOD_ACQUIRE, 0},
    {"release|acq_rel", MOD_RELEASE, 0},
    {"cta", MOD_CTA, 0},
    {"nc", MOD_NONCOHERENT, 0},
    {"arrive", MOD_ARRIVE, 0},
    {"trans", MOD_TRANSPOSE, 0},
    {"aligned", MOD_ALIGNED, 0},
};

static void apply_modifier(struct instruction *instruction, const struct meaning *meaning) {
    instruction->modifiers |= meaning->modifier;
    if (meaning->modifier & (MOD_ROUND | MOD_ROUND_INTEGER))
        instruction->rounding = meaning->value;
    else if (meaning->modifier == MOD_COMPARE)
        instruction->relations = (uint8_t)meaning->value;
    else if (meaning->modifier == MOD_COMBINE)
        instruction->truth_table = (uint8_t)meaning->value;
}

static handler *handler_for(const struct handlers *handlers,
                            const struct instruction *instruction) {
    const struct scalar *type = &instruction->source_type;
    const bool flushes = instruction->modifiers & MOD_FTZ;
    if (!handlers->by_type[AS_U32] || (type->format && handlers->general)) {
        const bool is_simple = !type->is_packed && !(instruction->modifiers & MOD_SAT);
        handler *native = NULL;
        if (is_simple && type->format == &FORMAT_F32)
            native = handlers->by_type[flushes ? AS_F32_FTZ : AS_F32];
        else if (type->format == &FORMAT_F64 && !flushes)
            native = handlers->by_type[AS_F64];
        return native ? native : handlers->general;
    }
    if (handlers->general && (type->is_packed || (instruction->modifiers & (MOD_SAT | MOD_RELU))))
        return handlers->general;
    return handlers
        ->by_type[(type->bits << type->is_packed > 32 ? AS_U64 : AS_U32) + type->is_signed];
}

/* What an instruction means where it names no ordering or no scope. */
static uint32_t default_ordering(const struct opcode *opcode) {
    const bool has_ordering = opcode_has_any(opcode, SET_SCOPED);
    switch (opcode->mnemonic) {
    case OP_ATOM:
    case OP_RED:
        return has_ordering ? 0 : MOD_STRONG | MOD_PLAIN_ATOMIC;
    case OP_MBARRIER:
        return opcode_has(opcode, ".init") || has_ordering ? 0
                                                           : MOD_STRONG | MOD_ACQUIRE | MOD_RELEASE;
    case OP_FENCE:
    case OP_MEMBAR:
        return has_ordering ? 0 : MOD_ACQUIRE | MOD_RELEASE;
    case OP_CP:
        return opcode_has_any(opcode, "reduce|mbarrier") ? MOD_STRONG : 0;
    default:
        return 0;
    }
}

static void apply_row(const struct semantics *row, const struct opcode *opcode,
                      struct instruction *instruction) {
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        for (size_t j = 0; j < COUNT_OF(MEANINGS); j++)
            if (modifier_is_in(opcode->modifiers[i], MEANINGS[j].words))
                apply_modifier(instruction, &MEANINGS[j]);
    instruction->modifiers |= default_ordering(opcode);
    instruction->execute = row->execute    ? row->execute
                           : row->handlers ? execute_handler
                                           : execute_operation;
    instruction->compute = row->compute;
    instruction->space = opcode->spaces[0];
    instruction->size = type_size(opcode->types[0]) * opcode->vector_length;
    instruction->type = scalar_of(opcode->types[0]);
    instruction->source_type = scalar_of(opcode->types[opcode->types[1] != TYPE_NONE]);
    instruction->handlers = row->handlers;
    if (row->handlers)
        instruction->handle = handler_for(row->handlers, instruction);
}

static bool has_mnemonic(const struct semantics *row, const struct opcode *opcode) {
    for (struct text rest = text_of(row->mnemonics); rest.size;)
        if (text_equal(text_split(&rest, '|'), opcode->name))
            return true;
    return false;
}

static const struct semantics *semantics_find(struct arena *arena, const struct opcode *opcode,
                                              struct instruction *instruction) {
    const char *problem = "";
    *instruction = (struct instruction){.rounding = FE_TONEAREST};
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        for (const struct semantics *row = TABLES[i]; row->mnemonics; row++) {
            uint32_t stray = NO_INDEX;
            if (has_mnemonic(row, opcode) && opcode_fits(opcode, row->modifiers, &stray)) {
                apply_row(row, opcode, instruction);
                return row;
            }
            if (stray != NO_INDEX)
                problem = text_format(arena, " because of its '%.*s'",
                                      TEXT_ARGS(opcode->modifiers[stray]));
        }
    }
    instruction->problem = problem;
    return NULL;
}

const struct handler_set HANDLER_SET = {semantics_find, steps_choose, warps_run, execute_handler};
