/* Recursions with frames of many kinds. Each kernel goes `n` calls deep. */
#define KERNEL(name, ...)                                                                          \
    extern "C" __global__ void name(unsigned *out, unsigned n) {                                   \
        __VA_ARGS__;                                                                               \
    }
#define FUNCTION extern "C" __device__ __noinline__
FUNCTION unsigned f_tiny(unsigned n) {
    return n ? f_tiny(n - 1) * 3 ^ 1 : 0;
}
KERNEL(tiny, *out = f_tiny(n))

FUNCTION unsigned f_one(unsigned n) {
    return n ? f_one(n - 1) * 3 ^ n : 0;
}
KERNEL(one, *out = f_one(n))

template <int N, class T>
__device__ __forceinline__ unsigned live(volatile unsigned *p, unsigned n,
                                         unsigned (*f)(unsigned *, unsigned)) {
    if (!n)
        return 0;
    T v[N];
#pragma unroll
    for (int i = 0; i < N; i++)
        v[i] = ((volatile T *)p)[i + 1];
    T s = f((unsigned *)p, n - 1);
#pragma unroll
    for (int i = 0; i < N; i++)
        s = s * s + v[i];
    return s;
}
#define LIVE(name, N, T)                                                                           \
    FUNCTION unsigned f_##name(unsigned *p, unsigned n) {                                          \
        return live<N, T>(p, n, f_##name);                                                         \
    }                                                                                              \
    KERNEL(name, *out = f_##name(out, n))
LIVE(live3, 3, unsigned)
LIVE(live8, 8, unsigned)
LIVE(live20, 20, unsigned)
LIVE(live50, 50, unsigned)
LIVE(doubles6, 6, double)
LIVE(shorts9, 9, unsigned short)

FUNCTION unsigned f_array(unsigned n) {
    volatile unsigned a[10];
    for (int i = 0; i < 10; i++)
        a[i] = n + i;
    return n ? f_array(n - 1) + a[n % 10] : a[1];
}
KERNEL(array, *out = f_array(n))

FUNCTION unsigned f_sparse(unsigned n) {
    volatile unsigned a[40];
    a[39 - n % 2] = n;
    return n ? f_sparse(n - 1) + a[39 - n % 2] : 1;
}
KERNEL(sparse, *out = f_sparse(n))

FUNCTION unsigned f_args(unsigned n, unsigned a, unsigned b, double c, float d, unsigned *p,
                         long e) {
    return n ? f_args(n - 1, b, a + 1, c * 2, d + 1, p, e * 3) * a + b + c + d + e + *p : 1;
}
KERNEL(args, *out = f_args(n, 1, 2, 3, 4, out, n))

struct Big {
    unsigned v[24];
};

FUNCTION unsigned f_big(Big b, unsigned n) {
    if (!n) {
        unsigned s = 0;
        for (int i = 0; i < 24; i++)
            s = s * 3 + b.v[i];
        return s;
    }
    Big c;
    for (int i = 0; i < 24; i++)
        c.v[i] = b.v[23 - i] + n;
    return f_big(c, n - 1) * 3 ^ 1;
}
KERNEL(big, Big b = {{n}}; *out = f_big(b, n))

FUNCTION unsigned f_twice(unsigned n, unsigned k) {
    if (n == 0 || k > 2)
        return k;
    return f_twice(n - 1, k) * f_twice(n / 2, k + 3) + 1;
}
KERNEL(twice, *out = f_twice(n, 0))

FUNCTION unsigned f_odd(unsigned *p, unsigned n);

FUNCTION unsigned f_even(unsigned *p, unsigned n) {
    return n ? f_odd(p, n - 1) * p[n & 1] : 1;
}

FUNCTION unsigned f_odd(unsigned *p, unsigned n) {
    float x = p[3] * .5f, y = p[4];
    p[5] = 0;
    return n ? f_even(p, n - 1) * x + y : 0;
}
KERNEL(mutual, *out = f_even(out, n))

FUNCTION unsigned f_loop(unsigned *p, unsigned n) {
    unsigned s = 0;
    for (unsigned i = 0; n && i <= p[1]; i++)
        s = s * 3 + f_loop(p + i, n - 1) + p[2 + i];
    return s;
}
KERNEL(loop, *out = f_loop(out, n))

FUNCTION unsigned f_grown(unsigned n) {
    volatile unsigned *a = (unsigned *)alloca(20 + n % 2 * 4);
    a[0] = n;
    return n ? f_grown(n - 1) + a[0] : 0;
}
KERNEL(grown, *out = f_grown(n))

FUNCTION unsigned f_leaf(unsigned n) {
    volatile unsigned a[50];
    for (int i = 0; i < 50; i++)
        a[i] = i;
    return a[n];
}

FUNCTION unsigned f_toleaf(unsigned n) {
    return n ? f_toleaf(n - 1) * 3 ^ n : f_leaf(n);
}
KERNEL(leaf, *out = f_toleaf(n))

KERNEL(framed, volatile unsigned a[100]; a[n % 100] = n; *out = f_one(n) + a[n % 100])

FUNCTION void f_sort(unsigned *a, int lo, int hi) {
    if (lo >= hi)
        return;
    unsigned p = a[hi];
    int i = lo;
    for (int j = lo; j < hi; j++)
        if (a[j] <= p) {
            unsigned t = a[i];
            a[i++] = a[j];
            a[j] = t;
        }
    a[hi] = a[i];
    a[i] = p;
    f_sort(a, lo, i - 1);
    f_sort(a, i + 1, hi);
}
KERNEL(quicksort, f_sort(out, 0, n))

/* The driver makes room for a large frame, unless the kernel also has recursion. */
FUNCTION unsigned f_large(unsigned n) {
    volatile unsigned a[600];
    for (int i = 0; i < 600; i++)
        a[i] = i + n;
    return a[n];
}
__device__ unsigned (*pointers[2])(unsigned) = {f_large, f_large};
FUNCTION unsigned f_through(unsigned n, unsigned i) {
    return pointers[i & 1](n) + 1;
}
__device__ unsigned (*pointer)(unsigned, unsigned) = f_through;
KERNEL(large_by_pointer, *out = pointer(n, n))
KERNEL(large_beside, *out = f_tiny(n) + pointers[n & 1](n))
