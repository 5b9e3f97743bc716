#!/bin/bash
# The man page renders without a warning, and with no Markdown left in it.
. tests/scripts/lib.sh
needs_build
needs groff

exits 0 groff -man -ww -Tascii -P-cbou "$BUILD/ptxfix.1"
test ! -s "$scratch/stderr" || fail "$(cat "$scratch/stderr")"
prints "--entry-calls reject|clone|launch"
lacks "$scratch/stdout" '`'
lacks "$scratch/stdout" ']('
