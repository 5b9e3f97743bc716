"""`extract` beside cuobjdump, and `info`, on a library. Usage: binaries.py PTXFIX [LIBRARY]"""

import os
import resource
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Command, measure_once
from speed import toolkit_library

ROUNDS = 5


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def lap(command: Command) -> tuple[float, float, float, float]:
    """Seconds on the clock and on the processor, MB of peak memory, and MB of PTX written."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        before = processor_seconds()
        cost = measure_once(command)
        if cost.status:
            sys.exit(f"{command[0]} exits {cost.status}")
        written = sum(path.stat().st_size for path in Path().glob("*.ptx"))
        return cost.seconds, processor_seconds() - before, cost.peak_bytes / 1e6, written / 1e6


def main(ptxfix: str, name: str = "") -> None:
    library = Path(name).resolve() if name else toolkit_library("cusparse")
    ptxfix = os.path.abspath(ptxfix)
    if not shutil.which("cuobjdump"):
        sys.exit("this needs cuobjdump")
    commands: dict[str, Command] = {
        "cuobjdump -xptx": ["cuobjdump", "-xptx", "all", library],
        "extract": [ptxfix, "extract", library, "-o", "."],
        "info": [ptxfix, "info", library],
        "rewrite": [ptxfix, "rewrite", library, "-o", "copy"],
    }
    laps = [[lap(command) for command in commands.values()] for _ in range(ROUNDS)]
    costs = [
        list(map(statistics.median, zip(*each, strict=True))) for each in zip(*laps, strict=True)
    ]
    size = library.stat().st_size / 1e6
    print(f"\n{library.name}: {size:.0f} MB, {len(os.sched_getaffinity(0))} cores")
    print(f"{'':16} {'s':>6} {'CPU s':>6} {'peak MB':>8} {'PTX MB':>7} {'x rate':>7} {'by CPU':>7}")
    base_seconds, base_processor, _, base_written = costs[0]
    for title, (seconds, processor, peak, written) in zip(commands, costs, strict=True):
        row = f"{title:16} {seconds:6.2f} {processor:6.2f} {peak:8.0f}"
        if written and base_written:
            share = written / base_written
            row += f" {written:7.0f} {share * base_seconds / seconds:7.1f}"
            row += f" {share * base_processor / processor:7.1f}"
        print(row)


if __name__ == "__main__":
    main(*sys.argv[1:])
