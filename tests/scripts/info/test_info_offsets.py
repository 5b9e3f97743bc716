"""`info` gives the offsets and sizes that ptxas records, for each GPU that it knows."""

import tempfile
from pathlib import Path

import layouts

with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch, "layouts.ptx")
    compared = 0
    for sm in (60, 75, 86, 90, 100, 120):
        layouts.write_module(path, sm)
        if cubin := layouts.assemble(path, sm):
            layouts.compare(layouts.described(path), layouts.recorded(cubin), f"ptxas for sm_{sm}")
            compared += 1
    if not compared:
        layouts.skip("this ptxas is too old for large parameter lists")
