#!/usr/bin/env python3
"""test_random_flows.py [COUNT [FIRST_SEED]]: passes keep the answer of random programs."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "flows"))
from generate import ARRAY_BYTES, BUFFERS, program, steps

DEVICE = os.environ.get("DEVICE", "cpu")
LAUNCH = f"--device {DEVICE} --kernel k {BUFFERS}".split()


def ptxfix(*words):
    done = subprocess.run([os.environ["PTXFIX"], *words], capture_output=True, text=True)
    assert done.returncode == 0, f"ptxfix {words[0]} exits {done.returncode}:\n{done.stderr}"
    return done.stdout


def verify(seed, folder):
    reference, fixed = folder / f"{seed}.ref.ptx", folder / f"{seed}.ptx"
    reference.write_text(program(seed, f".global .align 256 .b8 smem[{ARRAY_BYTES}];", True))
    text = program(seed, ".extern .global .align 256 .b8 smem[];")
    rewrites = steps(seed)
    # Every third program comes as sed leaves it, with only the declaration changed. An offset that
    # the program makes for itself could not then be told from the address.
    if seed % 3 == 0 and "cvta.to.shared" not in text:
        text = text.replace(".extern .global", ".extern .shared")
    fixed.write_text(text)
    for options in rewrites:
        ptxfix("rewrite", *options, "-i", fixed)
    ptxfix("run", fixed, "--against", reference, *LAUNCH, "--allow-vacuous")
    text = fixed.read_text()
    array = "dynamic_shared" if "dynamic_shared[" in text else "smem"
    assert ptxfix("rewrite", "--shared", array, fixed) == text, "not stable"
    ptxfix("check", fixed, reference)
    if seed % 50 == 0:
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
