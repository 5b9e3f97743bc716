#!/usr/bin/env bash
# `rewrite --repair` writes nothing that ptxas refuses, even for a fault that `check` does not know.
. tests/scripts/lib.sh

cat >"$scratch/large.ptx" <<'PTX'
.version 8.1
.target sm_80
.address_size 64
.visible .entry k(.param .b8 too_large[40000])
{
	.reg .b32 %r;
	ld.param.u8 %r, [too_large];
	ret;
}
PTX
exits 0 "$PTXFIX" check "$scratch/large.ptx"
exits 0 env -i "$PTXFIX" rewrite --repair "$scratch/large.ptx"

# A ptxas that runs out of its time, which the system signals, leaves the result unconfirmed.
cat >"$scratch/ptxas" <<SCRIPT
#!/bin/bash
for _ in {1..100}; do [ "\$(ulimit -St)" = 10 ] && kill -XCPU \$\$; sleep 0.05; done
SCRIPT
chmod +x "$scratch/ptxas"
exits 0 "$PTXFIX" rewrite --repair --ptxas "$scratch/ptxas" "$scratch/large.ptx"
says 'unconfirmed: ptxas did not finish within 10 seconds'
# The limit grows quickly enough for a long kernel, which can take ptxas a second for each 10 kB.
{ cat "$scratch/large.ptx" && printf '%50000s\n' ''; } >"$scratch/long.ptx"
sed -i 's/= 10 /= 60 /' "$scratch/ptxas"
exits 0 "$PTXFIX" rewrite --repair --ptxas "$scratch/ptxas" "$scratch/long.ptx"
says 'within 60 seconds'

needs "${PTXAS:-ptxas}"
exits 1 "$PTXFIX" rewrite --repair "$scratch/large.ptx" -o "$scratch/out.ptx"
says '[ptxas]'
says '--repair has no safe repair'
[ ! -e "$scratch/out.ptx" ] || fail "it wrote a file"
