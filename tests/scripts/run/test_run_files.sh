#!/usr/bin/env bash
# `run` with data in files, and with a template.
. tests/scripts/lib.sh

add=("$PTXFIX" run tests/cases/run/buffers.ptx --device "$DEVICE" --block 2 --arg u32:2)
printf '\1\0\0\0\2\0\0\0' >"$scratch/in"
printf '\5\0\0\0' >"$scratch/amount"
printf '\6\0\0\0\7\0\0\0' >"$scratch/sum"

exits 0 "${add[@]}" --arg "u32:2=@$scratch/in" --arg "bytes=@$scratch/amount" \
    --save "0=$scratch/out" --expect "0=@$scratch/sum"
cmp "$scratch/out" "$scratch/sum"
exits 0 "${add[@]}" --arg u32:2=1,2 --arg 5 --save 0=-
cmp "$scratch/stdout" "$scratch/sum"
exits 2 "${add[@]}" --arg u32:2 --arg "bytes=@$scratch/in"
says "has size 8, but the parameter has size 4"
exits 3 "${add[@]}" --arg u32:2 --arg 5 --save "0=$scratch/absent/out"

# A slip of the shell's completion must not cost the kernel.
cp tests/cases/run/buffers.ptx "$scratch/kernel.ptx"
save=(--arg u32:2 --arg 5 --save "0=$scratch/./kernel.ptx")
exits 2 "$PTXFIX" run "$scratch/kernel.ptx" --arg u32:2 "${save[@]}"
says "would overwrite"
exits 2 "${add[@]}" "${save[@]}" --against "$scratch/kernel.ptx"
cmp "$scratch/kernel.ptx" tests/cases/run/buffers.ptx

# A failed comparison still saves, so that the result can be looked at.
exits 1 "${add[@]}" --arg u32:2=1,2 --arg 5 --expect "0=@$scratch/in" --save "0=$scratch/failed"
cmp "$scratch/failed" "$scratch/sum"

needs ptxas
architecture=sm_90
if [ "$DEVICE" = gpu ]; then
    architecture=$("${add[@]}" --arg u32:2 --arg 0 | grep -o 'sm_[0-9]*')
fi
source=tests/cases/run/bind.ptx
exits 0 "$PTXFIX" assemble $source --address table=late --address total=late \
    --pointer pointer=late --arch "$architecture" -o "$scratch/template"
bound=(--bind 'table=u32:2=5,6' --bind pointer=u32:1=30 --bind total=u64:1 --arg u32:1)
exits 3 "$PTXFIX" run "$scratch/template" "${bound[@]}" --device cpu
says "the CPU device cannot run"
exits 3 "$PTXFIX" run $source --against "$scratch/template" "${bound[@]}" --device cpu
exits 2 "$PTXFIX" run "$scratch/template" "${bound[@]}" --prune
says "--prune needs PTX"
exits 1 "$PTXFIX" run "$scratch/template" "${bound[@]:2}"
says "'table'"
if [ "$DEVICE" = gpu ]; then
    exits 0 "$PTXFIX" run "$scratch/template" "${bound[@]}" --expect 0=36 --against $source
    prints "'total': agrees"
    exits 0 "$PTXFIX" run $source "${bound[@]}" --against "$scratch/template"
fi
