#!/bin/bash
# A large file that ends at a page's end is read whole, and can be rewritten in place.
. tests/scripts/lib.sh

large=$scratch/large.ptx
{
    cat examples/make/reverse.ptx
    printf '// '
} >"$large"
head -c $((8 * 1024 * 1024 - $(wc -c <"$large"))) /dev/zero | tr '\0' x >>"$large"

exits 0 "$PTXFIX" rewrite "$large"
cmp "$large" "$scratch/stdout"
exits 0 "$PTXFIX" rewrite --shared tile - <"$large"
cp "$scratch/stdout" "$scratch/expected"
exits 0 "$PTXFIX" rewrite --shared tile -i "$large"
cmp "$large" "$scratch/expected"
has "$large" st.shared.u32
