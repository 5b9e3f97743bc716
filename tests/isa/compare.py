"""Holds the table against ptxas: each row's forms under many headers, and their near misses.

`make test-instructions` runs this with the newest ptxas. With --record, it stores a sample of
ptxas's answers, which tests/scripts/test_instruction_table.py repeats on any machine.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import forms

ANSWERS = Path(__file__).with_name("answers.txt")
VERSIONS = Path(__file__).parents[2].joinpath("isa/versions.c").read_text()
# ptxas 13 takes no .address_size before 2.3, and no longer knows sm_101 by that name.
ISAS = sorted({int(v) for v in re.findall(r"\{\d+, (\d+)\}", VERSIONS) if int(v) >= 203})
TARGETS = {
    sm + suffix.strip("'0"): int(version)
    for sm, suffix, version in re.findall(r"\{(\d+), (0|'.'), (\d+), \d+\}", VERSIONS)
    if int(sm) >= 20 and sm not in ("82", "101")
}
HOMES = [(ISAS[-1], sm) for sm in ("107a", "120a", "100a", "90a")] + [
    (904, "107a"),
    (602, "72"),
    (600, "62"),
    (301, "35"),
]
BATCH = 500
# Nonsense that ptxas's front end lets through, and that `check` refuses:
# (how the instruction starts, what `check` says, what ptxas overlooks).
OVERLOOKED = [
    (
        r"cp\.\S*bulk|fabric|(multimem\.)?red",
        "needs an address in brackets",
        "a constant, a predicate or a sink in the place of one of these addresses",
    ),
    (
        r"(wg)?mma\S*\.sp|mma\S*block_scale|movmatrix|mbarrier\S*::cluster",
        r"this is \d items?|can have a '!'|this is a .pred",
        "a vector or a predicate as metadata, a scale or a count",
    ),
    (
        r"tex|tld4",
        r"a vector of \d 32-bit integer|takes \d (or|to) \d operands|takes no '.uni'",
        "the length of an offset, and operands after the last",
    ),
    (
        r"cp\.\S*bulk|multimem\.cp|createpolicy|tensormap|ldmatrix|fabric|fence|prefetch|tcgen05|(wg)?mma",
        r"takes no '",
        "a modifier of another form, or a stray type such as .b2, which it ignores",
    ),
    (
        r"fabric|(st|red)\.async|tcgen05\.mma",
        r"needs '\.(relaxed|mbarrier::)|takes \d operands|a vector of \d 32-bit",
        "a modifier that the ISA requires, or an operand too many or too few",
    ),
    (r"tcgen05\.(ld\.red|mma)", r"is a .pred|needs a predicate|takes \d or", "the last operands"),
    (
        r"tex|v\w+\.",
        r"this is 1 item|register here, but this is the int",
        "braces; a constant result",
    ),
    ("tcgen05.cp", "32-bit register", "the size of this one address"),
    ("tensormap", "in the wrong place", "the order of the two types"),
    (r"mma|\S*x4", r"has '.ue4m3'|needs a .b32 (value|register)", "one narrow float for another"),
    ("cvta", "a 32-bit address", "what only its code generator, which is not run here, refuses"),
]


def has_sampler(line):
    return bool(re.match(r"(tex|tld4)\..*\[d, d, [^]]", line))


def module(header, lines):
    version, target = header
    wide = ".reg .b128 q;" if any(re.search(r"\bq\b", line) for line in lines) else ""
    mode = ", texmode_independent" if has_sampler(lines[0]) else ""
    head = f".version {version // 100}.{version % 100}\n.target sm_{target}{mode}\n"
    body = "".join(
        f"{{T: .branchtargets L; {line};}}\n" if line.startswith("brx") else f"{{{line};}}\n"
        for line in lines
    )
    return f"{head}{forms.DECLARATIONS}{wide}\n{body}}}\n"


def ask_ptxfix(build, cases):
    """The first error for each (header, line), or ""."""
    text = "".join(module(header, [line]) + "\0" for header, line in cases)
    said = subprocess.run(
        [Path(build, "tests/isa/verdicts")], input=text, text=True, capture_output=True, check=True
    )
    return said.stdout.splitlines()


def ask_ptxas_once(header, lines):
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(module(header, lines))
        file.flush()
        architecture = header[1] if int(header[1].rstrip("af")) >= 75 else "75"
        command = [os.environ.get("PTXAS") or "ptxas", f"-arch=compute_{architecture}", file.name]
        said = subprocess.run(
            [*command, "-o", os.devnull], capture_output=True, text=True, check=False
        )
    errors = [""] * len(lines)
    for number, severity, message in re.findall(r"line (\d+); (error|fatal) *: (.*)", said.stderr):
        at = min(int(number) - 4, len(lines) - 1)
        if at < 0 and "b128" not in message:
            sys.exit(f"ptxas refuses the header {header}: {message}")
        if at >= 0:
            errors[at] = errors[at] or message
        if severity == "fatal" and at >= 0:
            return errors[: at + 1]
    if said.returncode < 0 or (said.returncode and not any(errors)):
        return (
            ["ptxas fails"] if len(lines) == 1 else ask_ptxas_once(header, lines[: len(lines) // 2])
        )
    return errors


def ask_ptxas(cases):
    def batch(job):
        header, lines = job
        errors = []
        while len(errors) < len(lines):
            errors += ask_ptxas_once(header, lines[len(errors) :])
        return [((header, line), error) for line, error in zip(lines, errors, strict=True)]

    grouped = defaultdict(list)
    for header, line in cases:
        grouped[header, has_sampler(line)].append(line)
    jobs = [
        (h, lines[i : i + BATCH])
        for (h, _), lines in grouped.items()
        for i in range(0, len(lines), BATCH)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = dict(pair for pairs in pool.map(batch, jobs) for pair in pairs)
    return [answers[case] for case in cases]


def at_home(build, lines):
    """For each line, the first of a few headers under which the table takes it, or None."""
    errors = iter(ask_ptxfix(build, [(home, line) for line in lines for home in HOMES]))
    return [next(iter([home for home in HOMES if not next(errors)]), None) for _ in lines]


def boundaries(build, legal):
    """The headers on both sides of each place where the table's verdict changes."""

    def changes(series):
        errors = iter(ask_ptxfix(build, [(h, line) for line, headers in series for h in headers]))
        for line, headers in series:
            taken = [not next(errors) for _ in headers]
            edges = {
                j for i in range(1, len(taken)) if taken[i] != taken[i - 1] for j in (i - 1, i)
            }
            yield line, [(headers[i], taken[i]) for i in sorted(edges | {0, len(taken) - 1})]

    by_target = [(line, [(v, t) for t in TARGETS if TARGETS[t] <= v]) for (v, _), line in legal]
    by_version = []
    for line, edges in changes(by_target):
        yield from ((header, line) for header, _ in edges)
        for target in [target for (_, target), taken in edges if taken][:2]:
            by_version.append((line, [(v, target) for v in ISAS if v >= TARGETS[target]]))
    for line, edges in changes(by_version):
        yield from ((header, line) for header, _ in edges)


def generate(arguments):
    rng = random.Random(arguments.seed)
    rows = forms.read_rows(arguments.build)
    rows = [row for row in rows if re.match("|".join(arguments.only), row.name)]
    vocabulary = defaultdict(set)
    for row in rows:
        vocabulary[row.name.split(".")[0]] |= {w for slot in row.slots for w in slot if w} | {"u32"}
    drawn = [
        (row, forms.choose_words(row, rng, rng.choice([0, 0.15, 0.3, 0.6])))
        for row in rows
        for _ in range(arguments.draws * (1 + len(row.slots) ** 2 // 16))
    ]
    lines = [forms.spell(*forms.instruction(row, words, rng)) for row, words in drawn]
    homes = at_home(arguments.build, lines)
    cases = [(home or HOMES[0], line) for home, line in zip(homes, lines, strict=True)]
    legal = list(dict.fromkeys(case for case, home in zip(cases, homes, strict=True) if home))
    for (row, words), home in zip(drawn, homes, strict=True):
        known = sorted(vocabulary[words[0]])
        for _ in range(arguments.misses if home else 0):
            cases.append((home, forms.spell(*forms.near_miss(row, words, known, rng))))
    if re.match("|".join(arguments.only), "call"):
        cases += [(HOMES[0], line) for line in forms.calls()]
    return list(dict.fromkeys([*cases, *boundaries(arguments.build, legal)]))


def is_overlooked(line, our):
    return any(re.match(start, line) and re.search(said, our) for start, said, _ in OVERLOOKED)


def agree(line, our, their):
    return bool(our) == bool(their) or is_overlooked(line, our)


def differences(cases, ours, theirs):
    """Lines of a report, with a few examples of each kind of difference."""
    kinds = defaultdict(list)
    for ((version, target), line), our, their in zip(cases, ours, theirs, strict=True):
        if not agree(line, our, their):
            kind = (
                re.match(r"\w+", line)[0],
                bool(our),
                re.sub(r"'.*?'|\d+", "", our or their)[:40],
            )
            said = f"only we refuse: {our}" if our else f"only ptxas refuses: {their}"
            line = re.sub(
                r"\{(\w+)((?:, \1){3,})\}", lambda m: f"{{{m[2].count(',') + 1}x{m[1]}}}", line
            )
            kinds[kind].append(f"{version} sm_{target} {line}  <- {said}")
    for _, found in sorted(kinds.items()):
        yield from (f"{len(found):4} {text}" for text in sorted(found, key=len)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build")
    parser.add_argument("only", nargs="*", help="patterns for the starts of the rows' names")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=4, help="forms of each row, at the least")
    parser.add_argument("--misses", type=int, default=8, help="near misses of each form")
    parser.add_argument("--record", type=int, metavar="N", help="store N of ptxas's answers")
    arguments = parser.parse_args()
    cases = generate(arguments)
    ours, theirs = ask_ptxfix(arguments.build, cases), ask_ptxas(cases)
    verdicts = list(zip((line for _, line in cases), ours, theirs, strict=True))
    wrong = sum(not agree(*verdict) for verdict in verdicts)
    overlooked = sum(bool(our) != bool(their) for _, our, their in verdicts) - wrong
    print(*differences(cases, ours, theirs), sep="\n")
    print(f"{wrong} of {len(cases)} verdicts differ; ptxas overlooks {overlooked} more faults")
    if arguments.record:
        sample = random.Random(arguments.seed).sample(
            list(zip(cases, theirs, strict=True)), arguments.record
        )
        rows = sorted(
            (line, v, t, "refused" if error else "taken") for ((v, t), line), error in sample
        )
        ANSWERS.write_text("".join(f"{answer} {v} {t} {line}\n" for line, v, t, answer in rows))
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
