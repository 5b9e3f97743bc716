#!/usr/bin/env python3
"""Where shared memory spills, a long burst of ldmatrix is put off in batches until their first use.
No load may pass a store, or a write to its address or its result."""

import os
import subprocess
import tempfile
from pathlib import Path

LOADS = 40
LAUNCH = ["--block", "32", "--shared-bytes", "131072", "--arg", "u32:1", "--print", "0"]
LOWERING = ["--target", "sm_86", "--lower"]
OBSTACLES = {
    "nothing": "",
    "a store": "st.shared.u32 [row+2048], 7; bar.warp.sync -1;",
    "a new address": "add.u32 row, row, 512;",
    "a new result": "mov.u32 w1, 5;",
    "another load": "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {w1}, [row+4096];",
    "another burst": "".join(
        f"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{w{i}}}, [row+{2048 * i + 2048}];\n"
        for i in range(1, LOADS - 1)
    ),
    "a branch": "@p bra over; mul.lo.u32 sum, sum, w0; over:",
}


def kernel(obstacle):
    """The results are used last to first, and the obstacle comes after the first use."""
    fills = [f"add.u32 x, x, 32; st.shared.u32 [row+{2048 * i}], x;" for i in range(LOADS)]
    load = "ldmatrix.sync.aligned.m8n8.x1.shared.b16"
    loads = [f"{load} {{w{i}}}, [row+{2048 * i}];" for i in range(LOADS)]
    uses = [f"mad.lo.u32 sum, sum, 3, w{i};" for i in reversed(range(LOADS))]
    clears = [f"st.shared.v4.u32 [row+{2048 * i}], {{0, 0, 0, 0}};" for i in range(LOADS)]
    body = "\n".join([*clears, *fills, "bar.sync 0;", *loads, uses[0], obstacle, *uses[1:]])
    return f""".version 8.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 pool[];
.visible .entry k(.param .u64 out) .reqntid 32 {{
.reg .b32 x, row, sum, w<{LOADS}>;
.reg .b64 to;
.reg .pred p;
ld.param.u64 to, [out];
ld.global.u32 sum, [to];
setp.eq.u32 p, sum, 0;
mov.u32 x, %tid.x;
mov.u32 row, pool;
add.u32 row, row, sum;
mad.lo.u32 row, x, 16, row;
add.u32 row, row, 40960;
{body}
red.global.add.u32 [to], sum;
}}"""


def ptxfix(*words):
    done = subprocess.run([os.environ["PTXFIX"], *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "k.ptx")
    for name, obstacle in OBSTACLES.items():
        path.write_text(kernel(obstacle))
        run = ["run", path, "--device", os.environ.get("DEVICE", "cpu"), *LAUNCH]
        assert ptxfix(*run) == ptxfix(*run, *LOWERING), f"with {name}, the results differ"
    path.write_text(kernel(""))
    text = ptxfix("rewrite", path, *LOWERING, "--shared-bytes", "131072")
    order = [text.index(part) for part in ("{w24}", "3, w24;", "{w23}", "3, w8;", "{w7}")]
    assert order == sorted(order), text
