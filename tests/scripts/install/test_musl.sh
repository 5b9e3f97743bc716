#!/bin/bash
# What calls the C library directly relies on nothing that only glibc has, such as its strerror_r.
. tests/scripts/lib.sh
needs musl-gcc
musl-gcc -std=c11 -D_GNU_SOURCE -I. -Iinclude -idirafter /usr/include -Wall -Werror -fsyntax-only base/*.c tools/cli/*.c
