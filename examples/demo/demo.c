/* Plain C for the GPU. The compiler cannot say any of the three things that this program needs:
 * that `tile` is shared memory, where `weights` is, or how one kernel calls another.
 *
 * demo.ptx is the output of
 *     clang-19 --target=nvptx64 -march=sm_75 -O2 -S demo.c -o demo.ptx
 */
#define KERNEL __attribute__((nvptx_kernel, noinline))

extern unsigned tile[];
extern const unsigned weights[];

KERNEL void weigh(unsigned *values) {
    unsigned thread = __nvvm_read_ptx_sreg_tid_x();
    values[thread] *= weights[thread];
}

KERNEL void weigh_and_reverse(unsigned *values) {
    unsigned thread = __nvvm_read_ptx_sreg_tid_x();
    unsigned count = __nvvm_read_ptx_sreg_ntid_x();
    weigh(values);
    tile[thread] = values[thread];
    __syncthreads();
    values[thread] = tile[count - 1 - thread];
}
