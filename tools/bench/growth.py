"""How time and memory grow at ten times the input. Usage: growth.py PTXFIX [WORD...]"""

import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from measure import Command, measure

Files = dict[str, bytes]

INPUT = "input"
ROUNDS = 7
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n.extern .global .align 4 .b8 smem[];\n"
MOST_GROWTH = 12
ANALYSES = ("rewrite --shared smem", "check")
RULES = (
    "rewrite --replace ld.global=>ld.global.L2::128B",
    "rewrite --rules statements.rules",
)
STATEMENT_RULE = "add.s64 ?d, ?a, 4 => { add.s64 ?d, ?a, 1; add.s64 ?d, ?d, 3; }\n"


def kernel(name: str, registers: int, body: str) -> str:
    return (
        f".visible .entry {name}(.param .u64 out)\n{{\n.reg .pred %p;\n.reg .b32 %r;\n"
        f".reg .b64 %rd<{registers + 1}>;\nmov.u32 %r, %tid.x;\nmov.u64 %rd0, smem;\n"
        f"{body}ret;\n}}\n"
    )


def branching_code(instructions: int) -> str:
    """Loops and early exits around a pointer in registers that are each written twice."""
    steps = "".join(
        f"add.s64 %rd{i + 1}, %rd{i}, 4;\n$loop{i}:\nld.global.u32 %r, [%rd{i + 1}];\n"
        f"setp.eq.u32 %p, %r, 0;\n@%p bra $done;\nadd.s64 %rd{i + 1}, %rd{i + 1}, 4;\n"
        f"st.global.u32 [%rd{i + 1}], %r;\nsetp.lt.u32 %p, %r, 9;\n@%p bra $loop{i};\n"
        for i in range(instructions // 8)
    )
    return steps + "$done:\n"


def huge_function(instructions: int) -> str:
    return kernel("k", instructions // 8, branching_code(instructions))


def many_functions(count: int) -> str:
    return "".join(kernel(f"k{i}", 2, branching_code(16)) for i in range(count))


def call_chain(count: int) -> str:
    links = "".join(
        f".func (.param .b64 r) f{i}(.param .b64 a)\n{{\n.reg .b64 %a;\n.param .b64 x, y;\n"
        "ld.param.b64 %a, [a];\nst.global.u32 [%a], 1;\n"
        + (f"st.param.b64 [x], %a;\ncall (y), f{i - 1}, (x);\nld.param.b64 %a, [y];\n" if i else "")
        + "st.param.b64 [r], %a;\nret;\n}\n"
        for i in range(count)
    )
    call = f"call (%rd1), f{count - 1}, (%rd0);\nst.global.u32 [%rd1], 1;\n"
    return links + kernel("k", 1, call)


def many_symbols(count: int) -> str:
    variables = "".join(f".global .u32 variable_{i};\n" for i in range(count))
    uses = "".join(f"st.global.u32 [variable_{i}], 1;\n" for i in range(count))
    return variables + kernel("k", 1, uses)


def huge_initializer(count: int) -> str:
    return f".global .b8 table[] = {{{', '.join(str(i % 251) for i in range(count))}}};\n"


def long_line(instructions: int) -> str:
    return huge_function(instructions).replace("\n", " ")


def many_errors(count: int) -> str:
    return "".join(kernel(f"k{i}", 1, "add.u32 %r, %r 1;\n" * 10) for i in range(count // 10))


def many_rules(count: int) -> Files:
    rules = "".join(f"add.u32 ?d, ?a, {i} => sub.u32 ?d, ?a, -{i};\n" for i in range(1, count))
    uses = "".join(f"add.u32 %r, %r, {i};\n" for i in range(1, count))
    return {INPUT: (HEADER + kernel("k", 1, uses)).encode(), "many.rules": rules.encode()}


def shared_chain(count: int) -> str:
    """Every kernel calls the whole chain."""
    call = f"call (%rd1), f{count - 1}, (%rd0);\n"
    return call_chain(count) + "".join(kernel(f"k{i}", 1, call) for i in range(count))


def new_instructions(count: int) -> str:
    """Each kernel has two that sm_75 lacks."""
    body = "redux.sync.add.u32 %r, %r, -1;\nmin.bf16x2 %r, %r, %r;\n"
    return "".join(kernel(f"k{i}", 1, body) for i in range(count))


def two_modules(count: int) -> Files:
    """Each calls the other's functions, and has private ones of the same names."""

    def module(own: str, other: str) -> bytes:
        functions = "".join(
            f".extern .func {other}{i}();\n.func private{i}()\n{{\ncall {other}{i};\nret;\n}}\n"
            f".visible .func {own}{i}()\n{{\ncall private{i};\nret;\n}}\n"
            for i in range(count)
        )
        return (HEADER + functions).encode()

    return {INPUT: module("a", "b"), "other.ptx": module("b", "a")}


def fatbin(count: int) -> Files:
    """Of that many modules of uncompressed PTX 8.0 for sm_90."""
    text = (HEADER + huge_function(2000)).encode()
    text += bytes(8 - len(text) % 8)
    entry = struct.pack("<HHIQ8xHHI8xQ16x", 1, 0x101, 64, len(text), 0, 8, 90, 0x11) + text
    return {INPUT: struct.pack("<IHHQ", 0xBA55ED50, 1, 16, count * len(entry)) + count * entry}


class Shape(NamedTuple):
    make: Callable[[int], str | Files]
    size: int
    commands: tuple[str, ...] = ANALYSES


SHAPES = [
    Shape(many_functions, 20_000, ANALYSES + RULES),
    Shape(huge_function, 200_000, ANALYSES + RULES),
    Shape(call_chain, 10_000),
    Shape(shared_chain, 10_000, ("check --races",)),
    Shape(many_symbols, 200_000),
    Shape(huge_initializer, 10_000_000),
    Shape(long_line, 200_000, ANALYSES + RULES),
    Shape(many_errors, 200_000),
    Shape(many_rules, 10_000, ("rewrite --rules many.rules",)),
    Shape(new_instructions, 5_000, ("rewrite --lower --target sm_75",)),
    Shape(two_modules, 20_000, ("rewrite --link other.ptx",)),
    Shape(fatbin, 500, ("info", "check", RULES[0])),
]


def write_files(folder: Path, made: str | Files) -> None:
    folder.mkdir(exist_ok=True)
    files = {INPUT: (HEADER + made).encode()} if isinstance(made, str) else made
    for name, data in {"statements.rules": STATEMENT_RULE.encode(), **files}.items():
        (folder / name).write_bytes(data)


def command_in(folder: Path, ptxfix: str, command: str) -> Command:
    words = [folder / word if (folder / word).exists() else word for word in command.split()]
    return [ptxfix, *words, "-j1", folder / INPUT]


def report_shape(ptxfix: str, shape: Shape, scratch: str) -> bool:
    """Whether every command keeps within MOST_GROWTH."""
    name, holds = shape.make.__name__, True
    folders = [Path(scratch, "tenth"), Path(scratch, "whole")]
    for folder, count in zip(folders, (shape.size // 10, shape.size), strict=True):
        write_files(folder, shape.make(count))
    for command in shape.commands:
        tenth, whole = measure([command_in(each, ptxfix, command) for each in folders], ROUNDS)
        if whole.status != int(shape.make is many_errors):
            sys.exit(f"{command} exits {whole.status} on {name}")
        time, memory = whole.seconds / tenth.seconds, whole.peak_bytes / tenth.peak_bytes
        holds &= max(time, memory) <= MOST_GROWTH
        print(
            f"{name:17} {shape.size:9} {command:32.32} {whole.seconds * 1e3:6.0f}"
            f" {time:7.1f} {memory:9.1f}"
        )
    return holds


def main(ptxfix: str, *words: str) -> None:
    print(f"{'shape':17} {'size':>9} {'command':32} {'ms':>6} {'x time':>7} {'x memory':>9}")
    chosen = [each for each in SHAPES if any(w in each.make.__name__ for w in words or [""])]
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = [report_shape(ptxfix, shape, scratch) for shape in chosen]
    if not all(verdicts):
        sys.exit(f"something grew more than {MOST_GROWTH} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
