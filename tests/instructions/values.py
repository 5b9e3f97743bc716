"""The values that the instructions are tried on: edges first, then seeded random ones."""

import random

EDGES = 32
CASES = 2 * EDGES * EDGES

# Bits of exponent and of fraction.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
# Operands of 32 bits that have their own edges, and predicates.
SMALL = {
    "count": [*range(4), 7, 8, 15, 16, 17, 24, 30, 31, 32, 33, 40, 63, 64, 65, 127, 128, 255]
    + [256, 257, 264, 288, 65535, 65536, 65537, 2**31 - 1, 2**31, 2**32 - 32, 2**32 - 1],
    "lane": list(range(EDGES)),
    "offset": [(n - 16) % 2**32 for n in range(EDGES)],
    "pred": [0, 1] * 16,
    "rare": [0] * 31 + [1],
}


def width(kind):
    if kind in SMALL or kind.endswith("x2"):
        return 32
    return int(kind.lstrip("bfsu"))


def register_bits(kind):
    return 1 if kind in ("pred", "rare") else max(16, width(kind))


def integer_edges(bits):
    edges = [0, 1, 2, 3, 7, -1, -2, -7, 0x0123456789ABCDEF, 0x5555555555555555, 2**60 + 2**36 + 1]
    for power in bits - 1, bits // 2, bits // 2 - 1, 7, 24 if bits > 16 else 11:
        edges += [2**power - 1, 2**power, 2**power + 1, -(2**power) - 1]
    return [*edges, 2**53 + 65520]


def float_edges(exponent_bits, fraction_bits):
    unit = 1 << fraction_bits
    infinity = (2**exponent_bits - 1) * unit
    one = (2 ** (exponent_bits - 1) - 1) * unit
    sign = infinity + unit
    signed = [0, 1, unit - 1, unit, one - unit, one - 1, one, one + unit + unit // 4]
    signed += [min(one + 31 * unit, infinity - 2), infinity - 1, infinity]
    large = [min(one + power * unit, infinity - 3) for power in (32, 63, 64)]
    others = [unit + 1, one + 1, one + unit // 2, one - (fraction_bits + 1) * unit, one - 2]
    if fraction_bits > FLOATS["f32"][1]:
        # Just below the least normal f32, where .ftz shows whether it looks before rounding.
        others[2:] = [one - 126 * unit - step for step in (1, 2**28, 2**29)]
    return signed + [sign + v for v in signed] + large + others + [sign - 1, infinity + 1]


def random_integer(rng, bits):
    value = rng.getrandbits(bits) >> (rng.getrandbits(8) % bits if rng.getrandbits(1) else 0)
    return -value if rng.getrandbits(1) else value


def random_float(rng, exponent_bits, fraction_bits):
    """Often near 1 or near a narrower format's limits, and often with few digits, to meet ties."""
    bias = 2 ** (exponent_bits - 1) - 1
    centre = (0, 0, 0, 0, 15, -15, -24, 31, 63, 127, -127, -140, -bias, -bias // 2, bias, 7)
    exponent = bias + centre[rng.getrandbits(4)] + rng.getrandbits(3) - 3
    dropped = rng.getrandbits(8) % fraction_bits if rng.getrandbits(1) else 0
    fraction = rng.getrandbits(fraction_bits) >> dropped << dropped
    if rng.getrandbits(3) == 0:
        fraction ^= 2**fraction_bits - 1
    top = rng.getrandbits(1) << exponent_bits | exponent % 2**exponent_bits
    return top << fraction_bits | fraction


def column(kind, position):
    """CASES values for one operand. The first two operands meet in every pair of edges."""
    if kind.endswith("x2"):
        low, high = column(kind[:-2], position), column(kind[:-2], position + 2)
        return [a | b << 16 for a, b in zip(low, high, strict=True)]
    rng = random.Random(position)
    half = range(CASES // 2)
    if kind in SMALL:
        edges = SMALL[kind]
        rest = [edges[rng.getrandbits(5)] for _ in half]
    elif kind in FLOATS:
        edges = float_edges(*FLOATS[kind])
        rest = [random_float(rng, *FLOATS[kind]) for _ in half]
    else:
        edges = integer_edges(width(kind))
        rest = [random_integer(rng, width(kind)) for _ in half]
    assert len(edges) == EDGES, kind
    picks = (i // EDGES**position % EDGES if position < 2 else rng.getrandbits(5) for i in half)
    return [value % 2 ** width(kind) for value in [edges[pick] for pick in picks] + rest]


def without_payloads(kind, values):
    """Makes every NaN the same, as their payloads may differ between the devices."""
    scalar = kind.removesuffix("x2")
    if scalar not in FLOATS:
        return values
    exponent_bits, fraction_bits = FLOATS[scalar]
    nan = 2 ** (exponent_bits + fraction_bits) - 1
    infinity = nan >> fraction_bits << fraction_bits
    for shift in (0, 16) if kind != scalar else (0,):
        others = ~((2 * nan + 1) << shift)
        values = [v & others | nan << shift if v >> shift & nan > infinity else v for v in values]
    return values
