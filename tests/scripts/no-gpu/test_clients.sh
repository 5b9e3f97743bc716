# Numba, cuda-python and Triton run their kernels. CLIENTS_PYTHON is a Python that has them.
. tests/scripts/lib.sh
needs_exec
python=${CLIENTS_PYTHON:-python3}
"$python" -c 'import cuda.core, numba_cuda, triton' 2>/dev/null ||
    skip "numba-cuda, cuda-core and triton are not installed"

for client in numba cuda_python triton; do
    exits 0 "$PTXFIX" exec --device cpu --races -- "$python" tests/scripts/no-gpu/clients.py $client
done
