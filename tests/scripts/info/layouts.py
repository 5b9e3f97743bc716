"""Kernels with awkward parameters, and what `ptxfix info` and ptxas each make of them."""

import json
import os
import random
import shutil
import struct
import subprocess
import sys

SCALARS = ["u8", "s8", "u16", "b16", "u32", "f32", "u64", "f64"]
SHT_CUDA_INFO = 0x70000000
SIZED_ATTRIBUTE, KPARAM_INFO, KPARAM_INFO_V2 = 4, 0x17, 0x45


def skip(why):
    print(why)
    sys.exit(77)


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def random_parameter(rng, name):
    alignment = 2 ** rng.randrange(10)
    return rng.choice(
        [
            f".param .{rng.choice(SCALARS)} {name}",
            f".param .align {alignment} .{rng.choice(SCALARS)} {name}",
            f".param .align {alignment} .b8 {name}[{rng.randint(1, 70)}]",
            f".param .{rng.choice(SCALARS)} {name}[{rng.randint(1, 5)}]",
            f".param .u64 .ptr .global .align {alignment} {name}",
        ]
    )


def parameter_lists(rng):
    lists = [[random_parameter(rng, f"p{i}") for i in range(rng.randint(1, 7))] for _ in range(40)]
    # Either side of the size at which ptxas moves the buffer, and far beyond it.
    for alignment in (128, 256, 1024, 4096):
        for size in (4352 - alignment, 4353 - alignment, 20000):
            lists.append([".param .u8 a", f".param .align {alignment} .b8 b[{size}]"])
    return [", ".join(parameters) for parameters in lists]


def fits(parameters, sm):
    """Before sm_70, ptxas refuses a large list."""
    return sm >= 70 or not parameters.startswith(".param .u8 a,")


def write_module(path, sm, lists=None):
    lists = lists or parameter_lists(random.Random(sm))
    kernels = [f".entry k{i}({p}) {{ ret; }}\n" for i, p in enumerate(lists) if fits(p, sm)]
    version = "9.0" if sm in (88, 110) else "8.8" if sm >= 100 else "8.1"
    path.write_text(f".version {version}\n.target sm_{sm}\n.address_size 64\n" + "".join(kernels))


def described(path):
    """{kernel: [(offset, size)]} according to `ptxfix info`."""
    kernels = json.loads(output(os.environ["PTXFIX"], "info", "--json", path))["kernels"]
    return {k["name"]: [(p["offset"], p["size"]) for p in k["parameters"]] for k in kernels}


def assemble(path, sm, ptxas=None):
    """None if this ptxas is too old or too new for the module."""
    ptxas = ptxas or shutil.which(os.environ.get("PTXAS") or "ptxas")
    command = [ptxas or skip("ptxas is not installed"), f"-arch=sm_{sm}", path]
    done = subprocess.run([*command, "-o", path.with_suffix(".cubin")], capture_output=True)
    if b"'gpu-name'" in done.stderr or b"Unsupported .version" in done.stderr:
        return None
    assert done.returncode == 0, done.stderr
    return path.with_suffix(".cubin").read_bytes()


def parameter_records(section):
    at = 0
    while at < len(section):
        form, attribute, length = struct.unpack_from("<BBH", section, at)
        if form == SIZED_ATTRIBUTE and attribute in (KPARAM_INFO, KPARAM_INFO_V2):
            _, ordinal, offset, bits = struct.unpack_from("<IHHI", section, at + 4)
            yield ordinal, (offset, bits >> 18 if attribute == KPARAM_INFO else bits & 0xFFFF)
        at += 4 + (length if form == SIZED_ATTRIBUTE else 0)


def recorded(cubin):
    """The same according to a cubin's .nv.info.KERNEL sections."""
    table, stride, count, names = struct.unpack_from("<Q10xHHH", cubin, 0x28)
    sections = [struct.unpack_from("<II16xQQ", cubin, table + i * stride) for i in range(count)]
    layouts = {}
    for name_at, kind, start, size in sections:
        name = cubin[sections[names][2] + name_at :].partition(b"\0")[0].decode()
        if kind == SHT_CUDA_INFO and name.startswith(".nv.info."):
            records = sorted(parameter_records(cubin[start : start + size]))
            layouts[name[len(".nv.info.") :]] = [place for _, place in records]
    return layouts


def compare(ours, theirs, whose):
    assert ours and ours.keys() == theirs.keys(), f"{whose} has other kernels"
    for name, layout in ours.items():
        assert layout == theirs[name], f"{name}: info says {layout}, {whose} {theirs[name]}"
