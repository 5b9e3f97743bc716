// For tests/scripts/checks/test_races.sh: each racy_ kernel must draw a warning, and no fine_ kernel may.
#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define atomicAdd __nvvm_atom_add_gen_i
#define atomicCAS __nvvm_atom_cas_gen_i
#endif
#define KERNEL extern "C" __global__ void
#define CALLED __device__ __attribute__((noinline))

struct Counter {
    int limit, count;
};

CALLED int get(const int *p) {
    return *p;
}
CALLED void set(int *p, int value) {
    *p = value;
}
CALLED void bump(int &counter) {
    counter++;
}
CALLED unsigned global_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}
CALLED void fetch_index(int *index) {
    *index = threadIdx.x;
}
CALLED void bump_field(Counter *counter) {
    counter->count += counter->limit;
}

KERNEL racy_increment(int *p) {
    *p = *p + 1;
}
KERNEL racy_element(int *p, int n) {
    p[n] = p[n] * 2;
}
KERNEL racy_last_writer(int *p) {
    *p = global_index();
}
KERNEL racy_sum(const float *in, float *sum) {
    *sum += in[threadIdx.x];
}
KERNEL racy_loop(int *p, int n) {
    for (int i = 0; i < n; i++)
        p[i] += i;
}
KERNEL racy_reference(int *p) {
    bump(*p);
}
KERNEL racy_accessors(int *p) {
    set(p, get(p) + 1);
}
KERNEL racy_field(Counter *counter, int enabled) {
    if (enabled)
        bump_field(counter);
}
KERNEL racy_after_branch(int *p, int *out) {
    if (threadIdx.x & 1)
        out[threadIdx.x] = 1;
    *p = threadIdx.x;
}
KERNEL racy_shared(int *out) {
    __shared__ int last;
    last = threadIdx.x;
    __syncthreads();
    out[global_index()] = get(&last);
}

KERNEL fine_own_element(int *p) {
    bump(p[global_index()]);
}
KERNEL fine_first_thread(int *p) {
    if (global_index() == 0)
        bump(*p);
}
KERNEL fine_early_return(int *p) {
    if (global_index() != 0)
        return;
    *p += 1;
}
KERNEL fine_same_value(int *p, int n) {
    p[0] = n;
    p[1] = p[2] + 1;
}
KERNEL fine_atomic(int *p, int *out) {
    out[atomicAdd(p, 1)] = threadIdx.x;
}
KERNEL fine_stack(int *out) {
    int total = threadIdx.x;
    bump(total);
    out[global_index()] = total;
}
KERNEL fine_index_by_pointer(int *out) {
    int index = 0;
    fetch_index(&index);
    out[index] += 1;
}
KERNEL fine_index_in_array(int *out, int n) {
    int indices[4] = {0, 0, 0, 0};
    indices[n] = threadIdx.x;
    out[indices[1]] += 1;
}
KERNEL fine_chosen_address(int *a, int *b) {
    int *p = a;
    if (threadIdx.x)
        p = b;
    *p += 1;
}
KERNEL fine_overwritten(int *p, int n) {
    int value = threadIdx.x;
    if (n)
        value = 1;
    else
        value = 2;
    *p = value;
}
KERNEL fine_block_number(int *out) {
    __shared__ int block;
    block = blockIdx.x;
    __syncthreads();
    out[global_index()] = get(&block);
}
KERNEL fine_locked(int *lock, int *p) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    *p += 1;
    atomicCAS(lock, 1, 0);
}
