#!/usr/bin/env python3
"""Makes a fuzz target's seeds and dictionary from the project's own files.

Usage: seed.py TARGET FOLDER PTXFIX. The dictionary is FOLDER.dict.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = sorted([*Path("tests/cases").glob("*/*.ptx"), *Path("examples").glob("*/*.ptx")])
NUMBERS = "0 -1 1024 32768 65536 0x7fffffff 0x80000000 4294967295 4294967296 0xffffffffffffffff"
NUMBERS += " 0x7fffffffffffffff 0x8000000000000000 0f7F800000 0d7FF8000000000000 1e999"


def quoted_in(*paths):
    text = "".join(Path(path).read_text() for path in paths)
    return re.findall(r'"([!#-\[\]-~]{2,30})"', text)


def ptx():
    seeds = [re.sub(rb"(?m)^// [A-Z-]+:.*\n", b"", path.read_bytes()) for path in CASES]
    shortest = min(seeds, key=len)
    seeds += [shortest.decode(errors="replace").encode("utf-16"), shortest + "// é\0".encode()]
    words = quoted_in("lexer/scanner.re", "isa/types.h", "isa/types.c")
    for table in Path("isa/instructions").iterdir():
        words += re.findall(r"\b[a-z][\w:]*\w", table.read_text())
    modifiers = re.findall(r"[.%][a-z][\w:]+", b"".join(seeds).decode(errors="ignore"))
    return seeds, [*words, *modifiers, "generic(", "%r<4>", "[]", "[2]", "/*", "*/", "@!%p1 "]


def rules():
    files = [*Path("examples").rglob("*.rules"), *Path("tests/cases").rglob("*.rules")]
    seeds = [path.read_bytes() for path in files]
    for path in CASES:
        seeds += re.findall(rb"--replace '([^']*)'", path.read_bytes())
    words = quoted_in(*Path("passes/rules").glob("read*.c"), "passes/rules/syntax.h")
    return seeds, [*words, "?this", "...", ".*", "{,", "{|", "?(", ".?t"]


def binaries():
    seeds = [Path("tests/template/version1.template").read_bytes()]
    for case in ("address/alone", "address/forms", "pointer/loads", "address/declarations"):
        for architecture in ("sm_80", "sm_90"):
            command = [ptxfix, "assemble", f"tests/cases/{case}.ptx", "--arch", architecture]
            for more in (["-Xptxas", "-pic=false"], ["--address", "table=late"]):
                done = subprocess.run(
                    [*command, *more, "-o", "-"], capture_output=True, check=False
                )
                seeds += [done.stdout] if done.returncode == 0 else []
    return seeds, quoted_in("isa/types.c")


def containers():
    sys.path.insert(0, "tests/scripts")
    sys.dont_write_bytecode = True
    import containers as c

    cubin = Path("tests/template/version1.template").read_bytes().partition(b"\x7fELF")
    stale = c.entry(c.CUBIN, cubin[1] + cubin[2])
    seeds = [c.fatbin(stale), c.fatbin(c.entry(c.LTO, b"ir"), c.entry(c.PTX, c.module()))]
    seeds += [c.fatbin(c.entry(c.PTX, c.module(), codec=codec)) for codec in c.CODECS]
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("a.o", "a-long-name-in-rodata.o", "c.o", "d.o")]
        c.compile_object(files[0], "first", seeds[2])
        c.compile_object(files[1], "second", seeds[4], section=".rodata")
        c.compile_object(files[2], "third", seeds[3], section="__nv_relfatbin")
        c.compile_object(files[3], "fourth", c.fatbin(c.entry(c.CUBIN, b"code")), version=2)
        c.run("ar", "rcs", f"{scratch}/e.a", files[0], *files[2:])
        small = ["-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]
        c.run(*c.CC, "-shared", *small, *files, "-o", f"{scratch}/f.so")
        seeds += [path.read_bytes() for path in sorted(Path(scratch).glob("*.[aos]*"))]
    return seeds, quoted_in("binary/binary.c", "binary/wrappers.c", "binary/archive.c")


def records():
    return [Path("tests/record/version1/launches").read_bytes()], []


def arguments():
    seeds = []
    for path in CASES:
        for line in re.findall(r"// RUN: \w+(.*)", path.read_text(errors="ignore")):
            options = " ".join(["", *shlex.split(line)]).split(" --")[1:]
            seeds.append("\n".join(option.replace(" ", "=", 1) for option in options).encode())
    seeds += [f"arg={word}".encode() for word in quoted_in("tests/unit/test_argument.c")]
    return seeds, quoted_in("base/options/options.def", "commands/run/argument.c", "isa/element.c")


target, folder, ptxfix = sys.argv[1:]
seeds, words = {
    "binaries": binaries,
    "containers": containers,
    "arguments": arguments,
    "records": records,
    "rules": rules,
}.get(target, ptx)()
Path(folder).mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds):
    Path(folder, f"seed{number}").write_bytes(seed)
entries = sorted({word for word in [*words, *NUMBERS.split()] if word.isascii()})
Path(f"{folder}.dict").write_text("".join(f'"{word}"\n' for word in entries))
