#!/usr/bin/env python3
"""Holds the lowerings of the matrix and copy instructions against the real ones.

The groups of instructions/products.py run as they are and lowered, on one device. compare.py beside
it ties the CPU device's real instructions to a GPU's. The group "exact" multiplies small whole
numbers, whose sums have no rounding, and is checked against the checksums of a GPU's results.
"""

import math
import os
import random
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

import products
from coverage_of_rules import rules_used, unreached_rules
from forms import spellings
from harness import (
    assemble,
    checksum,
    option_parser,
    parse_options,
    read_answers,
    report,
    succeed,
    write_answers,
)
from products import Product, loaded, vector

ANSWERS = Path(__file__).with_name("lowered_products.tsv")
TARGETS = {
    "mma": (80, 75, 70, 60),
    "wmma": (75, 70, 60),
    "wgmma": (90, 75),
    "exact": (90, 80, 75, 60),
}
CODES = {"f32": "f", "f16": "e"}


def metadata(kind):
    """Random, in ascending order. A tf32 takes two places, so only 0x4 and 0xe are allowed."""
    code = loaded("m", "b32", 1) + ".reg .b32 places;\n"
    code += "and.b32 x, m0, 0x22222222; mad.lo.u32 places, x, 5, 0x44444444;\n"
    if kind != "tf32":
        code += "and.b32 x, m0, 0x55555555; or.b32 x, x, 0x88888888; shr.u32 row, m0, 3;\n"
        code += "and.b32 row, row, 0x11111111; mul.lo.u32 row, row, 15;\n"
        code += "lop3.b32 places, row, x, places, 0xca;\n"
    return code


def sparse():
    for pattern, selector in (
        ("k16.row.col.{f16.f16.f16.f16,f32.bf16.bf16.f32}", 3),
        ("k32.row.col.{f32.f16.f16.f32,s32.s8.u8.s32}", 1),
        ("k8.row.col.f32.tf32.tf32.f32", 2),
        ("k16.row.col.f32.tf32.tf32.f32", 1),
        ("k64.row.col.s32.s4.u4.s32", 1),
        ("k64.row.col.{satfinite.s32.s8.s8.s32,f32.e4m3.e5m2.f32}", 0),
        ("k128.row.col.s32.u4.s4.s32", 0),
    ):
        for opcode in spellings("mma.sp::ordered_metadata.sync.aligned.m16n8" + pattern):
            kinds, k = products.types(opcode), products.shape(opcode)[2]
            counts = [
                products.registers(*pair)
                for pair in zip((128, 8 * k, 8 * k, 128), kinds, strict=True)
            ]
            each = products.product(opcode, kinds, counts)
            yield each._replace(code=f"{metadata(kinds[1])}{each.code[:-1]}, places, {selector};")
    for ending, rest in (
        ("m64n24k32.f32.f16.f16", "1, p, 1, -1, 0, 0"),
        ("m64n16k32.f32.bf16.bf16", "0, p, 1, 1, 1, 1"),
        ("m64n16k16.f32.tf32.tf32", "1, p, 1, 1"),
        ("m64n16k64.s32.s8.s8", "0, p"),
        ("m64n16k64.f16.e4m3.e5m2", "0, p, 1, 1"),
    ):
        for swizzle in 0, 32, 128:
            both = products.descriptor(swizzle, leading=1024)
            note, kind = f"sparse {swizzle}", products.types(ending)[1]
            each = products.wgmma_product(ending, f"places, {rest}", note, both, both)
            code = each.code.replace("mma_async", "mma_async.sp")
            yield each._replace(code=metadata(kind) + code)


def skipped_specials():
    """B has an infinity or a NaN in one lane. Only the sums whose row of A keeps it may show it."""
    for each in sparse():
        kinds = products.types(each.name)
        if each.name.startswith("mma") and kinds[0] == "f32":
            code, product = each.code.rsplit("mma.sp", 1)
            special = {"f16": 0x7C00, "bf16": 0x7F80, "tf32": 0x7F800000, "e5m2": 0x7C}[kinds[2]]
            code += f"and.b32 x, thread, 31; setp.eq.u32 p, x, 13; @p mov.b32 b1, {special};\n"
            yield each._replace(name=each.name + " special", code=f"{code}mma.sp{product}")


def wgmma_runs():
    """Several products before one wait. Each is its sum, its A and B, and whether it adds:
    0, 1, the true predicate p, or the false q. A t transposes B."""
    for script in (
        "0001 0111 1201 1311",  # as Triton writes them
        "000q 1100 021p 131p 0021 1121",
        "0001 0111 0221 1321 1011 1100",  # the second sum meets each B first
        "0001 1101t 0211t 131q 0000 0011",
        "0001 0101 0211 0311 0021 0121",
    ):
        for n, kind in (16, "f16"), (16, "bf16"), (32, "bf16"):
            ending = f"m64n{n}k16.f32.{kind}.{kind}"
            each = products.wgmma_product(f"m64n{2 * n}k16.f32.{kind}.{kind}", "p, 1, 1, 0, 0")
            start, end = each.code.split("wgmma.mma_async")
            code = ".reg .b64 left<4>, right<3>; .reg .pred q; mov.pred q, 0;\n"
            code += "".join(f"add.u64 right{i}, descriptor1, {32 * i};\n" for i in range(3))
            code += "".join(f"add.u64 left{i}, descriptor0, {64 * i};\n" for i in range(4))
            for which, a, b, adds, *transposes in script.split():
                sums = vector("d", n // 2, n // 2 * int(which))
                code += f"wgmma.mma_async.sync.aligned.{ending} {sums}, "
                code += f"left{a}, right{b}, {adds}, 1, 1, 0, {len(transposes)};\n"
            code = start + code + end.split("\n", 1)[1]
            yield each._replace(name=f"wgmma.{ending} run {script}", code=code)


def wide_wgmma():
    """Operands of the products that wide_wgmma.py tries with other values."""
    swizzled = products.descriptor(64, leading=2048)
    yield products.wgmma_product(
        "m64n40k16.f32.bf16.bf16", "0, -1, 1, 1, 1", "", swizzled, swizzled
    )
    yield products.wgmma_product("m64n32k16.f32.bf16.bf16", "p, 1, -1, 0", "from registers", None)
    yield products.wgmma_product("m64n40k8.f32.tf32.tf32", "p, -1, 1", "from registers", None)


def moves():
    start = products.copied("bits", 0, 2048) + ".reg .b32 d<4>; bar.sync 0;\n"
    start += "xor.b32 x, row, 80; cvt.u64.u32 at, x; cvta.shared.u64 at, at;\n"
    read = f"bar.sync 0; ld.shared.v4.b32 {vector('d', 4)}, [row];"
    for form in spellings("sync.aligned.m8n8.{x1,x2,x4}{,.trans}{,.shared}.b16"):
        count, address = int(form[19]), "[x]" if "shared" in form else "[at]"
        code = f"ldmatrix.{form} {vector('d', count)}, {address};"
        yield Product(f"ldmatrix.{form}", "b32", count, start + code)
        code = loaded("c", "b32", count) + f"stmatrix.{form} {address}, {vector('c', count)};"
        yield Product(f"stmatrix.{form}", "b32", 4, start + code + read)
    code = loaded("d", "b32", 1) + "movmatrix.sync.aligned.m8n8.trans.b16 d0, d0;"
    yield Product("movmatrix", "b32", 1, code)
    for size in 4, 8, 16:
        prepare = f"rem.u32 x, thread, {size + 1}; setp.lt.u32 p, x, 2;\n"
        prepare += "createpolicy.fractional.L2::evict_last.b64 at;\n"
        source = f"[mine+{products.pool_offset('bits', 1)}]"
        for rest in "", ", 0", ", 3", ", x", ", p", ", !p", ", at", ", x, at":
            hint = ".L2::cache_hint" if "at" in rest else ""
            name = f"cp.async.ca.shared.global{hint} [row], {source}, {size}{rest}"
            code = f"{prepare}{name}; cp.async.commit_group; cp.async.wait_group 0;"
            yield Product(name, "b32", 4, start + code + read)


EXACT = [*sparse(), *skipped_specials(), *wgmma_runs(), *wide_wgmma(), *moves()]
GROUPS = products.GROUPS | {"exact": EXACT}


def refilled(change):
    """The pools of products.py, with change(kind, bits) in place of each float."""
    pools, data = [], products.inputs()
    for index, kind in enumerate(products.POOLS * len(products.REGIMES)):
        pool = data[index * products.POOL_BYTES : (index + 1) * products.POOL_BYTES]
        if kind in products.FLOATS and kind != "f64":
            code = {8: "B", 16: "H", 32: "I"}[products.bits(kind)]
            values = [change(kind, value) for value in memoryview(pool).cast(code)]
            pool = struct.pack(f"{len(values)}{code}", *values)
        pools.append(pool)
    return b"".join(pools)


def magnitude(kind, value):
    """A subnormal counts as the least normal number, as it does where a tensor core aligns it."""
    value &= 2 ** (products.bits(kind) - 1) - 1
    return value and max(value, 1 << products.FLOATS[kind][1])


def whole_number(rng, kind):
    """1, 2, 3 or one of their negatives."""
    exponent_bits, fraction_bits = products.FLOATS[kind]
    quarters = (2 ** (exponent_bits - 1) - 1) * 4 + (0, 4, 6)[rng.getrandbits(8) % 3]
    return (rng.getrandbits(1) << exponent_bits + 2 | quarters) << fraction_bits - 2


class Runner:
    def __init__(self, args):
        self.ptxfix, self.device = args.ptxfix, args.device
        self.pool = ThreadPoolExecutor(os.cpu_count())
        self.used = set()

    def lower(self, kernel, target):
        command = [self.ptxfix, "rewrite", "--lower", "--target", target, "--explain", "-"]
        done = succeed(command, input=kernel)
        self.used.update(rules_used(done.stderr))
        assemble(done.stdout, target)
        return done.stdout

    def launch(self, members, pools, target):
        kernel = products.kernel(members)
        kernel = self.lower(kernel, f"sm_{target}") if target else kernel
        return products.run(self.ptxfix, self.device, kernel, members, pools)

    def start(self, members, pools, target=None):
        return self.pool.submit(self.launch, members, pools, target)


def floats(each, words):
    return [
        x for (x,) in struct.iter_unpack(CODES[each.result], struct.pack(f"{len(words)}I", *words))
    ]


def count_wrong(each, real, lowered, magnitudes):
    """The bound of docs/lowering.md. It says nothing where the sum of magnitudes overflows."""
    if real == lowered or each.result not in CODES:
        return sum(a != b for a, b in zip(real, lowered, strict=True))
    kinds, k = products.types(each.name), products.shape(each.name)[2]
    is_coarse = each.name.startswith("wgmma") and kinds[1][0] == "e"
    relative, least = (k + 1) * 2.0 ** (-13 if is_coarse else -22), k * 2.0**-149
    if each.result == "f16":
        relative, least = relative + 2.0**-9, 2.0**-23
    rows = zip(*(floats(each, words) for words in (real, lowered, magnitudes)), strict=True)
    return sum(
        math.isfinite(size) and a != b and not abs(a - b) <= relative * size + least
        for a, b, size in rows
    )


def check_products(runner, group):
    members = GROUPS[group]
    unsigned = [each._replace(code=each.code.replace(", -1", ", 1")) for each in members]
    real = runner.start(members, products.inputs())
    sizes = runner.start(unsigned, refilled(magnitude))
    started = {t: runner.start(members, products.inputs(), t) for t in TARGETS[group]}
    for target, lowered in started.items():
        for each in members:
            results = (launch.result()[each.name] for launch in (real, lowered, sizes))
            yield target, each, count_wrong(each, *results)


def check_exact(runner, update):
    rng = random.Random(1)
    pools = refilled(lambda kind, _: whole_number(rng, kind))
    started = []
    for target in TARGETS["exact"]:
        # The CPU device has no sparse product to lower onto.
        keeps_sparse = runner.device == "cpu" and target >= 80
        members = [m for m in GROUPS["exact"] if not (keeps_sparse and ".sp" in m.code)]
        started.append((target, members, runner.start(members, pools, target)))
    if update:
        write_answers(ANSWERS, runner.start(GROUPS["exact"], pools).result())
    answers = read_answers(ANSWERS)
    for target, members, lowered in started:
        for each in members:
            yield target, each, checksum(lowered.result()[each.name]) != answers.get(each.name)


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--group", choices=GROUPS, help="only these forms")
    args = parse_options(parser)
    runner, faults = Runner(args), []
    for group in [args.group] if args.group else GROUPS:
        verdicts = list(
            check_exact(runner, args.update) if group == "exact" else check_products(runner, group)
        )
        print(f"{group}: {len(verdicts)} lowerings compared")
        faults += [f"{each.name} on sm_{t}: {n:d} wrong" for t, each, n in verdicts if n]
    if not args.group:
        unreached = unreached_rules(args.ptxfix, runner.used, "matrices")
        faults += [f"no test reaches the rule at {at}" for at in unreached]
    return report(faults)


if __name__ == "__main__":
    sys.exit(main())
