"""Times Triton's matrix products and attention on an sm_90 GPU, as they were built and lowered.

It needs Triton and CuPy. Other options than those below, such as --rules=FILE, go to the lowering.
"""

# mypy: disable-error-code="import-not-found, import-untyped", allow-untyped-decorators

import argparse
import pickle
import re
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language import constexpr, tensor

SIZE = 2048
HEADS = 16
LAUNCHES = 21
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # a CUfunction_attribute
TOLERANCE = 0.01  # of the largest result; wgmma of fp8 keeps only 13 bits


@triton.jit
def product(
    a: tensor, b: tensor, c: tensor, out: tensor, m: constexpr, n: constexpr, k: constexpr
) -> None:
    """Of two matrices of 2048 by 2048, in tiles of m rows, n columns and a depth of k."""
    rows = tl.program_id(0) * m + tl.arange(0, m)[:, None]
    columns = tl.program_id(1) * n + tl.arange(0, n)[None, :]
    depth = tl.arange(0, k)
    sums = tl.zeros((m, n), tl.float32)
    for start in range(0, 2048, k):
        left = tl.load(a + rows * 2048 + start + depth[None, :])
        sums = tl.dot(left, tl.load(b + columns * 2048 + start + depth[:, None]), sums)
    tl.store(out + rows * 2048 + columns, sums)


@triton.jit
def mapped(
    a: tensor, b: tensor, c: tensor, out: tensor, m: constexpr, n: constexpr, k: constexpr
) -> None:
    """The same product, loaded through tensor maps that the kernel makes."""
    left = tl.make_tensor_descriptor(a, [2048, 2048], [2048, 1], [m, k])
    right = tl.make_tensor_descriptor(b, [2048, 2048], [2048, 1], [n, k])
    row, column = tl.program_id(0) * m, tl.program_id(1) * n
    sums = tl.zeros((m, n), tl.float32)
    for start in range(0, 2048, k):
        sums = tl.dot(left.load([row, start]), right.load([column, start]).T, sums)
    rows = row + tl.arange(0, m)[:, None]
    tl.store(out + rows * 2048 + column + tl.arange(0, n)[None, :], sums)


@triton.jit
def attention(
    a: tensor, b: tensor, c: tensor, out: tensor, m: constexpr, n: constexpr, k: constexpr
) -> None:
    """Queries a, keys b and values c, in 16 heads of 2048 by k. A tile is m queries by n keys."""
    head = tl.program_id(1) * 2048 * k + tl.arange(0, k)[None, :]
    own = head + (tl.program_id(0) * m + tl.arange(0, m)[:, None]) * k
    query = tl.load(a + own)
    peak = tl.full((m,), -1e30, tl.float32)
    total, sums = tl.zeros((m,), tl.float32), tl.zeros((m, k), tl.float32)
    for start in range(0, 2048, n):
        others = head + (start + tl.arange(0, n)[:, None]) * k
        # With normal inputs, the logits have a deviation of 1.
        logits = tl.dot(query, tl.load(b + others).T) * (1.442695 / k**0.5)
        new_peak = tl.maximum(peak, tl.max(logits, 1))
        weights, decay = tl.exp2(logits - new_peak[:, None]), tl.exp2(peak - new_peak)
        sums = tl.dot(weights.to(query.dtype), tl.load(c + others), sums * decay[:, None])
        peak, total = new_peak, total * decay + tl.sum(weights, 1)
    tl.store(out + own, sums / total[:, None])


@triton.jit
def transposed(
    a: tensor, b: tensor, c: tensor, out: tensor, m: constexpr, n: constexpr, k: constexpr
) -> None:
    """The same attention with a column for each query, so that the softmax is the second factor."""
    head = tl.program_id(1) * 2048 * k + tl.arange(0, k)[:, None]
    own = head + (tl.program_id(0) * m + tl.arange(0, m)[None, :]) * k
    query = tl.load(a + own)
    peak = tl.full((m,), -1e30, tl.float32)
    total, sums = tl.zeros((m,), tl.float32), tl.zeros((k, m), tl.float32)
    for start in range(0, 2048, n):
        others = head + (start + tl.arange(0, n)[None, :]) * k
        logits = tl.dot(tl.load(b + others).T, query) * (1.442695 / k**0.5)
        new_peak = tl.maximum(peak, tl.max(logits, 0))
        weights, decay = tl.exp2(logits - new_peak[None, :]), tl.exp2(peak - new_peak)
        sums = tl.dot(tl.load(c + others), weights.to(query.dtype), sums * decay[None, :])
        peak, total = new_peak, total * decay + tl.sum(weights, 0)
    tl.store(out + own, sums / total[None, :])


class Row(NamedTuple):
    kernel: str
    type: str
    built_for: int
    lowered_to: int
    goal: float  # the ratio that the benchmark fails above
    tile: tuple[int, int, int] = (128, 128, 32)
    warps: int = 4
    stages: int = 3
    deviation: float = 1  # of the first input
    is_t4: bool = False  # whether the baseline is Triton's own code for the older target

    def __str__(self) -> str:
        name = f"{self.kernel}, {self.type}, {'x'.join(map(str, self.tile))}, {self.warps} warps"
        name += f", {self.stages} stages" if self.stages > 1 else ""
        name += f", deviation {self.deviation}" if self.deviation != 1 else ""
        return f"{'T4 ' * self.is_t4}{name} | sm_{self.built_for} | sm_{self.lowered_to}"


class Build(NamedTuple):
    cubin: bytes
    shared: int  # bytes of dynamic shared memory
    scratch: int  # bytes of global memory for each block's tensor maps


# The goals are requirements, which some rows still miss. A row that has no stated goal gets the
# ratio that it had before it was tuned.
F16_ON_SM_75 = 1.45  # the first release measures 1.40 here, with the same machine code
TENSOR_MAPS = 2.5
SPILLED = 5
WIDE_ON_SM_75 = 4  # bf16 and tf32, on any real data
FP8_WGMMA = 7
ROWS = (
    Row("product", "fp16", 80, 75, F16_ON_SM_75),
    Row("product", "fp16", 90, 86, 1.55),
    Row("product", "fp8e4nv", 89, 86, 1.65),
    Row("product", "fp8e4nv", 90, 86, FP8_WGMMA),
    Row("product", "fp8e4nv", 90, 86, FP8_WGMMA, warps=8),
    Row("product", "bf16", 90, 75, WIDE_ON_SM_75),
    Row("product", "bf16", 90, 75, WIDE_ON_SM_75, warps=8),
    Row("product", "fp32", 90, 75, WIDE_ON_SM_75, stages=2),
    Row("product", "bf16", 80, 75, WIDE_ON_SM_75),
    Row("product", "bf16", 80, 75, WIDE_ON_SM_75, deviation=1e-7),
    Row("product", "fp32", 80, 75, WIDE_ON_SM_75, stages=2),
    Row("attention", "bf16", 80, 75, WIDE_ON_SM_75, (128, 64, 64), 8, 2),
    Row("attention", "bf16", 80, 75, WIDE_ON_SM_75, (128, 64, 64), 8, 2, 20),
    Row("attention", "bf16", 80, 75, WIDE_ON_SM_75, (128, 64, 64), 4, 2, 20),
    Row("attention", "bf16", 80, 75, WIDE_ON_SM_75, (128, 64, 128), 8, 1),
    Row("transposed", "bf16", 80, 75, WIDE_ON_SM_75, (128, 64, 64), 4, 2, 20),
    Row("mapped", "fp16", 90, 86, TENSOR_MAPS),
    Row("mapped", "fp16", 90, 86, TENSOR_MAPS, (128, 128, 64), 8),
    Row("product", "fp16", 90, 86, SPILLED, stages=8),
    Row("product", "fp16", 90, 86, SPILLED, (128, 256, 64), 8),
    Row("mapped", "fp16", 90, 86, SPILLED, (128, 256, 64), 8),
    Row("product", "fp16", 80, 86, SPILLED, (128, 256, 128), 8),
    Row("attention", "fp16", 90, 86, SPILLED, (128, 128, 128), 8),
    Row("product", "fp16", 90, 75, SPILLED, (128, 256, 64), 8),
    Row("product", "fp16", 80, 75, 1, (64, 128, 64), stages=1, is_t4=True),
    Row("product", "bf16", 80, 75, 1, (64, 128, 64), stages=1, is_t4=True),
    Row("product", "fp32", 80, 75, 1, (64, 128, 64), stages=1, is_t4=True),
)


def build(ptxfix: str, options: list[str], row: Row, is_lowered: bool) -> Build:
    types = dict.fromkeys("abc", "*" + row.type) | {"out": "*fp32"}
    types |= dict.fromkeys("mnk", "constexpr")
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    tile = dict(zip("mnk", row.tile, strict=True))
    source = triton.compiler.ASTSource(globals()[row.kernel], types, tile, aligned)
    target = GPUTarget(
        "cuda", row.lowered_to if row.is_t4 and not is_lowered else row.built_for, 32
    )
    kernel = triton.compile(source, target, {"num_warps": row.warps, "num_stages": row.stages})
    shared = kernel.metadata.shared
    command = [ptxfix, "assemble", "-", "-o", "-", "--arch"]
    command.append("sm_90a" if row.built_for == 90 and not is_lowered else "sm_90")
    if is_lowered:
        command += [
            f"--target=sm_{row.lowered_to}",
            "--lower",
            f"--shared-bytes={shared}",
            *options,
        ]
    ptx = kernel.asm["ptx"].encode()
    done = subprocess.run(command, input=ptx, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{row}: {done.stderr.decode()}")
    if note := re.search(rb"launch '\w+' with (\d+) bytes", done.stderr):
        shared = int(note[1])
    return Build(done.stdout, shared, kernel.metadata.global_scratch_size)


def encode(values: Any, kind: str) -> Any:
    """A bf16 is cut from the f32. An e4m3 is some of its random bits, and never a NaN."""
    words = values.view(numpy.uint32)
    if kind == "fp8e4nv":
        return (words >> 8 & 0xBF).astype(numpy.uint8)
    if kind == "bf16":
        return (words >> 16).astype(numpy.uint16)
    return values.astype(numpy.float16) if kind == "fp16" else values


def measure(row: Row, code: Build, inputs: list[Any]) -> tuple[float, Any]:
    """The median time in µs, and the results."""
    import cupy  # --save works without it

    module = cupy.cuda.Module()
    module.load(code.cubin)
    function, out = module.get_function(row.kernel), cupy.zeros(SIZE * SIZE, numpy.float32)
    cupy.cuda.driver.funcSetAttribute(function.ptr, MAX_DYNAMIC_SHARED_SIZE_BYTES, code.shared)
    has_heads = row.kernel in ("attention", "transposed")
    grid = SIZE // row.tile[0], HEADS if has_heads else SIZE // row.tile[1]
    # Triton adds two pointers: one for tensor maps, and one for its profiler.
    scratch = cupy.zeros(code.scratch * grid[0] * grid[1], numpy.uint8)
    arguments = *map(cupy.asarray, inputs), out, scratch, numpy.uint64(0)
    events = [cupy.cuda.Event() for _ in range(LAUNCHES + 1)]
    for event in events:
        function(grid, (32 * row.warps,), arguments, code.shared)
        event.record()
    results = out.get()
    laps = map(cupy.cuda.get_elapsed_time, events, events[1:])
    return 1000 * statistics.median(laps), results


def report(builds: list[tuple[Row, Build, Build]]) -> list[str]:
    """Prints the table, and returns the faults."""
    normal = numpy.random.default_rng(1).standard_normal((3, SIZE * SIZE), numpy.float32)
    print("| Kernel | Built for | Lowered to | Baseline, µs | Lowered, µs | Ratio |")
    print("| --- " * 6 + "|")
    faults = []
    for row, *pair in builds:
        scaled = normal[0] * numpy.float32(row.deviation), *normal[1:]
        inputs = [encode(values, row.type) for values in scaled]
        (baseline, wanted), (lowered, found) = (measure(row, code, inputs) for code in pair)
        print(f"| {row} | {baseline:.0f} | {lowered:.0f} | {lowered / baseline:.2f} |", flush=True)
        if lowered / baseline > row.goal:
            faults.append(f"{row} misses its goal of {row.goal}")
        if not abs(found - wanted).max() <= TOLERANCE * abs(wanted).max():
            faults.append(f"{row} gives other results")
    return faults


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptxfix")
    parser.add_argument("--only", default="", help="a regular expression, such as 'bf16.*sm_90'")
    parser.add_argument("--save", type=Path, help="only build, into this file; needs no GPU")
    parser.add_argument("--load", type=Path, nargs="+", help="time what --save has built")
    given, options = parser.parse_known_args()
    if given.load:
        builds = [each for path in given.load for each in pickle.loads(path.read_bytes())]
    else:
        rows = [row for row in ROWS if re.search(given.only, str(row))]
        with ProcessPoolExecutor() as pool:
            start = partial(pool.map, partial(build, given.ptxfix, options), rows)
            lowered, baselines = start([True] * len(rows)), start([False] * len(rows))
            builds = list(zip(rows, baselines, lowered, strict=True))
    if not builds:
        return f"no row matches '{given.only}'"
    if given.save:
        given.save.write_bytes(pickle.dumps(builds))
        return None
    return "\n".join(report(builds)) or None


if __name__ == "__main__":
    sys.exit(main())
