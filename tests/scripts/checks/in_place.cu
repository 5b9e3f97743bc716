// Kernels that update an array in place. Those named safe_ are right however lanes are scheduled.
#define K extern "C" __global__ void
#define I int i = blockIdx.x * blockDim.x + threadIdx.x
#define G for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
K safe_scale(float *a, int n) { G a[i] *= 2; }
K safe_scale4(float *a, int n) {
#pragma unroll 4
    G a[i] *= 2;
}
K safe_scale64(float *a, size_t n) {
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n;
         i += (size_t)gridDim.x * blockDim.x)
        a[i] *= 2;
}
K safe_bytes(char *a, size_t n) {
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n;
         i += (size_t)gridDim.x * blockDim.x)
        a[i] += 2;
}
K safe_axpy(float *y, float *x, int n) { G y[i] += 3 * x[i]; }
K safe_const_block(float *a, int n) {
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256)
        a[i] *= 2;
}
K safe_block_row(float *a, int n) {
    a += blockIdx.x * n;
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        a[i] = __expf(a[i]);
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        a[i] /= 3;
}
K safe_warp_row(float *a, int n) {
    a += (blockIdx.x * 4 + threadIdx.x / 32) * n;
    for (int i = threadIdx.x % 32; i < n; i += 32)
        a[i] *= 2;
}
K safe_128(float *a, int n) {
    a += blockIdx.x * n;
    for (int i = threadIdx.x; i < n; i += 128)
        a[i] *= 2;
}
K safe_row(float *a, int n, int m) {
    I;
    if (i < m)
        for (int j = 1; j < n; j++)
            a[i * n + j] += a[i * n + j - 1];
}
K safe_chunk(float *a, int n) {
    I;
    for (int j = 0; j < n && j < 16; j++)
        a[i * 16 + j] += 1;
}
K safe_column(float *a, int n, int m) {
    I;
    if (i < n)
        for (int r = 1; r < m; r++)
            a[r * n + i] += a[(r - 1) * n + i];
}
K safe_column2(float *a, int n, int m) {
    I;
    if (i >= n)
        return;
    for (int r = 0; r < m; r++)
        a[(size_t)r * n + i] *= 2;
}
K safe_2d(float *a, int n, int m, int d) {
    I;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < n && y < m)
        for (int z = 0; z < d; z++)
            a[(z * m + y) * n + i] *= 2;
}
K safe_soa(float *a, int n) {
    I;
    if (i < n) {
        a[i] += 1;
        a[i + n] += 2;
        a[i + 2 * n] += 3;
    }
}
K safe_two(float *a, int n) {
    int i = blockIdx.x * blockDim.x * 2 + threadIdx.x;
    if (i < n)
        a[i] *= 2;
    if (i + blockDim.x < n)
        a[i + blockDim.x] *= 2;
}
K safe_vec(float4 *a, int n) {
    G {
        float4 v = a[i];
        v.x += v.y;
        v.z *= v.w;
        v.y++;
        v.w++;
        a[i] = v;
    }
}
struct P {
    float x, y, z;
};
K safe_struct(P *a, int n) {
    G {
        a[i].x += 1;
        a[i].y += a[i].z;
    }
}
K safe_acc(float *c, float *a, float *b, int n) {
    I;
    int y = blockIdx.y;
    for (int k = 0; k < n; k++)
        c[y * n + i] += a[y * n + k] * b[k * n + i];
}
K safe_embed(float *w, int *x, float *g, int n, int m) {
    I;
    if (i < n)
        for (int j = 0; j < m; j++)
            w[x[j] * n + i] += g[j * n + i];
}
K safe_swap(float *a, float *b, int n) {
    G {
        float t = a[i];
        a[i] = b[i];
        b[i] = t;
    }
}
K safe_shared(float *a, int n) {
    extern __shared__ float s[];
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        s[i] += a[i];
    __syncthreads();
    a[threadIdx.x] = s[0];
}
K safe_synced(float *a, int n) {
    int t = threadIdx.x;
    for (int s = n; s > 0; s >>= 1) {
        if (t < s)
            a[t] += a[t + s];
        __syncthreads();
    }
}
K safe_aggregate(int *c, int *o, int n) {
    I;
    if (i < n && o[i] > 0) {
        unsigned m = __activemask();
        o[i] = __popc(m);
    }
}
K unproved_lda(float *a, int n, int m, int lda) {
    I;
    if (i < n)
        for (int r = 0; r < m; r++)
            a[r * lda + i] *= 2;
}
K bad_plus(float *a, float *o, int n) {
    int t = threadIdx.x;
    a[t] = t;
    o[t] = a[t + n];
}
K bad_minus(float *a, float *o, int n) {
    int t = threadIdx.x;
    if (t >= n) {
        a[t] = t;
        o[t] = a[t - n];
    }
}
K bad_mirror(float *a, float *o, int n) {
    int t = threadIdx.x;
    if (t < n) {
        a[t] = t;
        o[t] = a[n - 1 - t];
    }
}
K bad_tree(float *a) {
    int t = threadIdx.x;
    for (int s = blockDim.x / 2; s > 0; s >>= 1)
        if (t < s)
            a[t] += a[t + s];
}
K bad_tree2(float *a, int h) {
    int t = threadIdx.x;
    if (t < h)
        a[t] += a[t + h];
    h /= 2;
    if (t < h)
        a[t] += a[t + h];
}
K bad_scan(float *a, int n) {
    int t = threadIdx.x;
    for (int s = 1; s < n; s *= 2)
        if (t >= s)
            a[t] += a[t - s];
}
K bad_window(float *a, float *h, int n) {
    I;
#pragma unroll 1
    for (int j = 0; j < n; j++)
        a[i + j] += h[j];
}
K bad_shared_window(float *h, int n) {
    __shared__ float s[99];
#pragma unroll 1
    for (int j = 0; j < n; j++)
        s[threadIdx.x + j] += h[j];
    __syncthreads();
    h[threadIdx.x] = s[threadIdx.x];
}
K bad_bytes(char *a, char *o, size_t n) {
    I;
    a[i] = i;
    o[i] = a[i + n];
}
K bad_pairs(float2 *a, float *o, int n) {
    I;
    a[i].x = i;
    o[i] = a[i + n].x;
}
K bad_mask(int *a) {
    int t = threadIdx.x, v = 0;
    for (int j = 0; j < a[t]; j++)
        v += a[64 + j];
    a[t] = __shfl_xor_sync(__activemask(), v, 1);
}
