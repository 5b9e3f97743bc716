#include "base/options/options.h"
#include "tests/unit/helpers.h"

#include "commands/run/fill.h"
#include "commands/run/plan.h"
#include "isa/element.h"

#include <math.h>

static void scalars_parse_to_their_bits(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint64_t bits;
        enum type type;
    } rows[] = {
        {"255", 0xff, TYPE_U8},
        {"-128", 0x80, TYPE_S8},
        {"0xFF", 0xff, TYPE_S8},
        {"+010", 10, TYPE_U16},
        {"-0x10", 0xfffffff0, TYPE_S32},
        {"18446744073709551615", UINT64_MAX, TYPE_U64},
        {"-9223372036854775808", UINT64_C(1) << 63, TYPE_S64},
        {"-1", 0xffff, TYPE_B16},
        {"2", 2, TYPE_B32},
        {"2.0", 0x40000000, TYPE_B32},
        {"2", 0x40000000, TYPE_F32},
        {"0f7FC00001", 0x7fc00001, TYPE_F32},
        {"0x1p-149", 1, TYPE_F32},
        {"-0", 0x80000000, TYPE_F32},
        {"-inf", 0xff800000, TYPE_F32},
        {"0d3FF0000000000001", 0x3ff0000000000001, TYPE_F64},
        {"0.1", 0x3fb999999999999a, TYPE_F64},
        {"5e-324", 1, TYPE_F64},
        {"65504", 0x7bff, TYPE_F16},
        {"2049", 0x6800, TYPE_F16},
        {"2051", 0x6802, TYPE_F16},
        {"6e-8", 1, TYPE_F16},
        {"nan", 0x7e00, TYPE_F16},
        {"1.999", 0x4000, TYPE_BF16},
        {"448", 0x7e, TYPE_E4M3},
        {"-inf", 0xfc, TYPE_E5M2},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        uint64_t bits = 0;
        assert_int_equal(element_parse(rows[i].type, text_of(rows[i].text), &bits), ELEMENT_OK);
        assert_int_equal(bits, rows[i].bits);
    }
}

static void bad_scalars_are_told_apart(void **state) {
    (void)state;
    static const struct {
        const char *text;
        enum type type;
        enum element_fault fault;
    } rows[] = {
        {"256", TYPE_U8, ELEMENT_OUT_OF_RANGE},
        {"-1", TYPE_U32, ELEMENT_OUT_OF_RANGE},
        {"128", TYPE_S8, ELEMENT_OUT_OF_RANGE},
        {"-129", TYPE_B8, ELEMENT_OUT_OF_RANGE},
        {"4294967296", TYPE_B32, ELEMENT_OUT_OF_RANGE},
        {"18446744073709551616", TYPE_U64, ELEMENT_OUT_OF_RANGE},
        {"65520", TYPE_F16, ELEMENT_OUT_OF_RANGE},
        {"480", TYPE_E4M3, ELEMENT_OUT_OF_RANGE},
        {"inf", TYPE_E4M3, ELEMENT_OUT_OF_RANGE},
        {"1e999", TYPE_F64, ELEMENT_OUT_OF_RANGE},
        {"", TYPE_U32, ELEMENT_MALFORMED},
        {"0x", TYPE_U32, ELEMENT_MALFORMED},
        {"--1", TYPE_S32, ELEMENT_MALFORMED},
        {"1.0", TYPE_S32, ELEMENT_MALFORMED},
        {"1.5x", TYPE_F32, ELEMENT_MALFORMED},
        {"0f3F80", TYPE_F32, ELEMENT_MALFORMED},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        uint64_t bits = 0;
        assert_int_equal(element_parse(rows[i].type, text_of(rows[i].text), &bits), rows[i].fault);
    }
}

static void printed_values_parse_back(void **state) {
    (void)state;
    static const enum type types[] = {TYPE_S8,  TYPE_S64, TYPE_B32,  TYPE_F16, TYPE_BF16,
                                      TYPE_F32, TYPE_F64, TYPE_E4M3, TYPE_E5M2};
    struct builder text = {.arena = test_arena()};
    for (size_t t = 0; t < COUNT_OF(types); t++)
        for (uint64_t i = 0; i <= UINT16_MAX; i++) {
            /* An odd factor reaches every 16-bit value. */
            const uint64_t pattern = i * UINT64_C(0x9e3779b97f4a7c15);
            const uint64_t bits = element_load(types[t], &pattern, 0);
            uint64_t parsed = 0;
            text.size = 0;
            element_print(&text, types[t], bits);
            assert_int_equal(element_parse(types[t], builder_text(&text), &parsed), ELEMENT_OK);
            assert_true(element_agrees(types[t], parsed, bits, NULL));
        }
}

static bool floats_agree(const char *found, const char *wanted, const struct tolerance *tolerance) {
    uint64_t bits[2];
    assert_int_equal(element_parse(TYPE_F32, text_of(found), &bits[0]), ELEMENT_OK);
    assert_int_equal(element_parse(TYPE_F32, text_of(wanted), &bits[1]), ELEMENT_OK);
    return element_agrees(TYPE_F32, bits[0], bits[1], tolerance);
}

static void tolerance_is_absolute_then_relative(void **state) {
    (void)state;
    const struct tolerance none = {0};
    const struct tolerance some = {.relative = 0.01, .floor = 1};
    assert_true(floats_agree("0.009", "0", &some));
    assert_false(floats_agree("0.011", "0", &some));
    assert_true(floats_agree("1009", "1000", &some));
    assert_false(floats_agree("1011", "1000", &some));
    assert_false(floats_agree("-0", "0", NULL));
    assert_true(floats_agree("-0", "0", &none));
    assert_true(floats_agree("nan", "0fFFFFFFFF", NULL));
    assert_false(floats_agree("1", "inf", &some));
    assert_false(floats_agree("-inf", "inf", &some));
}

struct reading {
    struct text bytes[2]; /* of the first two arguments */
};

static void read_arguments(struct job *job, void *context) {
    struct reading *reading = context;
    struct plan plan;
    const bool is_valid = plan_read(job, 8, &plan);
    for (uint32_t i = 0; is_valid && i < plan.argument_count; i++) {
        const struct argument *given = &plan.inputs.items[i].given;
        const struct text bytes =
            given->kind == ARGUMENT_BUFFER ? fill_buffer(job->arena, given, i) : given->bytes;
        reading->bytes[i] = (struct text){text_copy(test_arena(), bytes), bytes.size};
    }
}

static struct reading read_options(const char *options) {
    struct reading reading = {0};
    assert_int_equal(
        job_run(options_settings(test_options(options)), NULL, read_arguments, &reading),
        PTXFIX_OK);
    return reading;
}

#define assert_bytes(options, literal)                                                             \
    assert_true(                                                                                   \
        text_equal(read_options(options).bytes[0], (struct text){literal, sizeof(literal) - 1}))

static void aggregates_are_laid_out_as_in_c(void **state) {
    (void)state;
    assert_bytes("arg={u8=1,u32=2,u16=3}", "\1\0\0\0\2\0\0\0\3\0");
    assert_bytes("arg={u8=1,{u8=2,u16=3,u8=4},u8=5}", "\1\0\2\0\3\0\4\0\5");
    assert_bytes("arg={{{s8=-1}}}", "\xff");
    assert_bytes("arg={u8=1,u8:3=1,2,3,u8=2}", "\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\2");
    assert_bytes("arg=&{u16=1,u8=2}", "\1\0\2\0");
}

static void buffers_are_filled(void **state) {
    (void)state;
    assert_bytes("arg=u16:2", "\0\0\0\0");
    assert_bytes("arg=u8:3=iota", "\0\1\2");
    assert_bytes("arg=bf16:2=iota", "\0\0\x80\x3f");
    assert_bytes("arg=u8:3=7", "\7\7\7");
    assert_bytes("arg=u8:3=7,6", "\7\6\0");
    /* SplitMix64's first output for the seed 0. */
    assert_bytes("arg=u64:1=random", "\xaf\xcd\x1d\x7b\x39\xa8\x20\xe2");
    const struct reading two = read_options("arg=f16:1000=random arg=f16:1000=random");
    assert_false(text_equal(two.bytes[0], two.bytes[1]));
    for (size_t i = 0; i < 1000; i++)
        assert_true(element_load(TYPE_F16, two.bytes[0].data, i) < 0x3c00);
}

static void fills_have_their_distributions(void **state) {
    (void)state;
    enum { COUNT = 40000 };
    const struct reading two = read_options("arg=f32:40000=normal arg=s8:40000=randint(-2,2)");
    double sum = 0, squares = 0, beyond_two = 0, counts[256] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        const double value = element_real(TYPE_F32, element_load(TYPE_F32, two.bytes[0].data, i));
        sum += value;
        squares += value * value;
        beyond_two += fabs(value) > 2;
        counts[(uint8_t)(two.bytes[1].data[i] + 2)]++;
    }
    assert_true(fabs(sum / COUNT) < 0.02 && fabs(squares / COUNT - 1) < 0.03);
    assert_true(fabs(beyond_two / COUNT - 0.0455) < 0.005);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_true(i < 4 ? fabs(counts[i] / COUNT - 0.25) < 0.01 : counts[i] == 0);
}

static void bad_arguments_are_wrong_usage(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"arg={}", "expected TYPE=VALUE"},
        {"arg={u8=1", "expected ',' or '}' at the end"},
        {"arg={u8=1}x", "expected the end before 'x'"},
        {"arg={u8=1,}", "expected TYPE=VALUE"},
        {"arg={{u8=1}", "expected ',' or '}'"},
        {"arg={{{{{{{{{{{{{{{{{{", "nest at most 16 deep"},
        {"arg={int=1}", "'int' is not a type"},
        {"arg=:4", "'' is not a type"},
        {"arg=u32:", "the count ''"},
        {"arg=u32:0", "the count '0'"},
        {"arg=u64:0x2000000000000000", "from 1 to 536870912"},
        {"arg=u32:2=1,2,3", "3 values do not fit a buffer of 2"},
        {"arg=u32:2=1,,3", "'' is not a value of type u32"},
        {"arg=u32:2=normal", "for integers use randint"},
        {"arg=u8:2=randint(3,3)", "from LO to below HI"},
        {"arg=u8:2=randint(3)", "from LO to below HI"},
        {"arg=u8:2=randint(0,257)", "'256' is out of range for u8"},
        {"arg=&u32:4", "'u32:4' is not a buffer"},
        {"arg={&u32:4}", "expected '{'"},
        {"arg={u8=1,{u8:0}}", "argument 0.1.0: the count '0'"},
        {"arg=shared:0", "the count '0'"},
        {"arg=u32:2=iotas", "iota, random"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct reading reading = {0};
        ptxfix_report *report = ptxfix_report_new();
        assert_int_equal(
            job_run(options_settings(test_options(rows[i][0])), report, read_arguments, &reading),
            PTXFIX_USAGE);
        assert_contains(test_diagnostics(report), rows[i][1]);
        ptxfix_report_free(report);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_parse_to_their_bits),
        cmocka_unit_test(bad_scalars_are_told_apart),
        cmocka_unit_test(printed_values_parse_back),
        cmocka_unit_test(tolerance_is_absolute_then_relative),
        cmocka_unit_test(aggregates_are_laid_out_as_in_c),
        cmocka_unit_test(buffers_are_filled),
        cmocka_unit_test(fills_have_their_distributions),
        cmocka_unit_test(bad_arguments_are_wrong_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
