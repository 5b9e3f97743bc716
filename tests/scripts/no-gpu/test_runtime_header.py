"""Our runtime has the functions, arguments and types of the toolkit's headers.

CUDA_INCLUDES may name the folders of further releases, with ':' between them.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(os.environ["BUILD"])
CC = [*shlex.split(os.getenv("CC", "cc")), "-I.", "-Iinclude", f"-I{BUILD}/generated", "-xc", "-"]
SOURCES = "".join(path.read_text() for path in sorted(Path("intercept/runtime").glob("*.c")))
OUR_TYPES = '#include "intercept/runtime/types.h"\n'


def output(*command, text=None):
    return subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def expanded(source, options):
    text = re.sub(r"\s+", " ", output(*CC, "-E", "-P", *options, text=source))
    return re.sub(r"__attribute__ ?\(\((?:[^()]|\([^()]*\))*\)\)", "", text)


def values(header, expressions, options):
    lines = "".join(f'printf("%zu ", (size_t)({each}));' for each in expressions)
    source = f"{header}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{ {lines} }}"
    with tempfile.TemporaryDirectory() as folder:
        output(*CC, "-w", *options, "-o", f"{folder}/values", text=source)
        return dict(zip(expressions, output(f"{folder}/values").split()))


def signatures(source, header, pattern, options):
    """The size of each parameter of each function."""
    found = {
        name: [
            re.sub(r"\w+$", "", part.strip()) for part in parameters.split(",") if part != "void"
        ]
        for name, parameters in re.findall(
            pattern + r" ?\(([^(){};]*)\)", expanded(source, options)
        )
    }
    types = {kind for kinds in found.values() for kind in kinds if "*" not in kind}
    sizes = values(header, [f"sizeof({kind})" for kind in types], options)
    return {name: [sizes.get(f"sizeof({k})", "8") for k in kinds] for name, kinds in found.items()}


def check_functions(major, options):
    header = "#include <cuda.h>\n#include <cuda_runtime_api.h>\n"
    theirs = signatures(header, header, r"(?:cudaError_t|CUresult) (cu\w+)", options)
    exported = re.findall(r" T (\w+)", output("nm", "-D", BUILD / f"exec/libcudart.so.{major}"))
    assert {name for name in theirs if name.startswith("cuda")} <= set(exported)

    ours = signatures(SOURCES, OUR_TYPES, r"CUresult (cuda\w+)", options)
    compared = ours.keys() & theirs.keys()
    assert len(compared) > 170, len(compared)
    assert not [name for name in compared if ours[name] != theirs[name]]


def check_types(options):
    text = expanded(OUR_TYPES, options)
    measures = ["sizeof(struct cudaDeviceProp)", *re.findall(r"\b(cuda\w+) =", text)]
    for name, body in re.findall(r"struct (cuda\w+|dim3) \{(.*?)\}", text):
        members = re.findall(r"(\w+)(?:\[\d+\])? ?[,;]", body)
        measures += [f"offsetof(struct {name}, {member})" for member in members]
    assert {"offsetof(struct cudaDeviceProp, clusterLaunch)", "cudaErrorAssert"} <= set(measures)
    ours = values(OUR_TYPES, measures, options)
    theirs = values("#include <cuda_runtime_api.h>\n", measures, options)
    assert ours == theirs, [each for each in measures if ours[each] != theirs[each]]


beside_ptxas = Path(shutil.which("ptxas") or ".").parent.parent
roots = (os.getenv("CUDA_HOME"), os.getenv("CUDA_PATH"), beside_ptxas, "/usr/local/cuda")
folders = [
    f"{root}/include" for root in roots if Path(f"{root}/include/cuda_runtime_api.h").exists()
]
if not folders or not (BUILD / "exec/libcudart.so.13").exists():
    print("the headers of CUDA are not installed, or the runtime was not built")
    sys.exit(77)
for folder in [folders[0], *filter(None, os.getenv("CUDA_INCLUDES", "").split(":"))]:
    version = re.search(r"CUDART_VERSION +(\d\d)", Path(folder, "cuda_runtime_api.h").read_text())
    flags = [f"-I{folder}", f"-I{folders[0]}", f"-DCUDART_MAJOR={version[1]}"]
    check_functions(version[1], flags)
    check_types(flags)
