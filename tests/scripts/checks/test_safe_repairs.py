#!/usr/bin/env python3
"""test_safe_repairs.py [FOLDER...]: the command that `check` prints keeps a file's meaning.

It must succeed. Its result must draw no new kind of fault, and must assemble: for linking, if
`check` warns of a name that nothing defines. And each kernel that ran before, on made-up arguments,
must give the same.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def ptxfix(*words):
    command = [os.environ["PTXFIX"], *words]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def codes(diagnostics):
    return set(re.findall(r"(?:error|warning): .*\[([a-z-]+)\]$", diagnostics, re.MULTILINE))


def assembly_errors(path, *options):
    """Apart from a header that this ptxas is too old or too new for, which --for-cuda is about."""
    errors = ptxfix("assemble", path, "-o", os.devnull, *options).stderr
    is_other_release = re.search(r"Unsupported \.version|does not know sm_|32-[Bb]it", errors)
    return [] if is_other_release else re.findall(r"error: (.*)", errors)


def launches(path):
    described = ptxfix("info", "--json", path)
    for kernel in json.loads(described.stdout)["kernels"][:3] if described.returncode == 0 else []:
        words = ["--device", "cpu", "--timeout", "2", "--block", "4", "--kernel", kernel["name"]]
        for parameter in kernel["parameters"]:
            words += ["--arg", "u32:1024=iota" if parameter["size"] == 8 else "4"]
        if "u32:1024=iota" in words:
            yield words


def verify(path):
    """None if there is no command; else the faults, and how many kernels were compared."""
    before = ptxfix("check", path)
    command = re.search(r"^ *ptxfix (rewrite.*) -i ", before.stderr, re.MULTILINE)
    if not command:
        return None
    with tempfile.TemporaryDirectory() as folder:
        fixed = Path(folder, "fixed.ptx")
        rewritten = ptxfix(*shlex.split(command[1]), path, "-o", fixed)
        if "cannot find libnvvm" in rewritten.stderr:
            return None
        if rewritten.returncode:
            return [f"{path}: the command fails:\n{rewritten.stderr}"], 0
        after = ptxfix("check", fixed).stderr
        faults = [f"{path}: new fault {code}" for code in codes(after) - codes(before.stderr)]
        needs_linking = codes(after) & {"unresolved-extern", "extern-array"}
        errors = assembly_errors(fixed, *(["-Xptxas", "-c"] if needs_linking else []))
        faults += [f"{path}: the result does not assemble: {error}" for error in errors[:1]]
        ran = [words for words in launches(path) if not ptxfix("run", path, *words).returncode]
        for words in ran:
            if ptxfix("run", path, "--against", fixed, "--allow-vacuous", *words).returncode:
                faults.append(f"{path}: {words[7]} gives something else")
    return faults, len(ran)


if not os.environ.get("PTXAS") and not shutil.which("ptxas"):
    print("ptxas is not installed")
    sys.exit(77)
paths = sorted(
    path for folder in sys.argv[1:] or ["tests/cases"] for path in Path(folder).rglob("*.ptx")
)
with ThreadPoolExecutor(os.cpu_count()) as pool:
    results = [result for result in pool.map(verify, paths) if result]
faults = [fault for found, _ in results for fault in found]
compared = sum(count for _, count in results)
print(*faults, f"{len(results)} files repaired, {compared} kernels compared", sep="\n")
sys.exit(bool(faults) or not compared)
