#!/usr/bin/env python3
"""Holds lowered tensor copies and bulk reductions against the real ones.

Each case is one block of one kernel. It makes a map with tensormap.replace, and copies one box
between its own tensor and its own tile of shared memory, which both start as random bytes.
tensor_copies.tsv keeps the checksums of both, as a GPU left them with the real instructions.
"""

import math
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

from coverage_of_rules import rules_used, unreached_rules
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

ANSWERS = Path(__file__).with_suffix(".tsv")
BYTES = 4096  # of a tensor, and of a tile
THREADS = 64
# In the order of tensormap.replace.elemtype, with their sizes.
TYPES = {"u8": 1, "u16": 2, "u32": 4, "s32": 4, "u64": 8, "s64": 8, "f16": 2, "f32": 4}
TYPES |= {"f32.ftz": 4, "f64": 8, "bf16": 2, "tf32": 4, "tf32.ftz": 4}
REDUCTIONS = {
    "add": "u32 s32 u64 f16 bf16 f32 f64",
    "min": "u32 s32 u64 s64 f16 bf16",
    "max": "u32 s32 u64 s64 f16 bf16",
    "inc": "u32",
    "dec": "u32",
    "and": "b32 b64",
    "or": "b32 b64",
    "xor": "b32 b64",
}


class Style(NamedTuple):
    """What the lowering can find out about a copy."""

    fixes_block: bool  # the kernel has .reqntid, so its whole block may share a copy
    shows_map: bool  # the copy names the address at which the map was published


PLAIN = Style(fixes_block=False, shows_map=False)
RUNS = (
    ("sm_70", PLAIN),
    ("sm_70", Style(fixes_block=True, shows_map=True)),
    ("sm_86", PLAIN),
    ("sm_86", Style(fixes_block=True, shows_map=True)),
)


class Copy(NamedTuple):
    action: str  # "load", "store", or the name of a reduction
    type: str
    sizes: tuple
    box: tuple
    start: tuple
    swizzle: int = 0
    steps: tuple = (1,) * 5
    fill: int = 0
    offset: int = 0  # of the box in the tile
    issuer: str = "guard"  # or "branch", "several" lanes at once, or "all" lanes alike

    def __str__(self):
        return " ".join(f"{value}".replace(" ", "") for value in self)

    def fields(self):
        yield "rank", len(self.sizes) - 1
        stride = TYPES[self.type]
        for i, size in enumerate(self.sizes):
            yield "global_dim", f"{i}, {size}"
            yield "box_dim", f"{i}, {self.box[i]}"
            yield "element_stride", f"{i}, {self.steps[i]}"
            if i:
                yield "global_stride", f"{i - 1}, {stride}"
            stride = (stride * size + 15) // 16 * 16 + 16
        yield "elemtype", list(TYPES).index(self.type)
        yield "interleave_layout", 0
        yield "swizzle_mode", self.swizzle
        yield "fill_mode", self.fill
        yield "global_address", "tensor"

    def code(self, style):
        code = ""
        for name, value in self.fields():
            width = 64 if name in ("global_address", "global_stride") else 32
            code += f"@first tensormap.replace.tile.{name}.shared::cta.b1024.b{width} "
            code += f"[draft], {value};\n"
        code += """bar.sync 0;
@warp tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
                [map], [draft], 128;
            bar.sync 0;
            fence.proxy.tensormap::generic.acquire.gpu [map], 128;
            bar.sync 0;
            prefetch.tensormap [map];\n"""
        rank = len(self.sizes)
        steps = 1, *self.steps[1:]  # the hardware ignores the first
        counts = [-(-box // step) for box, step in zip(self.box, steps, strict=False)]
        size = math.prod(counts) * TYPES[self.type]
        copies = 3 if self.issuer == "several" else 1
        number = "thread" if copies > 1 else 0
        code += f"mad.lo.u32 x, {number}, {size}, base; add.u32 x, x, {self.offset};\n"
        code += f"mad.lo.u32 y, {number}, {self.box[-1]}, {self.start[-1]};\n"
        code += (
            f"setp.lt.u32 p, thread, {copies};\n" if copies > 1 else "setp.eq.u32 p, thread, 0;\n"
        )
        code += "mov.pred p, warp;\n" if self.issuer == "all" else ""
        start = "".join(f"{at}, " for at in self.start[:-1])
        tensor = f"[{'map' if style.shows_map else 'same_map'}, {{{start}y}}]"
        code += f"@p cp.async.bulk.prefetch.tensor.{rank}d.L2.global {tensor};\n"
        if self.action == "load":
            code += f"@first mbarrier.arrive.expect_tx.shared.b64 _, [full], {size * copies};\n"
            copy = f"cp.async.bulk.tensor.{rank}d.shared::cluster.global"
            copy += f".mbarrier::complete_tx::bytes [x], {tensor}, [full];"
        else:
            copy = "cp.async" if self.action == "store" else "cp.reduce.async"
            copy += f".bulk.tensor.{rank}d.global.shared::cta"
            copy += (
                f"{'' if self.action == 'store' else '.' + self.action}.bulk_group {tensor}, [x];"
            )
        code += "bar.sync 0;\n" if style.fixes_block else ""
        code += f"@!p bra skip; {copy}\nskip:\n" if self.issuer == "branch" else f"@p {copy}\n"
        return code + ("bra wait;" if self.action == "load" else "")


class Reduction(NamedTuple):
    action: str
    type: str

    def __str__(self):
        return f"bulk {self.action} {self.type} global"

    def code(self, _):
        noftz = ".noftz" if self.action == "add" and self.type in ("f16", "bf16") else ""
        copy = (
            f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{self.action}{noftz}.{self.type}"
        )
        return f"@first {copy} [tensor+32], [tile+16], 1040;"


def cases():
    for action in "load", "store":
        low = -1 if action == "load" else 0
        yield Copy(action, "u8", (1000,), (256,), (800,))
        yield Copy(action, "u16", (21, 9), (16, 8), (8, 3))
        yield Copy(action, "u32", (9, 5, 4), (8, 3, 2), (4 * low, 3, 1))
        yield Copy(action, "u64", (3, 4, 3, 3), (4, 2, 3, 2), (0, 1, low, 2))
        yield Copy(action, "f32", (4, 3, 3, 2, 3), (4, 2, 2, 2, 3), (0, 2, 1, low, 1))
        yield Copy(action, "u8", (100, 12), (48, 11), (32, 0))
        yield Copy(action, "u32", (8, 20, 3), (8, 10, 3), (0, 13, 0), steps=(1, 3, 2))
        yield Copy(action, "u32", (8, 8), (8, 4), (16, 20))
        yield Copy(action, "u32", (40, 20), (32, 4), (4, 5), issuer="several")
        yield Copy(action, "u32", (40, 20), (32, 9), (4, 5), issuer="branch")
        yield Copy(action, "u32", (40, 9), (16, 8), (4, 1), steps=(2, 1))
        # These take the short way for the usual box, or just miss it.
        yield Copy(action, "u64", (70, 6), (64, 4), (6, 2))
        yield Copy(action, "u64", (70, 6), (64, 4), (8, 2))
        yield Copy(action, "u64", (70, 6), (64, 4), (6, 3))
        yield Copy(action, "u8", (16, 128), (16, 128), (0, 0), offset=128)
        yield Copy(action, "u16", (32, 34), (32, 32), (0, 1), 2, offset=640)
        yield Copy(action, "u32", (32, 16, 1, 1), (32, 16, 1, 1), (0, 0, 0, 0), 3, offset=384)
        yield Copy(action, "u8", (48, 8, 4), (32, 8, 1), (16, 0, 2))
        yield Copy(action, "u16", (40, 3, 13), (32, 1, 16), (16, 1, 2), 2)
        yield Copy(action, "u32", (12, 9, 3, 2), (8, 8, 2, 2), (8 * low + 4, 2, 2, 0), 1)
        yield Copy(action, "u8", (32, 2, 5, 2, 3), (32, 1, 4, 1, 4), (0, 1, 2, 1, 0))
        yield Copy(action, "u32", (16, 40), (16, 59), (0, 3))
        for swizzle in 1, 2, 3:
            yield Copy(action, "f16", (80, 22), (8 << swizzle, 19), (8, 2), swizzle)
            yield Copy(action, "f16", (30, 22), (8 << swizzle, 16), (16, 9), swizzle, offset=384)
            yield Copy(action, "f16", (80, 22), (8, 16), (8, 2), swizzle)
        yield Copy(action, "f16", (80, 22), (24, 16), (8, 2), 3)
        for kind in "f32.ftz", "tf32", "tf32.ftz":
            yield Copy(action, kind, (62, 14), (64, 14), (0, 0))
    yield Copy("store", "u32", (40, 20), (32, 9), (4, 5), issuer="all")
    for kind in "f16", "bf16", "f32", "f32.ftz", "f64", "tf32":
        yield Copy("load", kind, (13, 5), (16, 8), (0, -1), fill=1)
    for action, kinds in REDUCTIONS.items():
        for kind in kinds.split():
            yield Reduction(action, kind)
            yield Copy(
                action,
                kind.replace("b", "u") if "f" not in kind else kind,
                (29, 9),
                (32, 8),
                (0, 2),
            )
    for kind in "f32.ftz", "tf32", "tf32.ftz":
        yield Copy("add", kind, (29, 9), (32, 8), (0, 2), 3)


def kernel(members, style=PLAIN):
    """The wait gives up, so that a wrong count of bytes gives a wrong answer and not a hang."""
    fill = save = choice = ""
    for at in range(0, BYTES, 16 * THREADS):
        words = "{w0, w1, w2, w3}"
        fill += f"ld.v4.b32 {words}, [saved+{at}]; st.shared.v4.b32 [mine+{at}], {words};\n"
        save += f"ld.shared.v4.b32 {words}, [mine+{at}]; st.v4.b32 [saved+{at}], {words};\n"
    for i, case in enumerate(members):
        choice += f"setp.ne.u32 p, block, {i}; @p bra after{i};\n"
        choice += f"{{ {case.code(style)} }} bra save;\nafter{i}:\n"
    size = f".reqntid {THREADS}" if style.fixes_block else ""
    return f""".version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 tensors, .param .u64 tiles, .param .u64 maps) {size} {{
    .shared .align 1024 .b8 tile[{BYTES}];
    .shared .align 128 .b8 draft[128];
    .shared .align 8 .b64 full;
    .reg .b64 tensor, saved, map, same_map;
    .reg .b32 thread, block, base, mine, x, y, w<4>;
    .reg .pred first, warp, p;
    mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x; mov.u32 base, tile;
    setp.eq.u32 first, thread, 0; setp.lt.u32 warp, thread, 32;
    ld.param.u64 tensor, [tensors]; mad.wide.u32 tensor, block, {BYTES}, tensor;
    ld.param.u64 saved, [tiles]; mad.wide.u32 saved, block, {BYTES}, saved;
    ld.param.u64 map, [maps]; mad.wide.u32 map, block, 128, map; add.u64 same_map, map, 0;
    mad.wide.u32 saved, thread, 16, saved; mad.lo.u32 mine, thread, 16, base;
    {fill}
    mov.u32 x, draft; mad.lo.u32 x, thread, 4, x; @warp st.shared.u32 [x], 0;
    @first mbarrier.init.shared.b64 [full], 1;
    fence.proxy.async; bar.sync 0;
    {choice}
wait:
    mov.u32 x, 0;
again:
    mbarrier.test_wait.parity.shared.b64 p, [full], 0;
    @p bra save;
    add.u32 x, x, 1; setp.lt.u32 p, x, 200000; @p bra again;
    st.shared.u32 [tile+{BYTES - 4}], 0xdead;
save:
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
    bar.sync 0;
    {save}
}}
"""


def contents(case, salt):
    """Random words, of which some are tiny as floats. A reduction gets no infinity and no NaN."""
    rng = random.Random(f"{case}{salt}")
    mask = -1 if case.action in ("load", "store") or "f" not in case.type else 0xBFFFBFFF
    masks = mask, mask, mask & 0x803F803F
    words = (rng.getrandbits(32) & masks[rng.getrandbits(8) % 3] for _ in range(BYTES // 4))
    return b"".join(word.to_bytes(4, "little") for word in words)


def results(args, members, text):
    """The tensor and the tile that each case leaves."""
    given = [b"".join(contents(case, index) for case in members) for index in range(2)]
    tensors, tiles, _ = launch(
        args.ptxfix, args.device, text, len(members), THREADS, *given, 128 * len(members)
    )
    return {
        str(case): b"".join(data[i * BYTES : (i + 1) * BYTES] for data in (tensors, tiles))
        for i, case in enumerate(members)
    }


def lowered_results(args, lower, style, members):
    """Those results, and whether the block shares any copy."""
    text = succeed(lower, input=kernel(members, style)).stdout
    return results(args, members, text), "_wanted, 1" in text


def main():
    args = parse_options(option_parser(__doc__))
    members, faults, used = list(cases()), [], set()
    # ptxas is slow, so it sees one case of each kind.
    sample = list({(case.action, str(case).split()[-1]): case for case in members}.values())
    # A GPU needs it for all cases, and it would take minutes for one kernel that holds them all.
    size = 6 if args.device == "gpu" else len(members)
    parts = [members[at : at + size] for at in range(0, len(members), size)]
    if args.update:
        write_answers(ANSWERS, results(args, members, kernel(members)))
    answers = read_answers(ANSWERS)
    for target, style in RUNS:
        lower = [args.ptxfix, "rewrite", "--lower", "--target", target, "-"]
        with ThreadPoolExecutor() as pool:
            found = list(pool.map(partial(lowered_results, args, lower, style), parts))
        if any(is_shared for _, is_shared in found) != style.fixes_block:
            faults.append(f"on {target}, the wrong threads share the copies of {style}")
        for name, data in (item for part, _ in found for item in part.items()):
            if checksum(data) != answers[name]:
                faults.append(f"{name} on {target}, {style}: wrong")
        lowered = succeed([*lower, "--explain"], input=kernel(sample, style))
        used |= rules_used(lowered.stderr)
        assemble(lowered.stdout, target)
    print(f"{len(members) * len(RUNS)} lowerings compared")
    unreached = unreached_rules(args.ptxfix, used, "tensors")
    return report(faults + [f"no test reaches the rule at {at}" for at in unreached])


if __name__ == "__main__":
    sys.exit(main())
