#!/bin/bash
# The library from C++, and from several threads at once.
. tests/scripts/lib.sh

compiler=c++
[[ ${CC:-} != *clang* ]] || compiler=${CC/clang/clang++}
needs "$compiler"
read -ra flags <<<"${CFLAGS:-} ${LDFLAGS:-}"
"$compiler" -std=c++11 -Wall -Wextra -Werror "${flags[@]}" -Iinclude tests/template/threads.cpp \
    "$BUILD/libptxfix.a" -pthread -ldl -lm -o "$scratch/threads"
"$scratch/threads" tests/template/version1.template tests/template/version1.ptx
