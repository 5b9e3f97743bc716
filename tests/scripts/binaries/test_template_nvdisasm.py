"""A bound cubin disassembles as ptxas's own did, with each relocation replaced by its value.

From sm_100 on it also equals ptxas's own, section for section, with both copies of the code.
"""

import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from collections import defaultdict, namedtuple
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
Header = namedtuple("Header", "name type flags address offset size link info")
SECTION, NOBITS = "<IIQQQQII", 8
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


def sections_of(cubin):
    """The name, header and contents of each."""
    (table,) = struct.unpack_from("<Q", cubin, 40)
    count, names = struct.unpack_from("<2H", cubin, 60)
    headers = [Header(*struct.unpack_from(SECTION, cubin, table + 64 * i)) for i in range(count)]
    return [
        (
            cubin[headers[names].offset + header.name :].partition(b"\0")[0].decode(),
            header,
            b"" if header.type == NOBITS else cubin[header.offset :][: header.size],
        )
        for header in headers
    ]


def relocated(cubin, addresses):
    """What a loader would make of ptxas's cubin if the placeholders were at these addresses, and
    the places in it that each copy of the code has them in."""
    sections, image, places = sections_of(cubin), bytearray(cubin), defaultdict(set)
    kept = {}
    for name, header, contents in sections:
        if ".rela." not in name:
            continue
        _, table, symbols = sections[header.link]
        kept[name] = b""
        for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", contents):
            (start,) = struct.unpack_from("<I", symbols, 24 * symbol)
            late = re.match(rb"__ptxfix_late_(\d+)\0", sections[table.link][2][start:])
            if not late:
                kept[name] += struct.pack("<QIIq", offset, kind, symbol, addend)
                continue
            at, address = sections[header.info][1].offset + offset, addresses[int(late[1])] + addend
            places["merc" in name].add((at, address))
            if "merc" not in name:
                stored = struct.pack("<Q", address)
                stored = stored if kind in (2, 4) else stored[kind - 0x54 :][:1]
                image[at : at + len(stored)] = stored
    assert places[True] == places[False], "the copies of the code use other places"
    found = {at for _, at in places[False]}
    return [(name, kept.get(name, data)) for name, _, data in sections_of(bytes(image))], found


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
    if int(re.search(r"\d+", architecture)[0]) >= 100:
        addresses = [ADDRESSES[name] for name in symbols]
        wanted, found = relocated((scratch / "original").read_bytes(), addresses)
        assert wanted == [(name, data) for name, _, data in sections_of(bound.read_bytes())]
        assert found >= set(addresses) and any("capmerc" in name for name, _ in wanted)
    else:
        assert len(seen) == 2 * len(names), f"{architecture} {flags} {path}: only {seen}"
    for offset in initial_offsets:
        assert struct.pack("<Q", ADDRESSES["table"] + offset) in bound.read_bytes(), offset
    assert bool(RELOCATED_DATA.search(before)) == bool(initial_offsets or not seen)
    assert not RELOCATED_DATA.search(after), "a relocation is left"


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
        if "'sm_120'" in known and "release 13.0" in output(PTXAS, "--version"):
            # Addresses in the instructions are refused, as the second copy would lack them.
            absolute = WRAPPER.replace('"$@"', '"$@" -pic=false')
            (scratch / "ptxas").write_text(absolute.format(ptxas=PTXAS, copy=scratch / "original"))
            words = f"--arch sm_120 --ptxas {scratch}/ptxas -o {scratch}/no"
            words += " --address table=late --address other=late"
            command = [os.environ["PTXFIX"], "assemble", f"tests/cases/{FORMS[0]}", *words.split()]
            done = subprocess.run(command, capture_output=True, check=False)
            assert done.returncode == 1 and b"second copy" in done.stderr, done.stderr
        print(f"{len(runs)} cubins agree")


main()
