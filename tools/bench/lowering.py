"""Times a matrix product on the GPU as it was built, and lowered.

Usage: lowering.py PTXFIX FOLDER [OPTION...]. The folder has gemm-sm80.ptx and gemm-sm90.ptx, which
multiply f16 matrices of 2048 by 2048. The options, such as --rules FILE, go to the lowering.
"""

import re
import statistics
import subprocess
import sys
from pathlib import Path

LAUNCH = (
    "--device gpu --grid 16,16 --block 128 --shared-bytes 49152 --arg f16:4194304=random "
    "--arg f16:4194304=random --arg f32:4194304 --arg 0 --arg 0"
)
# The file, the target that it is lowered to, and the ratio that it may reach.
GOALS = ("gemm-sm80.ptx", "sm_75", 1.4), ("gemm-sm90.ptx", "sm_90", 2.0)
ROUNDS = 3


def run(ptxfix: str, kernel: Path, *options: str | Path) -> subprocess.CompletedProcess[str]:
    command = [ptxfix, "run", kernel, *LAUNCH.split(), *options]
    return subprocess.run(command, check=False, capture_output=True, text=True)


def microseconds(done: subprocess.CompletedProcess[str]) -> float:
    found = re.search(r"^time: ([\d.]+) (us|ms)\b", done.stdout, re.M)
    if done.returncode or not found:
        sys.exit(done.stdout + done.stderr)
    return float(found[1]) * (1000 if found[2] == "ms" else 1)


def main(ptxfix: str, folder: str, *options: str) -> bool:
    print("| File | Lowered to | As built, µs | Lowered, µs | Ratio | Goal |")
    print("| --- | --- | --- | --- | --- | --- |")
    faults = []
    for name, target, goal in GOALS:
        kernel, lower = Path(folder, name), ["--target", target, "--lower", *options]
        laps = [
            [microseconds(run(ptxfix, kernel, "--time", *extra)) for extra in ([], lower)]
            for _ in range(ROUNDS)
        ]
        built, lowered = (statistics.median(times) for times in zip(*laps, strict=True))
        ratio = lowered / built
        print(f"| {name} | {target} | {built:.1f} | {lowered:.1f} | {ratio:.2f} | {goal} |")
        if ratio > goal:
            faults.append(f"{name} misses its goal")
        compared = run(ptxfix, kernel, *lower, "--against", kernel, "--tolerance", "1e-3")
        if compared.returncode:
            faults.append(f"{name} gives other results:\n{compared.stdout}{compared.stderr}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
