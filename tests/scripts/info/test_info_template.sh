#!/usr/bin/env bash
# info on a template: its kernels, and what bind must be given.
. tests/scripts/lib.sh
needs "${PTXAS:-ptxas}"

cat >"$scratch/late.ptx" <<'PTX'
.version 7.8
.target sm_90
.address_size 64
.extern .global .align 8 .b8 table[];
.visible .entry k(.param .u8 tag, .param .u64 value)
{
    .reg .b64 %rd;
    ld.param.u64 %rd, [value];
    st.global.u64 [table], %rd;
    ret;
}
PTX
exits 0 "$PTXFIX" assemble --address table=late "$scratch/late.ptx" -o "$scratch/template"

exits 0 "$PTXFIX" info "$scratch/template"
prints "template for sm_90"
prints "8       8      8  u64         value"
grep -qE -- '--address +8 +[1-9][0-9]* +table' "$scratch/stdout" || fail "table is not left to bind"

exits 0 "$PTXFIX" info --json "$scratch/template"
python3 -m json.tool "$scratch/stdout" >/dev/null
prints '"name": "value", "type": "u64", "aggregate": false, "offset": 8'
prints '"name": "table", "option": "address", "alignment": 8'
