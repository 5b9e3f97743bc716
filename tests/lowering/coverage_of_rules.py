"""Which of the rules in passes/lower/rules/ the tests reach."""

import re
import shlex
import subprocess
from pathlib import Path

PLACE = r"^(passes/lower/rules/\S+:\d+):\d+: "
EMPTY = ".version 7.0\n.target sm_75\n"
# The rule files that each test answers for. exact.py has all the others.
FILES = {
    "matrices": (
        "copies",
        "matrices",
        "mma",
        "mma_scaled",
        "mma_wide",
        "warpgroups",
        "wgmma",
        "wmma",
    ),
    "tensors": ("bulk", "bulk_maps", "bulk_tensors"),
}


def said_by(ptxfix, *arguments):
    command = [ptxfix, *arguments]
    return subprocess.run(command, input=EMPTY, capture_output=True, text=True, check=False).stderr


def rules_used(said):
    """From what --explain says, and from refusals."""
    return set(re.findall(PLACE + r"note: (?:refused )?by this rule", said, re.M))


def rules_of(ptxfix, path):
    """Given as a user's own rules, each is reported as matching nothing in an empty module."""
    said = said_by(ptxfix, "rewrite", "--lower", "--rules", path, "-")
    found = re.findall(PLACE + r"error: this rule matches nothing", said, re.M)
    assert bool(found) == ("=>" in path.read_text()), said
    assert "only the first" not in said, f"{path} has too many rules for one run to list"
    return found


def unreached_rules(ptxfix, used, test=None):
    for case in Path("tests/cases/lower").glob("*.ptx"):
        for options in re.findall(r"^// RUN: (rewrite .*--lower.*)", case.read_text(), re.M):
            used = used | rules_used(said_by(ptxfix, *shlex.split(options), "--explain", case))
    paths = sorted(Path("passes/lower/rules").glob("*.rules"))
    assert paths, "run this from the project's root"
    tests = {name: owner for owner, names in FILES.items() for name in names}
    paths = [path for path in paths if tests.get(path.stem) == test]
    return [rule for path in paths for rule in rules_of(ptxfix, path) if rule not in used]
