#!/usr/bin/env python3
"""A kernel that is too large to search does not cross sm_70 unchecked."""

import os
import subprocess

HEAD = """.version 7.0
.target sm_60
.address_size 64
.shared .b32 cells[1024];
.entry k() {
.reg .b32 t, a;
mov.u32 t, %tid.x;
mov.u32 a, cells;
mad.lo.u32 a, t, 4, a;
"""


def retarget(stores, *options):
    text = HEAD + "st.shared.u32 [a], t;\n" * stores + "}\n"
    command = [os.environ["PTXFIX"], "rewrite", "--target", "sm_75", *options, "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


assert retarget(1000).returncode == 0
refused = retarget(5000)
assert refused.returncode == 1, refused.stderr
assert "too large to tell" in refused.stderr, refused.stderr
assert retarget(5000, "--any-scheduling").returncode == 0
