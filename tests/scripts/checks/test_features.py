"""For each line of features.txt, `check` suggests the least header that ptxas accepts."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

PTXAS = shutil.which(os.environ.get("PTXAS") or "ptxas")
VERSIONS = "2.3 3.0 3.1 3.2 4.0 4.1 4.2 4.3 5.0 6.0 6.1 6.2 6.3 6.4 6.5".split()
VERSIONS += [f"{n / 10}" for n in range(70, 96) if n % 10 != 9]
# Each target that brought something, and the best of those before it.
TARGETS = "20 30 32 35 50 52 53 60 61 70 72 75 80 86 89 90 90a 100 100a".split()
OLDER_TARGETS = dict(zip(TARGETS[1:], TARGETS, strict=False)) | {"107a": "103a", "120a": "100a"}
REGISTERS = ".reg .pred p; .reg .b8 b; .reg .b16 h; .reg .b32 r; .reg .b64 d;"
FIRST_LINE = 4


def module(version, target, lines):
    wide = ".reg .b128 q;" if any(re.search(r"\bq\b", line) for line in lines) else ""
    body = "".join(f"{line};\n" for line in lines)
    return f".version {version}\n.target sm_{target}\n.entry k {{ {REGISTERS}{wide}\n{body}}}\n"


def suggestion(line):
    command = [os.environ["PTXFIX"], "check", "-"]
    text = module(VERSIONS[0], TARGETS[0], [line])
    said = subprocess.run(command, input=text, capture_output=True, text=True, check=False).stderr
    version = re.search(r"--ptx-version (\S+)", said)
    target = re.search(r"--target sm_(\S+)", said)
    return version[1] if version else VERSIONS[0], target[1] if target else TARGETS[0]


def ptxas(version, target, lines):
    architecture = target if int(target.rstrip("a")) >= 75 else "75"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "k.ptx")
        path.write_text(module(version, target, lines))
        command = [PTXAS, f"-arch=compute_{architecture}", path, "-o", os.devnull]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def refused(said, lines):
    numbers = {int(number) for number in re.findall(r"line (\d+); (?:error|fatal)", said)}
    return {line for number, line in enumerate(lines, FIRST_LINE) if number in numbers}


def faults(version, target, lines):
    for line in refused(ptxas(version, target, lines), lines):
        yield f"ptxas wants more than {version} and sm_{target}: {line}"
    if target != TARGETS[0]:
        older = OLDER_TARGETS[target]
        for line in set(lines) - refused(ptxas(newest, older, lines), lines):
            yield f"sm_{older} is enough: {line}"
    if version != VERSIONS[0]:
        older = VERSIONS[VERSIONS.index(version) - 1]
        said = ptxas(older, target, lines)
        if "does not support .target" not in said:
            for line in set(lines) - refused(said, lines):
                yield f"version {older} is enough: {line}"


if not PTXAS:
    print("ptxas is not installed")
    sys.exit(77)
newest = re.search(r"current version is '(.*)'", ptxas("99.0", "75", []))[1]
groups = defaultdict(list)
for sample in Path(__file__).with_name("features.txt").read_text().splitlines():
    groups[suggestion(sample)].append(sample)
known = {header: lines for header, lines in groups.items() if float(header[0]) <= float(newest)}
found = [fault for header, lines in known.items() for fault in faults(*header, lines)]
print(*found, f"{sum(map(len, known.values()))} lines compared, up to version {newest}", sep="\n")
sys.exit(bool(found) or not known)
