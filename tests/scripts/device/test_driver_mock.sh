#!/usr/bin/env bash
# The GPU device, against a mock of the driver.
. tests/scripts/lib.sh
needs ptxas

read -ra flags <<<"${CFLAGS:-} ${LDFLAGS:-}"
build_mock() {
    mkdir "$scratch/$1"
    "${CC:-cc}" -std=c11 -D_GNU_SOURCE -I. -I"$BUILD/generated" -shared -fPIC "${@:2}" -Wl,-soname,libcuda.so.1 \
        -o "$scratch/$1/libcuda.so.1" tests/cuda/mock_driver.c
}
build_mock whole
build_mock partial -DWITHOUT_LAUNCH
mkdir "$scratch/broken" && touch "$scratch/broken/libcuda.so.1"
export LD_LIBRARY_PATH=$scratch/whole

kernels=tests/cases/run/kernels.ptx
add=("$PTXFIX" run tests/cases/run/buffers.ptx --arg u32:1 --arg u32:1=30 --arg 7 --expect=0=37)
no_ptxas=(env -u PTXAS -u CUDA_HOME -u CUDA_PATH PATH=/nonexistent)

# A launch, on the device that `auto` prefers.
exits 0 "${add[@]}" --grid 2,3,4 --block 5,6,7 --shared-bytes 8
prints "device: gpu (Mock 0, sm_90)"
says "mock: loading a cubin"
says "mock: launching add<<<(2,3,4), (5,6,7), 8>>>"
says "mock: context destroyed"
exits 0 "$PTXFIX" run $kernels --kernel count --arg u32:1=5 --time --expect 0=6
prints "time: 125.00 us (median)"

# A template's block comes from the .reqntid in its machine code.
cat >"$scratch/required.ptx" <<'END'
.version 7.8 .target sm_90 .address_size 64
.extern .global .u32 table[];
.entry k() .reqntid 64, 2 { st.global.u32 [table], 1; }
END
exits 0 "$PTXFIX" assemble "$scratch/required.ptx" --address table=late -o "$scratch/required"
exits 0 "$PTXFIX" run "$scratch/required" --bind table=u32:1
says "mock: launching k<<<(1,1,1), (64,2,1), 0>>>"

# The GPU's limits.
exits 0 "${add[@]}" --shared-bytes 100000
exits 2 "${add[@]}" --shared-bytes 100001
says "this GPU gives a block 100000 bytes"
exits 2 "${add[@]}" --block 513
says "--launch-bounds add=513"
MOCK_SM=70 exits 3 "${add[@]}"
says "this GPU is sm_70 and cannot run code for sm_75"
MOCK_FAULT=no-memory exits 3 "${add[@]}"
says "cannot put argument 0 (4 bytes) on the GPU: out of memory"

# Faults and endless kernels, also when the driver itself waits for them.
for fault in none blocking; do
    MOCK_FAULT=$fault exits 1 "$PTXFIX" run $kernels --kernel fault --arg 8
    says "kernel 'fault' faulted on the GPU: it went wrong (MOCK_ERROR_700) [fault]"
    says "if it uses 'room'"
    prints "device: gpu"
    MOCK_FAULT=$fault exits 1 timeout 60 "$PTXFIX" run $kernels --kernel spin --arg 8 --timeout 0.1
    says "kernel 'spin' timed out: it did not finish in 0.1 s [timeout]"
done

# No driver, or one that cannot be used.
LD_LIBRARY_PATH=$scratch/broken exits 3 "${add[@]}" --device gpu
says "cannot load the NVIDIA driver"
says "libcuda.so.1"
LD_LIBRARY_PATH=$scratch/partial exits 3 "${add[@]}" --device gpu
says "libcuda.so.1 has no cuLaunchKernel"
for fault in no-device mismatch no-context; do
    MOCK_FAULT=$fault exits 3 "${add[@]}" --device gpu
    says "--device cpu"
    MOCK_FAULT=$fault exits 0 "${add[@]}"
    prints "device: cpu"
    # Only a GPU that is there but out of reach is worth a remark.
    if [ $fault = no-device ]; then lacks "$scratch/stderr" MOCK_ERROR; else says MOCK_ERROR; fi
done

# The driver's own compiler stands in for a ptxas that is absent or too new.
exits 0 "${no_ptxas[@]}" "${add[@]}"
says "there is no ptxas, so the driver compiles the PTX"
says "mock: loading PTX"
MOCK_FAULT=bad-ptx exits 1 "${no_ptxas[@]}" "${add[@]}"
says "buffers.ptx:2:1: error: Not today [driver]"
PTXAS=$scratch/absent exits 3 "${add[@]}"
MOCK_FAULT=old exits 0 "${add[@]}"
says "the driver (CUDA 12.4) cannot load this ptxas's code for sm_90"
MOCK_FAULT=older exits 3 "${add[@]}"
says "--for-cuda 12.4"
# And for one that does not know so old a GPU.
printf '.version 6.0\n.target sm_30\n.address_size 64\n.entry k() { ret; }\n' >"$scratch/old.ptx"
MOCK_SM=30 exits 0 "$PTXFIX" run "$scratch/old.ptx" --device gpu
says "this ptxas does not know sm_30, so the driver compiles the PTX"
says "mock: loading PTX"
MOCK_SM=30 exits 3 "$PTXFIX" run "$scratch/old.ptx" --device gpu -Xptxas -O1

# A host program keeps its context.
"${CC:-cc}" -std=c11 -I. -I"$BUILD/generated" -Iinclude "${flags[@]}" -o "$scratch/host" tests/cuda/host.c \
    "$BUILD/libptxfix.a" "$scratch/whole/libcuda.so.1" -pthread -ldl -lm
exits 0 "$scratch/host" $kernels count u32:2
prints "status 0"
exits 0 "$scratch/host" $kernels spin u32:1
prints "status 1"
