#!/bin/bash
# A note that would follow every error of a kind is shown once, but JSON keeps it with each.
. tests/scripts/lib.sh
printf '.version 7.0 .target sm_75\n.entry k() { .reg .b32 r;\n%s\n%s\n}\n' \
    'addd.s32 r, r, 1;' 'addd.u32 r, r, 2;' >"$scratch/slips.ptx"
exits 1 "$PTXFIX" check "$scratch/slips.ptx"
test "$(grep -c 'error:' "$scratch/stderr")" = 2
test "$(grep -c 'did you mean' "$scratch/stderr")" = 1
exits 1 "$PTXFIX" check --json "$scratch/slips.ptx"
test "$(grep -c 'did you mean' "$scratch/stdout")" = 2
