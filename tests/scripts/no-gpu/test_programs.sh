# Programs that nvcc builds: -rdc, graphs that loop, child grids, and those that cannot run.
. tests/scripts/lib.sh
needs nvcc
needs_exec
here=tests/scripts/no-gpu

on_cpu() {
    "$PTXFIX" exec --device cpu -- "$@"
}

on_cpu nvcc -arch=sm_86 -rdc=true --default-stream per-thread $here/{program,other}.cu -o "$scratch/program"
exits 0 on_cpu "$scratch/program"
diff - "$scratch/stdout" <<'END'
host: launched
kernel: 7
sm_86, 1536 threads
END

# This one ignores every error.
echo '__global__ void k() {} int main() { k<<<1, 1>>>(); }' >"$scratch/k.cu"
nvcc -c -gencode arch=compute_80,code=sm_80 "$scratch/k.cu" -o "$scratch/k.o"
nvcc "$scratch/k.o" -o "$scratch/static"
exits 1 on_cpu "$scratch/static"
says "nvcc -cudart shared"
# CMake runs such a program to look for a GPU, and does without.
mv "$scratch/static" "$scratch/CMakeDetermineCompilerABI_CUDA.bin"
exits 0 on_cpu "$scratch/CMakeDetermineCompilerABI_CUDA.bin"
on_cpu nvcc "$scratch/k.o" -o "$scratch/shared"
exits 1 on_cpu "$scratch/shared"
says 'has only machine code'
