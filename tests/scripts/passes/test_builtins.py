#!/usr/bin/env python3
"""Every function of builtins.ptx that computes something, against Python's arithmetic."""

import math
import os
import random
import struct
import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path

random.seed(1)
THREADS = 256
SLOT = 16  # bytes for each argument and result


def signed(value, bits=128):
    return value - (value >> (bits - 1) << bits)


def integer(bits):
    edge = random.choice(
        [0, 1, 2, -1, -2, 1 << (bits - 1), (1 << (bits - 1)) - 1, 1 << (bits // 2)]
    )
    scattered = random.getrandbits(random.randint(1, bits))
    # Halfway between two floats, and just off it.
    tie = (1 << random.choice([24, 53]) | random.choice([1, 3])) << random.randint(0, 74)
    return random.choice([edge, scattered, -scattered, tie, tie + 1, -tie]) % (1 << bits)


def real(bits):
    edge = random.choice([0.0, math.inf, math.nan, 0.5, 2.5, 2.0**63, 2.0**64, 2.0**127])
    value = random.choice(
        [edge, random.uniform(0, 9), math.ldexp(random.random(), random.randint(0, 127))]
    )
    if bits == 64 and random.random() < 0.05:
        value = 2.0 ** random.choice([128, 129, 900])
    return as_bits(value * random.choice([1, -1]), bits)


def as_bits(value, bits):
    return int.from_bytes(struct.pack("<f" if bits == 32 else "<d", value), "little")


def as_float(value, bits):
    return struct.unpack("<f" if bits == 32 else "<d", value.to_bytes(bits // 8, "little"))[0]


def to_float(value, bits):
    spare = max(0, abs(value).bit_length() - (24 if bits == 32 else 53))
    rounded = round(Fraction(value, 1 << spare)) << spare
    return as_bits(math.inf if bits == 32 and rounded == 1 << 128 else float(rounded), bits)


def saturate(value, low, high):
    return 0 if math.isnan(value) else int(max(low, min(high, value)))


def quotient(a, b):
    return int(Fraction(signed(a), signed(b)))


def reverse(value, bits):
    return int(f"{value:0{bits}b}"[::-1], 2)


def whole(rounding):
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


WIDE = (128, lambda: integer(128))
DIVISOR = (128, lambda: integer(128) or 3)
SHIFT = (32, lambda: random.choice([0, 63, 64, 65, 127, random.randrange(128)]))
ZERO = (32, lambda: 0)

# name: (bits of the result, (bits, generator) of each argument, what it should give)
FUNCTIONS = {
    "__multi3": (128, [WIDE, WIDE], lambda a, b: a * b),
    "__udivti3": (128, [WIDE, DIVISOR], lambda a, b: a // b),
    "__umodti3": (128, [WIDE, DIVISOR], lambda a, b: a % b),
    "__divti3": (128, [WIDE, DIVISOR], quotient),
    "__modti3": (128, [WIDE, DIVISOR], lambda a, b: a - b * quotient(a, b)),
    "__ashlti3": (128, [WIDE, SHIFT], lambda a, n: a << n),
    "__lshrti3": (128, [WIDE, SHIFT], lambda a, n: a >> n),
    "__ashrti3": (128, [WIDE, SHIFT], lambda a, n: signed(a) >> n),
}


def add_functions_of_width(w, letter):
    word, number = (w, lambda: integer(w)), (w, lambda: real(w))
    small = (w, lambda: as_bits(random.randint(-99, 99) / 4 + 0.125, w))
    FUNCTIONS.update(
        {
            f"__floatunti{letter}f": (w, [WIDE], lambda a: to_float(a, w)),
            f"__floatti{letter}f": (w, [WIDE], lambda a: to_float(signed(a), w)),
            f"__fixuns{letter}fti": (
                128,
                [number],
                lambda x: saturate(as_float(x, w), 0, 2**128 - 1),
            ),
            f"__fix{letter}fti": (
                128,
                [number],
                lambda x: saturate(as_float(x, w), -(2**127), 2**127 - 1),
            ),
            f"llvm.ctpop.i{w}": (w, [word], lambda a: bin(a).count("1")),
            f"llvm.ctlz.i{w}": (w, [word, ZERO], lambda a, _: w - a.bit_length()),
            f"llvm.cttz.i{w}": (w, [word, ZERO], lambda a, _: w - reverse(a, w).bit_length()),
            f"llvm.abs.i{w}": (w, [word, ZERO], lambda a, _: abs(signed(a, w))),
            f"llvm.bitreverse.i{w}": (w, [word], lambda a: reverse(a, w)),
            f"llvm.bswap.i{w}": (
                w,
                [word],
                lambda a: int.from_bytes(a.to_bytes(w // 8, "big"), "little"),
            ),
            f"llvm.umin.i{w}": (w, [word, word], min),
            f"llvm.umax.i{w}": (w, [word, word], max),
            f"llvm.smin.i{w}": (w, [word, word], lambda a, b: min(signed(a, w), signed(b, w))),
            f"llvm.smax.i{w}": (w, [word, word], lambda a, b: max(signed(a, w), signed(b, w))),
        }
    )
    halves = (w, lambda: as_bits(random.randint(-99, 99) / 4, w))
    positive = (w, lambda: as_bits(random.uniform(0, 1e6), w))
    floats = {
        "fabs": ([small], abs),
        "sqrt": ([positive], math.sqrt),
        "floor": ([halves], whole(math.floor)),
        "ceil": ([halves], whole(math.ceil)),
        "trunc": ([halves], whole(math.trunc)),
        **dict.fromkeys(["rint", "nearbyint", "roundeven"], ([halves], whole(round))),
        "minnum": ([small, small], min),
        "maxnum": ([small, small], max),
        "copysign": ([small, small], math.copysign),
        **dict.fromkeys(["fma", "fmuladd"], ([small] * 3, lambda a, b, c: a * b + c)),
    }
    for name, (arguments, function) in floats.items():
        FUNCTIONS[f"llvm.{name}.f{w}"] = (
            w,
            arguments,
            lambda *values, f=function: as_bits(f(*(as_float(v, w) for v in values)), w),
        )


def add_opencl(letter, w, generate, read, write):
    value = (w, generate)
    functions = {
        "3min": (2, min),
        "3max": (2, max),
        "5clamp": (3, lambda a, b, c: min(max(a, b), c)),
    }
    if letter in "fd":
        functions["3mad"] = (3, lambda a, b, c: a * b + c)
    for name, (count, function) in functions.items():
        FUNCTIONS[f"_Z{name}{letter * count}"] = (
            w,
            [value] * count,
            lambda *values, f=function: write(f(*(read(v, w) for v in values)), w),
        )


for w, (for_signed, for_unsigned, for_float) in {32: "ijf", 64: "lmd"}.items():
    add_opencl(for_signed, w, lambda w=w: integer(w), signed, lambda v, _: v)
    add_opencl(for_unsigned, w, lambda w=w: integer(w), lambda v, _: v, lambda v, _: v)
    add_opencl(
        for_float, w, lambda w=w: as_bits(random.randint(-99, 99) + 0.125, w), as_float, as_bits
    )
add_functions_of_width(32, "s")
add_functions_of_width(64, "d")


def parameter(name, bits):
    return f".param .align 16 .b8 {name}[16]" if bits == 128 else f".param .b{bits} {name}"


def copy(bits, source, target):
    """`source` and `target` are a space and an address, such as ('.param', 'a0+0')."""
    kind, value = (".v2.b64", "{%w64, %high}") if bits == 128 else (f".b{bits}", f"%w{bits}")
    return (
        f"ld{source[0]}{kind} {value}, [{source[1]}]; st{target[0]}{kind} [{target[1]}], {value};"
    )


def call(name, result, arguments, offset):
    """The prototype, as LLVM writes it, and a call on the slots from `offset` on, result first."""
    formals = [parameter(f"a{i}", bits) for i, bits in enumerate(arguments)]
    lines = [f"{each};" for each in [parameter("r", result), *formals]]
    for i, bits in enumerate(arguments):
        lines.append(copy(bits, ("", f"%row+{offset + SLOT * (i + 1)}"), (".param", f"a{i}")))
    lines.append(f"call (r), {name}, ({', '.join(f'a{i}' for i in range(len(arguments)))});")
    lines.append(copy(result, (".param", "r"), ("", f"%row+{offset}")))
    prototype = f".extern .func ({parameter('r', result)}) {name}({', '.join(formals)});\n"
    return prototype, "{\n" + "\n".join(lines) + "\n}\n"


def run(prototypes, code, rows):
    """Each thread has one row of bytes at %row. Returns the rows afterwards."""
    size = len(rows[0])
    with tempfile.TemporaryDirectory() as folder:
        ptx, data = Path(folder, "k.ptx"), Path(folder, "rows.bin")
        ptx.write_text(
            f".version 7.0\n.target sm_75\n.address_size 64\n{prototypes}"
            ".visible .entry k(.param .u64 rows) {\n.reg .b32 %w32; .reg .b64 %w64, %high, %row;\n"
            "ld.param.u64 %row, [rows]; mov.u32 %w32, %tid.x;\n"
            f"mad.wide.u32 %row, %w32, {size}, %row;\n{code}ret;\n}}\n"
        )
        data.write_bytes(b"".join(rows))
        command = [os.environ["PTXFIX"], "run", ptx, "--builtins", "--block", str(len(rows))]
        command += ["--device", os.environ["DEVICE"], "--max-registers", "k=128"]
        command += ["--arg", f"u8:{size * len(rows)}=@{data}", "--save", f"0={data}"]
        subprocess.run(command, check=True)
        after = data.read_bytes()
    return [after[i : i + size] for i in range(0, len(after), size)]


def pack(*values):
    return b"".join(value.to_bytes(SLOT, "little") for value in values)


def slot(row, index):
    return int.from_bytes(row[index * SLOT : (index + 1) * SLOT], "little")


def test_arithmetic():
    prototypes, code, rows, checks = "", "", [b""] * THREADS, []
    for name, (result, arguments, function) in FUNCTIONS.items():
        prototype, text = call(name, result, [bits for bits, _ in arguments], len(rows[0]))
        prototypes, code = prototypes + prototype, code + text
        for thread in range(THREADS):
            values = [generate() for _, generate in arguments]
            wanted = function(*values) % (1 << result)
            checks.append((name, values, thread, len(rows[thread]) // SLOT, wanted))
            rows[thread] += pack(0, *values)
    after = run(prototypes, code, rows)
    for name, values, thread, index, wanted in checks:
        found = slot(after[thread], index)
        assert found == wanted, f"{name}{tuple(map(hex, values))} gives {found:#x}, not {wanted:#x}"


def with_pointers(name, result, arguments, pointers, rows):
    """The arguments at the indices `pointers` are offsets into the thread's row."""
    prototype, text = call(name, result, arguments, 0)
    places = [f"[%row+{SLOT * (i + 1)}]" for i in pointers]
    setup = "".join(
        f"ld.b64 %w64, {at}; add.u64 %w64, %w64, %row; st.b64 {at}, %w64;\n" for at in places
    )
    return run(prototype, setup + text, rows)


def test_second_results():
    pairs = [(integer(128), integer(128)) for _ in range(THREADS - 2)] + [
        (1 << 127, 2**128 - 1),
        (2**128 - 1, 1 << 127),
    ]
    rows = [pack(0, a, b, 4 * SLOT, 0) for a, b in pairs]
    for (a, b), row in zip(
        pairs, with_pointers("__muloti4", 128, [128, 128, 64], [2], rows), strict=True
    ):
        product = signed(a) * signed(b)
        assert (slot(row, 0), slot(row, 4)) == (
            product % 2**128,
            not -(2**127) <= product < 2**127,
        ), (a, b)
    rows = [pack(0, a, b or 1, 4 * SLOT, 0) for a, b in pairs]
    for (a, b), row in zip(
        pairs, with_pointers("__udivmodti4", 128, [128, 128, 64], [2], rows), strict=True
    ):
        assert (slot(row, 0), slot(row, 4)) == divmod(a, b or 1), (a, b)


def test_memory(name):
    start, length = 4 * SLOT, 96
    rows, cases = [], []
    for _ in range(THREADS):
        a, b = (
            start + random.choice([8 * random.randrange(3), random.randrange(24)]) for _ in "ab"
        )
        b = random.getrandbits(12) if name == "memset" else b if name == "memmove" else b + 48
        size = random.randrange(25)
        data = bytes(random.choices([0, 7, 200], [1, 30, 1], k=length - 1)) + b"\0"
        cases.append((a, b, size))
        rows.append(
            pack(0, a, b, size)
            + (random.randbytes(length) if name[3:] in ("cpy", "move") else data)
        )
    arguments = {"strlen": [64], "memset": [64, 32, 64]}.get(name, [64, 64, 64])
    pointers = [0] if name in ("strlen", "memset") else [0, 1]
    after = with_pointers(name, 32 if name.endswith("cmp") else 64, arguments, pointers, rows)
    for (a, b, size), before, row in zip(cases, rows, after, strict=True):
        wanted, result = bytearray(before), slot(row, 0)
        left, right = before[a : a + size], before[b : b + size]
        if name == "strlen":
            assert result == before.index(0, a) - a
        elif name.endswith("cmp"):
            assert (result == 0, signed(result, 32) < 0) == (left == right, left < right)
        else:
            wanted[a : a + size] = bytes([b & 255]) * size if name == "memset" else right
            assert result == slot(row, 1), f"{name} does not return its first argument"
        assert row[start:] == wanted[start:], (name, a, b, size)


test_arithmetic()
test_second_results()
for each in ["memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen"]:
    test_memory(each)
