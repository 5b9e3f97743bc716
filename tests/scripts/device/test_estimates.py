#!/usr/bin/env python3
"""The CPU device's own series for sin, cos, lg2, ex2 and tanh round to the f32 that libm gives."""

import math
import os
import random
import subprocess
import tempfile
from array import array
from pathlib import Path

FUNCTIONS = {"sin": math.sin, "cos": math.cos, "tanh": math.tanh}
FUNCTIONS |= {"lg2": lambda x: math.log2(abs(x)), "ex2": lambda x: 2.0 ** min(x, 127)}
PREPARATIONS = {"lg2": "abs.f32 %f, %f;", "ex2": "min.f32 %f, %f, 127.0;"}
KERNEL = """.version 7.0
.target sm_75
.address_size 64
.visible .entry k(.param .u64 values)
{{
.reg .b32 %block, %thread;
.reg .b64 %at;
.reg .f32 %f;
ld.param.u64 %at, [values];
mov.u32 %block, %ctaid.x;
mov.u32 %thread, %tid.x;
mad.lo.u32 %thread, %block, 256, %thread;
mad.wide.u32 %at, %thread, 4, %at;
ld.global.f32 %f, [%at];
{preparation}
{name}.approx.f32 %f, %f;
st.global.f32 [%at], %f;
}}
"""

rng = random.Random(1)
values = array("f", (rng.uniform(-1, 1) * 2.0 ** rng.randint(-12, 16) for _ in range(60000)))
values.extend(n * math.pi / 2 for n in range(1, 2**16 - len(values) + 1))
with tempfile.TemporaryDirectory() as scratch:
    kernel, inputs, outputs = (Path(scratch, name) for name in ("k.ptx", "in.bin", "out.bin"))
    inputs.write_bytes(values)
    for name, function in FUNCTIONS.items():
        kernel.write_text(KERNEL.format(name=name, preparation=PREPARATIONS.get(name, "")))
        command = [os.environ["PTXFIX"], "run", kernel, "--device", "cpu", "--grid", "256"]
        command += ["--block", "256", "--arg", f"f32:65536=@{inputs}", "--save", f"0={outputs}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        found, wanted = array("f", outputs.read_bytes()), array("f", map(function, values))
        wrong = [row for row in zip(values, found, wanted, strict=True) if row[1] != row[2]]
        assert not wrong, f"{name}: (input, found, wanted) {wrong[:3]}"
