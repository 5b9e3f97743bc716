#!/usr/bin/env bash
# Finding and running ptxas and nvlink, with scripts in their place.
. tests/scripts/lib.sh

# fake PATH [COMMAND]: a tool whose output file holds its own path and arguments.
fake() {
    mkdir -p "$(dirname "$scratch/$1")"
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n%s\nprintf "[%%s]" "$0" "$@" >"$3"\n' "${2:-}" >"$scratch/$1"
    chmod +x "$scratch/$1"
}

export TMPDIR="$scratch/temporary files"
mkdir "$TMPDIR"
out=$scratch/out.cubin
input=tests/cases/run/buffers.ptx

# assemble STATUS [VARIABLE=VALUE...] -- [OPTION...]
assemble() {
    local status=$1 settings=()
    for ((; $# > 1; )); do
        shift
        [ "$1" = -- ] && break
        settings+=("$1")
    done
    exits "$status" env -u PTXAS -u CUDA_HOME -u CUDA_PATH PATH=/nonexistent "${settings[@]}" \
        "$PTXFIX" assemble "$input" -o "$out" "${@:2}"
    [ -z "$(ls -A "$TMPDIR")" ] || fail "temporary files were left behind"
}

# The search order.
for tool in option/ptxas variable/ptxas path/ptxas home/bin/ptxas root/bin/ptxas; do fake $tool; done
mkdir -p "$scratch/decoy/ptxas"
places=("PTXAS=$scratch/variable/ptxas" "PATH=$scratch/decoy::$scratch/path"
    "CUDA_HOME=$scratch/home" "CUDA_PATH=$scratch/root")
assemble 0 "${places[@]}" -- --ptxas "$scratch/option/ptxas"
has "$out" "/option/ptxas][-arch=sm_75]"
for winner in variable path home/bin root/bin; do
    assemble 0 "${places[@]}" --
    has "$out" "/$winner/ptxas]"
    places=("${places[@]:1}")
done
assemble 3 --
says "cannot find ptxas"
assemble 3 "PATH=$scratch/path" -- --ptxas "$scratch/absent"
says "the ptxas that --ptxas names: No such file"
assemble 3 "PATH=$scratch/path" "PTXAS=$scratch/decoy/ptxas" --
says "the ptxas that PTXAS names: Is a directory"

# No shell sees the path or the options.
fake 'a b;c/ptxas'
assemble 0 -- --ptxas "$scratch/a b;c/ptxas" -Xptxas '-x y;*' -Xptxas -O1,-v,--entry=a,b
has "$out" '[-x y;*][-O1][-v][--entry=a,b]'
assemble 2 "PATH=$scratch/path" -- -Xptxas -arch=sm_90

# A ptxas that fails leaves the old output.
echo old >"$out"
broken() {
    fake broken/ptxas "$2"
    assemble "$1" "PATH=$scratch/broken" --
    says "$3"
    has "$out" old
}
broken 3 'echo last words; kill -SEGV $$' "was ended by signal 11"
says "last words"
broken 3 'exit 7' "failed with exit status 7"
broken 3 'exit 0' "wrote no cubin"
broken 1 'echo "ptxas x, line 99999; error   : Far away"; exit 1' "buffers.ptx: error: Far away"
assemble 3 "PATH=$scratch/path" "TMPDIR=$scratch/absent" --
says "cannot make a temporary folder"

# A signal ends ptxas too, and the files go first.
fake slow/ptxas "kill -TERM \$PPID; exec $(command -v sleep) 600"
assemble 143 "PATH=$scratch/slow" --

# Architectures that this ptxas lacks.
fake picky/ptxas "case \$1 in
--help) echo \"'compute_80','sm_100','sm_110a','sm_80','sm_86'. Default: 'sm_80'\"; exit;;
-arch=sm_100 | -arch=sm_110a | -arch=sm_8[06]) ;;
*) echo \"ptxas fatal   : Value 'x' is not defined for option 'gpu-name'\"; exit 255;;
esac"
input=$scratch/target.ptx
with_target() {
    printf '.version 8.0\n.target %s\n.address_size 64\n' "$2" >"$input"
    assemble "$1" "PATH=$scratch/picky" -- "${@:3}"
}
with_target 0 sm_52
says "does not know sm_52, so sm_80 stands in"
has "$out" "[-arch=sm_80]"
with_target 0 sm_101a
has "$out" "[-arch=sm_110a]"
with_target 0 compute_86
has "$out" "[-arch=sm_86]"
with_target 0 sm_52 --arch compute_86
says "compute_86 has no machine code, so sm_86 stands in"
with_target 3 sm_120
says "this one knows: sm_100 sm_110a sm_80 sm_86"
with_target 2 sm_52 --arch sm_52
with_target 2 sm_52 --arch hopper

# The device runtime.
printf '.version 8.0\n.target sm_90\n.address_size 64\n.extern .func cudaFree();\n' >"$input"
assemble 0 "PATH=$scratch/home/bin" --
echo '.entry k() { call cudaFree; }' >>"$input"
assemble 3 "PATH=$scratch/home/bin" --
says "cannot find nvlink"
says "target.ptx:4:15: note: 'cudaFree' must be linked"
assemble 0 "PATH=$scratch/home/bin" -- -Xptxas -c
fake home/bin/nvlink
fake path/nvlink
assemble 3 "PATH=$scratch/home/bin" --
says "cannot find libcudadevrt.a"
fake home/lib64/libcudadevrt.a
assemble 0 "PATH=$scratch/path" "PTXAS=$scratch/home/bin/ptxas" --
has "$out" "/home/bin/nvlink][-arch=sm_90]"
has "$out" "/lib64/libcudadevrt.a]"
fake home/bin/nvlink "echo 'nvlink fatal   : ABI version 8 is incompatible with target ABI'; exit 1"
assemble 3 "PATH=$scratch/home/bin" --
says "must come from one toolkit"
