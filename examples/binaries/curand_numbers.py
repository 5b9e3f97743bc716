"""Prints a hash of the numbers of each of cuRAND's generators and distributions. It needs a GPU.

Usage: curand_numbers.py LIBCURAND
"""

import ctypes
import hashlib
import sys
from ctypes import byref, c_double, c_float, c_size_t, c_void_p

COUNT = 1 << 16
GENERATORS = {
    "xorwow": 101,
    "mrg32k3a": 121,
    "mtgp32": 141,
    "mt19937": 142,
    "philox": 161,
    "sobol32": 201,
    "scrambled-sobol32": 202,
    "sobol64": 203,
    "scrambled-sobol64": 204,
}
# The end of each function's name, the size of a result, and its further arguments.
DISTRIBUTIONS: list[tuple[str, int, list[object]]] = [
    ("", 4, []),
    ("LongLong", 8, []),
    ("Uniform", 4, []),
    ("UniformDouble", 8, []),
    ("Normal", 4, [c_float(0), c_float(1)]),
    ("NormalDouble", 8, [c_double(0), c_double(1)]),
    ("LogNormal", 4, [c_float(0), c_float(1)]),
    ("LogNormalDouble", 8, [c_double(0), c_double(1)]),
    ("Poisson", 4, [c_double(20)]),
]


def require(status: int, what: str) -> None:
    if status:
        sys.exit(f"{what} fails with {status}")


def main(library: str) -> None:
    cuda, curand = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(library)
    context, buffer, generator = c_void_p(), c_void_p(), c_void_p()
    require(cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(byref(context), 0), "the driver")
    require(cuda.cuCtxSetCurrent(context), "the context")
    require(cuda.cuMemAlloc_v2(byref(buffer), c_size_t(8 * COUNT)), "allocating")
    for name, kind in GENERATORS.items():
        for distribution, size, arguments in DISTRIBUTIONS:
            # Raw bits come in the generator's own width alone.
            if distribution == ("" if name.endswith("64") else "LongLong"):
                continue
            generate = curand[f"curandGenerate{distribution}"]
            numbers = ctypes.create_string_buffer(size * COUNT)
            require(curand.curandCreateGenerator(byref(generator), kind), name)
            require(generate(generator, buffer, c_size_t(COUNT), *arguments), name + distribution)
            require(cuda.cuMemcpyDtoH_v2(numbers, buffer, c_size_t(len(numbers))), "copying")
            curand.curandDestroyGenerator(generator)
            print(name, distribution or "Bits", hashlib.sha256(numbers.raw).hexdigest()[:16])


if __name__ == "__main__":
    main(*sys.argv[1:])
