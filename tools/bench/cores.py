"""How much faster more cores make each command. Usage: cores.py PTXFIX FOLDER [FILE]

Without a file, it extracts the largest module of the toolkit's cuSPARSE into FOLDER.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import Command
from speed import ROUNDS, largest_module, uses_of


def seconds(command: Command, output: Path) -> float:
    with output.open("wb") as out:
        started = time.perf_counter()
        subprocess.run(command, stdout=out, stderr=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started


def main(ptxfix: str, folder_name: str, file: str = "") -> None:
    folder = Path(folder_name)
    folder.mkdir(parents=True, exist_ok=True)
    path = Path(file) if file else largest_module(ptxfix, "cusparse", folder)
    cores = len(os.sched_getaffinity(0))
    counts = sorted({cores, *(2**power for power in range(cores.bit_length()))})
    every = uses_of(path, folder)
    uses = {name: every[name] for name in ("rewrite --replace", "rewrite --shared", "check")}
    # One thread writes the output, so it is shown with that cost and without.
    for output in (folder / "output.ptx", Path(os.devnull)):
        print(f"\n{path.name} into {output}: ms, and the gain over one thread")
        print(f"{'':18}", *(f"{f'-j{count}':>13}" for count in counts))
        for name, words in uses.items():
            commands = [[ptxfix, *words, f"-j{count}"] for count in counts]
            laps = [[seconds(command, output) for command in commands] for _ in range(ROUNDS)]
            times = [statistics.median(each) for each in zip(*laps, strict=True)]
            print(f"{name:18}", *(f"{each * 1e3:7.1f} {times[0] / each:4.1f}x" for each in times))


if __name__ == "__main__":
    main(*sys.argv[1:])
