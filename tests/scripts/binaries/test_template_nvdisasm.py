"""A bound cubin disassembles as ptxas's own did, with each relocation replaced by its value."""

import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

PTXAS = shutil.which(os.environ.get("PTXAS") or "ptxas")
ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_87", "sm_88", "sm_89", "sm_90", "sm_90a"]
ARCHITECTURES += ["sm_100", "sm_100a", "sm_100f", "sm_103", "sm_110", "sm_120", "sm_120a", "sm_121"]
# Both halves of the first have their top bit set, and adding 48 to it carries into the upper one.
ADDRESSES = {
    "table": 0x8765_4321_FFFF_FFF0,
    "other": 0x0000_7F12_3456_7800,
    "single": 0x0000_7FAB_9234_0001,
    "slots+8": 0x0000_7F01_0203_0405,
    "slots+24": 0x0000_7F0A_0B0C_0D0E,
}
# The file, its option, the late names, and the offsets into `table` that initializers hold.
FORMS = ("address/forms.ptx", "--address", ["table", "other"], [0, 40, 44, 48])
LOADS = ("pointer/loads.ptx", "--pointer", ["single", "slots+8", "slots+24"], [])
RELOCATED = re.compile(r"32@(lo|hi)\(\(?__ptxfix_late_(\d+)(?: \+ (0x[0-9a-f]+)\))?\)")
RELOCATED_DATA = re.compile(r"\.(dword|byte)\s.*__ptxfix_late")
# Keeps what ptxas wrote, with its relocations.
WRAPPER = """#!/bin/sh
"{ptxas}" "$@" || exit
while [ $# -gt 1 ]; do [ "$1" = -o ] && cp "$2" "{copy}"; shift; done
exit 0
"""


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def instructions(listing):
    found = re.findall(r"/\*[0-9a-f]{4}\*/ +([@A-Z].*?) *;", listing)
    return [re.sub(r"\s+", " ", line) for line in found]


def section_names(cubin):
    (table,), (count, names) = (
        struct.unpack_from("<Q", cubin, 40),
        struct.unpack_from("<2H", cubin, 60),
    )
    headers = [struct.unpack_from("<I20xQ", cubin, table + 64 * i) for i in range(count)]
    return [cubin[headers[names][1] + name :].partition(b"\0")[0] for name, _ in headers]


def symbols_of(template):
    """Reads the file by the manual alone."""
    magic, version, checksum, size, length = struct.unpack_from("<8s4I", template)
    assert (magic, version, size) == (b"\x89PTXFIX\x1a", 1, len(template))
    assert checksum == zlib.crc32(template[16:])
    at, names = 28 + length, []
    for _ in range(*struct.unpack_from("<I", template, at - 4)):
        (length,) = struct.unpack_from("<I", template, at)
        names.append(template[at + 4 : at + 4 + length].decode())
        at += length + 12
    return names


def compare(scratch, architecture, flags, case):
    path, option, names, initial_offsets = case
    ptxfix, template, bound = os.environ["PTXFIX"], scratch / "template", scratch / "bound"
    late = [word for name in names for word in (option, f"{name}=late")]
    given = [word for name in names for word in (option, f"{name}={ADDRESSES[name]:#x}")]
    tools = ["--arch", architecture, "--ptxas", scratch / "ptxas", *flags]
    output(ptxfix, "assemble", f"tests/cases/{path}", *tools, *late, "-o", template)
    output(ptxfix, "bind", template, *given, "-o", bound)
    symbols, seen = symbols_of(template.read_bytes()), set()

    def value(match):
        name = symbols[int(match[2])]
        seen.add((name, match[1]))
        address = ADDRESSES[name] + int(match[3] or "0", 16)
        return hex(address >> 32 if match[1] == "hi" else address & 0xFFFFFFFF)

    before, after = output("nvdisasm", scratch / "original"), output("nvdisasm", bound)
    expected = [RELOCATED.sub(value, line) for line in instructions(before)]
    for wanted, found in zip(expected, instructions(after), strict=True):
        assert wanted == found, f"{architecture} {flags} {path}: {found}, not {wanted}"
    assert len(seen) == 2 * len(names), f"{architecture} {flags} {path}: only {seen}"
    for offset in initial_offsets:
        assert struct.pack("<Q", ADDRESSES["table"] + offset) in bound.read_bytes(), offset
    assert bool(RELOCATED_DATA.search(before)) == bool(initial_offsets)
    assert not RELOCATED_DATA.search(after), "a relocation is left"
    sections = section_names((scratch / "original").read_bytes())
    kept = [name for name in sections if b"merc." not in name]
    assert section_names(bound.read_bytes()) == kept, "the second copy of the code is left"


def main():
    if not PTXAS or not shutil.which("nvdisasm"):
        print("it needs ptxas and nvdisasm")
        sys.exit(77)
    known = output(PTXAS, "--help")
    runs = [(name, [], FORMS) for name in ARCHITECTURES if f"'{name}'" in known]
    runs += [("sm_75", ["-Xptxas", "-g"], FORMS), ("sm_90", ["-Xptxas", "-lineinfo"], FORMS)]
    runs += [("sm_75", [], LOADS), ("sm_90", [], LOADS)]
    if "'sm_120'" in known:
        runs += [("sm_100", [], LOADS), ("sm_120", [], LOADS), ("sm_120", ["-Xptxas", "-g"], FORMS)]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "ptxas").write_text(WRAPPER.format(ptxas=PTXAS, copy=scratch / "original"))
        (scratch / "ptxas").chmod(0o755)
        for run in runs:
            compare(scratch, *run)
        print(f"{len(runs)} cubins agree")


main()
