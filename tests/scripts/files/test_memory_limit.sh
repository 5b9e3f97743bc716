#!/bin/bash
# A small file needs little address space, so a tight `ulimit -v` or `-d` does not refuse it.
. tests/scripts/lib.sh

! grep -q '__[at]san_init' "$PTXFIX" || skip "a sanitizer reserves terabytes of address space"

"$PTXFIX" rewrite --shared tile examples/make/reverse.ptx >"$scratch/expected"
for limit in -v -d; do
    (ulimit $limit 32000 && exits 0 "$PTXFIX" rewrite --shared tile examples/make/reverse.ptx)
    cmp "$scratch/stdout" "$scratch/expected"
done
