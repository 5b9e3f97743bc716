/* The kernels of races.py: one for each common way to use memory, and to order its accesses. None
 * has a race. A block has 256 threads, `in` holds random words, and `out` and `flags` start as
 * zeros. clang compiles this with no CUDA headers, so it declares what it needs. */
#include <__clang_cuda_builtin_vars.h>
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __syncthreads() asm volatile("bar.sync 0;" ::: "memory")
#define __threadfence() __nvvm_membar_gl()
#define __syncwarp() asm volatile("bar.warp.sync -1;" ::: "memory")
#define __shfl_down(value, distance) __nvvm_shfl_sync_down_i32(~0U, value, distance, 31)
#define atomicAdd(at, value) __nvvm_atom_add_gen_i((int *)(at), value)
#define atomicCAS(at, old, value) __nvvm_atom_cas_gen_i((int *)(at), old, value)
#define atomicExch(at, value) __nvvm_atom_xchg_gen_i((int *)(at), value)

typedef unsigned word;
#define KERNEL(name)                                                                               \
    extern "C" __attribute__((global)) void name(const word *in, word *out, word *flags)
#define THREAD threadIdx.x
#define INDEX (blockIdx.x * 256 + threadIdx.x)
#define COUNT (gridDim.x * 256)

static __device__ word shared_address(const void *pointer) {
    return (word)(unsigned long)(const __attribute__((address_space(3))) void *)pointer;
}

/* ---- Plain loads and stores ---- */

KERNEL(in_place) {
    out[INDEX] += 2 * in[INDEX];
}

KERNEL(scatter) {
    out[INDEX * 2654435761U & (COUNT - 1)] = in[INDEX];
}

KERNEL(bytes) {
    for (word i = INDEX; i < 4 * COUNT; i += COUNT)
        ((char *)out)[i] = ((const char *)in)[i] + 1;
}

KERNEL(pixels) {
    for (int channel = 0; channel < 3; channel++)
        ((char *)out)[3 * INDEX + channel] = in[INDEX] >> 8 * channel;
}

KERNEL(rows) {
    word sum = 0;
    for (word i = 64 * INDEX; i < 64 * INDEX + 64; i++)
        out[i] = sum += in[i];
}

KERNEL(rows_in_place) {
    word *row = out + 64 * INDEX;
    for (word pass = 0; pass < 2; pass++)
#pragma unroll 4
        for (word i = 0; i < 64; i++)
            row[i] = 3 * row[i] + pass + i;
}

/* Many threads store the same value to each word. */
KERNEL(marks) {
    out[in[INDEX] % 65536] = 1;
}

/* ---- Barriers and warps ---- */

KERNEL(stencil) {
    __shared__ word tile[2][258];
    tile[0][THREAD + 1] = in[INDEX + 1];
    if (THREAD < 2)
        tile[0][257 * THREAD] = tile[1][257 * THREAD] = in[INDEX + 256 * THREAD];
    for (int step = 0; step < 8; step++) {
        __syncthreads();
        const word *from = tile[step % 2] + THREAD;
        tile[~step & 1][THREAD + 1] = from[0] + 2 * from[1] + from[2];
    }
    out[INDEX] = tile[0][THREAD + 1];
}

KERNEL(transpose) {
    __shared__ word tile[32][33];
    const word x = THREAD % 32, left = blockIdx.x % 32 * 32, top = blockIdx.x / 32 * 32;
    for (word y = THREAD / 32; y < 32; y += 8)
        tile[y][x] = in[(top + y) * 1024 + left + x];
    __syncthreads();
    for (word y = THREAD / 32; y < 32; y += 8)
        out[(left + y) * gridDim.x + top + x] = tile[x][y];
}

KERNEL(bitonic) {
    __shared__ word keys[512];
    for (word i = THREAD; i < 512; i += 256)
        keys[i] = in[512 * blockIdx.x + i];
    for (word size = 2; size <= 512; size *= 2) {
        for (word stride = size / 2; stride > 0; stride /= 2) {
            __syncthreads();
            const word low = 2 * THREAD - (THREAD & (stride - 1));
            const word a = keys[low], b = keys[low + stride];
            if ((a > b) == !(low & size)) {
                keys[low] = b;
                keys[low + stride] = a;
            }
        }
    }
    __syncthreads();
    for (word i = THREAD; i < 512; i += 256)
        out[512 * blockIdx.x + i] = keys[i];
}

KERNEL(shuffles) {
    word sum = in[INDEX];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down(sum, distance);
    if (THREAD % 32 == 0)
        out[INDEX / 32] = sum;
}

KERNEL(warp_scan) {
    __shared__ word sums[256];
    word sum = in[INDEX];
    for (word distance = 1; distance < 32; distance *= 2) {
        sums[THREAD] = sum;
        __syncwarp();
        if (THREAD % 32 >= distance)
            sum += sums[THREAD - distance];
        __syncwarp();
    }
    out[INDEX] = sum;
}

/* ---- Atomics, fences and flags ---- */

KERNEL(histogram) {
    __shared__ word bins[256];
    bins[THREAD] = 0;
    __syncthreads();
    for (word i = INDEX; i < 16 * COUNT; i += COUNT)
        atomicAdd(&bins[in[i] % 256], 1);
    __syncthreads();
    atomicAdd(&out[THREAD], bins[THREAD]);
}

KERNEL(compact) {
    if (in[INDEX] & 1)
        out[atomicAdd(flags, 1)] = in[INDEX];
}

static __device__ void add_under_lock(word *lock, word *sum, word value) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    *sum += value;
    __threadfence();
    atomicExch(lock, 0);
}

KERNEL(warp_lock) {
    if (THREAD % 32 == 0)
        add_under_lock(flags, out, in[INDEX]);
}

KERNEL(bucket_locks) {
    const word bucket = in[INDEX] % 1024;
    add_under_lock(flags + bucket, out + bucket, INDEX);
}

/* Every thread publishes a word, and the one that comes last reads some of them. */
KERNEL(fences) {
    out[INDEX] = in[INDEX];
    __threadfence();
    if (atomicAdd(flags, 1) != COUNT - 1)
        return;
    __threadfence();
    for (word i = 0; i < COUNT; i += 1024)
        flags[1] += out[i];
}

static __device__ word block_sum(word value) {
    __shared__ word parts[8];
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down(value, distance);
    if (THREAD % 32 == 0)
        parts[THREAD / 32] = value;
    __syncthreads();
    for (int i = 1; i < 8 && THREAD == 0; i++)
        value += parts[i];
    __syncthreads();
    return value;
}

KERNEL(last_block) {
    __shared__ bool is_last;
    word sum = block_sum(in[INDEX]);
    if (THREAD == 0) {
        out[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicAdd(flags, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last)
        return;
    sum = 0;
    for (word i = THREAD; i < gridDim.x; i += 256)
        sum += out[i];
    sum = block_sum(sum);
    if (THREAD == 0)
        flags[1] = sum;
}

/* A scan in one pass: each block waits for the total of those before it. */
KERNEL(look_back) {
    __shared__ word before;
    const word sum = block_sum(in[INDEX]);
    word *totals = flags + gridDim.x;
    if (THREAD == 0) {
        while (blockIdx.x > 0 && !((volatile word *)flags)[blockIdx.x - 1]) {
        }
        __threadfence();
        before = blockIdx.x > 0 ? totals[blockIdx.x - 1] : 0;
        totals[blockIdx.x] = before + sum;
        __threadfence();
        ((volatile word *)flags)[blockIdx.x] = 1;
    }
    __syncthreads();
    out[INDEX] = before + in[INDEX];
}

/* The barrier is that of cooperative groups: block 0 adds enough to flip the top bit. */
KERNEL(grid_barrier) {
    for (word step = 0; step < 16; step++) {
        const word *from = out + step % 2 * COUNT;
        out[(~step & 1) * COUNT + INDEX] = from[INDEX] + from[(INDEX + 257) % COUNT] + in[INDEX];
        __syncthreads();
        if (THREAD == 0) {
            __threadfence();
            const word old = atomicAdd(flags, blockIdx.x ? 1 : 0x80000000 - (gridDim.x - 1));
            while (!((old ^ *(volatile word *)flags) & 0x80000000)) {
            }
            __threadfence();
        }
        __syncthreads();
    }
}

/* ---- Asynchronous copies and tensor cores ---- */

/* Two stages, each with an mbarrier that tracks its copies. */
KERNEL(pipeline) {
    __shared__ __attribute__((aligned(16))) word stages[2][1024];
    __shared__ unsigned long full[2];
    if (THREAD < 2)
        asm volatile("mbarrier.init.shared.b64 [%0], 256;" ::"r"(shared_address(&full[THREAD])));
    __syncthreads();
    word sum = 0;
    for (word step = 0; step <= 8; step++) {
        if (step < 8) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;\n"
                         "cp.async.mbarrier.arrive.noinc.shared.b64 [%2];" ::"r"(
                             shared_address(&stages[step % 2][4 * THREAD])),
                         "l"(in + 4 * (step * COUNT + INDEX)), "r"(shared_address(&full[step % 2]))
                         : "memory");
        }
        for (word is_full = step == 0; !is_full;) {
            asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;\n"
                         "selp.u32 %0, 1, 0, p; }"
                         : "=r"(is_full)
                         : "r"(shared_address(&full[~step & 1])), "r"((step - 1) / 2 % 2)
                         : "memory");
        }
        for (word i = THREAD; i < 1024 && step > 0; i += 256)
            sum += stages[~step & 1][i];
        __syncthreads();
    }
    out[INDEX] = sum;
}

KERNEL(tensor_cores) {
    __shared__ __attribute__((aligned(16))) word tile[1024];
    word a[4], c[4] = {};
    for (word step = 0; step < 8; step++) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;\n"
                     "cp.async.wait_all;" ::"r"(shared_address(&tile[4 * THREAD])),
                     "l"(in + 4 * (step * COUNT + INDEX))
                     : "memory");
        __syncthreads();
        for (word part = 0; part < 2; part++) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                         : "r"(shared_address(&tile[4 * ((THREAD + 32 * part) % 256)]))
                         : "memory");
            asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3},\n"
                         "{%4, %5, %6, %7}, {%4, %6}, {%0, %1, %2, %3};"
                         : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));
        }
        __syncthreads();
    }
    for (word i = 0; i < 4; i++)
        out[4 * INDEX + i] = c[i];
}
