#!/usr/bin/env python3
"""Holds bf16 and tf32 products, lowered onto the f16 tensor cores, to their error bound.

Each regime fills matrices with values that the scaling could get wrong. The real instructions run
on them too, and their results must have the checksums of a GPU's. The regimes that stand for real
data must also get by without plain arithmetic, which is several times as slow.
"""

import math
import random
import re
import sys
from array import array
from itertools import cycle
from operator import mul
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

from harness import (
    assemble,
    checksum,
    launch,
    option_parser,
    parse_options,
    read_answers,
    report,
    succeed,
    write_answers,
)
from products import vector
from values import without_payloads

ANSWERS = Path(__file__).with_suffix(".tsv")
SHAPES = ("bf16", 16), ("bf16", 8), ("tf32", 8), ("tf32", 4)
LOWERINGS = ("sm_75", False), ("sm_75", True), ("sm_70", True)  # and whether they add in place
CASES = 6  # of each regime
SUMS = 4
# One run, in which each product is its sum, its A and its B. Two of the sums take two products.
PRODUCTS = (0, 0, 0), (1, 0, 1), (2, 1, 1), (3, 1, 0), (0, 1, 1), (2, 0, 0)
LARGEST = float.fromhex("0x1.fep127")

KERNEL = """.version 7.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 buffer)
{{
.reg .b64 at;
.reg .b32 x, block, word<64>, %r<2>;
mov.u32 x, %tid.x;
mov.u32 block, %ctaid.x;
mad.lo.u32 x, block, 32, x;
ld.param.u64 at, [buffer];
mad.wide.u32 at, x, {lane_bytes}, at;
{loads}
{products}
{stores}
}}
"""


def near(rng, exponent):
    """A random value of that binade, or of f32's highest."""
    return rng.choice((-1, 1)) * min(math.ldexp(1 + rng.random(), exponent), LARGEST)


def line(rng, k, low, high):
    return [near(rng, rng.randint(low, high)) for _ in range(k)]


def normal(rng, k, deviation):
    return [deviation * (sum(rng.random() for _ in range(3)) - 1.5) * 2 for _ in range(k)]


# A regime returns three functions, which make a row of A, a column of B and an addend.


def small_weights(rng, k):
    return lambda: normal(rng, k, 1e-9), lambda: normal(rng, k, 0.02), lambda: 0.0


def own_scales(rng, k):
    def scaled():
        return normal(rng, k, 2.0 ** rng.randint(-60, 60))

    return scaled, scaled, lambda: near(rng, rng.randint(-120, 120))


def outliers(rng, k):
    deviation = 2.0 ** rng.randint(-40, 40)

    def uneven():
        return [x * (1000 if rng.random() < 0.02 else 1) for x in line(rng, k, -6, 0)]

    return uneven, lambda: [x * deviation for x in uneven()], lambda: near(rng, 0) * deviation


def mostly_zeros(rng, k):
    def sparse():
        return [x * (rng.random() < 0.15) for x in normal(rng, k, 1)]

    return sparse, sparse, lambda: 0.0


def sharp_softmax(rng, k):
    return lambda: line(rng, k, -126, -1), lambda: normal(rng, k, 1), lambda: near(rng, 2)


def first_and_second(first, second, lines):
    """Makes the lines of the first factor in one way, and those of the second in another."""
    makers = cycle([first] * lines + [second] * lines)
    return lambda: next(makers)()


def padded_values(rng, k, lines=8):
    """A sharp softmax, and a B of zeros of either sign beside an ordinary one."""
    makers = lambda: [rng.choice((0.0, -0.0)) for _ in range(k)], lambda: line(rng, k, -6, 0)
    columns = first_and_second(*rng.sample(makers, 2), lines)
    return lambda: line(rng, k, -126, -1), columns, lambda: 0.0


def tiny_gradients(rng, k):
    """A sharp softmax, by values so small that the product of two scales could underflow."""
    size = rng.randint(-55, -24)

    def faded():
        top = rng.choice((0, -60, -100, -120))
        return line(rng, k, top - 40, top)

    return faded, lambda: line(rng, k, size - 1, size), lambda: 0.0


def gradients_by_relu(rng, k):
    """Rows of unlike sizes share a scale at first, and B is half zeros."""

    def gradient():
        top = rng.randint(-50, -10)
        return line(rng, k, top - 20, top)

    return gradient, lambda: [max(x, 0.0) for x in normal(rng, k, 1)], lambda: 0.0


def one_uneven(rng, k, lines=8):
    """One B of the run needs plain arithmetic, and the other does not."""
    lost = rng.choice((-3, -45))
    first = rng.choice((0.0, 2.0**-24, 2.0**-33))
    makers = lambda: [first, *line(rng, k - 1, -2, 2)], lambda: line(rng, k, -2, 2)
    columns = first_and_second(*rng.sample(makers, 2), lines)
    return lambda: [2.0, *line(rng, k - 1, lost - 1, lost)], columns, lambda: 0.0


def spread_columns(rng, k):
    """Tiny rows, by columns of which the least decides how far the rows may be scaled."""
    sizes, top = (
        cycle([rng.choice((-58, -40, -32, 0, 40)) for _ in range(8)]),
        rng.randint(-126, -85),
    )

    def column():
        size = next(sizes)
        return line(rng, k, size - 1, size)

    return lambda: line(rng, k, top - 30, top), column, lambda: 0.0


def cancelling(rng, k):
    """The large products cancel in pairs, and leave only the small ones."""
    top, depth = rng.randint(-40, 40), rng.choice((10, 20, 30, 45))

    def row():
        large = near(rng, top)
        return [large, -large, *line(rng, k - 2, top - depth - 2, top - depth)]

    return row, lambda: [near(rng, 0)] * 2 + line(rng, k - 2, -2, 0), lambda: near(rng, top - depth)


def hidden_top(rng, k):
    """The largest item of a line meets a zero, so that only those near f16's limit count."""
    top, depth = rng.randint(-50, 50), rng.randint(18, 34)

    def peaked():
        return [near(rng, top), *line(rng, k - 1, top - depth - 1, top - depth)]

    def hiding():
        return [0.0, *line(rng, k - 1, -2, 2)]

    return *rng.sample((peaked, hiding), 2), lambda: 0.0


def greatest_loss(rng, k):
    """All that is rounded away has one sign, and the addend is about as small as is still kept."""
    addend, lost = rng.randint(-21, -13), 2.0**-39 * 0.99
    return (
        lambda: [2.0, 0.0, *[lost] * (k - 2)],
        lambda: [0.0, *[1.0] * (k - 1)],
        lambda: near(rng, addend),
    )


def least_even(rng, k):
    """The peak of A meets an item of B that is about as small as may go unchecked."""
    least, lost = 2.0 ** rng.randint(-20, -13), 2.0**-39 * 0.99
    return lambda: [2.0, *[lost] * (k - 1)], lambda: [least, *[1.0] * (k - 1)], lambda: 0.0


def faded_rows(rng, k):
    """As in a softmax before its peak, whole rows are tiny, and so is the sum so far."""
    size = rng.choice((-45, -30, -26, -22, 0, 55))

    def faded():
        top = rng.choice((0, -60, -95, -100, -112, -127))
        return line(rng, k, top - 40, top)

    return faded, lambda: line(rng, k, size - 3, size), lambda: 0.0


def opposed(rng, k):
    """Each product is near 1, though its factors are far apart."""
    reach = rng.choice((12, 15, 18, 60, 125))
    exponents = [rng.randint(-reach, reach) for _ in range(k)]
    return (
        lambda: [near(rng, exponent) for exponent in exponents],
        lambda: [near(rng, -exponent) for exponent in exponents],
        lambda: near(rng, 0),
    )


def huge_by_tiny(rng, k):
    high, low = rng.choice((61, 63, 64, 65, 127)), rng.choice((-133, -126, -88, -84, -58, -20))
    factors = lambda: line(rng, k, high - 3, high), lambda: line(rng, k, low - 3, low)
    return *rng.sample(factors, 2), lambda: 0.0


def extreme_results(rng, k):
    half = rng.choice((-76, -70, -64, 60, 61))

    def factor():
        return line(rng, k, half - 2, half)

    return factor, factor, lambda: near(rng, 2 * half)


def not_finite(rng, k):
    specials, least = (math.inf, -math.inf, math.nan, 0.0, 0.0), rng.choice((-2, -130))

    def factor():
        values = line(rng, k, least, 2) if rng.random() < 0.8 else [0.0] * k
        return [rng.choice(specials) if rng.random() < 0.4 / k else x for x in values]

    def tame():
        return [x * (rng.random() < 0.9) for x in line(rng, k, -2, 2)]

    factors = rng.choice(((factor, factor), (factor, tame), (tame, factor)))
    return *factors, lambda: rng.choice(specials) if rng.random() < 0.1 else 1.0


def any_exponent(rng, k):
    def factor():
        return line(rng, k, -140, 60)

    return factor, factor, lambda: near(rng, rng.randint(-149, 100))


def transposed(regime, **options):
    """The regime with A and B exchanged."""

    def exchanged(rng, k):
        row, column, addend = regime(rng, k, **options)
        return column, row, addend

    exchanged.__name__ = f"transposed_{regime.__name__}"
    return exchanged


def lone_uneven_row(rng, k):
    """B has losses in every lane, and its peaks meet a zero or a small item in one row of A."""
    first, place, rows = rng.choice((0.0, 2.0**-24)), rng.randrange(32), cycle(range(32))

    def row():
        return [first if next(rows) == place else 1.0, *line(rng, k - 1, -2, 2)]

    return row, lambda: [2.0, *line(rng, k - 1, -46, -36)], lambda: 0.0


REAL_DATA = (
    small_weights,
    outliers,
    mostly_zeros,
    sharp_softmax,
    padded_values,
    tiny_gradients,
    gradients_by_relu,
    transposed(sharp_softmax),
    transposed(padded_values, lines=16),
    transposed(tiny_gradients),
)
REGIMES = (
    *REAL_DATA,
    own_scales,
    one_uneven,
    spread_columns,
    cancelling,
    hidden_top,
    greatest_loss,
    least_even,
    faded_rows,
    opposed,
    huge_by_tiny,
    extreme_results,
    not_finite,
    any_exponent,
    lone_uneven_row,
    transposed(one_uneven, lines=16),
    transposed(spread_columns),
    transposed(least_even),
    transposed(faded_rows),
)


def f32_bits(values):
    return array("I", array("f", values).tobytes())


def magnitudes(words, mask=0xFFFFFFFF):
    """A subnormal counts as the least normal number, and an infinity or a NaN as nothing."""
    values = array("f", array("I", (word & mask & 0x7FFFFFFF for word in words)).tobytes())
    return [max(x, 2.0**-126) if 0 < x < math.inf else 0.0 for x in values]


def register(rng, kind, words, index):
    """One register of a line. The 13 bits that a tf32 lacks are noise, which must be ignored."""
    if kind == "bf16":
        return words[2 * index] >> 16 | words[2 * index + 1] & 0xFFFF0000
    return words[index] & 0xFFFFE000 | (
        rng.getrandbits(13) if words[index] << 1 & 0xFFFFFFFF else 0
    )


def make_case(rng, regime, kind, k):
    """The words of all 32 lanes, and the bound's S for each of their results."""
    row, column, addend = regime(rng, k)
    a = [[f32_bits(row()) for _ in range(16)] for _ in range(2)]
    b = [[f32_bits(column()) for _ in range(8)] for _ in range(2)]
    mask, depth = (0xFFFF0000, k // 8) if kind == "bf16" else (0xFFFFE000, k // 4)
    a_sizes, b_sizes = ([[magnitudes(x, mask) for x in lines] for lines in m] for m in (a, b))
    words, sums = array("I"), []
    for r, c in (divmod(lane, 4) for lane in range(32)):
        addends = f32_bits(addend() for _ in range(4 * SUMS))
        words += addends
        for rows in a:
            words.extend(
                register(rng, kind, rows[r + i % 2 * 8], c + i // 2 * 4) for i in range(2 * depth)
            )
        for columns in b:
            words.extend(register(rng, kind, columns[r], c + 4 * i) for i in range(depth))
        for i, size in enumerate(magnitudes(addends)):
            factors = (
                (a_sizes[left][r + i % 4 // 2 * 8], b_sizes[right][2 * c + i % 2])
                for which, left, right in PRODUCTS
                if which == i // 4
            )
            sums.append(size + sum(sum(map(mul, *pair)) for pair in factors))
    return words, sums


def lane_words(kind, k):
    return 4 * SUMS + 6 * (k // (8 if kind == "bf16" else 4))


def kernel(kind, k, is_in_place=True):
    """Triton adds in place, where nvcc gives each result new registers."""
    count, results = lane_words(kind, k), 4 * SUMS
    depth, products = (count - results) // 6, []
    places = [4 * i for i in range(SUMS)]
    for number, (i, left, right) in enumerate(PRODUCTS):
        addend = vector("word", 4, places[i])
        places[i] = places[i] if is_in_place else count + 4 * number
        sums = vector("word", 4, places[i])
        a = vector("word", 2 * depth, results + 2 * depth * left)
        b = vector("word", depth, results + depth * (4 + right))
        opcode = f"mma.sync.aligned.m16n8k{k}.row.col.f32.{kind}.{kind}.f32"
        products.append(f"{opcode} {sums}, {a}, {b}, {addend};\n\tmov.b32 \t%r1, {i};")
    return KERNEL.format(
        lane_bytes=4 * count,
        loads="\n".join(f"ld.global.b32 word{i}, [at+{4 * i}];" for i in range(count)),
        products="\n".join(products),
        stores="\n".join(
            f"st.global.b32 [at+{4 * i}], word{places[i // 4] + i % 4};" for i in range(results)
        ),
    )


def run(args, text, given, count):
    words = array(
        "I", *launch(args.ptxfix, args.device, text, len(given) // count // 32, 32, given)
    )
    kept = [word for at in range(0, len(words), count) for word in words[at : at + 4 * SUMS]]
    return array("f", array("I", without_payloads("f32", kept)).tobytes())


def share_of_bound(k, real, lowered, size):
    """Infinities and NaNs must agree. The bound says nothing where S overflows."""
    if real == lowered or size > LARGEST or (math.isnan(real) and math.isnan(lowered)):
        return 0.0
    error = abs(real - lowered)
    return math.inf if math.isnan(error) else error / ((k + 1) * 2.0**-22 * size + k * 2.0**-149)


def check_shape(args, kind, k, results):
    """Adds the real results to `results`, and yields the worst error of each regime and target."""
    rng, text, count = random.Random(k), kernel(kind, k), lane_words(kind, k)
    given, sizes = array("I"), []
    for regime in REGIMES:
        for _ in range(args.cases):
            words, sums = make_case(rng, regime, kind, k)
            given += words
            sizes += sums
    real, each = run(args, text, given, count), len(sizes) // len(REGIMES)
    parts = {
        f"{kind} k{k} {r.__name__}": slice(i * each, (i + 1) * each) for i, r in enumerate(REGIMES)
    }
    results |= {name: real[part] for name, part in parts.items()}
    for target, is_in_place in LOWERINGS:
        command = [args.ptxfix, "rewrite", "--lower", "--target", target, "-"]
        lowered = succeed(command, input=kernel(kind, k, is_in_place)).stdout
        assert lowered.count("lossy:") == 1, "the products were not lowered as one run"
        assemble(lowered, target)
        rows = zip(real, run(args, lowered, given, count), sizes, strict=True)
        shares = [share_of_bound(k, *row) for row in rows]
        where = f"on {target}" + " in place" * is_in_place
        yield from ((f"{name} {where}", max(shares[part])) for name, part in parts.items())
    trapping, calls = re.subn(r"call\.uni [^;]*_product,", r"trap; \g<0>", lowered)
    assert calls, "the lowering no longer calls a function for its plain arithmetic"
    # Among many more cases, a B of sharp_softmax may have so small an item that it does need it.
    if args.cases == CASES:
        run(args, trapping, given[: 32 * count * CASES * len(REAL_DATA)], count)


def check_long_chain(args):
    """The last of 96 products is the large one, and its B is also the first, with a zero.

    If it went ahead of the others, each of them would be rounded up to a whole last digit.
    """
    large, small = 0x3F800000, 0x32840000  # 1, and a quarter of just over 2^-24
    product = "mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 {0}, {{{1}, {1}}}, {{{2}}}, {0};"
    factors = [("word5", "word6"), *[("word5", "word7")] * 94, ("word4", "word6")]
    text = KERNEL.format(
        lane_bytes=32,
        loads="\n".join(f"ld.global.b32 word{i}, [at+{4 * i}];" for i in range(8)),
        products="\n".join(product.format(vector("word", 4, 0), *pair) for pair in factors),
        stores="st.global.b32 [at], word0;",
    )
    lanes = [0, 0, 0, 0, large, small, large, large], [0, 0, 0, 0, 0x2B800000, small, 0, large]
    given = array("I", (lanes[0] + lanes[1] * 3) * 8)
    text = text.replace("buffer)", "buffer) .reqntid 32")
    lowered = succeed([args.ptxfix, "rewrite", "--lower", "--target=sm_75", "-"], input=text).stdout
    assert ".minnctapersm 1" in lowered, "ptxas may save registers, in spite of so many products"
    real, found = (run(args, each, given, 8)[0] for each in (text, lowered))
    return share_of_bound(4, real, found, real)


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--cases", type=int, default=CASES, help="more than have stored answers")
    args, results = parse_options(parser), {}
    shares = dict(row for kind, k in SHAPES for row in check_shape(args, kind, k, results))
    shares["a long chain"] = check_long_chain(args)
    faults = [f"{name}: {share:.3g} times the bound" for name, share in shares.items() if share > 1]
    if args.update:
        write_answers(ANSWERS, results)
    if args.cases == CASES:
        answers = read_answers(ANSWERS)
        unlike = (name for name, values in results.items() if checksum(values) != answers.get(name))
        faults += [f"{name}: the real results are not the GPU's" for name in unlike]
    worst = max(shares.values())
    print(f"{len(shares)} lowerings compared; the worst error is {worst:.2f} of the bound")
    return report(faults)


if __name__ == "__main__":
    sys.exit(main())
