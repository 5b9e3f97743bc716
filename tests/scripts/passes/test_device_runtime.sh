#!/usr/bin/env bash
# nvcc's own output for a launch inside a kernel assembles and runs, under both sets of names.
. tests/scripts/lib.sh
needs nvcc nvlink

# An older ptxas would refuse this nvcc's PTX.
PTXAS=$(dirname "$(command -v nvcc)")/ptxas
export PTXAS

nvcc -rdc=true -arch=sm_80 -ptx -o "$scratch/new.ptx" tests/cuda/launcher.cu ||
    skip "nvcc does not work here"
sed 's/__cudaCDP2/cuda/' "$scratch/new.ptx" >"$scratch/old.ptx"
if ! "$PTXFIX" assemble "$scratch/new.ptx" -o "$scratch/again.cubin" 2>"$scratch/stderr"; then
    says "libcudadevrt.a"
    skip "nvcc's toolkit has no libcudadevrt.a"
fi
for names in new old; do
    exits 0 "$PTXFIX" assemble "$scratch/$names.ptx" -o "$scratch/$names.cubin"
    # Only the library calls the driver's cnp functions.
    grep -qa 'cnp.*LaunchDeviceV2' "$scratch/$names.cubin" || fail "$names names: not linked"
    if [ "$DEVICE" = gpu ]; then
        exits 0 "$PTXFIX" run "$scratch/$names.ptx" --device gpu --kernel parent --arg u32:4 \
            --expect 0=7,8,9,10
    fi
done

cmp "$scratch/new.cubin" "$scratch/again.cubin"

sed 's/CDP2LaunchDeviceV2/CDP2Absent/' "$scratch/new.ptx" >"$scratch/absent.ptx"
exits 1 "$PTXFIX" assemble "$scratch/absent.ptx" -o "$scratch/absent.cubin"
says "Undefined reference to '__cudaCDP2Absent'"
lacks "$scratch/stderr" "ptxfix-"
