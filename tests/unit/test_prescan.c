/* The braces that threads find in stretches of a text are those that the lexer finds. */
#include "lexer/lexer.h"
#include "parser/state.h"
#include "tests/unit/helpers.h"

#include <stdlib.h>

/* Some are long enough to cross from one stretch into the next, with braces inside. */
static void add_piece(struct builder *out, uint32_t *depth, unsigned *seed) {
    static const char *const lines[] = {
        "ret;\n", "// }\n", "/* { */", "\"}\"", "# 1 \"{\n", "@@DWARF }\n", "@p a / b;\n", "\n",
    };
    static const char *const quotes[][2] = {{"/*", "*/"}, {"\"", "\""}};
    const int choice = rand_r(seed) % 4000;
    if (choice < 2) {
        builder_puts(out, quotes[choice][0]);
        for (int i = rand_r(seed) % 4000; i > 0; i--)
            builder_puts(out, i % 3 ? "} // {\n" : "{\n");
        builder_puts(out, quotes[choice][1]);
    } else if (choice == 2) {
        builder_printf(out, "//%*s}\n", rand_r(seed) % 80000, "");
    } else if (choice < 100 || (choice < 210 && *depth)) {
        builder_puts(out, choice < 100 ? "{" : "}");
        *depth = choice < 100 ? *depth + 1 : *depth - 1;
    } else {
        builder_puts(out, lines[(size_t)choice % COUNT_OF(lines)]);
    }
}

static void compare(struct job *job, void *context) {
    (void)context;
    struct builder out = {.arena = job->arena};
    unsigned seed = 1;
    for (uint32_t depth = 0; out.size < 4 << 20;)
        add_piece(&out, &depth, &seed);
    const struct source *source = source_new(job->arena, "test", builder_text(&out));
    struct prescan *scan = prescan(job, job->arena, source);
    assert_true(scan->is_plain);

    struct lexer lexer = {.text = source->text, .limit = source->size};
    uint32_t known = 0, unknown = 0;
    struct span span;
    for (int kind; (kind = lexer_next(&lexer, &span)) != TOKEN_END;) {
        if (kind != '{')
            continue;
        const uint32_t end = prescan_block_end(scan, span.start);
        const bool is_closed = lexer_skip_block(&lexer);
        assert_true(end == NO_INDEX || (is_closed && end == lexer.cursor));
        (end == NO_INDEX ? &unknown : &known)[0]++;
    }
    assert_true(unknown > 1 && known > unknown);

    out.data[3 << 20] = '\xe9';
    assert_false(prescan(job, job->arena, source)->is_plain);
}

static void both_find_the_same_blocks(void **state) {
    (void)state;
    assert_int_equal(job_run((struct job_settings){.threads = 3}, NULL, compare, NULL), PTXFIX_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_find_the_same_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
