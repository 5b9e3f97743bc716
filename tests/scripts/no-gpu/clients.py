"""`clients.py NAME` runs a kernel through that Python package, and checks its result."""

import sys

import numpy as np


def numba():
    from numba import cuda

    @cuda.jit
    def total(values, result):
        shared = cuda.shared.array(64, np.float32)
        shared[cuda.threadIdx.x] = values[cuda.grid(1)]
        cuda.syncthreads()
        cuda.atomic.add(result, 0, shared[63 - cuda.threadIdx.x])

    stream, start, end = cuda.stream(), cuda.event(), cuda.event()
    values = cuda.to_device(np.arange(128, dtype=np.float32), stream)
    for result in cuda.managed_array(1, np.float32), cuda.mapped_array(1, np.float32):
        result[0] = 0
        start.record(stream)
        total[2, 64, stream](values, result)
        end.record(stream)
        end.synchronize()
        assert result[0] == 127 * 64 and start.elapsed_time(end) > 0
    assert cuda.reduce(lambda a, b: a + b)(values) == 127 * 64


def pinned(values):
    """A copy in memory that both the host and kernels can use."""
    from cuda.core import Device, LegacyPinnedMemoryResource

    Device().set_current()
    buffer = LegacyPinnedMemoryResource().allocate(values.nbytes)
    array = np.from_dlpack(buffer).view(values.dtype).reshape(values.shape)
    array[:] = values
    return array


def cuda_python():
    from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

    numbers = pinned(np.zeros(8, np.int32))
    source = 'extern "C" __global__ void k(int *x) { x[threadIdx.x] += threadIdx.x; }'
    program = Program(source, "c++", ProgramOptions(arch=f"sm_{Device().arch}"))
    kernel, stream = program.compile("cubin").get_kernel("k"), Device().create_stream()
    builder = stream.create_graph_builder().begin_building()
    launch(builder, LaunchConfig(grid=1, block=8), kernel, numbers.ctypes.data)
    graph = builder.end_building().complete()
    graph.launch(stream)
    launch(stream, LaunchConfig(grid=1, block=8), kernel, numbers.ctypes.data)
    Device().allocate(64, stream=stream).close()
    stream.sync()
    assert list(numbers) == list(range(0, 16, 2))


def triton():
    global tl
    import triton
    import triton.language as tl

    class Tensor:
        """All that Triton asks of an argument."""

        def __init__(self, values):
            self.values, self.dtype = pinned(values), getattr(tl, values.dtype.name)

        def data_ptr(self):
            return self.values.ctypes.data

    @triton.jit
    def product(a, b, c, N: tl.constexpr):
        at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
        tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))

    a, b = map(Tensor, np.random.default_rng(1).integers(0, 4, (2, 64, 64)).astype(np.float16))
    c = Tensor(np.zeros((64, 64), np.float32))
    product[(1,)](a, b, c, 64)
    assert (c.values == a.values.astype(np.float32) @ b.values).all()


globals()[sys.argv[1]]()
