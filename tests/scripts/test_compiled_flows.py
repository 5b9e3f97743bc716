#!/usr/bin/env python3
"""test_compiled_flows.py [FOLDER]: --shared on what each compiler makes of tests/flows/kernels.cu.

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

SOURCE = Path("tests/flows/kernels.cu")
NVCC = "-w -arch=sm_75 -rdc=true -ptx"
CLANG = (
    "-x cuda --cuda-device-only -nocudainc -nocudalib -fgpu-rdc --cuda-gpu-arch=sm_75 -w -S "
    "--cuda-path=/nonexistent -Xclang -target-feature -Xclang +ptx70"
)
PRODUCERS = {"nvcc": f"nvcc {NVCC}", "nvcc-G": f"nvcc {NVCC} -G"} | {
    f"{clang}{level}": f"{clang} {CLANG} {level}"
    for clang in ("clang", "clang-19")
    for level in ("-O0", "-O1", "-O3")
}
LAUNCH = (
    f"--device {os.environ.get('DEVICE', 'cpu')} --block 64 --shared-bytes 2048 "
    "--arg u32:256=random --arg u32:256 --arg u64:64 --arg 3"
).split()


def call(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, f"{' '.join(map(str, words))}\n{done.stderr}"
    return done


def compiled(name, *defines):
    path = folder / f"{name}{'.native' if defines else ''}.ptx"
    command = PRODUCERS[name].split()
    if not path.exists() and shutil.which(command[0]):
        call(*command, *defines, SOURCE, "-o", path)
    return path if path.exists() else None


def repaired(name):
    given, fixed = compiled(name), folder / f"{name}.fixed.ptx"
    if not given:
        return None
    call(ptxfix, "rewrite", "--shared", "smem", given, "-o", fixed)
    assert call(ptxfix, "rewrite", "--shared", "smem", fixed).stdout == fixed.read_text(), name
    call(ptxfix, "assemble", fixed, "-o", os.devnull)
    call(ptxfix, "check", given, fixed)
    return fixed


ptxfix = os.environ["PTXFIX"]
kernels = re.findall(r"^KERNEL\((\w+)\)", SOURCE.read_text(), re.MULTILINE)
with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
    # An optimiser may take shared offset 0 for null, so the answer comes from a plain build.
    answer = compiled("clang-O0", "-DNATIVE") or compiled("nvcc-G", "-DNATIVE")
    if not answer:
        print("neither clang nor nvcc is installed")
        sys.exit(77)
    files = [path for path in pool.map(repaired, PRODUCERS) if path]
    runs = [
        pool.submit(call, ptxfix, "run", path, "--kernel", kernel, "--against", answer, *LAUNCH)
        for path in files
        for kernel in kernels
    ]
    faults = [str(run.exception()) for run in runs if run.exception()]
print(*faults, f"{len(runs) - len(faults)} of {len(runs)} kernels agree", sep="\n")
sys.exit(bool(faults) or not runs)
