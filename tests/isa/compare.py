"""Holds the table against ptxas: each row's forms under many headers, and their near misses.

`make test-instructions` runs this with the newest ptxas. With --record, it stores a sample of
ptxas's answers, which tests/scripts/checks/test_instruction_table.py repeats on any machine.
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
INDEPENDENT = " /* independent */"  # ends a line that is judged in this texturing mode
OVERLOOKED = set(Path(__file__).with_name("overlooked.txt").read_text().splitlines())


def module(header, lines):
    version, target = header
    wide = ".reg .b128 q;" if any(re.search(r"\bq\b", line) for line in lines) else ""
    mode = ", texmode_independent\n.global .samplerref sampler;"
    head = f".version {version // 100}.{version % 100}\n.target sm_{target}"
    head += mode if lines[0].endswith(INDEPENDENT) else "\n"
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
        grouped[header, line.endswith(INDEPENDENT)].append(line)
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


def draw(row, vocabulary, seed, misses):
    """An instruction and its near misses. They stay the same when other rows change."""
    rng = random.Random(repr((seed, row)))
    words = forms.choose_words(row, rng, rng.choice([0, 0.15, 0.3, 0.6]))
    mode = rng.choice(["", INDEPENDENT]) if re.search("texref|samplerref", row.operands) else ""
    mode = INDEPENDENT if re.search("texref.*samplerref", row.operands) else mode
    line = forms.spell(*forms.instruction(row, words, rng)) + mode
    return line, [
        forms.spell(*forms.near_miss(row, words, vocabulary, rng)) + mode for _ in range(misses)
    ]


def generate(arguments):
    rows = forms.read_rows(arguments.build)
    rows = [row for row in rows if re.match("|".join(arguments.only), row.name)]
    vocabulary = defaultdict(set)
    for row in rows:
        vocabulary[row.name.split(".")[0]] |= {w for slot in row.slots for w in slot if w} | {"u32"}
    drawn = [
        draw(row, sorted(vocabulary[row.name.split(".")[0]]), (arguments.seed, i), arguments.misses)
        for row in rows
        for i in range(arguments.draws * (1 + len(row.slots) ** 2 // 16))
    ]
    homes = at_home(arguments.build, [line for line, _ in drawn])
    cases, legal = [], []
    for (line, misses), home in zip(drawn, homes, strict=True):
        cases += [(home, each) for each in [line, *misses]] if home else [(HOMES[0], line)]
        legal += [(home, line)] if home else []
    if re.match("|".join(arguments.only), "call"):
        cases += [(HOMES[0], line) for line in forms.calls()]
    if re.match("|".join(arguments.only), "tex"):
        cases += [(HOMES[0], line + mode) for line in forms.handles() for mode in ("", INDEPENDENT)]
    return list(dict.fromkeys([*cases, *boundaries(arguments.build, dict.fromkeys(legal))]))


def kind_of(line, message):
    """Such as "tex: takes no '.uni'": a line of overlooked.txt."""
    name = re.match(r"((cp|fabric|multimem|tcgen05)\.)?\w+(\.async)?", line)[0]
    return f"{name}: " + re.sub(
        r"^(in )?'.*?':? |(?<=in brackets).*|, starting with.*", "", message
    )


def agree(line, our, their):
    return bool(our) == bool(their) or kind_of(line, our) in OVERLOOKED


def differences(cases, ours, theirs):
    """Lines of a report: each kind of difference, with its shortest example."""
    kinds = defaultdict(list)
    for ((version, target), line), our, their in zip(cases, ours, theirs, strict=True):
        if not agree(line, our, their):
            kind = f"only {'we refuse' if our else 'ptxas refuses'} {kind_of(line, our or their)}"
            kinds[kind].append(f"{version} sm_{target} {line}")
    for kind, found in sorted(kinds.items()):
        yield f"{kind}\n{len(found):6} such as {min(found, key=len)}"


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
