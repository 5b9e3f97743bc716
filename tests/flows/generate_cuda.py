"""Random CUDA kernels for --shared, whose right answer is that of their -DNATIVE build.

As in generate.py, each thread owns 256 bytes of the array and 256 of a buffer, and every pointer
stays between bytes 64 and 191 of one of them.
"""

import random

from generate import POOL

PRELUDE = r"""
#ifdef __NVCC__
#define TID ((int)threadIdx.x)
#else
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define TID __nvvm_read_ptx_sreg_tid_x()
#endif
#ifdef NATIVE
#define SPACE __shared__
#else
#define SPACE __device__
#endif
#define CALLED static __device__ __attribute__((noinline))
#define INLINED static __device__ __attribute__((always_inline)) inline
typedef unsigned u32;
typedef unsigned long u64;
typedef volatile u32 *pointer;
extern "C" { extern SPACE __attribute__((aligned(256))) u32 smem[]; }

struct view { u32 low; pointer data; long distance; };
union pieces { pointer whole; u32 half[2]; unsigned char byte[8]; };
CALLED pointer plus(pointer p, int n) { return p + n; }
CALLED u64 same(u64 x) { return x; }
CALLED u32 same32(u32 x) { return x; }
CALLED pointer join(u32 low, u32 high) { return (pointer)((u64)high << 32 | low); }
CALLED pointer follow(view *v) { return (pointer)((u64)v->data + v->distance); }
CALLED view measure(pointer a, pointer b) { return {(u32)(u64)a, a, (long)((u64)b - (u64)a)}; }
CALLED void bump(pointer p, u32 n) { *p += n; }
INLINED u32 to_offset(pointer p) {
    u32 offset;
    asm volatile("{ .reg .b64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }"
                 : "=r"(offset) : "l"(p));
    return offset;
}
INLINED pointer from_offset(u32 offset) {
    pointer p;
    asm volatile("{ .reg .b64 t; cvt.u64.u32 t, %1; cvta.shared.u64 %0, t; }"
                 : "=l"(p) : "r"(offset));
    return p;
}
"""

# $d is a pointer to write, $a and $b are pointers to read, $at is an index where a pointer may
# point, and $q is a condition.
FLOWS = [
    "$d = own + $at;",
    "$d = buffer + $at;",
    "$d = $q ? $a : $b;",
    "$d = plus(plus($a, 3), -3);",
    "$d = (pointer)((u64)$a + ((u64)$b - (u64)$a));",
    "$d = (pointer)((u64)$a + same((u64)$b - (u64)$a));",
    "$d = (pointer)((u64)own + same((u64)(buffer + $at) - (u64)own));",
    "$d = (pointer)((u64)$a - same((u64)$a - (u64)$b));",
    "$d = (pointer)(same((u64)$a ^ (u64)$b) ^ (u64)$a);",
    "$d = (pointer)(same((u64)$a / 4) * 4);",
    "$d = (pointer)(same((u64)$a / 12) * 12 + (u64)$a % 12);",
    "$d = (pointer)((u64)$a & -same(16));",
    "$d = join((u32)(u64)$a, (u64)$a >> 32);",
    "$d = (pointer)((u64)same32((u64)$a >> 32) << 32 | same32((u64)$a));",
    "$d = buffer + ((u64)$a & 255) / 4;",
    "$d = from_offset(to_offset(own + $at));",
    "$d = from_offset(same32(to_offset(own)) + 4 * $at);",
    "$d = buffer + (own + $at - from_offset(to_offset(own)));",
    "$d = buffer + (to_offset(own + $at) - same32(to_offset(own))) / 4;",
    "{ view v = measure($a, $b); $d = follow(&v); }",
    "{ view v = {to_offset(own), buffer, 0}; follow(&v);"
    " $d = v.data + (to_offset(own + $at) - v.low) / 4; }",
    "{ pointer table[3] = {$a, $b, own + $at}; $d = table[sum % 3]; }",
    "{ volatile pieces p; p.whole = $a; $d = (pointer)(p.half[0] + ((u64)p.half[1] << 32)); }",
    "{ volatile pieces p; p.whole = $a; u64 x = 0;"
    " for (int i = 7; i >= 0; i--) x = x * 256 + p.byte[i]; $d = (pointer)x; }",
    "{ u64 x = 0; for (int i = 60; i >= 0; i -= 4) x = x * 16 + same32((u64)$a >> i & 15);"
    " $d = (pointer)x; }",
    "{ *spare = (u64)$a - (u64)$b; $d = (pointer)((u64)$b + *spare); }",
    "{ u64 mask = same($q ? -1 : 0); $d = (pointer)((u64)$a & mask | (u64)$b & ~mask); }",
    "{ for (pointer p = $a, end = p + 1 + sum % 3; p < end; p++) sum += *p; }",
]

ACCESSES = ["sum = sum * 31 + $a[$near];", "$a[$near] = sum;", "bump($a, sum);"]
CONTROL = ["if ($q) { %s } else { %s }", "for (u32 n = sum % 3; n--;) { %s %s }"]

KERNEL = """
extern "C" __global__ void k%d(u32 *out, u32 *buffers, u64 *spares) {
    pointer own = smem + 64 * TID, buffer = buffers + 64 * TID, %s;
    volatile u64 *spare = spares + TID;
    u32 sum = TID * 2654435761u + 1;
    for (int i = 0; i < 64; i++) own[i] = sum + 977 * i;
    %s
    for (int i = 0; i < 64; i++) sum = sum * 33 + own[i];
    *spare = 0;
    out[TID] = sum;
}
"""


def fill(choose: random.Random, template: str, d: int | None = None) -> str:
    for key, value in (
        ("$at", choose.randint(16, 47)),
        ("$near", choose.randint(-16, 16)),
        ("$q", f"(sum & {1 << choose.randrange(12)})"),
        ("$d", f"p{choose.randrange(POOL) if d is None else d}"),
        ("$a", f"p{choose.randrange(POOL)}"),
        ("$b", f"p{choose.randrange(POOL)}"),
    ):
        template = template.replace(key, str(value))
    return template


def statement(choose: random.Random, flows: list[str], may_nest: bool = True) -> str:
    roll = choose.random()
    if roll < 0.12 and may_nest:
        first, *rest = fill(choose, choose.choice(CONTROL)).split("%s")
        return first + "".join(statement(choose, flows, False) + text for text in rest)
    return fill(choose, choose.choice(flows if roll < 0.6 else ACCESSES))


def kernel(seed: int) -> str:
    choose = random.Random(seed)
    flows = choose.sample(FLOWS, choose.randint(1, 3))
    lines = [fill(choose, choose.choice(FLOWS[:2]), d) for d in range(POOL)]
    lines += [statement(choose, flows) for _ in range(choose.randint(4, 14))]
    return KERNEL % (seed, ", ".join(f"p{i}" for i in range(POOL)), "\n    ".join(lines))


def source(seeds: range) -> str:
    """The kernels k0, k1 and so on. Each has helpers of its own, so that it is analysed alone."""
    prelude, helpers = PRELUDE.split("struct view", 1)
    return prelude + "".join(
        f"namespace n{seed} {{\nstruct view{helpers}{kernel(seed)}}}\n" for seed in seeds
    )
