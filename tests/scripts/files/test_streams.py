"""Colour, terminals, closed pipes and full disks."""

import os
import pty
import select
import subprocess

PTXFIX = os.environ["PTXFIX"]
SAMPLE = "examples/make/reverse.ptx"
ESCAPE = b"\033["


def on_terminal(*words, **variables):
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    ours, theirs = pty.openpty()
    done = subprocess.run([PTXFIX, *words], stdout=theirs, stderr=theirs, env=environment)
    assert select.select([ours], [], [], 10)[0], f"{words} says nothing"
    return done.returncode, os.read(ours, 4096)


for words in (["check", "absent.ptx"], ["check", "--absent"]):
    assert ESCAPE in on_terminal(*words)[1]
    assert ESCAPE not in on_terminal(*words, NO_COLOR="1")[1]
    assert ESCAPE not in on_terminal(*words, TERM="dumb")[1]
    assert ESCAPE not in subprocess.run([PTXFIX, *words], capture_output=True).stderr
assert ESCAPE not in on_terminal("check", "--json", "absent.ptx")[1]

for command in ("assemble", "bind"):
    for output in ("-", "/dev/stdout"):
        status, said = on_terminal(command, SAMPLE, "-o", output)
        assert status == 2 and b"terminal" in said, said

for words in (["rewrite", SAMPLE], ["info", SAMPLE], ["check", "--json", SAMPLE], ["--help"]):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([PTXFIX, *words], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 3 and b"cannot write" in done.stderr, done

    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([PTXFIX, *words], stdout=writer).returncode != 0, words
    # Python ignores SIGPIPE, and this hands that on.
    done = subprocess.run(
        [PTXFIX, *words], stdout=writer, stderr=subprocess.PIPE, restore_signals=False
    )
    assert done.returncode == 3 and b"cannot write" in done.stderr, done
