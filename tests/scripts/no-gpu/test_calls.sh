# Our driver and runtime answer some 500 calls, right and wrong ones, as NVIDIA's do on a GPU.
. tests/scripts/lib.sh
needs_exec
here=tests/scripts/no-gpu

transcript() {
    "$PTXFIX" exec --device cpu -- python3 "$here/transcript.py" "$1"
}

for name in driver graphs runtime; do
    transcript "$here/$name.calls" || fail "$name.calls has other answers"
done
CUDART=libcudart.so.12 transcript "$here/runtime-12.calls" || fail "CUDA 12 has other answers"

# The program handles each of these errors, and the run fails all the same.
exits 1 transcript "$here/faults.calls"
lacks "$scratch/stdout" 'but here'
says 'address 0x8 is a null pointer'
says 'offset 1 of device allocation 1'
says "the kernel reached 'trap'"
says "give 'ptxfix exec' the option '--target sm_100'"

# A wrong answer is noticed.
cp "$here/kernels.ptx" "$scratch"
printf '\n## wrong\ncuInit(1)\n' >"$scratch/wrong.calls"
exits 1 transcript "$scratch/wrong.calls"
prints 'but here: CUDA_ERROR_INVALID_VALUE'
