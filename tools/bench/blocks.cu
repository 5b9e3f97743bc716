// Kernels whose blocks relate to each other in different ways. blocks.py times them on the CPU
// device. Each takes an input of n words, an output of n words, and a zeroed buffer for its state.
#include <cooperative_groups.h>

#define KERNEL(name)                                                                               \
    extern "C" __global__ void name(unsigned *out, unsigned *in, unsigned *state, unsigned n)

static __device__ unsigned thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// Arithmetic that the compiler cannot shorten.
static __device__ unsigned churn(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++)
        x = (x ^ x >> 15) * 2246822519u + i;
    return x;
}

// A permutation of the numbers below n, which is a power of two.
static __device__ unsigned shuffled(unsigned i, unsigned n) {
    i = i * 2654435761u & (n - 1);
    return (i ^ i >> 11) * 2246822519u & (n - 1);
}

// The sum of the values of this thread and those before it in a block of 256.
static __device__ unsigned block_scan(unsigned value) {
    __shared__ unsigned sums[256];
    for (unsigned step = 1; step < 256; step *= 2) {
        sums[threadIdx.x] = value;
        __syncthreads();
        value += threadIdx.x >= step ? sums[threadIdx.x - step] : 0;
        __syncthreads();
    }
    return value;
}

// ---- Independent blocks ----

KERNEL(arithmetic) {
    out[thread_index()] = churn(in[thread_index()], 200);
}

KERNEL(saxpy) {
    const unsigned i = thread_index();
    ((float *)in)[i] += 2.0f * ((float *)out)[i];
}

KERNEL(copy) {
    out[thread_index()] = in[thread_index()];
}

KERNEL(scatter) {
    out[shuffled(thread_index(), n)] = in[thread_index()];
}

KERNEL(gather) {
    out[thread_index()] = in[shuffled(thread_index(), n)];
}

KERNEL(transpose) {
    const unsigned i = thread_index();
    out[i % 2048 * (n / 2048) + i / 2048] = in[i];
}

KERNEL(rows) {
    unsigned *row = in + thread_index() * 64;
    for (unsigned i = 1; i < 64; i++)
        row[i] += row[i - 1];
}

KERNEL(columns) {
    const unsigned width = n / 64;
    for (unsigned i = thread_index() + width; i < n; i += width)
        in[i] += in[i - width];
}

// Neighbouring blocks store to the same words, so they must run one after another.
KERNEL(conflict) {
    out[thread_index() / 512] = churn(in[thread_index()], 10);
}

// ---- Atomics ----

KERNEL(reduce) {
    const unsigned sum = block_scan(in[thread_index()]);
    if (threadIdx.x == 255)
        atomicAdd(state, sum);
}

KERNEL(histogram) {
    atomicAdd(&out[churn(in[thread_index()], 2) % 1024], 1);
}

KERNEL(tickets) {
    __shared__ unsigned tile;
    if (threadIdx.x == 0)
        tile = atomicAdd(state, 1);
    __syncthreads();
    const unsigned i = tile * 256 + threadIdx.x;
    out[i] = churn(in[i], 100);
}

KERNEL(compact_warps) {
    const unsigned value = churn(in[thread_index()], 4);
    if (value & 16)
        out[atomicAdd(state, 1)] = value;
}

KERNEL(compact_blocks) {
    __shared__ unsigned start;
    const unsigned value = churn(in[thread_index()], 4), keeps = value >> 4 & 1;
    const unsigned rank = block_scan(keeps);
    if (threadIdx.x == 255)
        start = atomicAdd(state, rank);
    __syncthreads();
    if (keeps)
        out[start + rank - 1] = value;
}

// A scan in one pass. A tile's status is its sum times 4, plus 1 for its own sum alone, or plus 2
// once that includes all the tiles before it.
KERNEL(look_back) {
    __shared__ unsigned tile, before;
    volatile unsigned *status = state + 1;
    if (threadIdx.x == 0)
        tile = atomicAdd(state, 1);
    __syncthreads();
    const unsigned first = tile * 2048 + threadIdx.x * 8;
    unsigned values[8], sum = 0;
    for (int i = 0; i < 8; i++)
        values[i] = sum += in[first + i] & 7;
    const unsigned through = block_scan(sum);
    if (threadIdx.x == 255) {
        status[tile] = through * 4 + 1;
        unsigned total = 0;
        for (int other = tile - 1; other >= 0;) {
            const unsigned seen = status[other];
            total += seen / 4;
            other = seen & 2 ? -1 : other - int(seen & 1);
        }
        status[tile] = (total + through) * 4 + 2;
        before = total;
    }
    __syncthreads();
    for (int i = 0; i < 8; i++)
        out[first + i] = before + through - sum + values[i];
}

// ---- The heap and child grids ----

KERNEL(malloc_threads) {
    unsigned *own = (unsigned *)malloc(64);
    for (int i = 0; i < 16; i++)
        own[i] = churn(in[thread_index()] + i, 8);
    out[thread_index()] = own[in[thread_index()] % 16];
    free(own);
}

KERNEL(malloc_blocks) {
    __shared__ unsigned *scratch;
    if (threadIdx.x == 0)
        scratch = (unsigned *)malloc(1024);
    __syncthreads();
    scratch[threadIdx.x] = churn(in[thread_index()], 100);
    __syncthreads();
    out[thread_index()] = scratch[255 - threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0)
        free(scratch);
}

static __global__ void child(unsigned *out) {
    out[threadIdx.x] += threadIdx.x;
}

KERNEL(children) {
    if (threadIdx.x == 0)
        child<<<1, 32, 0, cudaStreamTailLaunch>>>(out + thread_index());
    out[thread_index()] = churn(in[thread_index()], 200);
}

// ---- Grid barriers ----

static __device__ void smooth(unsigned *out, unsigned *in, unsigned n, int steps) {
    for (int step = 0; step < steps; step++) {
        unsigned *from = step % 2 ? out : in, *to = step % 2 ? in : out;
        for (unsigned i = thread_index() + 1; i < n - 1; i += gridDim.x * blockDim.x)
            to[i] = (from[i - 1] + 2 * from[i] + from[i + 1]) / 4 + step;
        cooperative_groups::this_grid().sync();
    }
}

KERNEL(long_phases) {
    smooth(out, in, n, 16);
}

KERNEL(short_phases) {
    smooth(out, in, n, 200);
}
