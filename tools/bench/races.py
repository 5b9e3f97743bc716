"""What --races costs on the CPU device, on one thread and on two.

Usage: races.py PTXFIX [KERNEL...]. It fails if a kernel of races.cu misses the goal.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("races.cu")
GOAL, ROUNDS, WORDS = 3.0, 7, 1 << 21
BLOCKS = {
    "in_place": 8192,
    "scatter": 4096,
    "bytes": 4096,
    "pixels": 4096,
    "rows": 128,
    "rows_in_place": 64,
    "marks": 4096,
    "stencil": 2048,
    "transpose": 2048,
    "bitonic": 256,
    "shuffles": 4096,
    "warp_scan": 2048,
    "histogram": 512,
    "compact": 4096,
    "warp_lock": 4096,
    "bucket_locks": 1024,
    "fences": 4096,
    "last_block": 4096,
    "look_back": 4096,
    "grid_barrier": 64,
    "pipeline": 256,
    "tensor_cores": 256,
}


def compile_kernels(ptx: Path) -> None:
    target = ["--cuda-gpu-arch=sm_80", "-Xclang", "-target-feature", "-Xclang", "+ptx71"]
    no_toolkit = ["-nocudainc", "-nocudalib", f"--cuda-path={ptx.parent}"]
    command = ["clang", "--cuda-device-only", *target, *no_toolkit, "-O3", "-S"]
    subprocess.run([*command, str(SOURCE), "-o", str(ptx)], check=True)


def launch_of(name: str) -> list[str]:
    words = ["--device", "cpu", "--kernel", name, "--grid", str(BLOCKS[name]), "--block", "256"]
    words += ["--arg", f"u32:{WORDS}=random", "--arg", f"u32:{WORDS}", "--arg", "u32:8192"]
    return words + (["--cooperative"] if name == "grid_barrier" else [])


def milliseconds(command: list[str]) -> float:
    said = subprocess.check_output([*command, "--time"], text=True)
    return float(re.findall(r"^time: ([\d.]+) us", said, re.M)[0]) / 1000


def main(ptxfix: str, *names: str) -> None:
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        ptx = Path(folder, "races.ptx")
        compile_kernels(ptx)
        print(f"{'ms':14}" + "".join(f"{f'-j {n}':>9}{'--races':>9}{'':7}" for n in (1, 2)))
        for name in names or BLOCKS:
            print(f"{name:14}", end="")
            for threads in ("1", "2"):
                plain = [ptxfix, "run", str(ptx), *launch_of(name), "-j", threads]
                laps = [
                    (milliseconds(plain), milliseconds([*plain, "--races"])) for _ in range(ROUNDS)
                ]
                without, with_races = map(min, zip(*laps, strict=True))
                print(f"{without:9.1f}{with_races:9.1f}{with_races / without:6.1f}x", end="")
                if with_races > GOAL * without:
                    missed.append(f"{name} with -j {threads}")
            print(flush=True)
    if missed:
        sys.exit(f"--races takes more than {GOAL:g} times as long for: {', '.join(missed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
