#include "base/diff.h"
#include "tests/unit/helpers.h"

#include <stdlib.h>
#include <string.h>

#define NAMES "--- f\n+++ f\n"

static const char *diff(const char *before, const char *after) {
    return diff_texts(test_arena(), "f", text_of(before), text_of(after)).data;
}

static size_t count_lines(const char *text, char mark) {
    size_t count = 0;
    for (text += strlen(NAMES); *text; text = strchr(text, '\n') + 1)
        count += *text == mark;
    return count;
}

static void copy_line(struct builder *out, const char **from) {
    size_t length = strcspn(*from, "\n") + 1;
    builder_append(out, (struct text){*from, length});
    *from += length;
}

/* Stricter than `patch`: every line must be just where the diff says. */
static const char *apply(const char *before, const char *changes) {
    struct builder out = {.arena = test_arena()};
    unsigned long line = 1;
    for (const char *at = *changes ? changes + strlen(NAMES) : ""; *at; at = strchr(at, '\n') + 1) {
        const char *text = at + 1;
        if (*at == '@') {
            for (unsigned long start = strtoul(at + 4, NULL, 10); line < start; line++)
                copy_line(&out, &before);
            continue;
        }
        if (*at != '+') {
            size_t length = strcspn(text, "\n") + 1;
            assert_int_equal(strncmp(before, text, length), 0);
            before += length;
            line++;
        }
        if (*at != '-')
            copy_line(&out, &text);
    }
    builder_puts(&out, before);
    return builder_text(&out).data;
}

static void equal_texts_give_nothing(void **state) {
    (void)state;
    assert_string_equal(diff("a\nb\n", "a\nb\n"), "");
}

static void near_changes_share_a_hunk(void **state) {
    (void)state;
    assert_string_equal(diff("a\n1\n2\n3\n4\n5\n6\nb\n", "A\n1\n2\n3\n4\n5\n6\n"),
                        NAMES "@@ -1,8 +1,7 @@\n-a\n+A\n 1\n 2\n 3\n 4\n 5\n 6\n-b\n");
    assert_string_equal(diff("a\n1\n2\n3\n4\n5\n6\n7\n", "1\n2\n3\n4\n5\n6\n7\nb\n"),
                        NAMES "@@ -1,4 +1,3 @@\n-a\n 1\n 2\n 3\n@@ -6,3 +5,4 @@\n 5\n 6\n 7\n+b\n");
}

static void ends_of_files(void **state) {
    (void)state;
    assert_string_equal(diff("", "a\n"), NAMES "@@ -0,0 +1 @@\n+a\n");
    assert_string_equal(diff("a\r\n", ""), NAMES "@@ -1 +0,0 @@\n-a\r\n");
    assert_string_equal(diff("a", "a\n"),
                        NAMES "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n");
}

static void odd_names_are_quoted(void **state) {
    (void)state;
    assert_contains(diff_texts(test_arena(), "a \"b\"\n", text_of("a\n"), text_of("b\n")).data,
                    "--- \"a \\\"b\\\"\\012\"\n");
}

static void a_long_deletion_stays_a_deletion(void **state) {
    (void)state;
    struct builder before = {.arena = test_arena()};
    struct builder after = {.arena = test_arena()};
    for (unsigned function = 0; function < 10; function++) {
        size_t start = before.size;
        builder_printf(&before, "function %u\n", function);
        for (unsigned line = 0; line < 1000; line++)
            builder_printf(&before, "%u\n", line * (function + 1) % 7);
        if (function % 3 != 1)
            builder_append(&after, (struct text){before.data + start, before.size - start});
    }
    const char *changes = diff(builder_text(&before).data, builder_text(&after).data);
    assert_int_equal(count_lines(changes, '+'), 0);
    assert_int_equal(count_lines(changes, '-'), 3 * 1001);
}

static void random_edits_apply(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 400; round++) {
        struct builder before = {.arena = test_arena()};
        struct builder after = {.arena = test_arena()};
        int kinds = 2 + rand_r(&seed) % (round % 2 ? 6 : 600);
        int odds = 2 + rand_r(&seed) % 20;
        for (int lines = rand_r(&seed) % (round % 8 < 2 ? 3000 : 40); lines > 0; lines--) {
            int line = rand_r(&seed) % kinds;
            int fate = rand_r(&seed) % odds;
            if (fate != 0)
                builder_printf(&before, "%d\n", line);
            if (fate != 1)
                builder_printf(&after, "%d\n", line);
        }
        const char *from = builder_text(&before).data;
        const char *to = builder_text(&after).data;
        assert_string_equal(apply(from, diff(from, to)), to);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_texts_give_nothing),
        cmocka_unit_test(near_changes_share_a_hunk),
        cmocka_unit_test(ends_of_files),
        cmocka_unit_test(odd_names_are_quoted),
        cmocka_unit_test(a_long_deletion_stays_a_deletion),
        cmocka_unit_test(random_edits_apply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
