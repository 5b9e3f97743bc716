#!/bin/bash
# Logs, hard links, Ctrl-C during a write, and an input that shrinks.
. tests/scripts/lib.sh
needs "${CC:-cc}"
"${CC:-cc}" -D_GNU_SOURCE -shared -fPIC -o "$scratch/interfere.so" tests/scripts/files/interfere.c
interfere=(env --default-signal=INT "LD_PRELOAD=$scratch/interfere.so"
    ASAN_OPTIONS=verify_asan_link_order=0)
cp examples/make/reverse.ptx "$scratch/old.ptx"
cd "$scratch"
"$PTXFIX" rewrite --format old.ptx >new.ptx

ln -s /dev/stderr link
for name in /dev/stderr /dev/fd/2 /proc/self/fd/2 link; do
    echo earlier >log
    "$PTXFIX" rewrite --format old.ptx -o $name 2>>log
    echo earlier | cat - new.ptx | cmp - log
done

cp old.ptx one.ptx
ln one.ptx other.ptx
exits 0 "$PTXFIX" rewrite --format -i one.ptx
says "'one.ptx' has other hard links"
cmp one.ptx new.ptx
cmp other.ptx old.ptx

mkdir interrupted
cp old.ptx interrupted/a.ptx
exits 130 "${interfere[@]}" INTERRUPT=1 "$PTXFIX" rewrite --format -i interrupted/a.ptx
test "$(ls -A interrupted)" = a.ptx
cmp interrupted/a.ptx new.ptx

# A small file while it is read; a mapped one before it is parsed, and while the result is written.
mkdir unwritten
for accident in read:10000 close:9000000 writev:9000000; do
    head -c "${accident#*:}" /dev/zero | tr '\0' ' ' | cat old.ptx - >input.ptx
    exits 3 "${interfere[@]}" "TRUNCATE_AT=${accident%:*}" "$PTXFIX" rewrite input.ptx -o unwritten/a
    says "the input was truncated or changed meanwhile"
    test -z "$(ls -A unwritten)"
done
