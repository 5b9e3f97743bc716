#!/bin/bash
# The cache is private, is keyed by all that decides a result, and survives damage and crowds.
. tests/scripts/exec/lib.sh

entries() {
    find cache/modules -type f | wc -l
}

echo 'add.f32 => sub.f32' >my.rules
gives 0 9 --rules my.rules -- "${launch[@]}" add.ptx
test "$(stat -c %a cache cache/modules/* | xargs)" = "700 600"

# A hit counts its matches as a miss does, and writes nothing.
changed=$(cksum cache/modules/*)
cp add.ptx copy.ptx
gives 0 9 --rules my.rules -- "${launch[@]}" copy.ptx --by=file
says "in 1 place"
test "$(cksum cache/modules/*)" = "$changed"

entry=$(echo cache/modules/*)
sed -i 's/sub\.f32 %v/mul.f32 %v/' "$entry"
test "$(cksum "$entry")" != "$changed"
gives 0 9 --rules my.rules -- "${launch[@]}" add.ptx
truncate -s 100 "$entry"
gives 0 9 --rules my.rules -- "${launch[@]}" add.ptx
test "$(cksum cache/modules/*)" = "$changed"

echo 'add.f32 => mul.f32' >my.rules
gives 0 10 --rules my.rules -- "${launch[@]}" add.ptx
test "$(entries)" = 2

for run in 1 2 3 4; do
    "$PTXFIX" exec --device "$DEVICE" --replace 'add.f32 => min.f32' "${launch[@]}" add.ptx \
        >"out$run" 2>/dev/null &
done
wait
test "$(cat out? | xargs) $(entries)" = "1 1 1 1 3"

# A run that was stopped with an entry's lock does not keep another from ending.
exec 9<"$entry"
flock 9
echo 'add.f32 => sub.f32' >my.rules
exits 124 timeout 20 "$PTXFIX" exec --device "$DEVICE" --rules my.rules -- \
    timeout 1 "${launch[@]}" add.ptx 9<&-
says "no module was patched"
exec 9<&-

# What was used longest ago goes first.
head -c 700K /dev/zero | tee cache/modules/old >cache/modules/recent
touch -d 2001-01-01 cache/modules/old
PTXFIX_CACHE_MIB=1 gives 0 9 "${subtract[@]}" -- "${launch[@]}" add.ptx
test ! -e cache/modules/old
test "$(entries)" = 5

# A compiler's cache is ours during the run, and goes as a whole.
TRITON_CACHE_DIR=theirs gives 0 "$(realpath cache)/compilers/triton" printenv TRITON_CACHE_DIR
head -c 2M /dev/zero >cache/compilers/large
PTXFIX_CACHE_MIB=1 gives 0 10 --replace 'add.f32 => max.f32' -- "${launch[@]}" add.ptx
test ! -e cache/compilers

# Others could put their own code in this one.
mkdir -m 777 open
PTXFIX_CACHE_DIR=open gives 0 9 "${subtract[@]}" -- "${launch[@]}" add.ptx
says "other users can write to it"
test -z "$(ls open)"
