"""`info` gives the offsets that ptxas 12.9 and 13 recorded in cubins, as stored in offsets.json.

With the paths of some ptxas as arguments, this asks them again and rewrites that file.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import layouts

STORED = Path(__file__).with_name("offsets.json")
TARGETS = (50, 52, 60, 61, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121)


def offsets(kernels):
    return {name: [offset for offset, _ in layout] for name, layout in sorted(kernels.items())}


def record(path, assemblers):
    lists = layouts.parameter_lists(random.Random(0))
    targets_by_answer = {}
    for sm in TARGETS:
        layouts.write_module(path, sm, lists)
        cubins = filter(None, (layouts.assemble(path, sm, ptxas) for ptxas in assemblers))
        (answer,) = {json.dumps(offsets(layouts.recorded(cubin))) for cubin in cubins}
        targets_by_answer.setdefault(answer, []).append(sm)
    answers = ",\n".join(f"[{sms}, {answer}]" for answer, sms in targets_by_answer.items())
    STORED.write_text(f'{{"lists": {json.dumps(lists, indent=0)},\n"answers": [\n{answers}\n]}}\n')


with tempfile.TemporaryDirectory() as scratch:
    module = Path(scratch, "layouts.ptx")
    if sys.argv[1:]:
        record(module, sys.argv[1:])
    stored = json.loads(STORED.read_text())
    for targets, expected in stored["answers"]:
        for target in targets:
            layouts.write_module(module, target, stored["lists"])
            layouts.compare(offsets(layouts.described(module)), expected, f"ptxas for sm_{target}")
