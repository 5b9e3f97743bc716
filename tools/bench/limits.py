"""Shows the seconds and the peak memory of each hostile input. Usage: limits.py PTXFIX [WORD...]"""

import sys
import tempfile
from pathlib import Path

from hostile import CASES
from measure import measure_once


def main(ptxfix: str, *words: str) -> None:
    print(f"{'input':20} {'bytes':>9} {'exit':>5} {'seconds':>8} {'MiB':>6}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.ptx")
        for name, case in CASES.items():
            if words and not any(word in name for word in words):
                continue
            path.write_text(case.text(), encoding="utf-8")
            cost = measure_once([ptxfix, *case.words(folder), path])
            print(
                f"{name:20} {path.stat().st_size:9} {cost.status:5}"
                f" {cost.seconds:8.3f} {cost.peak_bytes / 2**20:6.0f}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
