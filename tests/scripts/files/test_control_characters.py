"""No command repeats a control character or broken UTF-8 from its input, a path or an option."""

import json
import os
import pty
import re
import subprocess
import tempfile
from pathlib import Path

PTXFIX = os.environ["PTXFIX"]
# Escape, bell, backspace, return and delete; CSI in UTF-8 and as one byte; half a character.
POISON = b"\x1b[2J\x07\x08\r\x7f\xc2\x9b\x9b\xe2\x82"
HEADER = b".version 7.0\n.target sm_75\n.address_size 64\n"
KERNEL = b".global .u32 v;\n.visible .entry k(.param .u64 p)\n{\n\tret;\n}\n"
OPTIONS = re.findall(
    r'^OPTION\(\w+, "-+(\S+)"', Path("base/options/options.def").read_text(), re.MULTILINE
)
TEMPLATE = Path("tests/template/version1.template").read_bytes()
RUN = ["run", "--device", "cpu", "--arg", "u32:1"]
COMMANDS = [
    ["check"],
    ["check", "--json"],
    ["info"],
    ["info", "--json"],
    ["rewrite", "--explain", "--strip-debug", "--fix-names", "-o", "out"],
    ["assemble", "-o", "out"],
    ["bind", "-o", "out"],
    [*RUN, "--time"],
]
faults = []


def try_command(*arguments):
    done = subprocess.run([PTXFIX, *arguments], capture_output=True, check=False)
    shown = (done.stdout + done.stderr).decode(errors="surrogateescape")
    if not 0 <= done.returncode <= 3 or re.search("[\0-\b\v-\x1f\x7f-\x9f\udc80-\udcff]", shown):
        faults.append(f"{arguments}: exit {done.returncode}, {shown[:300]!a}")
    elif "--json" in arguments and done.stdout:
        json.loads(done.stdout)


def on_terminal(*arguments):
    reader, writer = pty.openpty()
    subprocess.run([PTXFIX, *arguments], stdout=writer, check=True)
    os.write(writer, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(reader, 4096)
    return shown


def poisoned_texts(poison):
    yield HEADER + KERNEL.replace(b"ret;", b"ret " + poison + b";")
    yield HEADER + KERNEL.replace(b"ret;", b"mov.u32 a, b; // " + poison)
    yield HEADER + b'.file 1 "' + poison + b'"\n' + KERNEL.replace(b"ret;", b".loc 1 1 1\nrett;")
    yield HEADER + b'.pragma "' + poison + b'";\n' + KERNEL
    yield HEADER + b'#line 5 "' + poison + b'"\n' + KERNEL.replace(b"ret;", b"rett;")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("good.ptx").write_bytes(HEADER + KERNEL)
    odd_name = os.fsdecode(b"name" + POISON)
    for text in (*poisoned_texts(POISON), *poisoned_texts(POISON[:8]), HEADER + KERNEL, TEMPLATE):
        Path(odd_name).write_bytes(text)
        for command in COMMANDS:
            try_command(*command, odd_name)
    Path(odd_name).write_bytes(HEADER + KERNEL)
    try_command(*RUN, "--against", odd_name, "good.ptx")

    # Data is kept as it is for a file or a pipe, so only a terminal sees it escaped.
    Path(odd_name).write_bytes(HEADER + b"// \x1b[2J\r\n" + KERNEL)
    for more in ([], ["--diff", "--rename", "v=w"]):
        shown = on_terminal("rewrite", *more, odd_name)
        assert b"// \\x1B[2J\r\n" in shown and shown.isascii() and b"\x1b" not in shown, shown

    Path("words").write_bytes(b"--" + POISON)
    for word in (POISON, b"-" + POISON, b"--" + POISON, b"@" + POISON, b"@words"):
        try_command(word)
        try_command("rewrite", word)
    try_command("rewrite", "good.ptx", "-o", POISON + b"/out")
    try_command("rewrite", "good.ptx", "--addresses", "words", "-o", "out")
    for option in OPTIONS:
        command = ["assemble", "-o", "out"] if option in ("arch", "ptxas", "Xptxas") else RUN
        for value in (POISON, POISON + b"=1", b"v=" + POISON):
            try_command(
                *command, "-Xptxas" if option == "Xptxas" else f"--{option}", value, "good.ptx"
            )

assert not faults, "\n".join(faults)
