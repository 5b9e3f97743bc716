/* The video instructions, whose operands select bytes and halves: vadd %r1.h1, %r2.b0, %r3, %r4.
 * GPUs no longer have them, and what ptxas puts in their place departs from the ISA's text where
 * noted. The results here are the GPU's. */
#include "device/cpu/semantics.h"

enum video_operation {
    ADD,
    SUBTRACT,
    DIFFERENCE,
    LEAST,
    GREATEST,
    AVERAGE,
    SHL,
    SHR,
    SET,
    MAD,
    NONE
};

/* Which part of a register each lane takes. For SIMD, b's parts are numbered on from a's. */
struct selection {
    uint32_t bits;
    uint8_t parts[4];
    uint32_t mask; /* the parts that are named */
    bool is_signed, is_negated;
};

struct video {
    enum video_operation operation, second; /* the second combines the result with c */
    uint32_t lanes;
    struct selection d, a, b, c;
    uint32_t plus_one, shift; /* of vmad */
};

static int64_t part_of(const struct selection *selection, uint64_t parts, uint32_t lane) {
    return (int64_t)extended(parts >> (selection->parts[lane] * selection->bits), selection->bits,
                             selection->is_signed);
}

static int64_t operate(const struct instruction *instruction, enum video_operation which, int64_t a,
                       int64_t b) {
    const int64_t distance = instruction->modifiers & MOD_WRAP ? b & 31 : b < 32 ? b : 32;
    switch (which) {
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case DIFFERENCE:
        return a < b ? b - a : a - b;
    case LEAST:
        return a < b ? a : b;
    case GREATEST:
        return a < b ? b : a;
    case AVERAGE:
        return (a + b + (a + b >= 0)) >> 1;
    case SHL:
        return (int64_t)((uint64_t)a << distance);
    case SHR:
        return a >> distance;
    default:
        return (instruction->relations & (a < b ? LESS : a == b ? EQUAL : GREATER)) != 0;
    }
}

static uint64_t merged(uint64_t into, uint32_t part, uint32_t bits, int64_t value) {
    const uint64_t field = low_bits(bits) << (part * bits);
    return (into & ~field) | ((uint64_t)value << (part * bits) & field);
}

static bool is_shift(const struct video *video) {
    return video->operation == SHL || video->operation == SHR;
}

static int64_t saturated(const struct video *video, int64_t value) {
    const struct selection *d = &video->d;
    /* Against the ISA: a shift saturates to a word, a byte or a half takes its largest value for a
     * negative one too, and an unsigned sum wraps at the top. */
    if (is_shift(video))
        return saturated_to((int64_t)extended((uint64_t)value, 34, true), 32, d->is_signed);
    if (d->bits < 32)
        return saturated_to(value < 0 ? INT64_MAX : value, d->bits, d->is_signed);
    if (!d->is_signed && video->operation <= DIFFERENCE)
        return value < 0 ? 0 : (uint32_t)value;
    return saturated_to(value, d->bits, d->is_signed);
}

static int64_t combined(const struct video *video, bool saturates, int64_t value, int64_t c) {
    if (video->second == ADD)
        return (int64_t)((uint64_t)value + (uint64_t)c);
    /* Against the ISA: a sum, and a saturated shift, are cut to a signed word first. */
    if (video->operation <= SUBTRACT || (saturates && is_shift(video)))
        value = (int32_t)value;
    const bool is_less = video->d.is_signed ? value < c : (uint64_t)value < (uint64_t)c;
    return is_less == (video->second == LEAST) ? value : c;
}

OPERATION(scalar_video) {
    const struct video *video = instruction->detail;
    int64_t value = operate(instruction, video->operation, part_of(&video->a, in[0], 0),
                            part_of(&video->b, in[1], 0));
    const bool saturates = instruction->modifiers & MOD_SAT;
    if (saturates)
        value = saturated(video, value);
    if (video->second != NONE)
        return (uint64_t)combined(video, saturates, value, part_of(&video->c, in[2], 0));
    /* Against the ISA: .h1 takes the upper half of the result. */
    if (video->d.bits == 16 && video->d.parts[0] == 1)
        value >>= 16;
    return merged(in[2], video->d.parts[0], video->d.bits, value);
}

OPERATION(simd_video) {
    const struct video *video = instruction->detail;
    const uint64_t parts = in[1] << 32 | (uint32_t)in[0];
    uint64_t result = in[2];
    for (uint32_t lane = 0; lane < video->lanes; lane++) {
        int64_t value = operate(instruction, video->operation, part_of(&video->a, parts, lane),
                                part_of(&video->b, parts, lane));
        if (instruction->modifiers & MOD_SAT)
            value = saturated_to(value, video->d.bits, video->d.is_signed);
        if (video->d.mask >> lane & 1)
            result = video->second == ADD ? result + (uint64_t)value
                                          : merged(result, lane, video->d.bits, value);
    }
    return result;
}

OPERATION(multiply_add) {
    const struct video *video = instruction->detail;
    const bool negates = video->a.is_negated != video->b.is_negated;
    const bool is_signed =
        video->a.is_signed || video->b.is_signed || negates || video->c.is_negated;
    /* Against the ISA: whole words are signed, whatever their types. */
    const int64_t product =
        (int64_t)(int32_t)part_of(&video->a, in[0], 0) * (int32_t)part_of(&video->b, in[1], 0);
    const int64_t addend = (int32_t)in[2];
    int64_t sum =
        (negates ? -product : product) + (video->c.is_negated ? -addend : addend) + video->plus_one;
    sum = is_signed ? sum >> video->shift : (int64_t)((uint64_t)sum >> video->shift);
    return (uint64_t)(instruction->modifiers & MOD_SAT ? saturated_to(sum, 32, is_signed) : sum);
}

/* ".b2", or for SIMD ".h10", highest lane first. Without one, the parts are those from `first`. */
static struct selection selection_of(const struct body *body, const struct operand *operand,
                                     uint32_t lanes, uint32_t first, enum type type) {
    struct selection selection = {32 / lanes, .mask = (uint32_t)low_bits(lanes),
                                  .is_signed = type == TYPE_S32,
                                  .is_negated = operand->flags & OPERAND_MINUS};
    for (uint32_t lane = 0; lane < lanes; lane++)
        selection.parts[lane] = (uint8_t)(first + lane);
    const struct text suffix = operand_suffix(body, operand);
    if (suffix.size < 3)
        return selection;
    selection.bits = suffix.data[1] == 'b' ? 8 : 16;
    selection.mask = 0;
    for (uint32_t lane = 0; lane < lanes && lane < suffix.size - 2; lane++) {
        selection.parts[lane] = (uint8_t)((uint32_t)(suffix.data[suffix.size - 1 - lane] - '0') %
                                          (64 / selection.bits));
        selection.mask |= 1U << selection.parts[lane];
    }
    return selection;
}

static PREPARER(prepare_video) {
    static const char *const NAMES[] = {"vadd",  "vsub", "vabsdiff", "vmin", "vmax",
                                        "vavrg", "vshl", "vshr",     "vset", "vmad"};
    const struct statement *statement = instruction->statement;
    const struct opcode *opcode = statement->opcode;
    const char last = opcode->name.data[opcode->name.size - 1];
    struct video *video = NEW(arena, struct video);
    while (!text_starts_with(opcode->name, NAMES[video->operation]))
        video->operation++;
    video->second = opcode_has(opcode, ".add")   ? ADD
                    : opcode_has(opcode, ".min") ? LEAST
                    : opcode_has(opcode, ".max") ? GREATEST
                                                 : NONE;
    video->lanes = last == '2' ? 2 : last == '4' ? 4 : 1;
    video->plus_one = opcode_has(opcode, ".po");
    video->shift = opcode_has(opcode, ".shr7") ? 7 : opcode_has(opcode, ".shr15") ? 15 : 0;
    const enum type result = opcode->types[0]; /* for vset, that of a */
    const enum type *sources = opcode->types + (video->operation != SET);
    const struct operand *operands = statement->operands;
    video->d = selection_of(body, &operands[0], video->lanes, 0, result);
    video->a = selection_of(body, &operands[1], video->lanes, 0, sources[0]);
    video->b = selection_of(body, &operands[2], video->lanes, video->lanes & ~1U, sources[1]);
    if (statement->operand_count > 3)
        video->c = selection_of(body, &operands[3], 1, 0, result);
    instruction->detail = video;
}

#define TYPES SET_INT32 " " SET_INT32 " [" SET_INT32 "] [sat] [" SET_SIGNED_TEST "] "

const struct semantics VIDEO_SEMANTICS[] = {
    {"vadd|vsub|vabsdiff|vmin|vmax|vshl|vshr|vset", TYPES "[clamp|wrap] [add|min|max]",
     scalar_video, .prepare = prepare_video, .takes_parts = true},
    {"vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2|vset2|vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4|"
     "vset4",
     TYPES "[add]", simd_video, .prepare = prepare_video, .takes_parts = true},
    {"vmad", TYPES "[po] [shr7|shr15]", multiply_add, .prepare = prepare_video,
     .takes_parts = true},
    {0},
};
