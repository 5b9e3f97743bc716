#!/bin/sh
# From kernel.zig to a verified run. Arguments, such as --device cpu, go to `ptxfix run`.
set -eu
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

${ZIG:-zig} build-obj "$here/kernel.zig" -target nvptx64-cuda -mcpu sm_75 -O ReleaseFast \
    -fno-builtin -fno-emit-bin -femit-asm="$work/kernel.ptx"
"${PTXFIX:-ptxfix}" run "$work/kernel.ptx" --repair --kernel apply --block 4 --arg f32:4=iota \
    --print 0 --expect 0=0,0.841471,0.909297,0.141120 --tolerance 1e-5 "$@"
