#!/usr/bin/env bash
# Tensor copies with im2col and interleaved maps give what they gave on an H200, which
# im2col.txt and interleaved.txt hold.
. tests/scripts/lib.sh
needs_exec

copy=("$PTXFIX" exec --device cpu -- python3 tests/scripts/no-gpu/tensor_modes.py)
for operation in load store add odd; do
    "${copy[@]}" "$operation"
done >"$scratch/found"
"${copy[@]}" load far >>"$scratch/found"
diff tests/scripts/no-gpu/im2col.txt "$scratch/found"

for operation in load store add odd; do
    "${copy[@]}" "$operation" interleaved
done >"$scratch/found"
diff tests/scripts/no-gpu/interleaved.txt "$scratch/found"

# The GPU stopped at each of these with an illegal instruction.
for variant in before after; do
    exits 1 "${copy[@]}" load $variant
    says "the first pixel is outside the bounding box"
done
for variant in lower upper; do
    exits 1 "${copy[@]}" store $variant
    says "the bounding box of a store is larger than the tensor"
done
