"""Our constants, prototypes and types for the driver agree with NVIDIA's headers."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

GENERATED = Path(os.environ["BUILD"], "generated")
ROWS = (GENERATED / "cuda_api.def").read_text()
TYPES = re.sub(r"/\*.*?\*/", "", Path("device/cuda/api.h").read_text(), flags=re.S)
CC = [*shlex.split(os.getenv("CC", "cc")), "-std=c11", "-I.", f"-I{GENERATED}", "-xc", "-"]
ROW_CHECKS = """
#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>
#define CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define FUNCTION(name, suffix, since, traits, parameters) _Static_assert( \\
    __builtin_types_compatible_p(PFN_##name##_v##since, CUresult(*) parameters), #name);
"""


def find_headers():
    beside_ptxas = Path(shutil.which("ptxas") or ".").parent.parent
    for root in (os.getenv("CUDA_HOME"), os.getenv("CUDA_PATH"), beside_ptxas, "/usr/local/cuda"):
        header = Path(root or ".", "include/cudaTypedefs.h")
        if header.exists() and "_v13000" in header.read_text():
            return header.parent
    print("the headers of CUDA 13 are not installed")
    sys.exit(77)


def members(body):
    """The paths of a structure's members, such as "clusterDim.x"."""
    innermost = r"(?:struct|union) \{([^{}]*)\} ?([\w, ]*)(\[\w+\])?;"

    def flatten(found):
        owners = [name + ("[0]." if found[3] else ".") for name in re.findall(r"\w+", found[2])]
        paths = [owner + path for owner in owners or [""] for path in members(found[1])]
        return "".join(f" {path};" for path in paths)

    while re.search(innermost, body):
        body = re.sub(innermost, flatten, body)
    return re.findall(r"([\w.]+(?:\[0\]\.[\w.]+)?)(?:\[[^\]]*\])*[,;]", body)


def measures(types):
    """Expressions whose values describe the types."""
    for body, name in re.findall(r"^typedef [\w ]+ \{(.*?)^\} (\w+)", types, re.S | re.M):
        yield f"sizeof({name})"
        for path in members(body):
            yield f"offsetof({name}, {path})"
            if path != "memset":  # we leave out its last member
                yield f"sizeof((({name} *)0)->{path})"
    for names in re.findall(r"^typedef (?:unsigned|int|uint\d+_t) ([^;(]*);", types, re.M):
        yield from (f"sizeof({name})" for name in re.findall(r"(\w+)\s*(?:,|$)", names))


def layout(header, folder):
    lines = "".join(f'printf("{each} %zu\\n", {each});\n' for each in measures(TYPES))
    source = f"{header}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}"
    subprocess.run([*CC, "-o", f"{folder}/layout"], input=source, text=True, check=True)
    return set(subprocess.check_output([f"{folder}/layout"], text=True).splitlines())


def complaints(rows):
    command = [*CC, "-fsyntax-only"]
    return subprocess.run(command, input=ROW_CHECKS + rows, text=True, capture_output=True).stderr


HEADERS = find_headers()
CC.append(f"-I{HEADERS}")
assert not complaints(ROWS), complaints(ROWS)
spoiled = ROWS.replace("NOT_READY, 600", "NOT_READY, 601").replace("(unsigned flags)", "(long a)")
assert all(f'"{name}"' in complaints(spoiled) for name in ("CUDA_ERROR_NOT_READY", "cuInit"))

typedefs = (HEADERS / "cudaTypedefs.h").read_text()
for name, since, traits in re.findall(r"^FUNCTION\((\w+), \w*, (\d+),\s([^,]*),", ROWS, re.M):
    twins = re.findall(rf"\*PFN_{name}_v(\d+)_(pt..)\)", typedefs)
    wanted = {twin.upper() for version, twin in twins if int(version) >= int(since)}
    assert wanted == set(re.findall("PT..", traits)), f"{name} has the twins {wanted}"

with tempfile.TemporaryDirectory() as scratch:
    theirs = layout("#include <cuda.h>", scratch)
    ours = layout('#include "device/cuda/api.h"', scratch)
    assert ours == theirs, sorted(ours ^ theirs)
    assert "offsetof(CUlaunchAttributeValue, clusterDim.z) 8" in ours
    assert layout(TYPES.replace("reserved0[3]", "reserved0[5]"), scratch) != theirs
