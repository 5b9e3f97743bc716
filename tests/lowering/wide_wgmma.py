#!/usr/bin/env python3
"""Holds wgmma of bf16 and tf32, lowered onto the f16 tensor cores of sm_75, to its error bound.

Each warp checks only a quarter of B, so besides the regimes of wide_products.py there are some with
one odd item, which each strip of B has in turn. Real data must get by without the general lowering.
"""

import math
import random
import sys
from array import array
from itertools import product
from operator import mul
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

import wide_products
from harness import assemble, launch, option_parser, parse_options, report, succeed
from products import vector
from wide_products import f32_bits, line, magnitudes, near, normal

GROUPS = 2  # warpgroups of a block, each with a case of its own
GENERAL_LOWERING = "wgmma.mma_async.* if !has(.aligned) => { trap; }"

KERNEL = """.version 8.0
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 factors, .param .u64 sums) .reqntid 256
{{
.shared .align 1024 .b8 tiles[49152];
.reg .b64 at, start;
.reg .b32 thread, group, case, tile, x, word<4>, d<{words}>;
.reg .pred p;
mov.u32 thread, %tid.x;
shr.u32 group, thread, 7;
and.b32 thread, thread, 127;
mov.u32 case, %ctaid.x;
mad.lo.u32 case, case, {groups}, group;
mov.u32 tile, tiles;
mad.lo.u32 tile, group, {size}, tile;
ld.param.u64 start, [factors];
mad.wide.u32 start, case, {size}, start;
shl.b32 x, thread, 4;
copy:
mad.wide.u32 at, x, 1, start;
ld.global.v4.b32 {{word0, word1, word2, word3}}, [at];
add.u32 group, tile, x;
st.shared.v4.b32 [group], {{word0, word1, word2, word3}};
add.u32 x, x, 2048;
setp.lt.u32 p, x, {size};
@p bra copy;
ld.param.u64 at, [sums];
mad.lo.u32 x, case, 128, thread;
mad.wide.u32 at, x, 4 * {words}, at;
{loads}
bfe.u32 x, tile, 4, 14;
cvt.u64.u32 start, x;
fence.proxy.async;
bar.sync 0;
{products}
wgmma.commit_group.sync.aligned;
wgmma.wait_group.sync.aligned 0;
{stores}
}}
"""


class Shape(NamedTuple):
    """One run: each of the sums takes `steps` products, and they share their B."""

    kind: str
    k: int
    n: int
    sums: int
    steps: int
    is_transposed: bool = False  # B, which then has a swizzle of 128 bytes

    @property
    def depth(self):
        return self.k * self.steps

    @property
    def size(self):
        """Of shared memory, which holds the rows of every A and then B."""
        columns = -(-self.n // 64) * 64 if self.is_transposed else self.n
        return 32 * self.steps * (64 * self.sums + columns)


SHAPES = (
    Shape("bf16", 16, 72, 1, 5),
    Shape("bf16", 16, 32, 2, 2),
    Shape("bf16", 16, 96, 1, 2, is_transposed=True),
    Shape("tf32", 8, 64, 1, 2),
    Shape("tf32", 8, 32, 1, 8),
)


def kernel(shape):
    stride, count = 16 * shape.steps, shape.n // 2  # descriptors count 16 bytes as one
    plain, swizzled = 8 << 16 | stride << 32, 8 * stride << 16 | 64 << 32 | 1 << 62
    opcode = f"wgmma.mma_async.sync.aligned.m64n{shape.n}k{shape.k}.f32.{shape.kind}.{shape.kind}"
    rest = "1, 1, 1" + f", 0, {shape.is_transposed:d}" * (shape.kind == "bf16")
    code = [f".reg .b64 a<{shape.sums * shape.steps}>, b<{shape.steps}>;"]
    products = ["wgmma.fence.sync.aligned;"]
    for step in range(shape.steps):
        layout = swizzled + 128 * step if shape.is_transposed else plain + 16 * step
        code.append(f"add.u64 b{step}, start, {layout + 8 * stride * shape.sums};")
    for n, (i, step) in enumerate(product(range(shape.sums), range(shape.steps))):
        code.append(f"add.u64 a{n}, start, {plain + 16 * step + 8 * stride * i};")
        products.append(f"{opcode} {vector('d', count, count * i)}, a{n}, b{step}, {rest};")
    words = range(count * shape.sums)
    return KERNEL.format(
        groups=GROUPS,
        size=shape.size,
        words=len(words),
        loads="\n".join(f"ld.global.b32 d{i}, [at+{4 * i}];" for i in words),
        products="\n".join(code + products),
        stores="\n".join(f"st.global.b32 [at+{4 * i}], d{i};" for i in words),
    )


# A regime gives the rows of A, the columns of B and a function that makes an addend.


def by_lines(regime):
    def matrices(rng, shape, _):
        row, column, addend = regime(rng, shape.depth)
        return [row() for _ in range(64 * shape.sums)], [column() for _ in range(shape.n)], addend

    return regime.__name__, matrices


def picking_rows(rng, shape):
    """A row has a single item, so that each item of B is a result by itself."""
    return [
        [near(rng, 0) * (k == i % shape.depth) for k in range(shape.depth)]
        for i in range(rng.randrange(shape.depth), 1000)[: 64 * shape.sums]
    ]


def with_odd_item(value):
    def matrices(rng, shape, case):
        a, size = picking_rows(rng, shape), 2.0 ** rng.randint(-30, 30)
        b = [[x * size for x in line(rng, shape.depth, -2, 0)] for _ in range(shape.n)]
        k = next(k for k, x in enumerate(rng.choice(a)) if x)
        b[(8 * case + rng.randrange(8)) % shape.n][k] = value(rng) * size
        return a, b, lambda: 0.0

    return matrices


def least_under_peak(rng, shape, case):
    """All that A loses has one sign, and its peak meets a small item in one column."""
    peak, lost = rng.randrange(shape.depth), 2.0**-39 * (0.99 if shape.kind == "bf16" else 1.99)
    row = [2.0 if k == peak else lost for k in range(shape.depth)]
    b = [[1.0] * shape.depth for _ in range(shape.n)]
    b[8 * case % shape.n][peak] = 2.0 ** -rng.randint(12, 22) * (rng.random() < 0.9)
    return [row] * 64 * shape.sums, b, lambda: 0.0


def rectified(rng, shape, _):
    def made(count, deviation):
        return [[max(x, 0) for x in normal(rng, shape.depth, deviation)] for _ in range(count)]

    return made(64 * shape.sums, 1), made(shape.n, 1e-6), lambda: 0.0


def softmax(rng, shape, _):
    a = [line(rng, shape.depth, -126, -1) for _ in range(64 * shape.sums)]
    return a, [line(rng, shape.depth, -8, 1) for _ in range(shape.n)], lambda: near(rng, 2)


REAL_DATA = dict(map(by_lines, (wide_products.small_weights, wide_products.mostly_zeros)))
REAL_DATA |= {"rectified": rectified, "softmax": softmax}
ODD_ITEMS = {
    "tiny item": with_odd_item(lambda rng: near(rng, rng.randint(-36, -20))),
    "huge item": with_odd_item(lambda rng: near(rng, rng.randint(4, 24))),
    "special item": with_odd_item(lambda rng: rng.choice((math.inf, math.nan, 2.0**90))),
    "least under peak": least_under_peak,
}
REGIMES = dict(map(by_lines, wide_products.REGIMES)) | REAL_DATA | ODD_ITEMS


def encode(rng, kind, items):
    """The bytes of a line, and the magnitudes that the bound counts."""
    words = f32_bits(items)
    if kind == "bf16":
        return array("H", (word >> 16 for word in words)).tobytes(), magnitudes(words, 0xFFFF0000)
    noisy = (
        word & 0xFFFFE000 | rng.getrandbits(13) * (word << 1 & 0xFFFFFFFF != 0) for word in words
    )
    return array("I", noisy).tobytes(), magnitudes(words, 0xFFFFE000)


def plain_tiles(lines):
    tiles = product(range(0, len(lines), 8), range(0, len(lines[0]), 16), range(8))
    return b"".join(lines[first + row][at : at + 16] for first, at, row in tiles)


def transposed_tiles(lines):
    lines = [*lines, *[bytes(len(lines[0]))] * (-len(lines) % 64)]
    items = product(range(0, len(lines), 64), range(len(lines[0]) // 2), range(64))
    return b"".join(lines[first + (n ^ k % 8 * 8)][2 * k : 2 * k + 2] for first, k, n in items)


def make_case(rng, shape, matrices, case):
    """Shared memory, each thread's addends, and the bound's S for each of them."""
    a, b, addend = matrices(rng, shape, case)
    lines, sizes = zip(*(encode(rng, shape.kind, items) for items in a + b), strict=True)
    shared = plain_tiles(lines[: len(a)])
    shared += (transposed_tiles if shape.is_transposed else plain_tiles)(lines[len(a) :])
    places = [
        (64 * i + thread // 32 * 16 + thread % 32 // 4 + 8 * half, 8 * strip + thread % 4 * 2 + j)
        for thread, i, strip, half, j in product(*map(range, (128, shape.sums, shape.n // 8, 2, 2)))
    ]
    addends = f32_bits(addend() for _ in places)
    sums = (sum(map(mul, sizes[row], sizes[len(a) + column])) for row, column in places)
    return shared, addends.tobytes(), [*map(sum, zip(sums, magnitudes(addends), strict=True))]


def run(args, text, cases):
    shared, addends = (b"".join(case[i] for case in cases) for i in range(2))
    blocks = len(cases) // GROUPS
    return array("f", launch(args.ptxfix, args.device, text, blocks, 256, shared, addends)[1])


def check_shape(args, shape):
    """Yields the name of each case's regime, and the worst error as a share of the bound."""
    rng, strips = random.Random(shape.n), shape.n // 8
    planned = [(name, 0) for name in REAL_DATA]
    planned += args.repeats * [
        (name, case) for name in REGIMES for case in range(strips if name in ODD_ITEMS else 1)
    ]
    planned += planned[: len(planned) % GROUPS]
    cases = [make_case(rng, shape, REGIMES[name], case) for name, case in planned]
    command = [args.ptxfix, "rewrite", "--lower", "--target", "sm_75", "-"]
    lowered = succeed(command, input=kernel(shape)).stdout
    assemble(lowered, "sm_75")
    results = zip(run(args, kernel(shape), cases), run(args, lowered, cases), strict=True)
    # The bound is that of one instruction, and each later step rounds the sum again, on a GPU too.
    # A step gets one more unit of 2^-22 for that, though the manual would allow it k + 1.
    k = shape.k + shape.steps - 1
    for (name, _), (*_, sizes) in zip(planned, cases, strict=True):
        rows = zip(sizes, results, strict=False)
        yield name, max(wide_products.share_of_bound(k, *pair, size) for size, pair in rows)
    trapping = succeed([*command, "--replace", GENERAL_LOWERING], input=kernel(shape)).stdout
    run(args, trapping, cases[: len(REAL_DATA)])


def check_long_run(args):
    """A ninth product starts a new run. One run of 128 took minutes to write."""
    command = [args.ptxfix, "rewrite", "--lower", "--target", "sm_75", "-"]
    kernels = (kernel(Shape("tf32", 8, 32, 1, steps)) for steps in (8, 9))
    one, two = (succeed(command, input=text).stdout.count("bar.red") for text in kernels)
    assert two == 2 * one > 0, "the length of a run has no limit"


def main():
    parser = option_parser(__doc__, has_answers=False)
    parser.add_argument("--repeats", type=int, default=1, help="for more cases")
    args = parse_options(parser)
    check_long_run(args)
    shares = [(shape, *row) for shape in SHAPES for row in check_shape(args, shape)]
    worst = max(share for *_, share in shares)
    print(f"{len(shares)} cases compared; the worst error is {worst:.2f} of the bound")
    return report([f"{s}, {name}: {x:.3g} times the bound" for s, name, x in shares if x > 1])


if __name__ == "__main__":
    sys.exit(main())
