#!/usr/bin/env python3
"""Holds every lowering against the real instruction, on edge values and random ones.

Each form of lowered_forms.py is lowered to each of GOALS, assembled and run. With --device gpu the
real instruction runs too, and the two are compared case by case. With --device cpu the results are
checked against answers.tsv, which holds a checksum of a GPU's results for the real instruction.
What an sm_90 GPU lacks is compared with the CPU device, or with a stand-in of older instructions.
"""

import math
import os
import re
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

from coverage_of_rules import rules_used, unreached_rules
from form_kernel import Inputs, module
from harness import (
    assemble,
    checksum,
    option_parser,
    parse_options,
    read_answers,
    report,
    succeed,
    write_answers,
)
from lowered_forms import APPROXIMATE, NOT_ON_SM_90, ON_SM_90
from values import CASES

ANSWERS = Path(__file__).with_name("answers.tsv")
FORMS = ON_SM_90 + APPROXIMATE + NOT_ON_SM_90
INPUTS = Inputs(FORMS)
FORMS_IN_A_KERNEL = 48

# The target, the CUDA release, and the forms that are refused there.
GOALS = (
    ("sm_60", "11.0", "mbarrier|alias"),
    ("sm_75", "12.4", "$^"),
    ("sm_80", "11.0", "mbarrier (bytes|parity)|alias"),
    ("sm_86", "12.4", "mbarrier bytes"),
    ("sm_89", "12.4", "$^"),
    ("sm_90", "12.4", "$^"),
)
NEWEST = ".version 9.4\n.target sm_100a\n"
HOPPER = ".version 8.7\n.target sm_90\n"


def lower(ptxfix, goal, seen):
    """The header, the forms that give a text that is not in `seen` yet, and the rules used."""
    target, release, refused = goal
    forms = [form for form in FORMS if not re.search(refused, form.name)]
    blocks = [INPUTS.block(form, form.code) for form in forms]
    command = [ptxfix, "rewrite", "--lower", "--target", target, "--for-cuda", release]
    done = succeed([*command, "--explain", "-"], input=module(NEWEST, blocks))
    lowered = re.findall(r"^form\d+: \{\n(.*?)\nbra done; \}", done.stdout, re.M | re.S)
    fresh = []
    for form, before, after in zip(forms, blocks, lowered, strict=True):
        if after != before and (form.name, after) not in seen:
            seen.add((form.name, after))
            fresh.append((form, after))
    return done.stdout[: done.stdout.index(".address_size")], fresh, rules_used(done.stderr)


class Runner:
    def __init__(self, ptxfix):
        self.ptxfix, self.pool = ptxfix, ThreadPoolExecutor(os.cpu_count())

    def launch(self, target, device, header, members):
        kernel = module(header, [block for _, block in members])
        if target:
            assemble(kernel, target)
        return INPUTS.run(self.ptxfix, device, kernel, [form for form, _ in members])

    def start(self, target, device, header, members):
        """Code that was lowered to a target is also assembled for it."""
        return [
            self.pool.submit(
                self.launch, target, device, header, members[i : i + FORMS_IN_A_KERNEL]
            )
            for i in range(0, len(members), FORMS_IN_A_KERNEL)
        ]


def collect(launches, faults):
    results = {}
    for launch in launches:
        try:
            results |= launch.result()
        except RuntimeError as error:
            faults.append(str(error))
    return results


def numbers(kind, word):
    if kind.endswith("x2"):
        return numbers(kind[:-2], word & 0xFFFF) + numbers(kind[:-2], word >> 16)
    if kind == "f16":
        return struct.unpack("<e", struct.pack("<H", word))
    return struct.unpack("<f", struct.pack("<I", word << 16 if kind == "bf16" else word))


def is_near(kind, ours, theirs):
    """Within the error that the ISA allows the real instruction, and the result's rounding."""
    relative, absolute = {"f32": (2**-10.9, 0), "f16": (2**-9, 2**-24), "bf16": (2**-7, 0)}[
        kind.removesuffix("x2")
    ]
    return all(
        math.isclose(a, b, rel_tol=relative, abs_tol=absolute) or (math.isnan(a) and math.isnan(b))
        for a, b in zip(numbers(kind, ours), numbers(kind, theirs), strict=True)
    )


def differences(form, ours, theirs):
    wrong = [i for i in range(CASES) if ours[i] != theirs[i]] if ours != theirs else []
    if form in APPROXIMATE:
        wrong = [i for i in wrong if not is_near(form.result, ours[i], theirs[i])]
    for i in wrong[:2]:
        inputs = INPUTS.describe(form, i)
        yield f"{inputs}: lowered {ours[i]:#x}, real {theirs[i]:#x} (1 of {len(wrong)})"


def start_references(runner, device):
    """A stand-in of older instructions can run on a GPU, and so be compared with it."""
    on_device = APPROXIMATE + [form for form in NOT_ON_SM_90 if form.stand_in]
    on_device += ON_SM_90 if device == "gpu" else []
    on_cpu = [form for form in NOT_ON_SM_90 if not form.stand_in]
    return [
        launch
        for where, header, forms in (
            (device, HOPPER, on_device),
            ("cpu", NEWEST, on_cpu),
        )
        for launch in runner.start(
            None, where, header, [(f, INPUTS.block(f, f.stand_in or f.code)) for f in forms]
        )
    ]


def main():
    args = parse_options(option_parser(__doc__))
    assert len({form.name for form in FORMS}) == len(FORMS), "two forms have one name"
    runner, faults, seen, used = Runner(args.ptxfix), [], set(), set()
    references, started = start_references(runner, args.device), []
    for goal in GOALS:
        header, members, rules = lower(args.ptxfix, goal, seen)
        started.append((goal[0], members, runner.start(goal[0], args.device, header, members)))
        used |= rules
    real = collect(references, faults)
    if args.update:
        write_answers(ANSWERS, {f.name: real[f.name] for f in ON_SM_90 if f.name in real})
    answers = read_answers(ANSWERS)
    for target, members, launches in started:
        results = collect(launches, faults)
        for form in (form for form, _ in members if form.name in results):
            ours, found = results[form.name], []
            if form.name in real:
                found = list(differences(form, ours, real[form.name]))
            if not found and form in ON_SM_90 and answers.get(form.name) != checksum(ours):
                found = [f"{checksum(ours)}, but {ANSWERS.name} has {answers.get(form.name)}"]
            faults += [f"{form.name} on {target}: {line}" for line in found]
    faults += [f"no test reaches the rule at {at}" for at in unreached_rules(args.ptxfix, used)]
    print(f"{len(FORMS)} forms, {len(seen)} lowerings, {CASES} cases each")
    return report(faults)


if __name__ == "__main__":
    sys.exit(main())
