"""`info` gives the offsets and sizes that ptxas records, on each generation of GPU."""

import tempfile
from pathlib import Path

import layouts

with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch, "layouts.ptx")
    for sm in (75, 86, 90, 100, 120):
        layouts.write_module(path, sm)
        recorded = layouts.recorded(layouts.assemble(path, sm))
        layouts.compare(layouts.described(path), recorded, f"ptxas for sm_{sm}")
