"""Speed and memory on real PTX, beside cat, sed and ptxas. Usage: speed.py PTXFIX FOLDER [FILE...]

Without files, it extracts the largest modules of the toolkit's cuSPARSE, cuBLAS and cuRAND into
FOLDER. The Python package and ptxfix-ptxas lie beside PTXFIX.
"""

import ctypes
import functools
import importlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

from growth import HEADER, huge_function
from measure import Command, measure

ROUNDS = int(os.environ.get("ROUNDS", "11"))
RULE = "ld.global => ld.global.L2::128B"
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
    other = folder / "other.ptx"
    other.write_bytes(path.read_bytes().replace(b"ret;", b"exit;", 1))
    replace: Command = ["rewrite", "--replace", RULE, "--if-present"]
    shared: Command = ["--shared", "bench_array", patched]
    return {
        "rewrite --prune": ["rewrite", "--prune", path],
        "rewrite --address": ["rewrite", "--address", "bench_array=0x7f0000000000", patched],
        "rewrite --lower": ["rewrite", "--lower", "--target", "sm_75", path],
        "rewrite --replace": [*replace, path],
        "rewrite --format": ["rewrite", "--format", path],
        "rewrite --shared": ["rewrite", *shared],
        "four passes": [*replace, "--prune", "--strip-debug", *shared],
        "check": ["check", path],
        "info": ["info", path],
        "grep": ["grep", "fma.rn", path],
        "diff": ["diff", path, other],
    }


def report_file(ptxfix: str, path: Path, folder: Path) -> None:
    sed: Command = ["env", "LC_ALL=C", "sed", r"s/ld\.global/ld.global.L2::128B/", path]
    rows: dict[str, Command] = {"cat": ["cat", path], "sed": sed}
    rows |= {name: [ptxfix, *words] for name, words in uses_of(path, folder).items()}
    costs = dict(zip(rows, measure(list(rows.values()), ROUNDS), strict=True))
    size = path.stat().st_size
    print(f"\n{path.name}: {size / 1e6:.1f} MB, {len(os.sched_getaffinity(0))} cores")
    print(f"{'':22} {'ms':>7} {'MB/s':>7} {'x sed':>6} {'memory / input':>15}")
    for name, cost in costs.items():
        if cost.status > (name in ("grep", "diff")):
            sys.exit(f"{name} exits {cost.status}")
        files = 2 if name == "diff" else 1
        seconds = cost.seconds / files
        print(
            f"{name:22} {cost.seconds * 1e3:7.0f} {size / seconds / 1e6:7.1f}"
            f" {costs['sed'].seconds / seconds:6.2f} {cost.peak_bytes / size / files:15.2f}"
        )


def whole_process(command: list[str], output: Path, **variables: str) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    output.unlink(missing_ok=True)
    actions = [(os.POSIX_SPAWN_OPEN, 1, str(output), flags, 0o600)]
    _, status = os.waitpid(os.posix_spawnp(command[0], command, variables, file_actions=actions), 0)
    if status:
        sys.exit(f"{command[0]} failed")


def through_c(build: Path, text: bytes) -> Callable[[], None]:
    """ptxfix_open and ptxfix_rewrite, from memory to memory."""
    library = ctypes.CDLL(str(build / "libptxfix.so"))
    library.ptxfix_options_new.restype = ctypes.c_void_p
    options = ctypes.c_void_p(library.ptxfix_options_new())
    library.ptxfix_options_set(options, b"replace", RULE.encode(), None)

    def call() -> None:
        module, result = ctypes.c_void_p(), (ctypes.c_size_t * 2)()
        size = ctypes.c_size_t(len(text))
        if library.ptxfix_open(
            text, size, None, options, ctypes.byref(module), None
        ) or library.ptxfix_rewrite(module, options, result, None):
            sys.exit("the library failed")
        library.ptxfix_buffer_free(result)
        library.ptxfix_close(module)

    return call


def report_interfaces(ptxfix: str, path: Path, folder: Path, rounds: int) -> None:
    """One --replace in each way. The stand-in's ptxas is `true`."""
    build = Path(ptxfix).resolve().parent
    sys.path.insert(0, str(build / "python"))
    package = importlib.import_module("ptxfix")
    text = path.read_text()
    spawn = functools.partial(whole_process, output=folder / "output.ptx")
    options = f"--replace '{RULE}' --ptxas {shutil.which('true')}"
    ways: dict[str, Callable[[], object]] = {
        "cat": lambda: spawn(["cat", str(path)]),
        "command": lambda: spawn([ptxfix, "rewrite", "--replace", RULE, str(path)]),
        "stand-in": lambda: spawn([str(build / "ptxfix-ptxas"), str(path)], PTXFIX_OPTIONS=options),
        "C": through_c(build, text.encode()),
        "Python": lambda: package.rewrite(text, replace=RULE),
    }
    print(f"\n--replace on {len(text)} bytes")
    laps = [[timeit.timeit(way, number=1) for way in ways.values()] for _ in range(rounds)]
    for name, times in zip(ways, zip(*laps, strict=True), strict=True):
        print(f"{name:22} {statistics.median(times) * 1e3:7.2f} ms")


def main(ptxfix: str, folder_name: str, *files: str) -> None:
    folder = Path(folder_name)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [Path(file) for file in files] or [
        largest_module(ptxfix, name, folder) for name in ("cusparse", "cublas", "curand")
    ]
    for path in paths:
        report_file(ptxfix, path, folder)
    small = folder / "small.ptx"
    small.write_text(HEADER + huge_function(200))
    report_interfaces(ptxfix, paths[0], folder, ROUNDS)
    report_interfaces(ptxfix, small, folder, 20 * ROUNDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
