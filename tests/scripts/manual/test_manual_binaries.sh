#!/usr/bin/env bash
# The commands of the page on binaries print what it shows.
. tests/scripts/lib.sh

needs nvcc
PTXAS=$(dirname "$(realpath "$(command -v nvcc)")")/ptxas \
    python3 tests/scripts/manual/test_readme.py . docs/binaries.md
