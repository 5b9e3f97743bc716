#!/usr/bin/env bash
# On a real GPU: a host program's context outlives ptxfix_run, and a timeout ends the command.
. tests/scripts/lib.sh
[ "$DEVICE" = gpu ] || skip "it needs a GPU"

kernels=tests/cases/run/kernels.ptx
CUDA_LAUNCH_BLOCKING=1 exits 1 timeout 20 "$PTXFIX" run $kernels --kernel spin --arg u32:1 \
    --timeout 0.3
says "timed out"

exits 0 env -u PTXAS -u CUDA_HOME -u CUDA_PATH PATH=/nonexistent \
    "$PTXFIX" run $kernels --kernel count --arg u32:2=5 --expect 0=6,41
says "the driver compiles the PTX"

driver=$(LD_DEBUG=libs "$PTXFIX" run $kernels --kernel greet 2>&1 |
    sed -n 's/.*calling init: \(.*libcuda\.so\.1\)$/\1/p')
read -ra flags <<<"${CFLAGS:-} ${LDFLAGS:-}"
"${CC:-cc}" -std=c11 -I. -I"$BUILD/generated" -Iinclude "${flags[@]}" -o "$scratch/host" tests/cuda/host.c \
    "$BUILD/libptxfix.a" "$driver" -pthread -ldl -lm
exits 0 "$scratch/host" $kernels count u32:2
prints "status 0"
exits 0 timeout 20 "$scratch/host" $kernels spin u32:1
prints "status 1"
