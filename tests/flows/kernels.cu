// One kernel for each way that a pointer can flow. Compiled with -DNATIVE, `smem` is real dynamic
// shared memory, which gives the right answer; without, it is the global array to repair.
#ifdef __NVCC__
#define TID ((int)threadIdx.x)
#define ATOMIC_ADD(p, v) atomicAdd(p, v)
#define SHUFFLE(v, lane) __shfl_sync(~0u, v, lane)
#else
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define TID __nvvm_read_ptx_sreg_tid_x()
#define ATOMIC_ADD(p, v) __nvvm_atom_add_gen_i((int *)(p), v)
#define SHUFFLE(v, lane) (unsigned)__nvvm_shfl_sync_idx_i32(~0u, v, lane, 31)
#endif
#ifdef NATIVE
#define SPACE __shared__
#else
#define SPACE __device__
#endif

typedef unsigned u32;
typedef unsigned long u64;
extern "C" {
extern SPACE __attribute__((aligned(128))) u32 smem[];
}

// One block of 64 threads; `in` and `out` have 256 words, and `spare` 64 pointers.
#define CALLED static __device__ __attribute__((noinline))
#define KERNEL(name) extern "C" __global__ void name(u32 *in, u32 *out, u32 **spare, int three)
#define FILL()                                                                                     \
    for (int i = TID; i < 256; i += 64)                                                            \
        smem[i] = in[i] * 7 + 1;                                                                   \
    __syncthreads()
#define EITHER ((TID + three) & 1 ? smem : in)

KERNEL(swizzle) {
    FILL();
    out[TID] = *(u32 *)((u64)(smem + TID) ^ (TID % three * 16)) + ((u64)(smem + TID) & 127);
}

KERNEL(align_by_variable) {
    FILL();
    u64 align = 4ul << three;
    out[TID] = *(u32 *)(((u64)(smem + TID) + align - 1) & -align);
}

KERNEL(walk_backwards) {
    FILL();
    u32 sum = 0;
    for (u32 *p = smem + TID; p > smem; p -= 1 + (p > smem + three))
        sum = sum * 3 + *p;
    out[TID] = sum;
}

KERNEL(two_arrays_one_register) {
    FILL();
    long gap = (char *)out - (char *)smem;
    for (u32 *p = smem + TID; p != smem + TID + 64 * three; p += 64)
        *(volatile u32 *)((u64)p + gap) = *p;
}

KERNEL(ping_pong) {
    FILL();
    u32 *from = smem, *to = out;
    for (int round = 0; round < three; round++) {
        to[TID] = from[63 - TID] + round;
        __syncthreads();
        u32 *spent = from;
        from = to;
        to = spent;
    }
}

KERNEL(difference_as_index) {
    FILL();
    u32 *p = smem;
    while (p < smem + 63 && *p % 64 != TID)
        p++;
    out[TID] = in[p - smem];
}

KERNEL(jump_table) {
    FILL();
    u32 *p;
    switch (in[TID] % 7) {
    case 0: p = smem + 1; out[64 + TID] = 3; break;
    case 1: p = in + 9; out[128 + TID] = 5; break;
    case 2: p = smem + three; break;
    case 3: p = in; out[192 + TID] = smem[4]; break;
    case 4: p = smem + 77; out[64 + TID] = in[5]; break;
    default: p = smem + 100;
    }
    out[TID] = p[TID];
}

KERNEL(shuffled) {
    FILL();
    u64 own = (u64)(EITHER + TID);
    u64 other = SHUFFLE((u32)own, 31 - TID % 32) | (u64)SHUFFLE((u32)(own >> 32), 31 - TID % 32) << 32;
    out[TID] = *(u32 *)other;
}

CALLED u32 or_default(const u32 *p) { return p ? *p : 99; }

KERNEL(null_test) {
    FILL();
    out[TID] = or_default(TID % three ? smem + TID / 2 : nullptr);
}

struct view { u32 length; u32 *data; short step; u32 *other; };
CALLED view halve(view v) { return {v.length / 2, v.other + v.length / 2, v.step, v.data}; }

KERNEL(aggregates) {
    FILL();
    view v = halve({128, in, (short)three, smem});
    out[TID] = v.data[TID * v.step] + v.other[TID];
}

CALLED void advance(view &v) { v.data += v.step; *v.other += *v.data; }

KERNEL(by_reference) {
    FILL();
    view v = {0, smem + TID, (short)three, out + TID};
    advance(v);
    advance(v);
    out[64 + TID] = *v.data;
}

CALLED u32 zigzag(u32 *a, u32 *b, int n) { return n ? zigzag(b + 1, a, n - 1) * 3 ^ *a : *b; }

KERNEL(recursion) {
    FILL();
    out[TID] = zigzag(smem + TID, in, three + TID % 2);
}

CALLED u32 *left(u32 *a, u32 *) { return a + 1; }
CALLED u32 *right(u32 *a, u32 *b) { return b + *a % 4; }
static __device__ u32 *(*volatile choices[2])(u32 *, u32 *) = {left, right};

KERNEL(indirect) {
    FILL();
    out[TID] = choices[TID & 1](smem, in)[TID] + choices[three & 1](in, smem)[TID];
}

KERNEL(through_global_memory) {
    FILL();
    spare[TID] = EITHER + TID;
    __syncthreads();
    out[TID] = *spare[63 - TID];
    __syncthreads();
    spare[TID] = nullptr;
}

KERNEL(through_shared_memory) {
    static __shared__ u32 *board[64];
    FILL();
    board[TID] = EITHER + TID;
    __syncthreads();
    ATOMIC_ADD(board[63 - TID] + 64, TID);
    __syncthreads();
    out[TID] = smem[64 + TID];
}

KERNEL(list_inside_the_array) {
    struct link { link *next; u32 value; } *links = (link *)smem;
    links[TID] = {TID < 63 ? links + TID + 1 : nullptr, in[TID]};
    __syncthreads();
    for (link *at = links + TID; at; at = at->next)
        out[TID] = out[TID] * 5 + at->value;
}

KERNEL(byte_by_byte) {
    FILL();
    u32 *p = EITHER, *q;
    volatile unsigned char *bytes = (volatile unsigned char *)(spare + TID);
    for (int i = 0; i < 8; i++)
        bytes[i] = ((unsigned char *)&p)[i];
    for (int i = 0; i < 8; i++) {
        ((unsigned char *)&q)[i] = bytes[i];
        bytes[i] = 0;
    }
    out[TID] = q[TID];
}

KERNEL(packed) {
    struct __attribute__((packed)) record { char tag; u32 *p; } *records = (record *)(smem + 256);
    FILL();
    records[TID].p = EITHER + TID;
    __syncthreads();
    out[TID] = *records[63 - TID].p;
}
