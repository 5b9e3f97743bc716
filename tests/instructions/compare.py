#!/usr/bin/env python3
"""Compares the CPU device with a GPU, instruction by instruction.

Every form of forms.py runs on the same cases, all in one launch, and each group of products.py in
one more. With --device cpu, the results are checked against answers.tsv, which holds a checksum of
a GPU's results for each. With --device gpu they are checked against that GPU's, case by case, and
against the table as well.
"""

import re
import sys
from pathlib import Path

import products
from form_kernel import Inputs, module
from forms import FORMS
from harness import checksum, option_parser, parse_options, read_answers, write_answers

ANSWERS = Path(__file__).with_name("answers.tsv")
HEADER = ".version 8.1\n.target sm_90\n"
NEEDS_OTHER_LANES = r"sync|activemask|blocks"
INPUTS = Inputs(FORMS)


def run_all(ptxfix, device):
    blocks = [INPUTS.block(form, device == "gpu" and form.stand_in or form.code) for form in FORMS]
    results = INPUTS.run(ptxfix, device, module(HEADER, blocks), FORMS)
    for members in products.GROUPS.values():
        kernel = products.kernel(members)
        results |= products.run(ptxfix, device, kernel, members, products.inputs())
    return results


def lone_differences(ptxfix, together):
    """A lane that runs alone takes other code in the CPU device, which must give the same bits."""
    forms = [form for form in FORMS if not re.search(NEEDS_OTHER_LANES, form.code)]
    blocks = [INPUTS.block(form, form.code) for form in forms]
    alone = INPUTS.run(ptxfix, "cpu", module(HEADER, blocks, one_lane_at_a_time=True), forms)
    return [f"{name}: differs for a lone lane" for name in alone if alone[name] != together[name]]


def case_differences(cpu, gpu):
    forms = {form.name: form for form in FORMS}
    for name, ours in cpu.items():
        theirs = gpu[name]
        wrong = [i for i, value in enumerate(ours) if value != theirs[i]] if ours != theirs else []
        for i in wrong[:3]:
            case = f"case {i % products.CASES}, word {i // products.CASES}"
            case = INPUTS.describe(forms[name], i) if name in forms else case
            yield f"{name} {case}: cpu {ours[i]:#x}, gpu {theirs[i]:#x} (1 of {len(wrong)})"


def table_differences(results):
    expected = read_answers(ANSWERS)
    found = {name: checksum(values) for name, values in results.items()}
    for name in sorted(expected.keys() | found.keys()):
        if expected.get(name) != found.get(name):
            yield f"{name}: {found.get(name)}, but {ANSWERS.name} has {expected.get(name)}"


def main():
    args = parse_options(option_parser(__doc__))
    gpu = run_all(args.ptxfix, "gpu") if args.device == "gpu" else None
    cpu = run_all(args.ptxfix, "cpu")
    if args.update:
        write_answers(ANSWERS, gpu)
    differences = list(case_differences(cpu, gpu)) if gpu else []
    differences = differences or list(table_differences(cpu)) or lone_differences(args.ptxfix, cpu)
    print(*differences, f"{len(cpu)} forms compared", sep="\n")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main())
