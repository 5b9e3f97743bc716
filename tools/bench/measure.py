"""Times whole commands, for the benchmarks."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    status: int


def measure_once(command: Command) -> Cost:
    """GNU time gives the peak, since a child of this process would inherit this one's."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "out").open("wb") as out:
        peak = Path(folder, "peak")
        started = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "-qf", "%M", "-o", peak, *command],
            stdout=out,
            stderr=subprocess.DEVNULL,
        )
        seconds = time.perf_counter() - started
        return Cost(seconds, 1024 * int(peak.read_text()), done.returncode)


def measure(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """Medians. The commands take turns, so that a busy moment falls on all of them."""
    laps = [[measure_once(command) for command in commands] for _ in range(rounds)]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            max(cost.peak_bytes for cost in costs),
            max(cost.status for cost in costs),
        )
        for costs in zip(*laps, strict=True)
    ]
