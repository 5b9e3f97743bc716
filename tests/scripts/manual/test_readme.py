"""Runs the commands in the README's console blocks, and looks for the output shown beneath them.

With the arguments FOLDER PAGE..., does so for those pages, in a copy of that folder.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def lines(text):
    """The lines that say something, with their white space evened out."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip() not in ("", "...")]


def check(command, shown, folder):
    path = f"{Path(os.environ['PTXFIX']).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    shows_failure = re.search(r"\b(error|fatal)\b", shown)
    if done.returncode and not shows_failure:
        sys.exit(f"$ {command}\nexits {done.returncode}:\n{done.stdout}")
    rest = iter(lines(done.stdout))
    for line in lines(shown):
        if not any(line in found for found in rest):
            sys.exit(f"$ {command}\ndoes not print '{line}' in its place:\n{done.stdout}")


folder, *pages = sys.argv[1:] or [".", "README.md"]
if not Path(pages[0]).exists():
    print(f"there is no {pages[0]}")
    sys.exit(77)
blocks = [block for page in pages for block in BLOCK.findall(Path(page).read_text())]
commands = [found for block in blocks for found in COMMAND.findall(block)]
assert commands, "the README shows no command"
with tempfile.TemporaryDirectory() as scratch:
    copy = Path(scratch, "ptxfix")
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(".*", "build", "target"))
    (copy / "build").symlink_to(Path(os.environ["PTXFIX"]).parent)
    for command, shown in commands:
        check(command, shown, copy)
