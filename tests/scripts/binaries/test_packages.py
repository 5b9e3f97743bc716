#!/usr/bin/env python3
"""`check`, `info` and `grep` on a folder and on a wheel."""

import json
import os
import struct
import subprocess
import tempfile
import zipfile
from pathlib import Path

from containers import CUBIN, PTX, entry, fatbin, module

PTXFIX = os.path.abspath(os.environ["PTXFIX"])
scratch = tempfile.TemporaryDirectory()
os.chdir(scratch.name)
FILES = {
    "lib/new.fatbin": fatbin(entry(PTX, module(sm=89), sm=89)) * 3,
    "lib/old.fatbin": fatbin(entry(PTX, module(), codec="zstd")),
    "lib/sass.fatbin": fatbin(entry(CUBIN, b"code", sm=90)),
    "loose.ptx": module(),
    "notes.txt": b"no code",
}


def ptxfix(status, *words, says=""):
    done = subprocess.run([PTXFIX, *words], capture_output=True, text=True, check=False)
    assert done.returncode == status and says in done.stderr, (words, done.returncode, done.stderr)
    return done


Path("folder/lib").mkdir(parents=True)
with zipfile.ZipFile("a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
    for name, data in FILES.items():
        wheel.writestr(name, data)
        Path("folder", name).write_bytes(data)
Path("folder/lib/same.fatbin").symlink_to("old.fatbin")
Path("folder/lib/loop").symlink_to("..")

for package in "folder", "folder/", "a.whl":
    said = ptxfix(1, "check", "--target", "sm_86", package).stderr
    assert said.count("error:") == 2 and said.endswith(
        "lib/new.fatbin   does not load: ptxfix rewrite --target sm_86 -i FILE\n"
        "lib/old.fatbin   loads\n"
        "lib/sass.fatbin  does not load: no safe rewrite cures it\n"
        "loose.ptx        loads\n"
    ), said
    ptxfix(0, "check", "--target", "sm_90", package)
    ptxfix(0, "check", package, says="lib/sass.fatbin  has no PTX")
    found = ptxfix(0, "grep", "--json", "mul.lo", package, says="lib/new.fatbin   3 matches")
    assert len(json.loads(found.stdout)) == 5
    assert "1 fatbin with 1 cubin: sm_90\n" in ptxfix(0, "info", package).stdout
    listing = json.loads(ptxfix(0, "info", "--json", package).stdout)
    assert [file["name"] for file in listing["files"]] == list(FILES)[:4]
    ptxfix(1, "rewrite", package, "-o", "out", says="only 'check', 'info' and 'grep'")

Path("lone").mkdir()
Path("k.ptx").write_bytes(module(version="8.0"))
with zipfile.ZipFile("lone.whl", "w") as wheel:
    for sm in "80", "90a":
        ptxfix(0, "assemble", "--arch", f"sm_{sm}", "k.ptx", "-o", f"lone/{sm}.cubin")
        wheel.write(f"lone/{sm}.cubin", f"{sm}.cubin")
for package in "lone", "lone.whl":
    rows = "80.cubin   loads\n90a.cubin  does not load"
    ptxfix(1, "check", "--target", "sm_86", package, says=rows)
    ptxfix(1, "check", "--target", "sm_90", package, says="90a.cubin  loads")
    listing = ptxfix(0, "info", package).stdout
    assert "90a.cubin  1 cubin: sm_90a\n" in listing and listing.count("kernel k") == 2
    is_new = Path("lone/80.cubin").read_bytes()[8] >= 8
    ptxfix(is_new, "check", "--for-cuda", "12.4", package, says="ELF ABI" * is_new)
ptxfix(0, "check", "--target", "sm_86", "lone/80.cubin")
ptxfix(0, "assemble", "--arch", "sm_120", "k.ptx", "-o", "120.cubin")
ptxfix(1, "check", "--for-cuda", "12.4", "120.cubin", says="needs the driver of CUDA")
Path("lone/lfs.cubin").write_text("version 1 of a pointer to a large file\n")
ptxfix(1, "check", "--target", "sm_90", "lone", says="lfs.cubin  unreadable")
ptxfix(1, "rewrite", "lone/80.cubin", "-o", "out", says="nvcc -ptx")
Path("lone/80.cubin").write_bytes(Path("lone/80.cubin").read_bytes()[:-900])
ptxfix(1, "check", "lone", says="80.cubin   unreadable")

Path("empty").mkdir()
ptxfix(1, "check", "empty", says="has GPU code")
whole = Path("a.whl").read_bytes()
Path("empty/b.whl").write_bytes(whole)
ptxfix(0, "check", "empty", says="b.whl/loose.ptx")

Path("bad.whl").write_bytes(whole[:-40])
ptxfix(1, "check", "bad.whl", says="truncated or damaged")
# The first member's checksum and size, in its own header and in the directory.
for offset, value, message in (14, 1, "damaged"), (22, 100, "damaged"), (22, 2 << 30, "the limit"):
    bad = bytearray(whole)
    for at in offset, whole.index(b"PK\1\2") + offset + 2:
        struct.pack_into("<I", bad, at, value)
    Path("bad.whl").write_bytes(bad)
    assert "lib/new.fatbin   unreadable" in ptxfix(1, "check", "bad.whl", says=message).stderr
