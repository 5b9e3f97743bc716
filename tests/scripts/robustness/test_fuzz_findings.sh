#!/bin/bash
# Each fuzz target on its seeds, and on every input that once broke it.
. tests/scripts/lib.sh

needs_build
shopt -s nullglob
for source in tests/fuzz/fuzz_*.c; do
    target=$(basename "${source#*fuzz_}" .c)
    python3 tests/fuzz/seed.py "$target" "$scratch/$target" "$PTXFIX"
    exits 0 "$BUILD/tests/fuzz/replay_$target" "$scratch/$target"/* "tests/fuzz/findings/$target"/*
done
