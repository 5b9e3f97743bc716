"""What more threads gain on the CPU device. Usage: blocks.py PTXFIX FOLDER [KERNEL...]

It compiles blocks.cu into FOLDER with nvcc, and fails if a kernel's results depend on the threads.
"""

import os
import re
import subprocess
import sys
import zlib
from array import array
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".cu")
ROUNDS = int(os.environ.get("ROUNDS", "3"))
K, M = 1 << 10, 1 << 20
# The words in each buffer, and the blocks of 256 threads.
KERNELS = {
    "arithmetic": (256 * K, K),
    "saxpy": (4 * M, 16 * K),
    "copy": (4 * M, 16 * K),
    "scatter": (4 * M, 16 * K),
    "gather": (4 * M, 16 * K),
    "transpose": (4 * M, 16 * K),
    "rows": (4 * M, 256),
    "columns": (4 * M, 256),
    "conflict": (2 * M, 8 * K),
    "reduce": (M, 4 * K),
    "histogram": (2 * M, 8 * K),
    "tickets": (512 * K, 2 * K),
    "compact_warps": (2 * M, 8 * K),
    "compact_blocks": (M, 4 * K),
    "look_back": (4 * M, 2 * K),
    "malloc_threads": (32 * K, 128),
    "malloc_blocks": (512 * K, 2 * K),
    "children": (256 * K, K),
    "long_phases": (512 * K, 64),
    "short_phases": (16 * K, 64),
}


def run(ptxfix: str, ptx: Path, kernel: str, threads: int) -> tuple[float, int]:
    """The launch's milliseconds, and a checksum of the buffers."""
    words, blocks = KERNELS[kernel]
    saved = [ptx.with_suffix(".out"), ptx.with_suffix(".in")]
    command: list[object] = [ptxfix, "run", ptx, "--kernel", kernel, "--device", "cpu", "--time"]
    command += ["-j", threads, "--grid", blocks, "--block", 256]
    numbers = f"u32:{words}=@{ptx.with_suffix('.bin')}"
    for argument in (numbers, numbers, f"u32:{blocks + 1}", words):
        command += ["--arg", argument]
    command += ["--save", f"0={saved[0]}", "--save", f"1={saved[1]}"]
    command += ["--cooperative"] if kernel.endswith("_phases") else []
    said = subprocess.check_output([str(word) for word in command], text=True)
    microseconds = float(re.findall(r"^time: ([\d.]+) us", said, re.M)[0])
    return microseconds / 1000, zlib.crc32(b"".join(path.read_bytes() for path in saved))


def main(ptxfix: str, folder: str, *kernels: str) -> None:
    ptx = Path(folder, "blocks.ptx")
    if not ptx.exists() or ptx.stat().st_mtime < SOURCE.stat().st_mtime:
        ptx.parent.mkdir(parents=True, exist_ok=True)
        subprocess.check_call(["nvcc", "-arch=sm_80", "-rdc=true", "-ptx", SOURCE, "-o", ptx])
    numbers = array("f", range(M)) * 4
    cores = len(os.sched_getaffinity(0))
    counts = sorted({1, 2, min(4, cores), cores})
    print(f"{'':16}{'ms on 1':>8}", *(f"{f'gain on {count}':>11}" for count in counts[1:]))
    for kernel in kernels or KERNELS:
        ptx.with_suffix(".bin").write_bytes(numbers[: KERNELS[kernel][0]])
        laps = [[run(ptxfix, ptx, kernel, count) for count in counts] for _ in range(ROUNDS)]
        if len({checksum for lap in laps for _, checksum in lap}) > 1:
            sys.exit(f"{kernel}: the results differ from run to run")
        one, *more = (min(runs)[0] for runs in zip(*laps, strict=True))
        print(f"{kernel:16}{one:8.1f}", *(f"{one / each:11.2f}" for each in more), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
