#!/bin/sh
# From two crates to a verified run. Arguments, such as --device cpu, go to `ptxfix run`.
set -eu
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for crate in kernel wave; do
    rustc +nightly --target nvptx64-nvidia-cuda -C target-cpu=sm_75 -O -g --crate-type lib \
        --emit asm="$work/$crate.ptx" "$here/$crate.rs"
done
"${PTXFIX:-ptxfix}" run "$work/kernel.ptx" --link "$work/wave.ptx" --repair --block 4 \
    --arg f32:4=iota --print 0 --expect 0=0,0.678430,0.709700,0.140189 --tolerance 1e-5 "$@"
