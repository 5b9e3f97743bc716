"""Times the CPU device beside PoCL and Oclgrind, on one thread, and compares their results.

Usage: device.py PTXFIX. Each peer runs in a child process, as device.py --opencl KERNEL BLOCKS
ROUNDS FILE, which prints its best time and saves its result.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from array import array
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

SOURCE = Path(__file__).with_name("kernels.cl")
BLOCKS = {"saxpy": 4096, "product": 256, "reduction": 4096, "scan": 1024}
THREADS, COUNT, ROUNDS = 256, 1 << 20, 7
OCLGRIND_SHARE = 128  # it runs one block in so many, and its time is scaled up
CL_DEVICE_TYPE_CPU, CL_MEM_COPY_HOST_PTR = 2, 32


def numbers() -> bytes:
    """Small integers, so that no sum depends on rounding."""
    return array("f", range(7)).tobytes() * (COUNT // 7 + 1)


def run_opencl(name: str, blocks: int, rounds: int, result: Path) -> float:
    ctypes.CDLL("libOpenCL.so.1", ctypes.RTLD_GLOBAL)
    process = ctypes.CDLL(None)  # in which Oclgrind's functions come first, if it is preloaded

    def call(function: str, *arguments: object) -> None:
        if status := process[function](*arguments):
            sys.exit(f"{function} failed with {status}")

    def create(kind: str, *arguments: object) -> c_void_p:
        function = process[f"clCreate{kind}"]
        function.restype = c_void_p
        return c_void_p(function(*arguments, None) or sys.exit(f"clCreate{kind} failed"))

    platform, device, size = c_void_p(), c_void_p(), c_size_t(4 * COUNT)
    call("clGetPlatformIDs", 1, byref(platform), None)
    call("clGetDeviceIDs", platform, c_size_t(CL_DEVICE_TYPE_CPU), 1, byref(device), None)
    context = create("Context", None, 1, byref(device), None, None)
    queue = create("CommandQueue", context, device, c_size_t(0))
    source = ctypes.c_char_p(SOURCE.read_bytes())
    program = create("ProgramWithSource", context, 1, byref(source), None)
    call("clBuildProgram", program, 1, byref(device), None, None, None)
    kernel = create("Kernel", program, name.encode())
    times = []
    for _ in range(rounds):
        for i, contents in enumerate([numbers(), bytes(size.value)]):
            buffer = create("Buffer", context, c_size_t(CL_MEM_COPY_HOST_PTR), size, contents)
            call("clSetKernelArg", kernel, i, c_size_t(ctypes.sizeof(buffer)), byref(buffer))
        shape = byref(c_size_t(blocks * THREADS)), byref(c_size_t(THREADS))
        started = time.process_time()
        call("clEnqueueNDRangeKernel", queue, kernel, 1, None, *shape, 0, None, None)
        call("clFinish", queue)
        times.append(time.process_time() - started)
    out = ctypes.create_string_buffer(size.value)
    call("clEnqueueReadBuffer", queue, buffer, 1, c_size_t(0), size, out, 0, None, None)
    result.write_bytes(out.raw)
    return 1000 * min(times)


def output(command: Sequence[object]) -> str:
    environment = os.environ | {
        "OCL_ICD_VENDORS": "pocl.icd",
        "POCL_MAX_PTHREAD_COUNT": "1",
        "OCLGRIND_NUM_THREADS": "1",
    }
    return subprocess.check_output([str(word) for word in command], text=True, env=environment)


def measure(ptxfix: str, folder: Path, name: str, blocks: int) -> list[float]:
    """In milliseconds: ptxfix, the same with --races, PoCL and Oclgrind."""
    ours, theirs = folder / "ours", folder / "theirs"

    def own(grid: int, *options: str) -> float:
        command: list[object] = [ptxfix, "run", folder / "kernels.ptx", "--kernel", name, "--time"]
        command += ["--device", "cpu", "-j", 1, "--grid", grid, "--block", THREADS, *options]
        command += ["--arg", f"f32:{COUNT}=@{folder / 'in.bin'}", "--arg", f"f32:{COUNT}"]
        said = output([*command, "--save", f"1={ours}"])
        return float(re.findall(r"^time: ([\d.]+) us", said, re.M)[0]) / 1000

    def peer(grid: int, rounds: int, *launcher: str) -> float:
        said = output([*launcher, sys.executable, __file__, "--opencl", name, grid, rounds, theirs])
        own(grid)
        if ours.read_bytes() != theirs.read_bytes():
            sys.exit(f"{name}: the results of ptxfix and {launcher or 'PoCL'} differ")
        return float(said) * blocks / grid

    return [
        min(own(blocks) for _ in range(ROUNDS)),
        min(own(blocks, "--races") for _ in range(ROUNDS)),
        peer(blocks, ROUNDS),
        peer(blocks // OCLGRIND_SHARE, 1, "oclgrind"),
    ]


def main() -> None:
    if sys.argv[1] == "--opencl":
        print(run_opencl(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), Path(sys.argv[5])))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "in.bin").write_bytes(numbers()[: 4 * COUNT])
        target = ["--target=nvptx64-nvidia-cuda", "-march=sm_75", "-Xclang", "-target-feature"]
        output(
            [
                "clang",
                *target,
                "-Xclang",
                "+ptx63",
                "-O3",
                "-S",
                SOURCE,
                "-o",
                folder / "kernels.ptx",
            ]
        )
        print(f"{'ms':10}{'ptxfix':>9}{'--races':>9}{'PoCL':>9}{'Oclgrind':>9}")
        for name, blocks in BLOCKS.items():
            times = measure(sys.argv[1], folder, name, blocks)
            print(f"{name:10}" + "".join(f"{each:9.1f}" for each in times), flush=True)


if __name__ == "__main__":
    main()
