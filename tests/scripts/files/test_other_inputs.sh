#!/bin/bash
# No output overwrites a file that an option reads, and an empty file of options is no no-op.
. tests/scripts/lib.sh
cp examples/patches/scale.ptx "$scratch/in.ptx"
cp examples/make/reverse.ptx "$scratch/other.ptx"
cd "$scratch"
echo 'div.rn => div.approx' >fast.rules
echo '--rules fast.rules' >options
echo 'tile=0x1000' >addresses
ln -s fast.rules link
cksum in.ptx other.ptx fast.rules options addresses >sums

refused() {
    exits 2 "$PTXFIX" "$@"
    says "would overwrite"
}
refused rewrite --rules fast.rules in.ptx -o ./fast.rules
refused rewrite --rules fast.rules in.ptx -o link
# shellcheck disable=SC2094
refused rewrite --rules - in.ptx -o fast.rules <fast.rules
refused rewrite @options in.ptx -o options
refused assemble @options in.ptx -o fast.rules
refused rewrite --link other.ptx in.ptx -o other.ptx
refused rewrite --link other.ptx -i in.ptx other.ptx
refused rewrite --addresses addresses other.ptx -o addresses
refused run in.ptx --arg f32:4 --expect 0=@addresses --save 0=addresses
[ "$(grep -c "would overwrite" "$scratch/stderr")" = 1 ] || fail "it is said twice"
cksum in.ptx other.ptx fast.rules options addresses | cmp - sums

for text in '' '# nothing yet\r\n\r\n' '\xef\xbb\xbf'; do
    printf '%b' "$text" >empty
    exits 2 "$PTXFIX" rewrite @empty in.ptx
    says "'@empty' holds no arguments"
    exits 2 "$PTXFIX" rewrite --addresses empty in.ptx
    says "there is no NAME=0xADDRESS"
done
exits 1 "$PTXFIX" rewrite --if-present --rules empty in.ptx
says "there is no rule"
