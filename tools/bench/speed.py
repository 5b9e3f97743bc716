"""Speed and memory on real PTX, beside cat, sed and ptxas. Usage: speed.py PTXFIX FOLDER [FILE...]

Without files, it extracts the largest modules of the toolkit's cuSPARSE and cuRAND into FOLDER.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from growth import HEADER, huge_function
from measure import Command, measure

ROUNDS = 25
PTXAS_ROUNDS = 1
KERNEL_START = re.compile(rb"\.entry\b[^{;]*\{")
ARRAY_USE = b"\n{ .reg .b64 %bench; mov.u64 %bench, bench_array; st.global.u8 [%bench], 0; }"


def toolkit_library(name: str) -> Path:
    toolkit = Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda")
    found = sorted(toolkit.glob(f"lib*/lib{name}.so.*"))
    if not found:
        sys.exit(f"this needs the toolkit's lib{name}.so, or other files: see `make help`")
    return found[0]


def largest_module(ptxfix: str, library: str, folder: Path) -> Path:
    folder /= library
    if not folder.exists():
        subprocess.run([ptxfix, "extract", toolkit_library(library), "-o", folder], check=True)
    return max(folder.glob("*.ptx"), key=lambda path: path.stat().st_size)


def with_array(path: Path, folder: Path) -> Path:
    """A copy in which every kernel uses one extern array, so that a pass can skip none."""
    text = KERNEL_START.sub(lambda start: start[0] + ARRAY_USE, path.read_bytes())
    header = b".address_size 64"
    copy = folder / "with-array.ptx"
    copy.write_bytes(text.replace(header, header + b"\n.extern .global .b8 bench_array[];", 1))
    return copy


def uses_of(path: Path, folder: Path) -> dict[str, Command]:
    patched = with_array(path, folder)
    return {
        "rewrite": ["rewrite", path],
        "rewrite --replace": ["rewrite", "--replace", "ld.global => ld.global.L2::128B", path],
        "rewrite --shared": ["rewrite", "--shared", "bench_array", patched],
        "rewrite --address": ["rewrite", "--address", "bench_array=0x7f0000000000", patched],
        "check": ["check", path],
    }


def report_file(ptxfix: str, path: Path, folder: Path) -> None:
    sed: Command = ["env", "LC_ALL=C", "sed", r"s/ld\.global/ld.global.L2::128B/", path]
    rows: dict[str, Command] = {"cat": ["cat", path], "sed": sed}
    for name, words in uses_of(path, folder).items():
        rows |= {f"{name} -j1": [ptxfix, *words, "-j1"], name: [ptxfix, *words]}
    costs = dict(zip(rows, measure(list(rows.values()), ROUNDS), strict=True))
    target = re.search(rb"\.target\s+sm_(\w+)", path.read_bytes())
    if target and shutil.which("ptxas"):
        parse_only: Command = ["ptxas", f"-arch=compute_{target[1].decode()}", path]
        costs["ptxas, parse only"] = measure([parse_only], PTXAS_ROUNDS)[0]

    size = path.stat().st_size
    print(f"\n{path.name}: {size / 1e6:.1f} MB, {len(os.sched_getaffinity(0))} cores")
    print(f"{'':22} {'ms':>7} {'MB/s':>7} {'x sed':>6} {'memory / input':>15}")
    for name, cost in costs.items():
        if cost.status:
            sys.exit(f"{name} exits {cost.status}")
        print(
            f"{name:22} {cost.seconds * 1e3:7.0f} {size / cost.seconds / 1e6:7.1f}"
            f" {costs['sed'].seconds / cost.seconds:6.2f} {cost.peak_bytes / size:15.2f}"
        )


def whole_process(*command: str) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, {}, file_actions=quiet), 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - started


def report_small(ptxfix: str, folder: Path) -> None:
    small = folder / "small.ptx"
    small.write_text(HEADER + huge_function(200))
    commands = {
        "true": [shutil.which("true") or "true"],
        "cat": [shutil.which("cat") or "cat"],
        "rewrite": [ptxfix, "rewrite"],
        "rewrite --replace": [ptxfix, "rewrite", "--replace", "ld.global => ld.global.nc"],
        "rewrite --shared": [ptxfix, "rewrite", "--shared", "smem"],
        "check": [ptxfix, "check"],
    }
    print(f"\na kernel of {small.stat().st_size} bytes, as a whole process")
    laps = [[whole_process(*each, str(small)) for each in commands.values()] for _ in range(501)]
    for name, times in zip(commands, zip(*laps, strict=True), strict=True):
        print(f"{name:22} {statistics.median(times) * 1e3:7.2f} ms")


def main(ptxfix: str, folder_name: str, *files: str) -> None:
    folder = Path(folder_name)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [Path(file) for file in files]
    for path in paths or [largest_module(ptxfix, name, folder) for name in ("cusparse", "curand")]:
        report_file(ptxfix, path, folder)
    report_small(ptxfix, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
