#!/usr/bin/env python3
"""test_compiled_flows.py [COUNT [FIRST_SEED [FOLDER]]]: --shared on what each compiler makes of
tests/flows/kernels.cu, and of COUNT random kernels.

PTX that is already in FOLDER is used as it is, so a GPU machine needs no compiler of its own.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "flows"))
import generate_cuda
from generate import BUFFERS

KERNELS_PER_FILE = 20
NVCC = "nvcc -w -arch=sm_75 -rdc=true -ptx"
CLANG = (
    "clang -x cuda --cuda-device-only -nocudainc -nocudalib -fgpu-rdc --cuda-gpu-arch=sm_75 -w -S "
    "--cuda-path=/nonexistent -Xclang -target-feature -Xclang +ptx70"
)
PRODUCERS = {"nvcc": NVCC, "nvcc-O0": f"{NVCC} -Xcicc -O0", "nvcc-G": f"{NVCC} -G"} | {
    f"clang{level}": f"{CLANG} {level}" for level in ("-O0", "-O1", "-O3")
}
FIXED_BUFFERS = (
    "--block 64 --shared-bytes 2048 --arg u32:256=random --arg u32:256 --arg u64:64 --arg 3"
)


def call(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, f"{' '.join(map(str, words))}\n{done.stderr}"
    return done


def compiled(source, name, *defines):
    path = folder / f"{source.stem}.{name}{'.native' if defines else ''}.ptx"
    command = PRODUCERS[name].split()
    if not path.exists() and shutil.which(command[0]):
        call(*command, *defines, source, "-o", path)
    return path if path.exists() else None


def repaired(source, name):
    given = compiled(source, name)
    if not given:
        return None
    fixed, native = given.with_suffix(".fixed.ptx"), compiled(source, name, "-DNATIVE")
    call(ptxfix, "rewrite", "--shared", "smem", given, "-o", fixed)
    for right in (fixed, native):
        again = call(ptxfix, "rewrite", "--shared", "smem", right).stdout
        assert again == right.read_text(), f"{right} was right, and has changed"
    call(ptxfix, "check", fixed, native)
    if source.stem == "kernels":
        call(ptxfix, "assemble", fixed, "-o", os.devnull)
    return fixed


def start_runs(source, kernels, buffers):
    files = [path for path in pool.map(lambda name: repaired(source, name), PRODUCERS) if path]
    # An optimiser may take shared offset 0 for null, so the answer comes from a plain build.
    answer = compiled(source, "clang-O0", "-DNATIVE") or compiled(source, "nvcc-G", "-DNATIVE")
    launch = ["--device", os.environ.get("DEVICE", "cpu"), "--against", answer, *buffers.split()]
    return [
        pool.submit(call, ptxfix, "run", path, "--kernel", kernel, *launch)
        for path in files
        for kernel in kernels
    ]


ptxfix = os.environ["PTXFIX"]
count = int(sys.argv[1]) if len(sys.argv) > 1 else 6
first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
    folder = Path(sys.argv[3] if len(sys.argv) > 3 else scratch)
    fixed_source = Path("tests/flows/kernels.cu")
    names = re.findall(r"^KERNEL\((\w+)\)", fixed_source.read_text(), re.MULTILINE)
    runs = start_runs(fixed_source, names, FIXED_BUFFERS)
    for start in range(first, first + count, KERNELS_PER_FILE):
        seeds = range(start, min(start + KERNELS_PER_FILE, first + count))
        random_source = folder / f"random{start}.cu"
        random_source.write_text(generate_cuda.source(seeds))
        runs += start_runs(random_source, [f"k{seed}" for seed in seeds], BUFFERS)
    faults = [str(run.exception()) for run in runs if run.exception()]
if not runs:
    print("neither clang nor nvcc is installed")
    sys.exit(77)
print(*faults[:5], f"{len(runs) - len(faults)} of {len(runs)} kernels agree", sep="\n")
sys.exit(bool(faults))
