#!/usr/bin/env python3
"""Tensor copies give the bytes that a GPU gave, of which tensor_copies.tsv holds checksums.

Each group of cases is one kernel. A case makes a map with tensormap.replace, makes one copy, and
leaves one slice of the output. With `--record FOLDER`, on a GPU, the answers are written there.
"""

import hashlib
import math
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

ANSWERS = Path(__file__).with_name("tensor_copies.tsv")
SLICE = 8192
# In the order of tensormap.replace's .elemtype.
SIZES = dict(u8=1, u16=2, u32=4, s32=4, u64=8, s64=8, f16=2, f32=4, f32ftz=4, f64=8, bf16=2)
SIZES |= dict(tf32=4, tf32ftz=4)
FLOATS = [name for name in SIZES if "f" in name]
REDUCTIONS = {
    "add": "u32 s32 u64 f16 bf16 f32 f32ftz f64 tf32 tf32ftz",
    "min": "u32 s32 u64 s64 f16 bf16",
    "max": "u32 s32 u64 s64 f16 bf16",
    "inc": "u32",
    "dec": "u32",
    "and": "u32 s32 u64",
    "or": "u32 s32 u64",
    "xor": "u32 s32 u64",
}
BULK_REDUCTIONS = """add.u32 add.u64 add.f32 add.f64 add.noftz.f16 add.noftz.bf16 min.s32 max.u64
    min.f16 max.bf16 inc.u32 dec.u32 and.b32 or.b64 xor.b64"""

MODULE = """.version 8.3
.target sm_90a
.address_size 64
.shared .align 1024 .b8 tile[%(slice)d];
.shared .align 128 .b8 draft[128];
.shared .align 8 .b64 done;

.func copy(.reg .b64 to, .reg .b64 from) {
    .reg .pred p; .reg .b32 i; .reg .b64 a, b, x;
    bar.sync 0;
    mov.u32 i, %%tid.x; shl.b32 i, i, 3;
next:
    cvt.u64.u32 x, i; add.u64 a, from, x; add.u64 b, to, x;
    ld.b64 x, [a]; st.b64 [b], x;
    add.u32 i, i, 256; setp.lt.u32 p, i, %(slice)d; @p bra next;
    fence.proxy.async;
    bar.sync 0;
}

.visible .entry k(.param .u64 input, .param .u64 output, .param .u64 maps) .reqntid 32 {
    .reg .pred first, p; .reg .b32 i, at; .reg .b64 in, out, map, staged;
    ld.param.u64 in, [input]; ld.param.u64 out, [output]; ld.param.u64 map, [maps];
    cvta.shared.u64 staged, tile;
    mov.u32 i, %%tid.x; setp.eq.u32 first, i, 0;
    mov.u32 at, draft; mad.lo.u32 at, i, 4, at;
%(cases)s
}
"""


@dataclass
class Copy:
    operation: str  # load, store or a reduction
    element: str
    dims: list
    strides: list
    box: list
    steps: list
    start: list
    swizzle: int = 0
    fill: int = 0
    offset: int = 0  # in the tile

    def size(self):
        rows = math.prod(-(-box // step) for box, step in zip(self.box[1:], self.steps[1:]))
        return rows * self.box[0] * SIZES[self.element]

    def make_map(self):
        fields = [("global_address", "in" if self.operation == "load" else "out")]
        fields += [("rank", len(self.dims) - 1), ("elemtype", list(SIZES).index(self.element))]
        fields += [("swizzle_mode", self.swizzle), ("fill_mode", self.fill)]
        fields += [("interleave_layout", 0)]
        lists = dict(global_dim=self.dims, global_stride=self.strides, box_dim=self.box)
        for name, values in (*lists.items(), ("element_stride", self.steps)):
            fields += [(name, f"{axis}, {value}") for axis, value in enumerate(values)]
        yield "st.shared.b32 [at], 0; bar.sync 0;"
        for name, value in fields:
            bits = 64 if name in ("global_address", "global_stride") else 32
            opcode = f"tensormap.replace.tile.{name}.shared::cta.b1024.b{bits}"
            yield f"@first {opcode} [draft], {value};"
        yield "bar.sync 0;"
        yield (
            "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
            ".sync.aligned [map], [draft], 128;"
        )
        yield "fence.proxy.tensormap::generic.acquire.gpu [map], 128;"

    def ptx(self):
        yield from self.make_map()
        rank, tile = f"tensor.{len(self.dims)}d", f"[tile+{self.offset}]"
        tensor = f"[map, {{{', '.join(map(str, self.start))}}}]"
        if self.operation == "load":
            yield "@first mbarrier.init.shared.b64 [done], 1; call copy, (staged, out);"
            yield f"@first mbarrier.arrive.expect_tx.shared.b64 _, [done], {self.size()};"
            yield (
                f"@first cp.async.bulk.{rank}.shared::cluster.global.mbarrier::complete_tx::bytes"
                f" {tile}, {tensor}, [done];"
            )
            # A wrong count of bytes shows in the slice's last word, rather than as a hang.
            yield "{ mov.u32 i, 0; wait: mbarrier.test_wait.parity.shared.b64 p, [done], 0;"
            yield "@p bra over; nanosleep.u32 1000; add.u32 i, i, 1;"
            yield "setp.lt.u32 p, i, 2000; @p bra wait;"
            yield f"@first st.shared.b32 [tile+{SLICE - 4}], 0xdead; over: }}"
            yield "call copy, (out, staged); @first mbarrier.inval.shared.b64 [done];"
        else:
            name = "cp.async.bulk.{}.global.shared::cta"
            if self.operation != "store":
                name = "cp.reduce.async.bulk.{}.global.shared::cta." + self.operation
            yield "call copy, (staged, in);"
            yield f"@first {name.format(rank)}.bulk_group {tensor}, {tile};"
            yield "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        yield f"add.u64 out, out, {SLICE}; add.u64 map, map, 128;"


@dataclass
class BulkReduction:
    modifiers: str

    def ptx(self):
        yield "call copy, (staged, in);"
        yield f"@first cp.reduce.async.bulk.global.shared::cta.bulk_group.{self.modifiers}"
        yield f"    [out], [tile], {SLICE};"
        yield "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        yield f"add.u64 out, out, {SLICE};"


def random_words(rng, size):
    """Half of them are special as floats of some width: subnormal, infinite, NaN, or a tie."""
    special = [0, 1, 0x1000, 0x3F801000, 0x3F803000, 0x7F800000, 0x7F800001, 0x7F7FFFFF, 0x7FFFFFFF]
    special += [0x00800001, 0x007FFFFF, 0x7FF00000, 0x7FF80000, 0x7C00FC00, 0x80000001, 0x7E007F81]
    words = (
        rng.getrandbits(32)
        if rng.getrandbits(1)
        else rng.choice(special) ^ rng.getrandbits(1) << 31
        for _ in range(size // 4)
    )
    return b"".join(word.to_bytes(4, "little") for word in words)


def random_copy(rng, operation, element, rank, swizzle=0, row=None, step=1, **more):
    """The box often hangs over the tensor's edges; that of a store never starts before them."""
    size = SIZES[element]
    row = row or (16 << swizzle if swizzle else rng.choice([16, 32, 48, 80]))
    most = {1: 1, 2: 20, 3: 5, 4: 3, 5: 2}[rank]
    box = [row // size] + [rng.randint(1, most) for _ in range(rank - 1)]
    dims = [rng.randint(1, 160 // size)] + [rng.randint(1, most) for _ in range(rank - 1)]
    strides, stride = [], -(-dims[0] * size // 16) * 16 + rng.choice([0, 16])
    for dim in dims[1:]:
        strides.append(stride)
        stride *= dim
    least = -1 if operation == "load" else 0
    start = [rng.randint(least, dims[0] * size // 16) * 16 // size]
    start += [rng.randint(least, dim - 1) for dim in dims[1:]]
    steps = [1] + [rng.randint(1, step) for _ in range(rank - 1)]
    offset = 128 * rng.randint(0, 8)
    return Copy(
        operation, element, dims, strides, box, steps, start, swizzle, offset=offset, **more
    )


def whole(operation, element):
    return Copy(operation, element, [256, 3], [2048], [256, 3], [1, 1], [0, 0])


def groups():
    rng = random.Random(1)

    def some(count, operation, element=None, rank=None, **more):
        return [
            random_copy(
                rng,
                operation,
                element or rng.choice(list(SIZES)[:-2]),
                rank or 1 + index % 5,
                **more,
            )
            for index in range(count)
        ]

    for operation in "load", "store":
        copies = some(20, operation) + some(15, operation, step=3)
        for swizzle, narrow_row in (1, 16), (2, 48), (3, 32):
            copies += some(5, operation, swizzle=swizzle)
            copies += some(2, operation, rank=2, swizzle=swizzle, row=narrow_row)
        copies += [whole(operation, element) for element in FLOATS]
        copies += [replace(copy, steps=[2, 1]) for copy in some(4, operation, rank=2)]
        yield operation, copies
    yield "fill", sum((some(2, "load", element, 2, fill=1) for element in FLOATS), [])
    for name, operations in ("arithmetic", list(REDUCTIONS)[:5]), ("logic", list(REDUCTIONS)[5:]):
        pairs = [(op, element) for op in operations for element in REDUCTIONS[op].split()]
        yield name, sum(([whole(*pair), *some(1, *pair, 3, swizzle=2)] for pair in pairs), [])
    yield "bulk", [BulkReduction(modifiers) for modifiers in BULK_REDUCTIONS.split()]


def run(name, copies, folder):
    path, saved = folder / f"{name}.ptx", folder / f"{name}.bin"
    cases = "\n".join(line for copy in copies for line in copy.ptx())
    path.write_text(MODULE % {"slice": SLICE, "cases": cases})
    rng = random.Random(2)
    given = folder / f"{name}.in", folder / f"{name}.out"
    given[0].write_bytes(random_words(rng, SLICE))
    given[1].write_bytes(random_words(rng, SLICE) * len(copies))
    buffers = [f"b8:{file.stat().st_size}=@{file}" for file in given]
    command = [os.environ["PTXFIX"], "run", path, "--device", os.environ["DEVICE"]]
    command += [f"--arg={buffer}" for buffer in (*buffers, f"u8:{128 * len(copies)}")]
    done = subprocess.run([*command, f"--save=1={saved}"], capture_output=True, text=True)
    if done.returncode:
        print(name, done.stderr)
        return ["failed"] * len(copies)
    output = saved.read_bytes()
    return [
        hashlib.sha256(output[at : at + SLICE]).hexdigest()[:8]
        for at in range(0, len(output), SLICE)
    ]


def main():
    if sys.argv[1:2] == ["--record"]:
        folder = Path(sys.argv[2])
        rows = ThreadPoolExecutor(8).map(lambda g: [g[0], *run(*g, folder)], list(groups()))
        (folder / ANSWERS.name).write_text("".join("\t".join(row) + "\n" for row in rows))
        return
    answers = {name: sums for name, *sums in map(str.split, ANSWERS.read_text().splitlines())}
    with tempfile.TemporaryDirectory() as folder:
        wrong = [
            f"{name}: {copy}"
            for name, copies in groups()
            for copy, found, wanted in zip(copies, run(name, copies, Path(folder)), answers[name])
            if found != wanted
        ]
    sys.exit("\n".join(wrong) or None)


if __name__ == "__main__":
    main()
