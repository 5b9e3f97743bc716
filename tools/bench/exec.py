"""What `ptxfix exec` adds to a launch and to the start of PyTorch, on a GPU with a warm cache.

exec.py PTXFIX [ROUNDS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

TORCH = "import torch; x = torch.ones(64, 64, device='cuda'); (x @ x).sum().item()"


def run(command: list[str]) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr or f"{command[-1]} failed")
    return time.perf_counter() - started, done.stdout


def main() -> None:
    rounds = range(int(sys.argv[2]) if len(sys.argv) > 2 else 5)
    patched = [sys.argv[1], "exec", "--device", "gpu", "--if-present"]
    patched += ["--replace", "div.rn.f32 => div.full.f32", "--"]
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/launches"
        run(["nvcc", "-O2", str(Path(__file__).with_name("launches.cu")), "-o", program])
        laps = [[float(run([*way, program])[1]) for way in ([], patched)] for _ in rounds]
    plain, ours = map(min, zip(*laps, strict=True))
    print(f"a launch: {plain:.2f} us, under exec {ours:.2f} ({ours / plain - 1:+.1%})", flush=True)

    torch = [sys.executable, "-c", TORCH]
    laps = [[run([*way, *torch])[0] for way in ([], patched)] for _ in rounds]
    plain, ours = map(min, zip(*laps, strict=True))
    print(f"a PyTorch program: {plain:.2f} s, under exec {ours:.2f} ({ours - plain:+.2f} s)")


main()
