"""Shows the seconds and the peak memory of each hostile input. Usage: limits.py PTXFIX [WORD...]"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hostile import CASES


def write_input(name: str, path: Path) -> None:
    path.write_text(CASES[name].text(), encoding="utf-8")


def measure(ptxfix: str, name: str, path: Path) -> str:
    command = [ptxfix, *CASES[name].command.split(), str(path)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - started
    return (
        f"{name:20} {path.stat().st_size:9} {os.waitstatus_to_exitcode(status):5}"
        f" {seconds:8.3f} {usage.ru_maxrss / 1024:6.0f}"
    )


def main(ptxfix: str, *words: str) -> None:
    print(f"{'input':20} {'bytes':>9} {'exit':>5} {'seconds':>8} {'MiB':>6}")
    # A child's peak is never below its parent's, so another process makes the large texts.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        path = Path(folder, "input.ptx")
        for name in CASES:
            if not words or any(word in name for word in words):
                writer.submit(write_input, name, path).result()
                print(measure(ptxfix, name, path))
    floor = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Peaks up to about {floor:.0f} MiB are this script's own, which a child inherits.")


if __name__ == "__main__":
    main(*sys.argv[1:])
