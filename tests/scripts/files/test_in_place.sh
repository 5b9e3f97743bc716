#!/bin/bash
# -i and -o: modes, links, times, failures, and a kill at any moment.
. tests/scripts/lib.sh

cp examples/make/reverse.ptx "$scratch/old.ptx"
cd "$scratch"
"$PTXFIX" rewrite --format old.ptx >new.ptx
exits 1 cmp old.ptx new.ptx

# The mode is kept, and a link is followed.
mkdir real
install -m 640 old.ptx real/a.ptx
ln -s real/a.ptx link.ptx
exits 0 "$PTXFIX" rewrite --format -i link.ptx
test -L link.ptx
test "$(stat -c %a real/a.ptx)" = 640
cmp real/a.ptx new.ptx

# An unchanged file keeps its time, but the file of -o is always fresh, as Make expects.
touch -d @1000000000 real/a.ptx
exits 0 "$PTXFIX" rewrite --format -i link.ptx
test "$(stat -c %Y real/a.ptx)" = 1000000000
exits 0 "$PTXFIX" rewrite --format old.ptx -o real/a.ptx
test "$(stat -c %Y real/a.ptx)" -gt 1000000000

# A refused file stays as it was, and does not stop the others.
cp old.ptx first.ptx
cp old.ptx last.ptx
echo '.entry k( {' >bad.ptx
exits 1 "$PTXFIX" rewrite --format -i first.ptx bad.ptx last.ptx
cmp first.ptx new.ptx
cmp last.ptx new.ptx
test "$(cat bad.ptx)" = '.entry k( {'
exits 3 "$PTXFIX" rewrite -i absent.ptx bad.ptx
exits 1 "$PTXFIX" rewrite bad.ptx -o first.ptx
cmp first.ptx new.ptx

# Nothing but PTX replaces the input.
exits 2 "$PTXFIX" assemble link.ptx -o real/a.ptx
says "overwrite the input"
exits 2 "$PTXFIX" rewrite --diff first.ptx -o ./first.ptx

{
    cat old.ptx
    seq -f '.global   .u32 variable%.0f;' 100000
} >large-old.ptx
start=$(date +%s%N)
"$PTXFIX" rewrite --format large-old.ptx -o large-new.ptx
nanoseconds=$(($(date +%s%N) - start))

# A write that fails half way leaves the old file and nothing else.
mkdir limited
cp large-old.ptx limited/a.ptx
(ulimit -f 64 && exits 3 "$PTXFIX" rewrite --format -i limited/a.ptx)
cmp limited/a.ptx large-old.ptx
test "$(ls -A limited)" = a.ptx

killed=0
for step in $(seq 30); do
    cp large-old.ptx victim.ptx
    delay=$((nanoseconds * step / 25))
    seconds=$(printf '%d.%09d' $((delay / 1000000000)) $((delay % 1000000000)))
    timeout --foreground -s KILL "$seconds" "$PTXFIX" rewrite --format -i victim.ptx ||
        killed=$((killed + 1))
    cmp -s victim.ptx large-old.ptx || cmp victim.ptx large-new.ptx
done
test "$killed" -gt 0
