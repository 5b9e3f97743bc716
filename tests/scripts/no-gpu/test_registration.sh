# A program that registers its kernels runs on either runtime, and what we lack fails the run.
. tests/scripts/lib.sh
needs_exec
ptx=tests/scripts/no-gpu/kernels.ptx

for major in 12 13; do
    # shellcheck disable=SC2086 # each may hold several words
    ${CC:-cc} ${CFLAGS:-} ${LDFLAGS:-} -UNDEBUG -I. -I"$BUILD/generated" -DCUDART_MAJOR=$major -pthread -o "$scratch/$major" \
        tests/scripts/no-gpu/registered.c "$BUILD/exec/libcudart.so.$major" \
        -Wl,--unresolved-symbols=ignore-in-shared-libs 2>"$scratch/said" || fail "$(cat "$scratch/said")"
done

exits 0 "$PTXFIX" exec --device cpu -- "$scratch/12" <$ptx
prints 'sm_90 with 232448 bytes; an empty block is error 9'
exits 0 "$PTXFIX" exec --device cpu -- "$scratch/13" <$ptx
prints 'sm_90 with 232448 bytes; an empty block is error 1'
exits 0 "$PTXFIX" exec --device cpu --target sm_120 -- "$scratch/13" <$ptx
prints 'sm_120 with 101376 bytes'

# The program itself exits 0.
exits 1 "$PTXFIX" exec --device cpu -- "$scratch/13" lacking <$ptx
says 'the CPU device lacks cudaMallocArray'

driver() {
    "$PTXFIX" exec --device cpu -- python3 -c "from ctypes import *; cuda = CDLL('libcuda.so.1'); $1"
}

exits 0 driver 'import os; cuda.cuInit(0); child = os.fork(); assert cuda.cuInit(0) == (0 if child else 3); assert not child or not os.wait()[1]'
exits 1 driver 'assert cuda.cuIpcGetMemHandle() == 801'
says 'the CPU device lacks cuIpcGetMemHandle'
exits 1 driver 'f = c_void_p(); cuda.cuGetProcAddress(b"cuTexObjectCreate", byref(f), 12000, 0); CFUNCTYPE(c_int)(f.value)()'
says 'the CPU device lacks cuTexObjectCreate'
exits 1 driver 'assert cuda.cuGetExportTable(None, None) == 801'
says '-cudart shared'
