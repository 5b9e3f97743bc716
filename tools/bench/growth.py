"""How time and memory grow at ten times the input. Usage: growth.py PTXFIX [WORD...]"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import measure

ROUNDS = 7
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n.extern .global .align 4 .b8 smem[];\n"
COMMANDS = ["rewrite --shared smem", "check"]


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


SHAPES: list[tuple[Callable[[int], str], int]] = [
    (many_functions, 20_000),
    (huge_function, 200_000),
    (call_chain, 10_000),
    (many_symbols, 200_000),
    (huge_initializer, 10_000_000),
    (long_line, 200_000),
    (many_errors, 200_000),
]


def main(ptxfix: str, *words: str) -> None:
    print(f"{'shape':17} {'size':>9} {'command':22} {'ms':>6} {'x time':>7} {'x memory':>9}")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "tenth.ptx"), Path(folder, "whole.ptx")]
        for shape, size in SHAPES:
            if words and not any(word in shape.__name__ for word in words):
                continue
            for path, count in zip(paths, (size // 10, size), strict=True):
                path.write_text(HEADER + shape(count))
            for command in COMMANDS:
                runs = [[ptxfix, *command.split(), "-j1", str(path)] for path in paths]
                tenth, whole = measure(runs, ROUNDS)
                if whole.status != int(shape is many_errors):
                    sys.exit(f"{command} exits {whole.status} on {shape.__name__}")
                print(
                    f"{shape.__name__:17} {size:9} {command:22} {whole.seconds * 1e3:6.0f}"
                    f" {whole.seconds / tenth.seconds:7.1f}"
                    f" {whole.peak_bytes / tenth.peak_bytes:9.1f}"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
