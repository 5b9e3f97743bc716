#!/bin/bash
# The examples in docs/library.md compile as they stand, and do what the page says.
. tests/scripts/lib.sh

sed -n '/^```c$/,/^```$/{/^```/!p}' docs/library.md >"$scratch/manual.c"
cat >>"$scratch/manual.c" <<'END'
#include <string.h>

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".extern .global .align 4 .b8 table[];\n"
                          ".visible .entry k() { st.global.u32 [table], 1; ret; }\n";

int main(int argc, char **argv) {
    (void)argv;
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_module *module = NULL, *bindable = NULL;
    ptxfix_buffer text = {0}, cubin = {0};
    int failed = ptxfix_open(ptx, sizeof ptx, "kernel.ptx", NULL, &module, report) ||
                 with_address(module, 0x7f0012340000, &text, report) ||
                 !strstr(text.data, "0x7f0012340000");
    ptxfix_buffer_free(&text);
    failed = failed || with_address(module, 2, &text, report) != PTXFIX_REFUSED;
    if (!failed && argc > 1) {
        failed = make_template(module, &bindable, report) ||
                 rebind(bindable, 0x7f0012340000, &cubin, report) || memcmp(cubin.data, "\177ELF", 4);
    }
    show(report);
    ptxfix_buffer_free(&cubin);
    ptxfix_close(bindable);
    ptxfix_close(module);
    ptxfix_report_free(report);
    return failed;
}
END

# With the flags that the library was built with.
cc() {
    local flags
    read -ra flags <<<"${CFLAGS:-} ${LDFLAGS:-}"
    command "${CC:-cc}" "${flags[@]}" "$@"
}
export -f cc

python3 tests/scripts/manual/test_readme.py . docs/library.md
cc -std=c11 -Wall -Wextra -Werror -Iinclude "$scratch/manual.c" \
    "$BUILD/libptxfix.a" -pthread -ldl -lm -o "$scratch/manual"
exits 0 "$scratch/manual"
says "kernel.ptx:4: 0x2 is misaligned"
needs "${PTXAS:-ptxas}"
exits 0 "$scratch/manual" with-ptxas
