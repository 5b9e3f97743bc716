"""Times Triton's matrix product and attention on an sm_90 GPU, as they were built and lowered.

Usage: lowering.py PTXFIX [OPTION...]. It needs Triton and CuPy. The options, such as --rules FILE,
go to the lowering.
"""

# mypy: disable-error-code="import-not-found, import-untyped", allow-untyped-decorators

import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cupy
import numpy
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

SIZE = 2048
LAUNCHES = 21
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # a CUfunction_attribute
SHARED_BYTES = {75: 64 << 10, 86: 99 << 10}  # the most that a block may have
TOLERANCE = 0.01  # of the largest result; wgmma of fp8 keeps only 13 bits


@triton.jit
def product(a: tl.tensor, b: tl.tensor, _: tl.tensor, out: tl.tensor) -> None:
    """Of two matrices of 2048 by 2048, in tiles of 128 by 128 by 32."""
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    depth = tl.arange(0, 32)
    sums = tl.zeros((128, 128), tl.float32)
    for start in range(0, 2048, 32):
        left = tl.load(a + rows * 2048 + start + depth[None, :])
        sums = tl.dot(left, tl.load(b + columns * 2048 + start + depth[:, None]), sums)
    tl.store(out + rows * 2048 + columns, sums)


@triton.jit
def attention(queries: tl.tensor, keys: tl.tensor, values: tl.tensor, out: tl.tensor) -> None:
    """16 heads of 2048 tokens by 64. With normal inputs, the logits have a deviation of 1."""
    head = tl.program_id(1) * 2048 * 64 + tl.arange(0, 64)[None, :]
    own = head + (tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]) * 64
    query = tl.load(queries + own)
    peak = tl.full((128,), -1e30, tl.float32)
    total, sums = tl.zeros((128,), tl.float32), tl.zeros((128, 64), tl.float32)
    for start in range(0, 2048, 64):
        others = head + (start + tl.arange(0, 64)[:, None]) * 64
        logits = tl.dot(query, tl.load(keys + others).T) * (1.442695 / 8)
        new_peak = tl.maximum(peak, tl.max(logits, 1))
        weights, decay = tl.exp2(logits - new_peak[:, None]), tl.exp2(peak - new_peak)
        sums = tl.dot(weights.to(query.dtype), tl.load(values + others), sums * decay[:, None])
        peak, total = new_peak, total * decay + tl.sum(weights, 1)
    tl.store(out + own, sums / total[:, None])


class Row(NamedTuple):
    kernel: Any
    type: str
    warps: int
    built_for: int
    lowered_to: int
    goal: float  # the ratio that the benchmark fails above
    deviation: float = 1  # of the first input
    stages: int = 3


# The goals are requirements, which some rows still miss. A row that has no stated goal gets the
# ratio that it had before it was tuned.
F16_ON_SM_75 = 1.45  # the first release measures 1.40 here, with the same machine code
SPILLED = 5
WIDE_ON_SM_75 = 4  # bf16 and tf32, on any real data
FP8_WGMMA = 7
ROWS = (
    Row(product, "fp16", 4, 80, 75, F16_ON_SM_75),
    Row(product, "fp16", 4, 90, 86, 1.55),
    Row(product, "fp16", 4, 90, 86, SPILLED, stages=8),
    Row(product, "fp8e4nv", 4, 89, 86, 1.65),
    Row(product, "fp8e4nv", 4, 90, 86, FP8_WGMMA),
    Row(product, "fp8e4nv", 8, 90, 86, FP8_WGMMA),
    Row(product, "bf16", 4, 80, 75, WIDE_ON_SM_75),
    Row(product, "bf16", 4, 80, 75, WIDE_ON_SM_75, 1e-7),
    Row(product, "fp32", 4, 80, 75, WIDE_ON_SM_75),
    Row(product, "bf16", 4, 90, 75, WIDE_ON_SM_75),
    Row(attention, "bf16", 8, 80, 75, WIDE_ON_SM_75),
    Row(attention, "bf16", 8, 80, 75, WIDE_ON_SM_75, 5),
    Row(attention, "bf16", 8, 80, 75, WIDE_ON_SM_75, 20),
)


def compile_kernel(row: Row) -> Any:
    types = dict.fromkeys(row.kernel.arg_names, "*" + row.type) | {"out": "*fp32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    options = {"num_warps": row.warps}
    options["num_stages"] = 2 if row.type == "fp32" or row.kernel is attention else row.stages
    source = triton.compiler.ASTSource(row.kernel, types, attrs=aligned)
    return triton.compile(source, GPUTarget("cuda", row.built_for, 32), options)


def lowering(row: Row, kernel: Any) -> list[str]:
    shared = str(kernel.metadata.shared)
    return ["--target", f"sm_{row.lowered_to}", "--lower", "--shared-bytes", shared]


def assemble(ptxfix: str, ptx: str, *options: str) -> bytes:
    architecture = "sm_90a" if "wgmma" in ptx and not options else "sm_90"
    command = [ptxfix, "assemble", "-", "-o", "-", "--arch", architecture, *options]
    done = subprocess.run(command, input=ptx.encode(), capture_output=True, check=False)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return done.stdout


def encode(values: Any, kind: str) -> Any:
    """A bf16 is cut from the f32. An e4m3 is some of its random bits, and never a NaN."""
    words = values.view(numpy.uint32)
    if kind == "fp8e4nv":
        return (words >> 8 & 0xBF).astype(numpy.uint8)
    if kind == "bf16":
        return (words >> 16).astype(numpy.uint16)
    return values.astype(numpy.float16) if kind == "fp16" else values


def measure(cubin: bytes, needs: Any, shared: int, inputs: list[Any]) -> tuple[float, Any]:
    """The median time in µs, and the results."""
    module = cupy.cuda.Module()
    module.load(cubin)
    function, out = module.get_function(needs.name), cupy.zeros(SIZE * SIZE, numpy.float32)
    cupy.cuda.driver.funcSetAttribute(function.ptr, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
    # Triton adds two pointers, which these kernels do not use.
    arguments = *inputs, out, numpy.uint64(0), numpy.uint64(0)
    events = [cupy.cuda.Event() for _ in range(LAUNCHES + 1)]
    for event in events:
        function((16, 16), (32 * needs.num_warps,), arguments, shared)
        event.record()
    results = out.get()
    laps = map(cupy.cuda.get_elapsed_time, events, events[1:])
    return 1000 * statistics.median(laps), results


def main(ptxfix: str, *options: str) -> bool:
    kernels = [compile_kernel(row) for row in ROWS]
    with ThreadPoolExecutor() as pool:
        cubins = [
            [
                pool.submit(assemble, ptxfix, kernel.asm["ptx"], *passes)
                for passes in ([], [*lowering(row, kernel), *options])
            ]
            for row, kernel in zip(ROWS, kernels, strict=True)
        ]
    normal = numpy.random.default_rng(1).standard_normal((3, SIZE * SIZE), numpy.float32)
    print("| Kernel | Deviation | Built for | Lowered to | As built, µs | Lowered, µs | Ratio |")
    print("| --- " * 7 + "|")
    faults = []
    for row, kernel, pair in zip(ROWS, kernels, cubins, strict=True):
        name = f"{kernel.metadata.name}, {row.type}, {row.warps} warps"
        name += f", {kernel.metadata.shared >> 10} KiB"
        name += f" | {row.deviation} | sm_{row.built_for}"
        scaled = normal[0] * numpy.float32(row.deviation), *normal[1:]
        inputs = [cupy.asarray(encode(values, row.type)) for values in scaled]
        needs = kernel.metadata
        fitting = min(needs.shared, SHARED_BYTES[row.lowered_to])
        built, wanted = measure(pair[0].result(), needs, needs.shared, inputs)
        lowered, found = measure(pair[1].result(), needs, fitting, inputs)
        ratio = lowered / built
        print(f"| {name} | sm_{row.lowered_to} | {built:.0f} | {lowered:.0f} | {ratio:.2f} |")
        if ratio > row.goal:
            faults.append(f"{name} misses its goal of {row.goal}")
        if not abs(found - wanted).max() <= TOLERANCE * abs(wanted).max():
            faults.append(f"{name} gives other results")
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
