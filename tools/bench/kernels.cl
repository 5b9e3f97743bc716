/* The kernels of device.py. PoCL and Oclgrind take this source, and ptxfix what clang makes of it.
 * A block has 256 threads. */
#ifdef __NVPTX__
#define get_local_id(axis) __nvvm_read_ptx_sreg_tid_x()
#define get_group_id(axis) __nvvm_read_ptx_sreg_ctaid_x()
#define barrier(flags) __syncthreads()
#endif
#define THREAD ((int)get_local_id(0))
#define BLOCK ((int)get_group_id(0))
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

kernel void saxpy(global const float *in, global float *out) {
    const int i = BLOCK * 256 + THREAD;
    out[i] += 2 * in[i];
}

/* The square of a matrix of 256 by 256, in tiles of 16 by 16. */
kernel void product(global const float *in, global float *out) {
    local float left[16][16], right[16][16];
    const int x = THREAD % 16, y = THREAD / 16;
    const int column = BLOCK % 16 * 16 + x, row = BLOCK / 16 * 16 + y;
    float sum = 0;
    for (int at = 0; at < 256; at += 16) {
        left[y][x] = in[row * 256 + at + x];
        right[y][x] = in[(at + y) * 256 + column];
        SYNC();
        for (int j = 0; j < 16; j++)
            sum += left[y][j] * right[j][x];
        SYNC();
    }
    out[row * 256 + column] = sum;
}

kernel void reduction(global const float *in, global float *out) {
    local float part[256];
    part[THREAD] = in[BLOCK * 256 + THREAD];
    SYNC();
    for (int count = 128; count > 0; count /= 2) {
        if (THREAD < count)
            part[THREAD] += part[THREAD + count];
        SYNC();
    }
    if (THREAD == 0)
        out[BLOCK] = part[0];
}

kernel void scan(global const float *in, global float *out) {
    local float sums[256];
    float sum = in[BLOCK * 256 + THREAD];
    for (int distance = 1; distance < 256; distance *= 2) {
        sums[THREAD] = sum;
        SYNC();
        if (THREAD >= distance)
            sum += sums[THREAD - distance];
        SYNC();
    }
    out[BLOCK * 256 + THREAD] = sum;
}
