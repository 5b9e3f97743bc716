#!/usr/bin/env python3
"""Lowers a sample of every row of the instruction table to each target.

A rule may refuse, but must never fail or write something illegal. What lowers to where must be what
the table in docs/lowering.md says; --update writes that table.
"""

import argparse
import os
import random
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "isa"))

import compare
import forms

PAGE = Path("docs/lowering.md")
TABLE = re.compile(r"^\| Instruction \| sm_60 .*?\n(?!\|)", re.M | re.S)
TARGETS = "sm_60", "sm_70", "sm_75", "sm_80", "sm_90", "sm_120"
# The table counts the forms that one of these headers has: those up to PTX ISA 9.0.
COUNTED = (900, "90a"), (900, "100a"), (900, "120a"), (602, "72"), (600, "62")
ERROR = re.compile(r"^<stdin>:(\d+):\d+: error: (.*) \[(\S+)\]$", re.M)
FIRST_LINE = 4
# The table's rows are a name and the first of these that it has, or else the name alone.
KINDS = {
    "bulk": r"\.bulk",
    "fp8": r"\.e[45]m[23]",
    "fp6, fp4": r"\.e[23]m[123]",
    "other 8-bit floats": r"\.(ue\dm\d|s2f6)",
    "tf32": r"\.tf32",
    "bf16": r"\.bf16",
}
SPLIT_BY_KIND = "cp.async", "cvt", "mma", "wmma", "wgmma"


def family(line):
    opcode = line.split()[0]
    name = re.match(r"\w+(\.async|\.cluster\.(?=arrive|wait))?", opcode)[0].rstrip(".")
    kinds = (kind for kind, pattern in KINDS.items() if re.search(pattern, opcode))
    kind = next(kinds, "") if name in SPLIT_BY_KIND else ""
    return f"`{name}` {kind}".strip()


def sample(build, draws):
    """Legal instructions, by family. Each row has a seed of its own, so that it stands alone."""
    lines = set()
    for row in forms.read_rows(build):
        rng = random.Random(f"{row.name} {row.slots}")
        # Wider products only repeat the narrowest, at great length.
        slots = [slot[:1] if slot[0].startswith("m64n") else slot for slot in row.slots]
        row = row._replace(slots=slots)  # noqa: PLW2901
        for draw in range(draws * (1 + len(slots) ** 2 // 32)):
            words = forms.choose_words(row, rng, (0, 0.2, 0.5)[draw % 3])
            lines.add(forms.spell(*forms.instruction(row, words, rng)))
    # A .b128 register is declared for the whole sample, and would keep all of it off sm_60.
    # 32-bit addresses are a matter of the header.
    lines = sorted(line for line in lines if not re.search(r"\bq\b|^brx|^cvta\S*u32", line))
    families = defaultdict(list)
    for line, home in zip(lines, compare.at_home(build, lines), strict=True):
        if home:
            families[family(line)].append(line)
    return families


def refused_opcodes(ptxfix, lines, *options):
    text = compare.module(compare.HOMES[0], lines)
    command = [ptxfix, "rewrite", *options, "-o", os.devnull, "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    errors = ERROR.findall(done.stderr)
    if bool(errors) != bool(done.returncode) or {e[2] for e in errors} - {"lower"}:
        said = re.split(r"(?m)^(?=<stdin>.*error)", done.stderr)
        sys.exit(f"{' '.join(options)}:\n" + "".join(s for s in said if "[lower]" not in s))
    return {lines[int(number) - FIRST_LINE].split()[0] for number, _, _ in errors}


def refused_lines(ptxfix, lines, *options):
    """One run shows a limited number of errors."""
    left = lines
    while left and (opcodes := refused_opcodes(ptxfix, left, *options)):
        left = [line for line in left if line.split()[0] not in opcodes]
    return sorted(set(lines) - set(left))


def lacked_by(build, lines, header):
    errors = compare.ask_ptxfix(build, [(header, line) for line in lines])
    return {line for line, error in zip(lines, errors, strict=True) if error}


def cell(args, lacking, target, too_new):
    refused = lacking and refused_lines(args.ptxfix, lacking, "--target", target, "--lower")
    if target == args.list:
        print(*(f"{line[:120]}\n" for line in refused), sep="", end="")
    lacking, refused = set(lacking) - too_new, set(refused) - too_new
    return "" if not lacking else "all" if not refused else "none" if refused == lacking else "some"


def table(args):
    families = sample(args.build, args.draws)
    lines = [line for members in families.values() for line in members]
    lacked = {t: lacked_by(args.build, lines, (compare.HOMES[0][0], t[3:])) for t in TARGETS}
    too_new = set.intersection(*(lacked_by(args.build, lines, header) for header in COUNTED))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = {
            name: [
                pool.submit(cell, args, sorted(lacked[t] & set(members)), t, too_new)
                for t in TARGETS
            ]
            for name, members in sorted(families.items())
        }
    alike = defaultdict(list)
    for name, cells in started.items():
        alike[tuple(each.result() for each in cells)].append(name)
    rows = [("Instruction", *TARGETS), ("---",) * (1 + len(TARGETS))]
    rows += [("; ".join(names), *cells) for cells, names in alike.items() if any(cells)]
    return "".join(f"| {' | '.join(row)} |\n".replace("  ", " ") for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ptxfix", default="build/ptxfix")
    parser.add_argument("--build", default="build")
    parser.add_argument("--draws", type=int, default=3, help="forms of each row, at the least")
    parser.add_argument("--list", metavar="sm_NN", help="print what is refused for this target")
    parser.add_argument("--update", action="store_true")
    args = parser.parse_args()
    page, found = PAGE.read_text(), table(args)
    if args.update:
        PAGE.write_text(TABLE.sub(lambda _: found, page))
    elif found not in page:
        sys.exit(f"{found}\nis not the table in {PAGE}; run tests/lowering/every_form.py --update")


if __name__ == "__main__":
    main()
