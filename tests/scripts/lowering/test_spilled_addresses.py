#!/usr/bin/env python3
"""test_spilled_addresses.py [COUNT [FIRST_SEED]]: whatever --shared-bytes proves about an address
is true.

Random integer arithmetic in a loop gives each thread an address. The thread stores there through
a copy that no analysis can follow, and loads through the address itself.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

BYTES, THREADS, PROBES, ROUNDS = 131072, 32, 24, 6
LIMITS = {"sm_75": 65536, "sm_86": 101376}
CONTROL_BYTES = 128
WORD = (1 << 32) - 1
CONSTANTS = (0, 1, 2, 3, 5, 7, 16, 31, 48, 112, 1000, 4096, 0x3FF0, 0x5555, -1, -8, -1024)
SHIFTS = range(9)


def signed(x):
    return (x & WORD ^ 1 << 31) - (1 << 31)


OPERATIONS = {
    "add.s32": lambda a, b: a + b,
    "sub.s32": lambda a, b: a - b,
    "mul.lo.s32": lambda a, b: a * b,
    "and.b32": lambda a, b: a & b,
    "or.b32": lambda a, b: a | b,
    "xor.b32": lambda a, b: a ^ b,
    "shl.b32": lambda a, b: a << b,
    "shr.u32": lambda a, b: a >> b,
    "shr.s32": lambda a, b: signed(a) >> b,
}
TESTS = {"lt": int.__lt__, "le": int.__le__, "gt": int.__gt__, "ge": int.__ge__}
TESTS |= {"eq": int.__eq__, "ne": int.__ne__}


def choice(rng, to, a, limit, other):
    """A setp and a selp, as code and as a function of the registers."""
    name, kind = rng.choice(list(TESTS)), rng.choice("su")
    view = signed if kind == "s" else WORD.__and__
    arms = rng.sample([a, other], 2)
    code = f"setp.{name}.{kind}32 p, {a}, {limit}; selp.b32 {to}, {arms[0]}, {arms[1]}, p;"
    return code, to, lambda read: read(arms[not TESTS[name](view(read(a)), view(limit))])


def step(rng, to, names):
    a, kind = rng.choice(names[-3:]), rng.randrange(12)
    if kind == 0:
        return choice(rng, to, a, rng.choice(CONSTANTS), rng.choice(names))
    if kind == 1:
        at, size = rng.choice(SHIFTS), rng.choice(SHIFTS)
        return f"bfe.u32 {to}, {a}, {at}, {size};", to, lambda read: read(a) >> at & (1 << size) - 1
    name = rng.choice(list(OPERATIONS))
    b = rng.choice(SHIFTS if name.startswith("sh") else rng.choice([names, CONSTANTS]))
    return f"{name} {to}, {a}, {b};", to, lambda read: OPERATIONS[name](read(a), read(b))


def results(steps):
    for thread in range(THREADS):
        registers = {"thread": thread, "stage": WORD}
        for _ in range(ROUNDS):
            for _, to, function in steps:
                registers[to] = function(lambda x, known=registers: known.get(x, x)) & WORD
            yield signed(registers[steps[-1][1]])


def probe(rng, edge, spills_head):
    """One loop, whose least or greatest address is just on the spilled side of the edge."""
    while True:
        steps = [("add.s32 next, stage, 1;", "next", lambda read: read("stage") + 1)]
        steps.append(choice(rng, "stage", "next", rng.randrange(5), 0))
        names = ["thread", "stage"]
        for i in range(rng.randrange(1, 6)):
            steps.append(step(rng, f"r{i}", names))
            names.append(f"r{i}")
        found = [128 * result for result in results(steps)]
        if 0 < max(found) - min(found) < BYTES // 4:
            break
    offset = edge - 128 - min(found) if spills_head else edge - max(found)
    descriptor = "bfe.u32 at, at, 2, 16; shl.b32 at, at, 2;" if rng.randrange(3) == 0 else ""
    return f"""{{
    .reg .b32 r<6>, stage, next, round, at, x;
    .reg .pred p;
    mov.u32 stage, -1;
    mov.u32 round, 0;
again:
    {" ".join(code for code, _, _ in steps)}
    mad.lo.s32 at, {names[-1]}, 128, own;
    add.s32 at, at, {signed(offset)};
    {descriptor}
    add.u32 tag, tag, 1;
    add.u32 x, at, zero;
    st.shared.u32 [x], tag;
    ld.shared.u32 x, [at];
    setp.eq.u32 p, x, tag;
    @p red.global.add.u32 [out], 1;
    add.u32 round, round, 1;
    setp.lt.u32 p, round, {ROUNDS};
    @p bra again;
}}"""


def kernel(rng, limit):
    """Many loads that may reach any byte from `first` to `end` keep exactly those on the chip."""
    static_bytes, spills_head = rng.choice([0, 512]), rng.randrange(2)
    static = ".shared .b32 small[128]; st.shared.u32 [small], 0;" if static_bytes else ""
    on_chip = limit - static_bytes - CONTROL_BYTES
    first, end = ((BYTES - on_chip + 1023) // 1024 * 1024, BYTES) if spills_head else (0, on_chip)
    edge = first if spills_head else end
    return f""".version 8.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 pool[];
.visible .entry k(.param .u64 matches, .param .u32 nothing) .reqntid {THREADS} {{
    .reg .b32 thread, own, tag, zero, kept, start;
    .reg .pred never;
    .reg .b64 out;
    {static}
    ld.param.u64 out, [matches];
    ld.param.u32 zero, [nothing];
    mov.u32 thread, %tid.x;
    mov.u32 own, pool;
    mad.lo.u32 own, thread, 4, own;
    mov.u32 tag, 0;
    and.b32 kept, zero, 1;
    mov.u32 start, pool;
    mad.lo.u32 kept, kept, {end - first - 16}, start;
hot:
    {f"ld.shared.u32 start, [kept+{first}];" * 4 * PROBES}
    setp.ne.u32 never, zero, 0;
    @never bra hot;
    {"".join(probe(rng, edge, spills_head) for _ in range(PROBES))}
}}"""


count = int(sys.argv[1]) if len(sys.argv) > 1 else 16
first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
with tempfile.TemporaryDirectory() as folder:
    for seed in range(first, first + count):
        path = Path(folder, "k.ptx")
        target = list(LIMITS)[seed % 2]
        path.write_text(kernel(random.Random(seed), LIMITS[target]))
        command = [os.environ["PTXFIX"], "run", path, "--device", os.environ.get("DEVICE", "cpu")]
        command += f"--target {target} --lower --shared-bytes {BYTES}".split()
        command += f"--block {THREADS} --arg u32:1 --arg 0".split()
        command += f"--expect 0={PROBES * ROUNDS * THREADS}".split()
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, f"seed {seed}:\n{done.stderr}"
        command[1:] = ["rewrite", path, "--target", target, "--lower", f"--shared-bytes={BYTES}"]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert "start, [kept+" in text, f"seed {seed}: the edge is elsewhere, so nothing is tested"
