#!/usr/bin/env bash
# A block that reads what a later one has stored ahead of its turn must not loop for ever.
. tests/scripts/lib.sh

# Each block stores a huge count for the block before it, works, and loops as often as its own count
# says. On one thread that count is still 0. It ends with $1, for which later blocks must wait.
kernel() {
    cat <<END
.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 counts)
{
	.reg .pred %p;
	.reg .b32 %r, %i;
	.reg .b64 %counts, %at, %n;
	ld.param.u64 %counts, [counts];
	mov.u32 %r, %ctaid.x;
	mad.wide.u32 %at, %r, 8, %counts;
	st.global.u64 [%at+8], -1;
	setp.eq.u32 %p, %r, 0;
	selp.u32 %i, 1000000, 1000, %p;
WORK:
	sub.u32 %i, %i, 1;
	setp.ne.u32 %p, %i, 0;
	@%p bra WORK;
	ld.global.u64 %n, [%at+16];
LOOP:
	setp.ne.u64 %p, %n, 0;
	sub.u64 %n, %n, 1;
	@%p bra LOOP;
	$1
}
END
}

for ending in 'atom.global.add.u32 %r, [%counts], 1; st.global.u32 [%at+16], %r;' \
    'st.volatile.global.u32 [%counts], 64;'; do
    kernel "$ending" >"$scratch/k.ptx"
    exits 0 timeout 200 "$PTXFIX" run "$scratch/k.ptx" --device cpu -j 2 --grid 2 --block 32 \
        --timeout 400 --arg u64:4 --expect 0=64,...
done
