"""`check` gives the verdicts that ptxas gave: see tests/isa/compare.py, which stored them."""

import os
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "isa"))
import compare  # noqa: E402

rows = [row.split(" ", 3) for row in compare.ANSWERS.read_text().splitlines()]
cases = [((int(version), target), line) for _, version, target, line in rows]
theirs = ["(stored)" if answer == "refused" else "" for answer, *_ in rows]
assert len(rows) > 1000 and any(theirs) and not all(theirs), "the stored answers are incomplete"
ours = compare.ask_ptxfix(os.environ["BUILD"], cases)
sys.exit("\n".join(compare.differences(cases, ours, theirs)) or 0)
