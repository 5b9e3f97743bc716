#!/usr/bin/env python3
"""A lowered mma reads all 256 values of each fp8 type exactly, in each byte of A and of B."""

import math
import sys
from array import array
from itertools import product
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

from harness import launch, option_parser, parse_options, report, succeed

FRACTION_BITS = {"e4m3": 3, "e5m2": 2}
ONES = {"e4m3": 0x38383838, "e5m2": 0x3C3C3C3C}
BLOCKS = 4 * 256

# Block n puts the value n % 256 in byte n / 256 of one register. The other factor is all ones.
KERNEL = """.version 8.4
.target sm_89
.address_size 64
.visible .entry k(.param .u64 results)
{{
.reg .b32 block, lane, shift, item, zero, ones, d<4>, e<4>;
.reg .b64 at;
.reg .pred is_first;
mov.u32 block, %ctaid.x;
mov.u32 lane, %tid.x;
setp.eq.u32 is_first, lane, 0;
shr.u32 shift, block, 8;
shl.b32 shift, shift, 3;
and.b32 item, block, 255;
shl.b32 item, item, shift;
selp.b32 item, item, 0, is_first;
mov.b32 zero, 0;
mov.b32 ones, {ones};
{mma} {{d0, d1, d2, d3}}, {{item, zero, zero, zero}}, {{ones, ones}}, {{zero, zero, zero, zero}};
{mma} {{e0, e1, e2, e3}}, {{ones, ones, ones, ones}}, {{item, zero}}, {{zero, zero, zero, zero}};
ld.param.u64 at, [results];
mad.wide.u32 at, block, 8, at;
@is_first st.global.v2.b32 [at], {{d0, e0}};
}}
"""


def decode(kind, byte):
    bits = FRACTION_BITS[kind]
    sign, (exponent, fraction) = (-1) ** (byte >> 7), divmod(byte & 127, 1 << bits)
    if byte & 127 == 127 or (kind == "e5m2" and exponent == 31):
        return math.nan if fraction else sign * math.inf
    bias = 2 ** (6 - bits) - 1
    return sign * math.ldexp(fraction + ((exponent > 0) << bits), max(exponent, 1) - bias - bits)


def check(args, kind, target):
    mma = f"mma.sync.aligned.m16n8k32.row.col.f32.{kind}.{kind}.f32"
    command = [args.ptxfix, "rewrite", "--lower", "--target", target, "-"]
    lowered = succeed(command, input=KERNEL.format(mma=mma, ones=ONES[kind])).stdout
    results = array("f", launch(args.ptxfix, args.device, lowered, BLOCKS, 32, 8 * BLOCKS)[0])
    for (place, byte, factor), got in zip(
        product(range(4), range(256), "AB"), results, strict=True
    ):
        wanted = decode(kind, byte)
        if got != wanted and not (math.isnan(got) and math.isnan(wanted)):
            yield f"{target}, {kind} {byte:#x} in byte {place} of {factor}: {got}, not {wanted}"


def main():
    args = parse_options(option_parser(__doc__, has_answers=False))
    lowerings = product(FRACTION_BITS, ("sm_86", "sm_75", "sm_70"))
    return report([fault for pair in lowerings for fault in check(args, *pair)])


if __name__ == "__main__":
    sys.exit(main())
