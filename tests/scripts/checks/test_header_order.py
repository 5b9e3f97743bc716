#!/usr/bin/env python3
"""`check` takes a second .target where ptxas 13.0 does, and nowhere else."""

import os
import subprocess

KERNEL = ".entry k() { ret; }"
REDUX = ".entry r() { .reg .b32 a; %s\nredux.sync.add.u32 a, a, -1; ret; }"
SIZE = ".address_size 64"

# The lines after .version, and a part of the error; None where ptxas accepts the module.
MODULES = [
    ([".target sm_75", ".target sm_80", SIZE, REDUX % ""], None),
    ([".target sm_75, sm_80", SIZE, REDUX % ""], None),
    ([".target sm_75", ".target texmode_independent", SIZE, KERNEL], None),
    ([".target sm_75", SIZE, REDUX % ".target sm_80"], None),
    ([".target sm_80", ".target sm_75", SIZE, REDUX % ""], "needs sm_80"),
    ([".target sm_80, sm_75", SIZE, REDUX % ""], "needs sm_80"),
    ([".target sm_80", SIZE, REDUX % ".target sm_75"], "not sm_75"),
    ([".target sm_75", SIZE, ".target sm_75", KERNEL], ":4:1: error: ptxas refuses"),
    ([".target sm_75", KERNEL, ".target sm_80"], ":4:1: error: ptxas refuses"),
    ([".target sm_75", SIZE, SIZE, KERNEL], ":4:1: error: ptxas refuses"),
    ([".target sm_75", KERNEL, SIZE], ":4:1: error: ptxas refuses"),
    ([SIZE, ".target sm_75", KERNEL], ":3:1: error: ptxas refuses"),
    ([".target texmode_independent", ".target sm_75", KERNEL], "first word"),
]

for lines, error in MODULES:
    text = "\n".join([".version 8.0", *lines, ""])
    command = [os.environ["PTXFIX"], "check", "-"]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == (1 if error else 0), (text, result.stderr)
    assert (error or "") in result.stderr, (text, result.stderr)
