#!/usr/bin/env python3
"""Random kernels give the same buffers, text and fault on one thread as on several.

Their blocks race, take turns, wait at grid barriers, print and fault. To run more of them, give
the first seed and their number.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

WORDS = 1 << 18
START = """.version 8.0
.target sm_90
.address_size 64
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
.extern .func (.param .b64 address) malloc(.param .b64 size);
.extern .func free(.param .b64 address);
.global .b8 format[4] = {37, 117, 32, 0};
.visible .entry k(.param .u64 pa, .param .u64 pb, .param .u64 pc, .param .u64 pstate)
{
.reg .pred %p, %first;
.reg .b32 %v, %r, %s, %i, %block, %blocks, %phase, %unset;
.reg .b64 %a, %b, %c, %state, %at, %own;
.local .align 8 .b32 printed;
.shared .b32 word, spare;
.param .b64 x, y;
.param .b32 z;
ld.param.u64 %a, [pa]; ld.param.u64 %b, [pb]; ld.param.u64 %c, [pc]; ld.param.u64 %state, [pstate];
mov.u32 %block, %ctaid.x; mov.u32 %blocks, %nctaid.x; mov.u32 %r, %tid.x; mov.u32 %s, %ntid.x;
setp.eq.u32 %first, %r, 0; mad.lo.u32 %i, %block, %s, %r; mov.u32 %v, %i; mov.u32 %phase, 0;
mov.u64 %own, 0;
"""
MIX = "mad.lo.u32 %v, %v, 31, %r;"
OWN, SCATTERED = "mov.u32 %r, %i;", "mul.lo.u32 %r, %i, 40503;"
WORK = (
    "rem.u32 %r, %block, {few}; mad.lo.u32 %r, %r, {some}, {some};"
    "L{n}: sub.u32 %r, %r, 1; setp.ne.u32 %p, %r, 0;" + MIX + "@%p bra L{n};"
)
IN_ONE = "setp.eq.and.u32 %p, %block, {late}, %first;"
# Each thread has a row of four words. With five steps it runs into the next one.
WALK = (
    "mov.u32 %s, 0; L{n}: mad.lo.u32 %r, %i, 4, %s; {at_c} ld.global.u32 %r, [%at];"
    + MIX
    + "st.global.u32 [%at], %v; add.u32 %s, %s, 1; setp.lt.u32 %p, %s, STEPS; @%p bra L{n};"
)
# Blocks that keep to their own words.
APART = [
    WORK,
    OWN + "{at} st.global.u32 [%at], %v;",
    OWN + "{at} ld.global.u32 %r, [%at];" + MIX + "st.global.u32 [%at], %v;",
    OWN + "{at} ld.global.nc.u32 %r, [%at];" + MIX,
    OWN + "{at} st.global.u8 [%at+1], %v;",
    OWN + "{at} ld.global.u16 %r, [%at+2];" + MIX + "st.global.u16 [%at], %v;",
    "mad.wide.u32 %at, %i, 1, %c; ld.global.u8 %r, [%at];" + MIX + "st.global.u8 [%at], %v;",
    "mov.u32 %r, %unset;" + MIX + "mov.u32 %unset, %v;",
    SCATTERED + "{at_c} st.global.u32 [%at], %v;",
    SCATTERED + "{at_c} ld.global.u32 %r, [%at];" + MIX,
    WALK.replace("STEPS", "4"),
    "mov.u32 %r, %clock;" + MIX,
    "rem.u32 %r, %block, 29; setp.eq.and.u32 %p, %r, 0, %first; st.local.u32 [printed], %v;"
    "cvta.global.u64 %at, format; st.param.b64 [x], %at; cvta.local.u64 %at, printed;"
    "st.param.b64 [y], %at; @%p call (z), vprintf, (x, y);",
]
TURNS = [
    "mov.u32 %r, 0; @%first atom.global.add.u32 %r, [%state], 1;" + MIX,
    "mov.u32 %r, 0; @%first atom.global.exch.b32 %r, [%state+{slot}], %v;" + MIX,
    "mov.u32 %r, 0;" + IN_ONE + "@%p atom.global.add.u32 %r, [%state+{slot}], 7;" + MIX,
    "atom.global.add.u32 %r, [%state+{slot}], %v;" + MIX,
    "cvt.rn.f32.u32 %r, %v; @%first red.global.add.f32 [%state+{slot}], %r;",
    "cvt.rn.f32.u32 %r, %v; @%first atom.global.add.f32 %r, [%state+{slot}], %r;" + MIX,
    "cvt.u64.u32 %at, %v; @%first red.global.add.u64 [%state], %at;",
    "cvta.global.u64 %at, %state; @%first red.add.u32 [%at+{slot}], %v;",
    "and.b32 %r, %v, 255; {at_c} red.global.{reduction} [%at], %v;",
    "@%first st.volatile.global.u32 [%state+{slot}], %v;",
    "mov.u32 %r, 0; @%first ld.volatile.global.u32 %r, [%state+{slot}];" + MIX,
    "@%first st.shared.u32 [word], %v; bar.sync 0; ld.shared.u32 %r, [word]; bar.sync 0;" + MIX,
]
# A block's first thread allocates, uses and frees. It may go on with another block's allocation.
HEAP = [
    "@!%first bra L{n}; st.param.b64 [x], {bytes}; call (y), malloc, (x); ld.param.b64 %own, [y];"
    "cvt.u32.u64 %r, %own;" + MIX + "L{n}:",
    "setp.ne.u64 %p, %own, 0; mov.u32 %r, 0; @%p ld.u32 %r, [%own]; @%p st.u32 [%own], %v;" + MIX,
    "@%first atom.global.exch.b64 %own, [%state+32], %own;",
    "st.param.b64 [x], %own; @%first call free, (x); mov.u64 %own, 0;",
]
TROUBLE = [
    "add.u32 %r, %i, {distance}; {at} ld.global.u32 %r, [%at];" + MIX,
    "add.u32 %r, %i, {distance}; {at} st.global.u32 [%at], %v;",
    WALK.replace("STEPS", "5"),
    "add.u32 %r, %i, {distance}; {at} st.global.u8 [%at+3], %v;",
    "setp.ge.u32 %p, %block, {late}; mov.u32 %r, 0; @%p ld.shared.u32 %r, [spare];",
    "setp.ge.u32 %p, %block, {late}; mov.u32 %r, 0; @%p ld.shared.u32 %r, [spare];" + MIX,
    IN_ONE + "add.u32 %r, %i, {distance}; {at} @%p st.global.u32 [%at], %v;",
    IN_ONE + "mov.u32 %r, 0; @%p ld.global.u32 %r, [%state+{slot}];" + MIX,
    "setp.ge.and.u32 %p, %block, {late}, %first; @%p st.global.u32 [%a+-4], %v;",
    "and.b32 %r, %v, 255; setp.eq.and.u32 %p, %r, 0, %first; @%p trap;",
]
BARRIER = (
    "bar.sync 0; add.u32 %phase, %phase, %blocks; @!%first bra L{n}; {arrival}"
    "W{n}: ld.acquire.gpu.global.u32 %r, [%state+64]; setp.lt.u32 %p, %r, %phase; @%p bra W{n};"
    "L{n}: bar.sync 0;"
)
ARRIVALS = [
    "red.release.gpu.global.add.u32 [%state+64], 1;",
    "atom.release.gpu.global.add.u32 %r, [%state+64], 1;" + MIX,
]


def word_of(buffer: str) -> str:
    return f"and.b32 %r, %r, {WORDS - 1}; mad.wide.u32 %at, %r, 4, %{buffer};"


def random_launch(rng: random.Random) -> tuple[str, list[str]]:
    """The kernel, and the options of its launch."""
    has_barriers = rng.random() < 0.3
    threads = rng.choice([32, 50, 128])
    blocks = rng.randint(2, 60) if has_barriers else rng.choice([20, 300, 2000])
    steps = [WORK, *rng.choices(APART, k=rng.randint(1, 5))]
    steps += rng.choices(TURNS, k=rng.choice([0, 1, 1, 2, 3]))
    steps += rng.choices(TROUBLE, k=rng.choice([0, 0, 1, 2]))
    if has_barriers:
        steps += [BARRIER, WORK, rng.choice(TROUBLE[:2])] * rng.randint(1, 3)
    rng.shuffle(steps)
    if rng.random() < 0.25:
        for step in rng.choices(HEAP, [2, 3, 1, 3], k=rng.randint(2, 5)):
            steps.insert(rng.randint(0, len(steps)), step)
        steps.insert(0, HEAP[0])
    steps.append(OWN + word_of("b") + "st.global.u32 [%at], %v;")
    lines = [
        step.format(
            n=n,
            few=rng.choice([1, 7]),
            some=200000 // (blocks * threads) + rng.choice([1, 20]),
            late=rng.randrange(blocks // 2, blocks),
            slot=rng.choice([0, 4, 8]),
            distance=rng.choice([-threads, threads, 40 * threads]),
            at=word_of(rng.choice("ab")),
            at_c=word_of("c"),
            reduction=rng.choice(["add.u32", "add.u32", "max.s32", "xor.b32", "inc.u32"]),
            bytes=rng.choice([64, 32768, 1 << 21]),
            arrival=rng.choice(ARRIVALS),
        )
        for n, step in enumerate(steps)
    ]
    options = ["--grid", str(blocks), "--block", str(threads), "--timeout", "100"]
    options += ["--cluster", "2"] * (blocks % 2 == 0 and rng.random() < 0.2)
    options += ["--cooperative"] * has_barriers + ["--races"] * (rng.random() < 0.1)
    return START + "\n".join(lines).replace(";", ";\n") + "}\n", options


def outcome(folder: Path, options: list[str], threads: int) -> tuple[int, str, list[bytes]]:
    command = [os.environ["PTXFIX"], "run", str(folder / "k.ptx"), "--device", "cpu", *options]
    for i, words in enumerate([WORDS, WORDS, WORDS, 32]):
        command += ["--arg", f"u32:{words}" + "=iota" * (i == 0), "--save", f"{i}={folder}/{i}"]
    # Two threads may give up if they are slow, and leave the rest to one. More must go on.
    environment = {**os.environ, "PTXFIX_KEEP_THREADS": "1"}
    if threads == 2:
        del environment["PTXFIX_KEEP_THREADS"]
    command += ["-j", str(threads)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    buffers = [(folder / str(i)).read_bytes() for i in range(4)] if done.returncode == 0 else []
    return done.returncode, done.stdout + done.stderr, buffers


first, count = map(int, sys.argv[1:] or (0, 40))
successes = 0
with tempfile.TemporaryDirectory() as scratch:
    for seed in range(first, first + count):
        rng = random.Random(seed)
        kernel, options = random_launch(rng)
        Path(scratch, "k.ptx").write_text(kernel)
        status, text, buffers = outcome(Path(scratch), options, 1)
        assert status == 0 or "in block (" in text, f"seed {seed}: {text}"
        successes += status == 0
        for threads in (2, rng.randint(3, 17)):
            other = outcome(Path(scratch), options, threads)
            assert other == (status, text, buffers), (
                f"seed {seed}, {options} on {threads} threads:\n{kernel}\n{text}\n{other[1]}"
            )
assert successes > count / 3, "too few of the kernels run to their end"
