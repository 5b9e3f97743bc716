"""The same for what nvcc makes of structs, unions and arrays passed by value."""

import shutil
import tempfile
from pathlib import Path

import layouts

SOURCE = """
struct alignas(64) Line { char bytes[70]; };
struct Odd { char a[3]; };
struct Empty {};
union Either { short s[5]; double d; };
__global__ void scalars(bool, double, short, float, char, long, void *) {}
__global__ void structs(char, Line, Odd, Either, Empty, float4, Odd, Line, short) {}
"""

if not shutil.which("nvcc"):
    layouts.skip("nvcc is not installed")
with tempfile.TemporaryDirectory() as scratch:
    source, path = Path(scratch, "layouts.cu"), Path(scratch, "layouts.ptx")
    source.write_text(SOURCE)
    layouts.output("nvcc", "-ptx", "-arch=sm_90", source, "-o", path)
    cubin = layouts.assemble(path, 90) or layouts.skip("this ptxas is older than nvcc")
    layouts.compare(layouts.described(path), layouts.recorded(cubin), "ptxas")
