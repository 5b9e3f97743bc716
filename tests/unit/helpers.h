/* cmocka, and shortcuts for the unit tests. What they return lasts until the program ends. */
#ifndef TESTS_UNIT_HELPERS_H
#define TESTS_UNIT_HELPERS_H

#include "ir/module.h"
#include "ptxfix.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST_HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

struct outcome {
    ptxfix_status status;
    const char *text;        /* "" after a failure */
    const char *diagnostics; /* as the command shows them, for a file named test.ptx */
};

struct arena *test_arena(void);
/* Fails the test unless `text` parses. */
const struct module *test_parse(const char *text);

/* `options` are names and NAME=VALUE pairs with spaces between: "shared=tile prune". */
const ptxfix_options *test_options(const char *options);
struct outcome test_rewrite(const char *text, const char *options);
struct outcome test_check(const char *text, const char *options);
const char *test_diagnostics(const ptxfix_report *report);

#define assert_contains(text, part) test_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) test_contains(text, part, false, __FILE__, __LINE__)
void test_contains(const char *text, const char *part, bool wanted, const char *file, int line);

#endif
