// The second object of program.cu.
__constant__ int offset;

__device__ int triple(int x) {
    return 3 * x;
}
