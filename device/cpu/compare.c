/* Comparison and selection. */
#include "device/cpu/machine.h"
#include "device/cpu/numbers.h"
#include "device/cpu/semantics.h"

/* Bit 0 of the outcome says whether the comparison holds, and the other bits mean nothing. */
static ALWAYS_INLINE uint32_t holds(uint32_t relations, bool less, bool equal, bool greater) {
    return less      ? relations / LESS
           : equal   ? relations / EQUAL
           : greater ? relations / GREATER
                     : relations / UNORDERED;
}

#define HOLDS(a, b) holds(instruction->relations, (a) < (b), (a) == (b), (a) >= (b))

LANEWISE(compare_u32, uint32_t, WORD, PUT_WORD, HOLDS(A, B))
LANEWISE(compare_s32, int32_t, WORD, PUT_WORD, HOLDS(A, B))
LANEWISE(compare_u64, uint64_t, LONG, PUT_WORD, HOLDS(A, B))
LANEWISE(compare_s64, int64_t, LONG, PUT_WORD, HOLDS(A, B))
LANEWISE(compare_f32, float, F32, PUT_WORD, HOLDS(A, B))
LANEWISE(compare_ftz, float, F32_FTZ, PUT_WORD, HOLDS(A, B))
LANEWISE(compare_f64, double, F64, PUT_WORD, HOLDS(A, B))

/* The outcome for the upper halves of a packed type goes to `high`. */
static HANDLER(compare_halves) {
    double first[2][WARP_SIZE], second[2][WARP_SIZE];
    for (uint32_t element = 0; element <= instruction->source_type.is_packed; element++) {
        numbers_read(instruction, &instruction->source_type, a, element, first[element]);
        numbers_read(instruction, &instruction->source_type, b, element, second[element]);
    }
    for (uint32_t element = 0; element <= instruction->source_type.is_packed; element++) {
        uint32_t *words = element ? result->high : result->low;
        FOR_ALL_LANES(lane) {
            words[lane] = HOLDS(first[element][lane], second[element][lane]);
        }
    }
}

static const struct handlers compare = {
    {compare_u32, compare_s32, compare_u64, compare_s64, compare_f32, compare_ftz, compare_f64},
    .general = compare_halves};

/* For set, and for a setp with two results or a third source. First each half of `out` gets 0 or 1:
 * the outcome, and then the opposite outcome or that of the upper halves. */
static void execute_compare(struct warp *warp, const struct instruction *instruction,
                            uint32_t lanes) {
    const uint32_t table = instruction->modifiers & MOD_COMBINE ? instruction->truth_table : 0xc;
    const bool is_packed = instruction->source_type.is_packed;
    struct sources in;
    struct row out;
    sources_read(warp, instruction, lanes, &in);
    instruction->handle(&out, in.rows[0], in.rows[1], in.rows[2], lanes, instruction);
    const struct row *other = in.rows[2];
    INDEPENDENT FOR_ALL_LANES(lane) {
        const uint32_t second = is_packed ? out.high[lane] : ~WORD(&out);
        const uint32_t choices = WORD(other) & 1 ? table >> 1 : table;
        out.high[lane] = (second & 1 ? choices >> 2 : choices) & 1;
        out.low[lane] = (WORD(&out) & 1 ? choices >> 2 : choices) & 1;
    }
    if (statement_is(instruction->statement, OP_SET)) {
        const struct float_format *format = instruction->type.format;
        const uint32_t truth = format ? (uint32_t)float_bits(format, 1) : UINT32_MAX;
        const uint32_t upper = is_packed ? truth << 16 : 0;
        const uint32_t lower = upper ? truth & UINT16_MAX : truth;
        FOR_ALL_LANES(lane) {
            out.low[lane] = (-out.low[lane] & lower) | (-out.high[lane] & upper);
        }
    }
    results_write_words(warp, instruction, lanes, &out);
}

/* A comparison of words is one of these three, or its opposite, and then needs a single test. */
#define OR_OPPOSITE(test) (-(uint32_t)(test) ^ instruction->constant)
WORDS(equal, OR_OPPOSITE(A == B))
SIGNED_WORDS(less, PUT_WORD, OR_OPPOSITE(A < B))
SIGNED_WORDS(greater, PUT_WORD, OR_OPPOSITE(A > B))

static PREPARER(prepare_set_predicate) {
    static const struct handlers *const TESTS[] = {
        [LESS] = &less, [EQUAL] = &equal, [GREATER] = &greater};
    if (instruction->result_count > 1 || (instruction->modifiers & MOD_COMBINE))
        instruction->execute = execute_compare;
    const uint32_t all = LESS | EQUAL | GREATER, relations = instruction->relations & all;
    if (instruction->type.format || instruction->type.bits > 32 || relations % all == 0)
        return;
    instruction->constant = __builtin_popcount(relations) == 2;
    instruction->handle = TESTS[instruction->constant ? all ^ relations : relations]
                              ->by_type[instruction->type.is_signed];
}

BITWISE(choose, WORD(c) & 1 ? A : B)

GENERAL(by_sign) {
    const bool is_float = instruction->source_type.format;
    const float least = instruction->modifiers & MOD_FTZ ? -FLT_MIN : -FLT_TRUE_MIN;
    struct row is_first;
    FOR_ALL_LANES(lane) {
        is_first.low[lane] = is_float ? F32(c) > least : (int32_t)WORD(c) >= 0;
    }
    choose_u64(result, a, b, &is_first, lanes, instruction);
}

#define COMPARED SET_BITS "|" SET_INT "|" FLOATS "|" HALVES
#define COMPARISON SET_UNSIGNED_TEST "|" SET_FLOAT_TEST " [" SET_LOGIC "] [ftz] "

const struct semantics COMPARE_SEMANTICS[] = {
    {"setp", COMPARISON COMPARED, .handlers = &compare, .prepare = prepare_set_predicate},
    {"set", COMPARISON COMPARED " " COMPARED, .handlers = &compare, .execute = execute_compare},
    {"selp", "pred|" COMPARED, .handlers = &choose},
    {"slct", "[ftz] " COMPARED " s32|f32", .handlers = &by_sign},
    {0},
};
