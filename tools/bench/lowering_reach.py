#!/usr/bin/env python3
"""Counts the PTX files that lower to a target and then assemble, and says what stops the rest."""

import argparse
import os
import re
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def outcome(ptxfix: str, target: str, release: str, path: Path) -> str:
    with tempfile.NamedTemporaryFile(suffix=".ptx") as file:
        header = ptxfix, "rewrite", "--target", target, "--for-cuda", release, path, "-o", file.name
        needed_rules = run(*header).returncode != 0
        lowered = run(*header, "--lower")
        if lowered.returncode:
            names = set(re.findall(r"error: '([^']+)'", lowered.stderr))
            kinds = sorted({re.sub(r"(?<=\w)\.(?!async|bulk|cluster).*", "", n) for n in names})
            return "refused: " + (", ".join(kinds) or lowered.stderr.split("error: ")[1][:60])
        assembled = run("ptxas", "-O0", "-c", f"-arch={target}", file.name, "-o", os.devnull)
        if assembled.returncode:
            return "ptxas refuses: " + re.split(r"(?:error|fatal) *: ", assembled.stderr)[1][:60]
        return "lowered and assembled" if needed_rules else "assembled with a new header alone"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--ptxfix", default="build/ptxfix")
    parser.add_argument("--target", default="sm_75")
    parser.add_argument("--for-cuda", default="13.0", help="the release of the ptxas on PATH")
    args = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        judge = partial(outcome, args.ptxfix, args.target, args.for_cuda)
        outcomes = list(pool.map(judge, args.files))
    for text, count in Counter(outcomes).most_common():
        print(f"{count:5} {text.strip()} (such as {args.files[outcomes.index(text)]})")


if __name__ == "__main__":
    main()
