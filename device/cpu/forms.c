/* Matches an opcode to a row of the instruction tables. */
#include "device/cpu/forms.h"

#include <fenv.h>
#include <string.h>

static const struct semantics *const TABLES[] = {
    INTEGER_FORMS, BIT_FORMS,     FLOAT_FORMS,      COMPARE_FORMS, CONVERT_FORMS,
    ACCESS_FORMS,  CONTROL_FORMS, COLLECTIVE_FORMS, MATRIX_FORMS,
};

static const struct meaning {
    const char *words;
    enum modifier modifier;
    int value;
} MEANINGS[] = {
    {".rn", MOD_ROUND, FE_TONEAREST},
    {".rz", MOD_ROUND, FE_TOWARDZERO},
    {".rm", MOD_ROUND, FE_DOWNWARD},
    {".rp", MOD_ROUND, FE_UPWARD},
    {".rni", MOD_ROUND_INTEGER, FE_TONEAREST},
    {".rzi", MOD_ROUND_INTEGER, FE_TOWARDZERO},
    {".rmi", MOD_ROUND_INTEGER, FE_DOWNWARD},
    {".rpi", MOD_ROUND_INTEGER, FE_UPWARD},
    {".ftz", MOD_FTZ, 0},
    {".sat", MOD_SAT, 0},
    {".satfinite", MOD_SATFINITE, 0},
    {".relu", MOD_RELU, 0},
    {".NaN", MOD_NAN, 0},
    {".abs", MOD_ABS, 0},
    {".xorsign", MOD_XORSIGN, 0},
    {".cc", MOD_CC, 0},
    {".wrap", MOD_WRAP, 0},
    {".clamp", MOD_CLAMP, 0},
    {".sync", MOD_SYNC, 0},
    {".eq", MOD_COMPARE, EQUAL},
    {".ne", MOD_COMPARE, LESS | GREATER},
    {".lt.lo", MOD_COMPARE, LESS},
    {".le.ls", MOD_COMPARE, LESS | EQUAL},
    {".gt.hi", MOD_COMPARE, GREATER},
    {".ge.hs", MOD_COMPARE, GREATER | EQUAL},
    {".equ", MOD_COMPARE, UNORDERED | EQUAL},
    {".neu", MOD_COMPARE, UNORDERED | LESS | GREATER},
    {".ltu", MOD_COMPARE, UNORDERED | LESS},
    {".leu", MOD_COMPARE, UNORDERED | LESS | EQUAL},
    {".gtu", MOD_COMPARE, UNORDERED | GREATER},
    {".geu", MOD_COMPARE, UNORDERED | GREATER | EQUAL},
    {".num", MOD_COMPARE, LESS | EQUAL | GREATER},
    {".nan", MOD_COMPARE, UNORDERED},
    {".and", MOD_COMBINE, 0x8},
    {".or", MOD_COMBINE, 0xe},
    {".xor", MOD_COMBINE, 0x6},
    /* Every cluster is one block, so its shared memory is the block's. */
    {".global.local.const.param.param::entry.param::func.shared.shared::cta.shared::cluster",
     MOD_SPACE, 0},
    {".v2.v4.v8", MOD_VECTOR, 0},
    {".cta", MOD_CTA, 0},
    {".weak.volatile.relaxed.acquire.release.acq_rel.sc.mmio.cluster.gpu.gl.sys", MOD_ORDER, 0},
    {".nc.ca.cg.cs.lu.cv.wb.wt.L1.L2.L2::cache_hint.L2::64B.L2::128B.L2::256B.L1::no_allocate"
     ".L1::evict_normal.L1::evict_unchanged.L1::evict_first.L1::evict_last"
     ".L2::evict_normal.L2::evict_unchanged.L2::evict_first.L2::evict_last",
     MOD_CACHE, 0},
    {".x1.x2.x4.trans", MOD_MATRICES, 0},
    {".uni.aligned", MOD_UNIFORM, 0},
};

/* The length of the word that starts `words`, with its dot if it has one. */
static size_t word_size(const char *words) {
    return 1 + strcspn(words + 1, ".");
}

static bool has_word(const char *words, struct text word) {
    for (; *words; words += word_size(words))
        if (text_equal((struct text){words, word_size(words)}, word))
            return true;
    return false;
}

static const struct meaning *meaning_of(struct text word) {
    for (size_t i = 0; i < COUNT_OF(MEANINGS); i++)
        if (has_word(MEANINGS[i].words, word))
            return &MEANINGS[i];
    return NULL;
}

/* Some instructions share the rows of another. */
static struct text table_name(const struct opcode *opcode) {
    switch (opcode->mnemonic) {
    case OP_BARRIER:
        return text_of("bar");
    case OP_LDU:
        return text_of("ld");
    case OP_RED:
        return text_of("atom");
    default:
        return opcode->name;
    }
}

static bool has_required_words(const struct semantics *form, const struct opcode *opcode) {
    const char *words = form->spelling + word_size(form->spelling);
    for (; *words; words += word_size(words)) {
        const struct text word = {words, word_size(words)};
        uint32_t i = 0;
        while (i < opcode->modifier_count && !text_equal(opcode->modifiers[i], word))
            i++;
        if (i == opcode->modifier_count)
            return false;
    }
    return true;
}

/* The first modifier that the row does not allow, or NULL. */
static const struct text *foreign_modifier(const struct semantics *form,
                                           const struct opcode *opcode) {
    uint32_t type_count = 0;
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const struct text word = opcode->modifiers[i];
        if ((type_spelled((struct text){word.data + 1, word.size - 1}) != TYPE_NONE &&
             type_count++ < 2) ||
            has_word(form->spelling, word))
            continue;
        const struct meaning *meaning = meaning_of(word);
        if (!meaning || !(meaning->modifier & form->modifiers))
            return &opcode->modifiers[i];
    }
    return NULL;
}

static void apply_modifier(struct instruction *instruction, const struct meaning *meaning) {
    instruction->modifiers |= meaning->modifier;
    if (meaning->modifier & (MOD_ROUND | MOD_ROUND_INTEGER))
        instruction->rounding = meaning->value;
    else if (meaning->modifier == MOD_COMPARE)
        instruction->relations = (uint8_t)meaning->value;
    else if (meaning->modifier == MOD_COMBINE)
        instruction->truth_table = (uint8_t)meaning->value;
}

static uint64_t compute_halves(const struct instruction *instruction, const uint64_t *in) {
    const struct scalar half = instruction->source_type;
    uint64_t result = 0;
    for (uint32_t shift = 0; shift <= half.bits; shift += half.bits) {
        uint64_t halves[3];
        for (size_t i = 0; i < COUNT_OF(halves); i++)
            halves[i] = extended(in[i] >> shift, half.bits, half.is_signed);
        if (instruction->modifiers & MOD_COMBINE)
            halves[2] = in[2];
        result |= (instruction->compute_half(instruction, halves) & low_bits(half.bits)) << shift;
    }
    return result;
}

static void apply_form(const struct semantics *form, const struct opcode *opcode,
                       struct instruction *instruction) {
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const struct meaning *meaning = meaning_of(opcode->modifiers[i]);
        if (meaning && (meaning->modifier & form->modifiers))
            apply_modifier(instruction, meaning);
    }
    instruction->execute = form->execute ? form->execute : execute_operation;
    instruction->compute = form->compute;
    instruction->space = opcode->spaces[0];
    instruction->type = scalar_of(opcode->types[0]);
    instruction->source_type = scalar_of(opcode->types[opcode->types[1] != TYPE_NONE]);
    if (instruction->source_type.is_packed && opcode->mnemonic != OP_CVT &&
        opcode->mnemonic != OP_MOV) {
        instruction->compute_half = form->compute;
        instruction->compute = compute_halves;
    }
}

const struct semantics *form_select(struct arena *arena, const struct opcode *opcode,
                                    struct instruction *instruction) {
    const struct text name = table_name(opcode);
    const struct text *foreign = NULL;
    *instruction = (struct instruction){.rounding = FE_TONEAREST, .address_mask = UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        for (const struct semantics *form = TABLES[i]; form->spelling; form++) {
            if (!text_equal(name, (struct text){form->spelling, word_size(form->spelling)}) ||
                !(form->types >> opcode->types[0] & 1) ||
                !(form->source_types >> opcode->types[1] & 1) || !has_required_words(form, opcode))
                continue;
            foreign = foreign_modifier(form, opcode);
            if (!foreign) {
                apply_form(form, opcode, instruction);
                return form;
            }
        }
    }
    instruction->problem =
        foreign ? text_format(arena, " because of its '%.*s'", TEXT_ARGS(*foreign)) : "";
    return NULL;
}
