// One step of the simulation: each of n agents is pushed by 16 messages. n is a power of two.
// MODE says where the buffers' addresses come from.
#if MODE == 0
#define BUFFER(name) __device__ float *name
#elif MODE == 1
#define BUFFER(name) __constant__ float *name
#else
#define BUFFER(name) extern __device__ float name[]
#endif

extern "C" {
BUFFER(x);
BUFFER(y);
BUFFER(z);
BUFFER(vx);
BUFFER(vy);
BUFFER(vz);
BUFFER(mx);
BUFFER(my);
BUFFER(mz);
BUFFER(mw);
BUFFER(ox);
BUFFER(oy);
}

extern "C" __global__ void step(int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) {
        return;
    }
    for (int j = 1; j <= 16; j++) {
        int m = (i + j * 33) & (n - 1);
        float dx = x[i] - mx[m], dy = y[i] - my[m], dz = z[i] - mz[m];
        float w = mw[m] * rsqrtf(1 + dx * dx + dy * dy + dz * dz);
        vx[i] += dx * w;
        vy[i] += dy * w;
        vz[i] += dz * w;
    }
    ox[i] = x[i] + vx[i];
    oy[i] = y[i] + vy[i];
}
