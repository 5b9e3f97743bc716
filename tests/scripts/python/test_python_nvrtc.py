"""What NVRTC makes goes straight into the module, final NUL and all."""

import array
import ctypes
import importlib
import shutil
from pathlib import Path

from python_support import DEVICE, need_module, skip

need_module()
ptxfix = importlib.import_module("ptxfix")
toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parent.parent
libraries = sorted(
    [*toolkit.glob("lib*/libnvrtc.so*"), *Path("/usr/local/cuda").glob("lib*/libnvrtc.so*")]
)
if not libraries:
    skip("NVRTC is not installed")
for builtins in libraries[0].parent.glob("libnvrtc-builtins.so.*"):
    ctypes.CDLL(str(builtins))
nvrtc = ctypes.CDLL(str(libraries[0]))

source = b'extern "C" __global__ void k(float *x) { x[threadIdx.x] += 1; }'
program, size = ctypes.c_void_p(), ctypes.c_size_t()
assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, None, 0, None, None) == 0
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
assert nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size)) == 0
ptx = ctypes.create_string_buffer(size.value)
assert nvrtc.nvrtcGetPTX(program, ptx) == 0

x = array.array("f", [10, 20])
text = ptxfix.rewrite(ptx.raw, replace="add.f32 => sub.f32")
ptxfix.run(text, block=2, args=[x], device=DEVICE)
assert isinstance(text, str) and x.tolist() == [9, 19], x
