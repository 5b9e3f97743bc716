#!/bin/bash
# The public header stands alone, in old and new C and C++.
. tests/scripts/lib.sh
needs c++

strict=(-Iinclude -Wall -Wextra -Wpedantic -Werror -fsyntax-only)
for standard in c99 c11 c2x; do
    echo '#include <ptxfix.h>' | cc -x c -std=$standard "${strict[@]}" -
done
for standard in c++11 c++20; do
    echo '#include <ptxfix.h>' | c++ -x c++ -std=$standard "${strict[@]}" -
done
