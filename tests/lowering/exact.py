#!/usr/bin/env python3
"""Holds every lowering against the real instruction, on edge values and random ones.

Each form of lowered_forms.py is lowered to each of GOALS, assembled and run. With --device gpu the
real instruction runs too, and the two are compared case by case. With --device cpu the results are
checked against answers.tsv, which holds a checksum of a GPU's results for the real instruction.
What an sm_90 GPU lacks is compared with the CPU device, or with a stand-in of older instructions.
"""

import argparse
import math
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "instructions"))

from coverage_of_rules import rules_used, unreached_rules
from lowered_forms import APPROXIMATE, NOT_ON_SM_90, ON_SM_90, bits
from values import CASES, column, without_payloads

ANSWERS = Path(__file__).with_name("answers.tsv")
FORMS = ON_SM_90 + APPROXIMATE + NOT_ON_SM_90
OPERANDS = sorted({operand for form in FORMS for operand in enumerate(form.sources)})
COLUMNS = {(position, kind): column(kind, position) for position, kind in OPERANDS}
BLOCK = 64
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

KERNEL = """.address_size 64
.visible .entry k(.param .u64 inputs, .param .u64 outputs, .param .u64 scratch)
{{
.shared .align 32 .b8 cells[{cell_bytes}];
.shared .align 8 .b8 blocks[8];
.reg .b64 in, out, cell, shared_cell, result, extra;
.reg .b32 x, case, form;
.reg .pred p, guard;
mov.u32 x, %tid.x;
mov.u64 shared_cell, cells;
mad.wide.u32 shared_cell, x, 32, shared_cell;
mov.u32 case, %ctaid.x;
mad.lo.u32 case, case, {block}, x;
and.b32 x, case, {random_half} + 7;
setp.ne.u32 guard, x, {random_half} + 7;
mov.u32 form, %ctaid.y;
ld.param.u64 in, [inputs];
mad.wide.u32 in, case, 8, in;
mad.lo.u32 x, form, {cases}, case;
ld.param.u64 out, [outputs];
mad.wide.u32 out, x, 8, out;
ld.param.u64 cell, [scratch];
mad.wide.u32 cell, x, 32, cell;
mov.u64 extra, 0;
table: .branchtargets {labels};
brx.idx form, table;
{forms}
done:
mad.lo.u64 result, extra, 0x100000000, result;
st.global.u64 [out], result;
}}
"""


def declare(name, kind):
    return f".reg .pred {name};" if bits(kind) == 1 else f".reg .b{bits(kind)} {name};"


def block_of(form, code):
    lines = [declare("d", form.result)]
    for name, operand in zip("abce", enumerate(form.sources), strict=False):
        size, address = bits(operand[1]), f"[in+{8 * CASES * OPERANDS.index(operand)}]"
        lines.append(declare(name, operand[1]))
        if size == 1:
            lines.append(f"ld.global.u32 x, {address}; setp.ne.u32 {name}, x, 0;")
        else:
            lines.append(f"ld.global.b{size} {name}, {address};")
    size = bits(form.result)
    lines.append(code.replace("BITS", f"b{size}"))
    lines.append("selp.u64 result, 1, 0, d;" if size == 1 else f"cvt.u64.u{size} result, d;")
    return "\n".join(lines)


def module(header, blocks):
    return header + KERNEL.format(
        block=BLOCK,
        cell_bytes=32 * BLOCK,
        cases=CASES,
        random_half=CASES // 2,
        labels=", ".join(f"form{i}" for i in range(len(blocks))),
        forms="\n".join(f"form{i}: {{\n{text}\nbra done; }}" for i, text in enumerate(blocks)),
    )


def succeed(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}:\n{done.stderr[:3000]}")
    return done


def lower(ptxfix, goal, seen):
    """The header, the forms that give a text that is not in `seen` yet, and the rules used."""
    target, release, refused = goal
    forms = [form for form in FORMS if not re.search(refused, form.name)]
    blocks = [block_of(form, form.code) for form in forms]
    command = [ptxfix, "rewrite", "--lower", "--target", target, "--for-cuda", release]
    done = succeed([*command, "--explain", "-"], input=module(NEWEST, blocks))
    lowered = re.findall(r"^form\d+: \{\n(.*?)\nbra done; \}", done.stdout, re.M | re.S)
    fresh = []
    for form, before, after in zip(forms, blocks, lowered, strict=True):
        if after != before and (form.name, after) not in seen:
            seen.add((form.name, after))
            fresh.append((form, after))
    return done.stdout[: done.stdout.index(".address_size")], fresh, rules_used(done.stderr)


def assemble(path, target):
    """By a ptxas that has the target; CUDA 13 has none before sm_75. False if there is none."""
    for ptxas in os.environ.get("PTXAS"), shutil.which("ptxas"), shutil.which("ptxas-12"):
        if not ptxas or f"'{target}'" not in succeed([ptxas, "--help"]).stdout:
            continue
        if "release 11" in succeed([ptxas, "--version"]).stdout:
            continue
        succeed([ptxas, "-O0", f"-arch={target}", path, "-o", os.devnull])
        return True
    return False


class Runner:
    def __init__(self, ptxfix, folder):
        self.ptxfix, self.folder = ptxfix, folder
        self.pool = ThreadPoolExecutor(os.cpu_count())
        self.not_assembled = set()
        (folder / "inputs.bin").write_bytes(b"".join(array("Q", c) for c in COLUMNS.values()))

    def launch(self, name, device, header, members):
        path, count = self.folder / f"{name}.ptx", CASES * len(members)
        path.write_text(module(header, [block for _, block in members]))
        target = name.split("-")[0]
        if target.startswith("sm_") and not assemble(path, target):
            self.not_assembled.add(target)
        command = [self.ptxfix, "run", path, "--device", device, "--timeout", "60"]
        command += ["--grid", f"{CASES // BLOCK},{len(members)}", "--block", str(BLOCK)]
        command += ["--arg", f"u64:{CASES * len(COLUMNS)}=@{self.folder / 'inputs.bin'}"]
        command += ["--arg", f"u64:{count}", "--arg", f"u64:{4 * count}"]
        # The CPU device is shown no ptxas: no one target has all of the forms.
        environment = {"PATH": str(self.folder)} if device == "cpu" else None
        succeed([*command, "--save", f"1={path}.bin"], env=environment)
        words = array("Q", Path(f"{path}.bin").read_bytes())
        return {
            form.name: array("Q", without_payloads(form.result, words[i * CASES : (i + 1) * CASES]))
            for i, (form, _) in enumerate(members)
        }

    def start(self, name, device, header, members):
        return [
            self.pool.submit(
                self.launch, f"{name}-{i}", device, header, members[i : i + FORMS_IN_A_KERNEL]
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


def checksum(values):
    return f"{zlib.crc32(values):08x}"


def differences(form, ours, theirs):
    wrong = [i for i in range(CASES) if ours[i] != theirs[i]] if ours != theirs else []
    if form in APPROXIMATE:
        wrong = [i for i in wrong if not is_near(form.result, ours[i], theirs[i])]
    for i in wrong[:2]:
        inputs = ", ".join(hex(COLUMNS[operand][i]) for operand in enumerate(form.sources))
        yield f"{inputs}: lowered {ours[i]:#x}, real {theirs[i]:#x} (1 of {len(wrong)})"


def start_references(runner, device):
    """A stand-in of older instructions can run on a GPU, and so be compared with it."""
    on_device = APPROXIMATE + [form for form in NOT_ON_SM_90 if form.stand_in]
    on_device += ON_SM_90 if device == "gpu" else []
    on_cpu = [form for form in NOT_ON_SM_90 if not form.stand_in]
    return [
        launch
        for name, where, header, forms in (
            ("real", device, HOPPER, on_device),
            ("newer", "cpu", NEWEST, on_cpu),
        )
        for launch in runner.start(
            name, where, header, [(f, block_of(f, f.stand_in or f.code)) for f in forms]
        )
    ]


def report(faults, not_assembled):
    for target in sorted(not_assembled):
        print(
            f"skipped: assembling for {target}, as there is no ptxas for it (see make test-ptxas)"
        )
    for fault in faults:
        print(fault)
    return bool(faults)


def compare(args, folder):
    runner, faults, seen, used = Runner(args.ptxfix, folder), [], set(), set()
    references, started = start_references(runner, args.device), []
    for goal in GOALS:
        header, members, rules = lower(args.ptxfix, goal, seen)
        started.append((goal[0], members, runner.start(goal[0], args.device, header, members)))
        used |= rules
    real = collect(references, faults)
    if args.update:
        rows = (f"{f.name}\t{checksum(real[f.name])}\n" for f in ON_SM_90 if f.name in real)
        ANSWERS.write_text("".join(rows))
    answers = dict(line.split("\t") for line in ANSWERS.read_text().splitlines())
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
    return report(faults, runner.not_assembled)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ptxfix", default="build/ptxfix", type=os.path.abspath)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--keep", type=Path, help="a folder for the kernels and the raw results")
    parser.add_argument("--update", action="store_true", help="write the GPU's answers.tsv")
    args = parser.parse_args()
    if args.update and args.device != "gpu":
        parser.error("--update takes its answers from --device gpu")
    assert len({form.name for form in FORMS}) == len(FORMS), "two forms have one name"
    with tempfile.TemporaryDirectory() as scratch:
        return compare(args, args.keep or Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
