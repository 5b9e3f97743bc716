#!/usr/bin/env python3
"""What nvcc builds: our entries are laid out as its own, and on a GPU the patched code runs."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from containers import CUBIN, read, rule, run

if not shutil.which("nvcc") or b"sm_100" not in run("nvcc", "--list-gpu-code"):
    print("it needs an nvcc that knows sm_100")
    sys.exit(77)
PTXFIX = os.path.abspath(os.environ["PTXFIX"])
os.environ["PTXAS"] = str(Path(shutil.which("nvcc")).resolve().with_name("ptxas"))
scratch = tempfile.TemporaryDirectory()
os.chdir(scratch.name)

Path("k.cu").write_text("__global__ void k(unsigned *out) { *out = threadIdx.x * 1234567; }")
targets = ["-gencode=arch=compute_90,code=[sm_90,sm_100,compute_90]", "-lineinfo"]
run("nvcc", "-fatbin", *targets, "k.cu", "-o", "k.fatbin")
run(PTXFIX, "rewrite", "--replace", rule(), "k.fatbin", "-o", "new.fatbin")
(old,), (new,) = (read(Path(name).read_bytes()) for name in ("k.fatbin", "new.fatbin"))
assert [each.sm for each in new if each.kind == CUBIN] == [90, 100]
for theirs, ours in zip(old, new, strict=True):
    size = int.from_bytes(theirs.stored[4:8], "little")
    assert theirs.data != ours.data
    for part in slice(0, 8), slice(20, 56), slice(64, size):  # all but the sizes
        assert theirs.stored[part] == ours.stored[part], (theirs.stored[:size], ours.stored[:size])

if os.environ.get("DEVICE") != "gpu":
    print("skipped: the rest needs a GPU")
    sys.exit()

Path("scale.cu").write_text("__device__ unsigned scale(unsigned x) { return x * 1234567; }")
Path("main.cu").write_text("""
#include <cstdio>
__device__ unsigned scale(unsigned x);
__managed__ unsigned result;
__global__ void k() { if (threadIdx.x) result = scale(threadIdx.x); }
int main() { k<<<1, 2>>>(); return cudaDeviceSynchronize() || printf("%u", result) < 0; }
""")
run("nvcc", "-arch=native", "-rdc=true", "-c", "main.cu", "-o", "main.o")
sm = run(PTXFIX, "info", "main.o").split(b".cubin")[0].rsplit(b".", 1)[1].decode()
nvcc = ["nvcc", f"-arch={sm}", "-rdc=true"]
run(*nvcc, "-c", "scale.cu", "main.cu")
run(*nvcc, "main.o", "scale.o", "-o", "linked")
patch = [PTXFIX, "rewrite", "--replace", rule(100)]
run(*patch, "scale.o", "-o", "patched.o")
run(*nvcc, "main.o", "patched.o", "-o", "early")
assert run("./linked") == b"1234567" and run("./early") == b"7654321"
assert subprocess.run([*patch, "-i", "linked"], capture_output=True, check=False).returncode == 1
run(*patch, "--drop-cubins", "linked", "-o", "late")
assert run("./late") == b"7654321"

# With no cubin and only PTX that is too new, nothing loads until --for-cuda cures it.
Path("whole.cu").write_text('#include "main.cu"\n#include "scale.cu"\n')
run("nvcc", f"-arch={sm}", "whole.cu", "-o", "whole")
run(PTXFIX, "rewrite", "--drop-cubins", "--ptx-version", "99.0", "whole", "-o", "too-new")
assert subprocess.run("./too-new", capture_output=True, check=False).returncode != 0
run(PTXFIX, "rewrite", "--for-cuda", "12.8", "too-new", "-o", "lowered")
assert run("./lowered") == b"1234567"
run(PTXFIX, "rewrite", "--drop-cubins", "--add-arch", sm, "whole", "-o", "rebuilt")
os.environ["CUDA_DISABLE_PTX_JIT"] = "1"
assert run("./rebuilt") == b"1234567"
