"""`info` gives the offsets and sizes that cuFuncGetParamInfo does."""

import ctypes
import os
import tempfile
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path

import layouts

COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    assert status == 0, f"{name} gives {status}"


def parameters(module, name):
    function, offset, size, found = c_void_p(), c_size_t(), c_size_t(), []
    call("cuModuleGetFunction", byref(function), module, name.encode())
    while cuda.cuFuncGetParamInfo(function, c_size_t(len(found)), byref(offset), byref(size)) == 0:
        found.append((offset.value, size.value))
    return found


if os.environ["DEVICE"] != "gpu":
    layouts.skip("it needs a GPU")
cuda = ctypes.CDLL("libcuda.so.1")
if not hasattr(cuda, "cuFuncGetParamInfo"):
    layouts.skip("the driver has no cuFuncGetParamInfo")
device, major, minor, context, module = c_int(), c_int(), c_int(), c_void_p(), c_void_p()
call("cuInit", 0)
call("cuDeviceGet", byref(device), 0)
call("cuDeviceGetAttribute", byref(major), COMPUTE_CAPABILITY_MAJOR, device)
call("cuDeviceGetAttribute", byref(minor), COMPUTE_CAPABILITY_MINOR, device)
call("cuDevicePrimaryCtxRetain", byref(context), device)
call("cuCtxSetCurrent", context)
with tempfile.TemporaryDirectory() as scratch:
    path, sm = Path(scratch, "layouts.ptx"), 10 * major.value + minor.value
    layouts.write_module(path, sm)
    call("cuModuleLoadData", byref(module), layouts.assemble(path, sm))
    ours = layouts.described(path)
    layouts.compare(ours, {name: parameters(module, name) for name in ours}, "the driver")
