#!/usr/bin/env python3
"""test_random_flows.py [COUNT [FIRST_SEED]]: --shared keeps the answer of random programs."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "flows"))
from generate import ARRAY_BYTES, THREADS, program

DEVICE = os.environ.get("DEVICE", "cpu")
LAUNCH = (
    f"--device {DEVICE} --block {THREADS} --shared-bytes {ARRAY_BYTES} --arg u32:{THREADS} "
    f"--arg u32:{ARRAY_BYTES // 4}=random --arg u64:{THREADS}"
).split()


def ptxfix(*words):
    done = subprocess.run([os.environ["PTXFIX"], *words], capture_output=True, text=True)
    assert done.returncode == 0, f"ptxfix {words[0]} exits {done.returncode}:\n{done.stderr}"
    return done.stdout


def verify(seed, folder):
    reference, given, fixed = (folder / f"{seed}.{name}.ptx" for name in ("ref", "in", "out"))
    reference.write_text(program(seed, f".global .align 256 .b8 smem[{ARRAY_BYTES}];"))
    # Every third program comes as sed leaves it, with only the declaration changed.
    space = ".global" if seed % 3 else ".shared"
    given.write_text(program(seed, f".extern {space} .align 256 .b8 smem[];"))
    ptxfix("rewrite", "--shared", "smem", given, "-o", fixed)
    ptxfix("run", fixed, "--against", reference, *LAUNCH)
    assert ptxfix("rewrite", "--shared", "smem", fixed) == fixed.read_text(), "not stable"
    ptxfix("check", fixed, reference)
    if seed % 20 == 0:
        ptxfix("assemble", fixed, "-o", os.devnull)


def fault(seed):
    with tempfile.TemporaryDirectory() as folder:
        try:
            verify(seed, Path(folder))
        except AssertionError as error:
            return f"seed {seed}: {error}"
    return None


count = int(sys.argv[1]) if len(sys.argv) > 1 else 300 if DEVICE == "cpu" else 60
first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
with ThreadPoolExecutor(os.cpu_count()) as pool:
    faults = [text for text in pool.map(fault, range(first, first + count)) if text]
print(*faults[:5], f"{count - len(faults)} of {count} programs kept their answer", sep="\n")
sys.exit(bool(faults))
