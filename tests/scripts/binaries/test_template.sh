#!/bin/bash
# Templates through the command: making, binding, refusals and, on a GPU, running.
. tests/scripts/lib.sh

stored=tests/template/version1.template
forms=tests/cases/address/forms.ptx
good=(--address "table=0x7f0012340000" --pointer "slots+8=0x7f0056780001")

exits 0 "$PTXFIX" info $stored
prints slots+8
exits 0 "$PTXFIX" bind $stored "${good[@]}" -o "$scratch/good"
[ "$(cksum <"$scratch/good")" = "2737197735 3688" ] || fail "a version 1 template binds differently"

refused() {
    local message=$1
    shift
    exits 1 "$PTXFIX" "$@" -o "$scratch/none"
    says "$message"
    [ ! -e "$scratch/none" ] || fail "it wrote a file"
}

refused "the address of 'slots+8' is missing" bind $stored --address table=0x1000
refused "no late symbol 'tabel'" bind $stored "${good[@]}" --address tabel=0x1000
says "did you mean 'table'"
refused "is null" bind $stored --address table=0 --pointer slots+8=0x1000
refused misaligned bind $stored --address table=0x1002 --pointer slots+8=0x1000
exits 2 "$PTXFIX" bind $stored "${good[@]}" --address table=0x2000 -o "$scratch/none"
exits 2 "$PTXFIX" bind $stored --address table=late --pointer slots+8=8 -o "$scratch/none"
refused "is not a template" bind "$scratch/good" "${good[@]}"
says "NAME=late"
head -c 1000 $stored >"$scratch/short"
refused truncated bind "$scratch/short" "${good[@]}"
cat $stored "$scratch/short" >"$scratch/long"
refused altered bind "$scratch/long" "${good[@]}"

needs "${PTXAS:-ptxas}"
late=(--address table=late --address other=late)
refused "still to be linked" assemble $forms "${late[@]}" -Xptxas -c
says "inline the addresses in the text"
refused "needs '.address_size 64'" assemble tests/cases/address/narrow.ptx --address table=late

# The driver supplies this function, so nothing is linked, although its name is like the runtime's.
cat >"$scratch/graph.ptx" <<'END'
.version 7.8
.target sm_75
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.extern .global .align 8 .b8 table[];
.entry k() {
    .reg .b64 handle;
    ld.global.b64 handle, [table];
    call cudaGraphSetConditional, (handle, 1);
}
END
if knows_version 8.3; then
    exits 0 "$PTXFIX" assemble "$scratch/graph.ptx" --address table=late -o "$scratch/graph"
    [ ! -s "$scratch/stderr" ] || fail "$(cat "$scratch/stderr")"
fi

# A fixed address is no longer the template's to bind; an unused late one still is.
exits 0 "$PTXFIX" assemble $forms --address table=late --address other=0x1000 -o "$scratch/mixed"
exits 0 "$PTXFIX" bind "$scratch/mixed" --address table=0x2000 -o "$scratch/cubin"
refused "no late symbol 'other'" bind "$scratch/mixed" --address table=0x2000 --address other=0x1000
for prune in "" --prune; do
    exits 0 "$PTXFIX" assemble tests/cases/address/declarations.ptx --address zeros=late $prune \
        --address twice=0x1000 -o "$scratch/unused"
    exits 0 "$PTXFIX" bind "$scratch/unused" --address zeros=0x1000 -o "$scratch/cubin"
    refused "'zeros' is missing" bind "$scratch/unused" --address first=0x1000
done

# Placeholders take no device memory, but a section that holds a real variable keeps its size.
variable_bytes() {
    exits 0 "$PTXFIX" assemble "$@" --arch sm_90 -o "$scratch/template"
    exits 0 "$PTXFIX" bind "$scratch/template" --address "${3%late}0x1000" -o "$scratch/cubin"
    readelf -SW "$scratch/cubin" 2>/dev/null | sed -n 's/.* \.nv\.global  *NOBITS  *\w* \w* \(\w*\).*/\1/p'
}

needs readelf
[ "$(variable_bytes tests/cases/address/alone.ptx --address table=late)" = 000000 ]
[ $((16#$(variable_bytes tests/cases/address/declarations.ptx --address twice=late))) -gt 8 ]

[ "$DEVICE" = gpu ] || exit 0
architecture=$("$PTXFIX" run --device gpu $forms --bind table=u32:32 --bind other=u32:4 \
    --arg u32:16 --arg 3 | grep -o 'sm_[0-9]*')
[ "${architecture#sm_}" -le 90 ] || skip "$architecture has no templates"

# run_late FILE PASS-OPTIONS...: the file's own `run` line must hold for its template too.
run_late() {
    local arguments flag
    read -ra arguments < <(sed -n 's|^// RUN: run ||p' "$1")
    for flag in -O3 -O0 -g -lineinfo; do
        exits 0 "$PTXFIX" assemble "$@" --arch "$architecture" -Xptxas $flag -o "$scratch/template"
        exits 0 "$PTXFIX" run --device gpu "$scratch/template" "${arguments[@]}"
    done
}

run_late tests/cases/address/alone.ptx --address table=late
run_late $forms "${late[@]}"
run_late tests/cases/pointer/loads.ptx --pointer single=late --pointer slots+8=late \
    --pointer slots+16=late --pointer slots+24=late
