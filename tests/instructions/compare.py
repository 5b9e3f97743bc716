#!/usr/bin/env python3
"""Compares the CPU device with a GPU, instruction by instruction.

Every form of forms.py runs on the same cases, all in one launch, and each group of products.py in
one more. With --device cpu, the results are checked against answers.tsv, which holds a checksum of
a GPU's results for each. With --device gpu they are checked against that GPU's, case by case, and
against the table as well.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zlib
from array import array
from pathlib import Path

import products
from forms import FORMS
from values import CASES, column, width, without_payloads

ANSWERS = Path(__file__).with_name("answers.tsv")
BLOCK = 64
OPERANDS = sorted({operand for form in FORMS for operand in enumerate(form.sources)})
COLUMNS = {(position, kind): column(kind, position) for position, kind in OPERANDS}
PREDICATES = "pred", "rare"

KERNEL = """.version 8.1
.target sm_90
.address_size 64
.visible .entry k(.param .u64 inputs, .param .u64 outputs)
{{
.shared .align 16 .b8 cells[{cell_bytes}];
.reg .b64 in, out, global_cell, shared_cell, result, extra;
.reg .b32 x, case, form;
.reg .pred p;
mov.u32 x, %tid.x;
mov.u64 shared_cell, cells;
mad.wide.u32 shared_cell, x, 16, shared_cell;
mov.u32 case, %ctaid.x;
mad.lo.u32 case, case, {block}, x;
mov.u32 form, %ctaid.y;
ld.param.u64 in, [inputs];
mad.wide.u32 in, case, 8, in;
ld.param.u64 out, [outputs];
mad.lo.u32 x, form, {cases}, case;
mad.wide.u32 global_cell, x, 8, out;
mov.u64 extra, 0;
table: .branchtargets {labels};
brx.idx form, table;
{forms}
done:
mad.lo.u64 result, extra, 0x100000000, result;
st.global.u64 [global_cell], result;
}}
"""


def declare(name, kind):
    bits = max(16, width(kind))
    return f".reg .pred {name};" if kind in PREDICATES else f".reg .b{bits} {name};"


def form_code(index, form, device):
    lines = [f"form{index}: {{ // {form.name}", declare("d", form.result)]
    for name, operand in zip("abce", enumerate(form.sources), strict=False):
        kind, address = operand[1], f"[in+{8 * CASES * OPERANDS.index(operand)}]"
        lines.append(declare(name, kind))
        if kind in PREDICATES:
            lines.append(f"ld.global.u32 x, {address}; setp.ne.u32 {name}, x, 0;")
        else:
            lines.append(f"ld.global.b{max(16, width(kind))} {name}, {address};")
    bits = max(16, width(form.result))
    code = form.stand_in if form.stand_in and device == "gpu" else form.code
    lines.append(code.replace("BITS", f"b{bits}"))
    keep = "selp.u64 result, 1, 0, d;" if form.result == "pred" else f"cvt.u64.u{bits} result, d;"
    return "\n".join([*lines, keep, "bra done; }"])


def write_inputs(folder, device):
    labels = ", ".join(f"form{i}" for i in range(len(FORMS)))
    forms = "\n".join(form_code(i, form, device) for i, form in enumerate(FORMS))
    kernel = KERNEL.format(
        block=BLOCK, cell_bytes=16 * BLOCK, cases=CASES, labels=labels, forms=forms
    )
    (folder / "forms.ptx").write_text(kernel)
    (folder / "inputs.bin").write_bytes(b"".join(array("Q", c) for c in COLUMNS.values()))
    (folder / "pools.bin").write_bytes(products.inputs())
    for group, members in products.GROUPS.items():
        (folder / f"{group}.ptx").write_text(products.kernel(members))


def launches(folder):
    """The name of each kernel's file, and how to launch it."""
    inputs = f"u64:{CASES * len(COLUMNS)}=@{folder / 'inputs.bin'}"
    yield "forms", f"{CASES // BLOCK},{len(FORMS)}", BLOCK, inputs, f"u64:{CASES * len(FORMS)}"
    pools = f"u8:{(folder / 'pools.bin').stat().st_size}=@{folder / 'pools.bin'}"
    for group, members in products.GROUPS.items():
        outputs = f"u32:{products.CASES * sum(each.words for each in members)}"
        yield group, f"{len(products.REGIMES)},{len(members)}", products.THREADS, pools, outputs


def launch(ptxfix, device, folder):
    write_inputs(folder, device)
    # The CPU device is shown no ptxas: no one target has all of its forms.
    kept = {name: value for name, value in os.environ.items() if name == "PTXFIX_NO_AVX2"}
    environment = {"PATH": str(folder), **kept} if device == "cpu" else None
    for name, grid, block, inputs, outputs in launches(folder):
        command = [ptxfix, "run", folder / f"{name}.ptx", "--device", device, "--timeout", "300"]
        command += ["--grid", grid, "--block", str(block), "--arg", inputs, "--arg", outputs]
        command += ["--save", f"1={folder}/{name}.{device}.bin"]
        subprocess.run(command, check=True, env=environment)
    return read_results(folder, device)


def read_results(folder, device):
    words = array("Q", (folder / f"forms.{device}.bin").read_bytes())
    results = {
        form.name: array("Q", without_payloads(form.result, words[i * CASES : (i + 1) * CASES]))
        for i, form in enumerate(FORMS)
    }
    for group, members in products.GROUPS.items():
        results |= products.results(members, (folder / f"{group}.{device}.bin").read_bytes())
    return results


def checksums(results):
    return {name: f"{zlib.crc32(values):08x}" for name, values in results.items()}


def case_differences(cpu, gpu):
    sources = {form.name: form.sources for form in FORMS}
    for name, ours in cpu.items():
        theirs = gpu[name]
        wrong = [i for i, value in enumerate(ours) if value != theirs[i]] if ours != theirs else []
        for i in wrong[:3]:
            inputs = [hex(COLUMNS[operand][i]) for operand in enumerate(sources.get(name, []))]
            case = ", ".join(inputs) or f"case {i % products.CASES}, word {i // products.CASES}"
            yield f"{name} {case}: cpu {ours[i]:#x}, gpu {theirs[i]:#x} (1 of {len(wrong)})"


def table_differences(results):
    rows = (line.split("\t") for line in ANSWERS.read_text().splitlines())
    expected, found = dict(rows), checksums(results)
    for name in sorted(expected.keys() | found.keys()):
        if expected.get(name) != found.get(name):
            yield f"{name}: {found.get(name)}, but {ANSWERS.name} has {expected.get(name)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ptxfix", default="build/ptxfix")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--keep", type=Path, help="a folder for the kernel and the raw results")
    parser.add_argument("--gpu-results", type=Path, help="a folder that --keep filled elsewhere")
    parser.add_argument("--update", action="store_true", help="write the GPU's answers.tsv")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        gpu = read_results(args.gpu_results, "gpu") if args.gpu_results else None
        if args.device == "gpu":
            gpu = launch(args.ptxfix, "gpu", folder)
        cpu = launch(args.ptxfix, "cpu", folder)
    if args.update and not gpu:
        parser.error("--update takes its answers from --device gpu or --gpu-results")
    if args.update:
        ANSWERS.write_text("".join(f"{n}\t{crc}\n" for n, crc in checksums(gpu).items()))
    differences = list(case_differences(cpu, gpu)) if gpu else []
    differences = differences or list(table_differences(cpu))
    print(*differences, f"{len(cpu)} forms compared", sep="\n")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main())
