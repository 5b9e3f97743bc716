"""Each hostile input ends as it should, with a message of a readable size."""

import os
import subprocess
import sys
import tempfile

sys.dont_write_bytecode = True
sys.path.insert(0, "tools/bench")
from hostile import CASES  # noqa: E402

LONGEST_LINE = 1000
MOST_LINES = 1000


def expect(name, arguments, text, status, message):
    done = subprocess.run(
        [os.environ["PTXFIX"], *arguments], input=text, capture_output=True, check=False
    )
    said = done.stderr.decode()
    lines = said.splitlines()
    assert done.returncode == status and message in said, (name, done.returncode, said[:2000])
    assert len(lines) < MOST_LINES and all(len(line) < LONGEST_LINE for line in lines), name


with tempfile.TemporaryDirectory() as folder:
    for name, case in CASES.items():
        expect(name, [*case.words(folder), "-"], case.text().encode(), case.status, case.message)

with tempfile.NamedTemporaryFile() as sparse:
    sparse.truncate(2**30 + 1)
    expect("file-size", ["check", sparse.name], b"", 1, "larger than the limit of 1024 MiB")
