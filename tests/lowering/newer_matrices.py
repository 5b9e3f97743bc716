#!/usr/bin/env python3
"""Holds lowered block-scaled products, and moves of byte matrices, against the ISA's text.

sm_90 has none of these. The values are such that no sum is rounded, so the results must be equal.
"""

import math
import random
import struct
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

from harness import assemble, launch, option_parser, parse_options, report, succeed

TARGETS = "sm_90", "sm_75", "sm_60"
WORDS = 16  # that a lane is given, in the registers x0 and up; it gives x0 to x3 back
KERNEL = """.version 8.7
.target sm_120a
.address_size 64
.visible .entry k(.param .u64 given, .param .u64 results) {
.shared .align 16 .b8 rows[512];
.reg .b64 in, out;
.reg .b32 lane, row, other, x<16>;
.reg .b16 selector;
mov.u32 lane, %laneid;
ld.param.u64 in, [given];
ld.param.u64 out, [results];
mad.wide.u32 in, lane, 64, in;
mad.wide.u32 out, lane, 16, out;
LOADS
mov.u32 row, rows;
xor.b32 other, lane, 5;
mad.lo.u32 other, other, 16, row;
mad.lo.u32 row, lane, 16, row;
CODE
st.global.v4.b32 [out], {x0, x1, x2, x3};
}
""".replace("LOADS", "".join(f"ld.global.b32 x{i}, [in+{4 * i}];\n" for i in range(WORDS)))
FORMATS = {"e2m1": (2, 1), "e2m3": (2, 3), "e3m2": (3, 2), "e4m3": (4, 3), "e5m2": (5, 2)}
E2M1 = 0, 0.5, 1, 1.5, 2, 3, 4, 6


def vector(first, count):
    return "{" + ", ".join(f"x{first + i}" for i in range(count)) + "}"


def packed(items, size):
    return sum(item << size * i for i, item in enumerate(items))


def float_bits(value):
    return struct.unpack("I", struct.pack("f", value))[0]


def random_item(rng, kind):
    """Its code and its value: any e2m1, and else 1, 1.5, 2, 3 or one of their negatives."""
    sign = rng.getrandbits(1)
    if kind == "e2m1":
        code = rng.randrange(8)
        return sign << 3 | code, E2M1[code] * (-1) ** sign
    (e, m), step = FORMATS[kind], rng.randrange(4)
    return (sign << e + 1 | 2**e - 2 + step) << m - 1, E2M1[2 + step] * (-1) ** sign


def random_scale(rng, kind, exponent):
    if kind == "ue4m3":
        code, value = random_item(rng, "e4m3")
        return code & 0x7F, abs(value)
    exponent += rng.randrange(2)
    return 127 + exponent, 2.0**exponent


def product(rng, form, blocks, selectors, exponents=(0, 0)):
    """D is x0 to x3, A x4 to x7 and B x8 and up. Then come the metadata and the scales."""
    _, *_, ta, tb, _, ts = form.split(".")
    is_sparse, size = "sp::" in form, 8 if "mxf8" in form else 4
    run = 32 // size
    k = 8 * run * (1 + is_sparse)
    lanes = [[rng.getrandbits(32) for _ in range(WORDS)] for _ in range(32)]

    def fill(lane, register, kind):
        codes, values = zip(*(random_item(rng, kind) for _ in range(run)), strict=True)
        lanes[lane][register] = packed(codes, size) << 2 * (kind == "e2m1" and size == 8)
        return values

    def stored(line, first, stride, count, kind):
        places = [(4 * line + c, first + stride * i) for i in range(count) for c in range(4)]
        return [value for place in places for value in fill(*place, kind)]

    a = [stored(r % 8, 4 + r // 8, 2, 2, ta) for r in range(16)]
    b = [stored(c, 8, 1, k // run // 4, tb) for c in range(8)]
    for r in range(16 * is_sparse):
        # Of each four bytes two are stored.
        places = [sorted(rng.sample(range(4), 2)) for _ in range(16)]
        fields, dense, unit = [x for pair in places for x in pair], [0] * k, 8 // size
        for i, value in enumerate(a[r]):
            dense[(i // unit // 2 * 4 + fields[i // unit]) * unit + i % unit] = value
        a[r] = dense
        for half in range(2):
            lanes[r % 8 * 4 + r // 8 + 2 * half][12] = packed(fields[16 * half :][:16], 2)

    def scales(lane, register, byte, exponent):
        codes, values = zip(*(random_scale(rng, ts, exponent) for _ in range(blocks)), strict=True)
        lanes[lane][register] &= ~(256**blocks - 1 << 8 * byte)
        lanes[lane][register] |= packed(codes, 8) << 8 * byte
        return [values[i * blocks // k] for i in range(k)]

    byte_a, pair, byte_b, thread = selectors
    of_a = [scales(r % 8 * 4 + 2 * pair + r // 8, 13, byte_a, exponents[0]) for r in range(16)]
    of_b = [scales(4 * c + thread, 14, byte_b, exponents[1]) for c in range(8)]
    expected = []
    for lane, i in ((lane, i) for lane in range(32) for i in range(4)):
        r, c = lane // 4 + i // 2 * 8, lane % 4 * 2 + i % 2
        addend = rng.randrange(9) * 2.0 ** sum(exponents)
        lanes[lane][i] = float_bits(addend)
        terms = zip(a[r], of_a[r], b[c], of_b[c], strict=True)
        expected.append(float_bits(addend + sum(map(math.prod, terms))))
    code = f"mov.b16 selector, {thread}; mma.sync.aligned.m16n8k{k}.row.col.block_scale.{form} "
    code += f"{vector(0, 4)}, {vector(4, 4)}, {vector(8, k // run // 4)}, {vector(0, 4)}, "
    code += "x12, 0, " * is_sparse + f"x13, {{{byte_a}, {pair}}}, x14, {{{byte_b}, selector}};"
    return code, lanes, expected


def move(rng, name, form):
    """Each lane stores a row, and names that of lane ^ 5."""
    lanes = [[rng.getrandbits(32) for _ in range(WORDS)] for _ in range(32)]
    count = int(form.split(".x")[1][0]) * (2 if "m16n16" in form else 1)
    size = 6 if "b6x" in form else 4 if "b4x" in form else 8
    rows = [[packed(own[4:8], 32) >> size * i & 2**size - 1 for i in range(16)] for own in lanes]
    code = f"st.shared.v4.b32 [row], {vector(4, 4)}; bar.sync 0; {name}.sync.aligned.{form} "
    places = [(r, c, i) for r in range(8) for c in range(4) for i in range(count)]
    if name == "stmatrix":
        for (r, c, i), j in ((place, j) for place in places for j in range(4)):
            rows[8 * i + 2 * c + j % 2 ^ 5][r + j // 2 * 8] = lanes[4 * r + c][i] >> 8 * j & 255
        code += f"[other], {vector(0, count)}; bar.sync 0; ld.shared.v4.b32 {vector(0, 4)}, [row];"
        return code, lanes, [packed(row[4 * i :][:4], 8) for row in rows for i in range(4)]
    expected = [word for own in lanes for word in own[:4]]
    for r, c, i in places:
        if "trans" in form:
            items = [rows[i // 2 * 16 + 4 * c + j ^ 5][r + i % 2 * 8] for j in range(4)]
        else:
            items = rows[8 * i + r ^ 5][4 * c :][:4]
        expected[16 * r + 4 * c + i] = packed(items, 8)
    return f"{code}{vector(0, count)}, [other];", lanes, expected


def cases():
    rng = random.Random(1)
    for sparse in "", "sp::ordered_metadata.":
        yield product(rng, sparse + "kind::mxf8f6f4.f32.e4m3.e2m1.f32.ue8m0", 1, (3, 1, 1, 2))
        yield product(rng, sparse + "kind::mxf4.f32.e2m1.e2m1.f32.ue8m0", 2, (2, 0, 0, 3))
        nvf4 = "kind::mxf4nvf4.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3"
        yield product(rng, sparse + nvf4, 4, (0, 1, 0, 1))
    # The largest scales against the least, and a product of two that is subnormal.
    for exponents in (126, -127), (-127, 126), (-70, -70):
        form = "kind::mxf8f6f4.scale_vec::1X.f32.e3m2.e5m2.f32.ue8m0"
        yield product(rng, form, 1, (0, 0, 2, 0), exponents)
    yield move(rng, "ldmatrix", "m16n16.x2.trans.shared.b8")
    yield move(rng, "ldmatrix", "m16n16.x1.trans.shared.b8x16.b6x16_p32")
    yield move(rng, "ldmatrix", "m8n16.x4.shared.b8x16.b4x16_p64")
    yield move(rng, "ldmatrix", "m8n16.x2.shared.b8x16.b6x16_p32")
    yield move(rng, "stmatrix", "m16n8.x1.trans.shared.b8")
    yield move(rng, "stmatrix", "m16n8.x4.trans.shared.b8")


def main():
    args = parse_options(option_parser(__doc__, has_answers=False))
    faults, count = [], 0
    for code, lanes, expected in cases():
        given = b"".join(struct.pack(f"{WORDS}I", *own) for own in lanes)
        for target in TARGETS:
            # The CPU device has no sparse product to lower onto.
            if args.device == "cpu" and target == "sm_90" and "metadata.kind::mxf8" in code:
                continue
            command = [args.ptxfix, "rewrite", "--lower", "--target", target, "-"]
            kernel = succeed(command, input=KERNEL.replace("CODE", code)).stdout
            assemble(kernel, target)
            _, results = launch(args.ptxfix, args.device, kernel, 1, 32, given, 4 * 128)
            count += 1
            if list(struct.unpack("128I", results)) != expected:
                faults.append(f"wrong on {target}: {code}")
    print(f"{count} lowerings compared")
    return report(faults)


if __name__ == "__main__":
    sys.exit(main())
