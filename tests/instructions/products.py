"""The tensor-core instructions on which the two devices are compared.

A product is a few lines of PTX for one block of 128 threads. It fills its registers, and shared
memory, from pools of values of each type, and leaves its results in d0, d1 and so on.
"""

import random
import re
from array import array
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from forms import spellings
from harness import launch
from values import without_payloads

THREADS = 128
POOL_BYTES = 16384
# Bits of exponent and of fraction.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
FLOATS |= {"e4m3": (4, 3), "e5m2": (5, 2)}
POOLS = [*FLOATS, "s32", "bits"]
# Each is a block: values near 1, far apart, mostly zeros and subnormals, and near overflow.
REGIMES = "near", "wide", "tiny", "huge"

KERNEL = """.version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 inputs, .param .u64 outputs)
{{
.shared .align 1024 .b8 tile[{pool_bytes}];
.reg .b64 in, out, mine, at, descriptor<2>;
.reg .b32 x, thread, warp, row, word<4>;
.reg .pred p;
mov.u32 thread, %tid.x;
shr.u32 warp, thread, 5;
mov.u32 x, %ctaid.x;
ld.param.u64 in, [inputs];
mad.wide.u32 in, x, {regime_bytes}, in;
ld.param.u64 out, [outputs];
mad.lo.u32 x, x, {threads}, thread;
mad.wide.u32 out, x, 4, out;
mov.u32 x, %ctaid.y;
table: .branchtargets {labels};
brx.idx.uni x, table;
{products}
}}
"""


class Product(NamedTuple):
    name: str
    result: str
    words: int  # of results, for each thread
    code: str


def bits(kind: str) -> int:
    return 8 if kind[0] == "e" else int(kind.lstrip("bfstu"))


def random_float(rng: random.Random, kind: str, regime: str, is_addend: bool) -> int:
    exponent_bits, fraction_bits = FLOATS[kind]
    bias = 2 ** (exponent_bits - 1) - 1
    draw = rng.getrandbits(8)
    exponent = {
        "near": bias - draw % 3,
        "wide": bias + 4 - draw % min(bias + 4, 20),
        "tiny": draw % 2 if is_addend or draw < 64 else bias // 2 - draw % 4,
        "huge": 2 * bias - draw % 4 if is_addend else bias + bias // 2 + 1 - draw % 4,
    }[regime]
    magnitude = exponent << fraction_bits | rng.getrandbits(fraction_bits)
    if regime == "tiny" and rng.getrandbits(1):
        magnitude = 0
    if regime == "huge" and rng.getrandbits(8) == 0:
        magnitude = (2 * bias + 1) << fraction_bits | (2**fraction_bits - 1) * rng.getrandbits(1)
    return rng.getrandbits(1) << (exponent_bits + fraction_bits) | magnitude


def pool(kind: str, regime: str) -> bytes:
    """The last quarter is for addends."""
    rng = random.Random(kind + regime)
    if kind == "s32" and regime == "huge":
        return bytes(array("I", (2**31 + rng.randint(-999, 999) for _ in range(POOL_BYTES // 4))))
    if kind not in FLOATS:
        return rng.randbytes(POOL_BYTES)
    count = 8 * POOL_BYTES // bits(kind)
    values = (random_float(rng, kind, regime, 4 * i >= 3 * count) for i in range(count))
    return bytes(array({8: "B", 16: "H", 32: "I", 64: "Q"}[bits(kind)], values))


@cache
def inputs() -> bytes:
    return b"".join(pool(kind, regime) for regime in REGIMES for kind in POOLS)


def pool_offset(kind: str, quarter: int) -> int:
    name = "f32" if kind == "tf32" else kind if kind in POOLS else "bits"
    return POOLS.index(name) * POOL_BYTES + quarter * POOL_BYTES // 4


def vector(name: str, count: int, first: int = 0) -> str:
    return "{" + ", ".join(f"{name}{first + i}" for i in range(count)) + "}"


def declared(name: str, kind: str, count: int) -> str:
    return f".reg .b{max(32, bits(kind))} {name}<{count}>;\n"


def loaded(name: str, kind: str, count: int) -> str:
    """Registers a, b, and c or d, each from its own part of the pool."""
    size = max(4, bits(kind) // 8)
    start, room = {"a": (0, 8192), "b": (4096, 8192)}.get(name, (12288, 4096))
    code = declared(name, kind, count) + f"mad.wide.u32 mine, thread, {size}, in;\n"
    for i in range(count):
        offset = pool_offset(kind, 0) + start + i * size * THREADS % room
        code += f"ld.global.b{8 * size} {name}{i}, [mine+{offset}];\n"
    return code


def shape(opcode: str) -> list[int]:
    return [int(n) for n in re.findall(r"\.m(\d+)n(\d+)k(\d+)", opcode)[0]]


def types(opcode: str) -> list[str]:
    return re.findall(r"\.((?:[subf]|bf|tf)\d+|e\dm\d)\b", opcode)


def registers(elements: int, kind: str) -> int:
    return elements * min(32, bits(kind)) // 1024


def product(opcode: str, kinds: list[str], counts: list[int]) -> Product:
    """`kinds` and `counts` are those of d, a, b and c."""
    operands = list(zip("dabc", kinds, counts, strict=True))
    code = declared(*operands[0]) + "".join(loaded(*operand) for operand in operands[1:])
    code += opcode + " " + ", ".join(vector(name, count) for name, _, count in operands) + ";"
    return Product(opcode, kinds[0], counts[0] * (2 if kinds[0] == "f64" else 1), code)


def mma() -> Iterator[Product]:
    patterns = ["m8n8k4.{row,col}.{row,col}.{f16.f16.f16.f16,f32.f16.f16.f16,f32.f16.f16.f32}"]
    for sizes, kinds in (
        ("m16n8k{8,16}", "{f16.f16.f16.f16,f32.f16.f16.f32,f32.bf16.bf16.f32}"),
        ("m16n8k{4,8}", "f32.tf32.tf32.f32"),
        ("{m8n8k4,m16n8k4,m16n8k8,m16n8k16}", "{,rz.,rm.,rp.}f64.f64.f64.f64"),
        ("{m8n8k16,m16n8k16,m16n8k32}", "{,satfinite.}s32.{s8.s8,u8.s8,u8.u8}.s32"),
        ("{m8n8k32,m16n8k32,m16n8k64}", "{,satfinite.}s32.{s4.s4,s4.u4}.s32"),
        ("{m8n8k128,m16n8k128,m16n8k256}", "s32.b1.b1.s32.{xor,and}.popc"),
        ("m16n8k{16,32}", "f32.{e4m3,e5m2}.{e4m3,e5m2}.f32"),
        ("m16n8k{16,32}", "f16.{e4m3.e4m3,e5m2.e4m3}.f16"),
    ):
        patterns.append(f"{sizes}.row.col.{kinds}")
    for opcode in (o for pattern in patterns for o in spellings("mma.sync.aligned." + pattern)):
        (m, n, k), kinds = shape(opcode), types(opcode)
        products = 4 if (k, kinds[1]) == (4, "f16") else 1
        sizes = zip((m * n, m * k, k * n, m * n), kinds, strict=True)
        yield product(opcode, kinds, [registers(products * size, kind) for size, kind in sizes])


def wmma_registers(opcode: str, matrix: str, kind: str) -> int:
    m, n, k = shape(opcode)
    size = {"a": m * k, "b": k * n}.get(matrix, m * n)
    return 8 if kind == "f16" and matrix in "ab" else registers(size, kind)


WMMA_SHAPES = "{m16n16k16,m8n32k16,m32n8k16}"


def wmma_products() -> Iterator[Product]:
    for pattern in (
        "{row,col}.{row,col}." + WMMA_SHAPES + ".{f32.f32,s32.s8.s8.s32,f32.bf16.bf16.f32}",
        "row.col." + WMMA_SHAPES + ".{f16.f16,f16.f32,f32.f16,s32.u8.u8.s32.satfinite}",
        "{row,col}.{row,col}.{m16n16k8.f32.tf32.tf32.f32,m8n8k4.rz.f64.f64.f64.f64}",
        "row.col.m8n8k32.s32.{s4.s4,u4.u4}.s32",
        "row.col.m8n8k128.s32.b1.b1.s32.{xor,and}.popc",
    ):
        for opcode in spellings("wmma.mma.sync.aligned." + pattern):
            kinds = types(opcode)
            kinds = [kinds[0], "f16", "f16", kinds[1]] if len(kinds) == 2 else kinds
            counts = [wmma_registers(opcode, *pair) for pair in zip("dabc", kinds, strict=True)]
            yield product(opcode, kinds, counts)


def wmma_accesses() -> Iterator[Product]:
    """A warp's matrix is in its own 4 KiB, with the default stride and with a longer one."""
    sums = "{m16n16k8.f32,m8n8k4.f64,m8n8k32.s32,m8n8k128.s32}"
    patterns = ["load.{a,b}.{row,col}." + WMMA_SHAPES + ".{f16,bf16,s8}"]
    patterns += ["load.{a,b}.{row,col}.{m16n16k8.tf32,m8n8k4.f64}"]
    patterns += ["load.{a.row,b.col}.{m8n8k32.s4,m8n8k128.b1}"]
    for sizes in WMMA_SHAPES + ".{f16,f32,s32}", sums:
        patterns.append("{load.c,store.d}.{row,col}." + sizes)
    for name in (name for pattern in patterns for name in spellings(pattern)):
        action, matrix, rest = name.split(".", 2)
        opcode, kind = f"wmma.{action}.{matrix}.sync.aligned.{rest}", types(name)[0]
        count = wmma_registers(opcode, matrix, kind)
        yield wmma_access(opcode, kind, count, "")
        if ".row" in name and kind in ("f32", "bf16", "s4"):
            yield wmma_access(opcode, kind, count, ", 64" if kind == "s4" else ", 32")


def wmma_access(opcode: str, kind: str, count: int, stride: str) -> Product:
    code = copied("bits", 0, POOL_BYTES) + "mov.u32 x, tile; mad.lo.u32 x, warp, 4096, x;\n"
    code += "cvt.u64.u32 at, x; cvta.shared.u64 at, at; bar.sync 0;\n"
    if ".load" in opcode:
        code += declared("d", kind, count) + f"{opcode} {vector('d', count)}, [at]{stride};"
        wide = kind == "f64"
        return Product(opcode + stride, "b64" if wide else "b32", count * (1 + wide), code)
    code += loaded("c", "b64" if kind == "f64" else "b32", count) + declared("d", "b32", 8)
    code += f"{opcode} [at], {vector('c', count)}{stride}; bar.sync 0;\n"
    code += "mov.u32 x, %laneid; mad.wide.u32 at, x, 4, at;\n"
    code += "".join(f"ld.b32 d{i}, [at+{128 * i}];\n" for i in range(8))
    return Product(opcode + stride, "b32", 8, code)


def copied(kind: str, start: int, size: int) -> str:
    """From the pool to the same place in shared memory."""
    code = (
        "mad.wide.u32 mine, thread, 16, in; mov.u32 row, tile; mad.lo.u32 row, thread, 16, row;\n"
    )
    for offset in range(start, start + size, 16 * THREADS):
        code += f"ld.global.v4.b32 {vector('word', 4)}, [mine+{pool_offset(kind, 0) + offset}];\n"
        code += f"st.shared.v4.b32 [row+{offset}], {vector('word', 4)};\n"
    return code


def descriptor(swizzle: int = 0, start: int = 0, base: int = 0, leading: int = 128) -> int:
    """Without the tile's own address. Groups of eight rows follow each other."""
    mode, stride = {0: 0, 128: 1, 64: 2, 32: 3}[swizzle], 8 * (swizzle or 32)
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | base << 49 | mode << 62


def wgmma_product(
    ending: str, rest: str, note: str = "", a: int | None = descriptor(), b: int = descriptor()
) -> Product:
    """A is in registers if it has no descriptor. `rest` is the operands after B."""
    opcode = "wgmma.mma_async.sync.aligned." + ending
    kinds = types(opcode)
    count = registers(16 * shape(opcode)[1], kinds[0])
    code = copied(kinds[1], 0, 8192) + copied(kinds[2], 8192, 8192) + loaded("d", kinds[0], count)
    code += loaded("a", kinds[1], 4) if a is None else ""
    code += "mov.u64 at, tile; bfe.u64 at, at, 4, 14; setp.lt.u32 p, thread, 1000;\n"
    code += f"add.u64 descriptor0, at, {a or 0:#x}; add.u64 descriptor1, at, {b + 512:#x};\n"
    code += "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;\n"
    first = vector("a", 4) if a is None else "descriptor0"
    code += f"{opcode} {vector('d', count)}, {first}, descriptor1, {rest};\n"
    code += "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    return Product(f"{opcode} {rest} {note}".strip(), kinds[0], count, code)


def wgmma() -> Iterator[Product]:
    for pattern, rest, transposes in (
        ("m64n{8,24}k16.{f32.f16.f16,f16.f16.f16,f32.bf16.bf16}", "p, 1, 1", ", 0"),
        ("m64n16k8.f32.tf32.tf32", "p, 1, 1", ""),
        ("m64n16k32.{f32,f16}.{e4m3,e5m2}.{e4m3,e5m2}", "p, 1, 1", ""),
        ("m64n16k32{,.satfinite}.s32.{s8.s8,u8.s8,u8.u8}", "p", ""),
        ("m64n16k256.s32.b1.b1.and.popc", "p", ""),
    ):
        for ending in spellings(pattern):
            yield wgmma_product(ending, rest + 2 * transposes)
            yield wgmma_product(ending, rest + transposes, "from registers", a=None)
    yield wgmma_product("m64n256k16.f32.f16.f16", "p, 1, 1, 0, 0")
    for rest in "0, 1, 1", "1, -1, 1", "p, 1, -1", "p, -1, -1":
        yield wgmma_product("m64n8k16.f32.f16.f16", rest + ", 0, 0")
    for swizzle in 0, 32, 64, 128:
        both = descriptor(swizzle, leading=2048)
        for transposes in "0, 0", "1, 0", "0, 1":
            rest = f"p, 1, 1, {transposes}"
            yield wgmma_product("m64n48k16.f32.f16.f16", rest, f"swizzle {swizzle}", both, both)
        yield wgmma_product("m64n16k32.s32.s8.s8", "p", f"swizzle {swizzle}", both, both)
    for swizzle, start, base in (
        (128, 96, 0),
        (128, 384, 0),
        (128, 384, 3),
        (64, 160, 1),
        (32, 128, 1),
    ):
        note = f"swizzle {swizzle} start {start} base {base}"
        yield wgmma_product("m64n16k32.s32.s8.s8", "p", note, b=descriptor(swizzle, start, base))


GROUPS = {
    "mma": list(mma()),
    "wmma": [*wmma_products(), *wmma_accesses()],
    "wgmma": list(wgmma()),
}
CASES = THREADS * len(REGIMES)


def results(products: list[Product], output: bytes) -> dict[str, array]:
    """What each product left, with every NaN the same."""
    words, found, start = array("I", output), {}, 0
    for each in products:
        values = list(words[start : start + each.words * CASES])
        start += len(values)
        if each.result == "f64":
            lows = (i for i in range(len(values)) if i // CASES % 2 == 0)
            values = [values[i] | values[i + CASES] << 32 for i in lows]
        kind = "f16x2" if each.result == "f16" else each.result
        found[each.name] = array("Q", without_payloads(kind, values))
    return found


def kernel(products: list[Product]) -> str:
    """Result word i of all the cases is one row of the output; the products' rows follow on."""
    blocks, row = [], 0
    for index, each in enumerate(products):
        code = f"product{index}: {{ // {each.name}\n{each.code}\n"
        for i in range(each.words):
            word = f"d{i}"
            if bits(each.result) == 64:
                code += f"mov.b64 {{word0, word1}}, d{i // 2};\n"
                word = f"word{i % 2}"
            code += f"st.global.b32 [out+{4 * CASES * (row + i)}], {word};\n"
        blocks.append(code + "ret; }")
        row += each.words
    return KERNEL.format(
        pool_bytes=POOL_BYTES,
        regime_bytes=POOL_BYTES * len(POOLS),
        threads=THREADS,
        labels=", ".join(f"product{i}" for i in range(len(products))),
        products="\n".join(blocks),
    )


def run(ptxfix: str, device: str, text: str, products: list[Product], pools: bytes) -> dict:
    """`text` is the kernel of these products, as it is or rewritten."""
    grid, size = f"{len(REGIMES)},{len(products)}", 4 * CASES * sum(p.words for p in products)
    return results(products, launch(ptxfix, device, text, grid, THREADS, pools, size)[1])
