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

/* A fatbin with one PTX entry for sm_90, stored as it is. */
struct test_fatbin {
    uint64_t header[2], entry[8];
    char text[256];
};

#define TEST_FATBIN                                                                                \
    {                                                                                              \
        {0x00100001ba55ed50, 64 + 256}, {0x0000004001010001, 256, 0, 0x0000005a00080000, 0, 0x11}, \
            TEST_HEADER ".entry k() { .reg .b32 r; mov.u32 r, 1; ret; }\n"                         \
    }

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
