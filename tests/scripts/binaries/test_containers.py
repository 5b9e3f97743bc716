#!/usr/bin/env python3
"""Each kind of container is patched, then linked, stripped and run, and shows its new fatbins."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from containers import (
    CC,
    PTX,
    compile_hosts,
    compile_object,
    entry,
    fatbin,
    module,
    read,
    rule,
    run,
)

PTXFIX = os.environ["PTXFIX"]
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
start, main = compile_hosts(folder)
changed = fatbin(entry(PTX, module(), codec="zstd"))
untouched = fatbin(entry(PTX, module("other", 99), codec="lz4"))
first = compile_object(folder / "a-name-longer-than-sixteen.o", "first", changed)
second = compile_object(folder / "second.o", "second", untouched)


def link(name, *words):
    run(*CC, *words, "-o", folder / name)
    return folder / name


def patch(path, text):
    output = path.with_name(f"patched-{path.name}")
    run(PTXFIX, "rewrite", path, "-o", output)
    assert output.read_bytes() == path.read_bytes(), path
    run(PTXFIX, "rewrite", "--replace", text, path, "-o", output)
    if shutil.which("readelf"):
        complaints = subprocess.run(["readelf", "-aW", output], capture_output=True, check=True)
        assert not complaints.stderr, (path, complaints.stderr)
    return output


def verify(program, noise):
    (ptx,), (other,) = read(run(program))
    assert ptx.codec == "zstd" and b"7654321" in ptx.data and b"1234567" not in ptx.data, program
    assert ptx.data.count(b"xor") == 2 * noise and other.stored == untouched[16:], program


def try_linked(path, *, is_library=False, again=True):
    noise = 200
    patched = patch(path, rule(noise))
    program = link("user", main, patched) if is_library else patched
    verify(program, noise)
    run("strip", patched)
    verify(program, noise)
    if again:  # now that it has been moved and stripped
        more = rule(noise).replace("1234567", "7654321")
        run(PTXFIX, "rewrite", "-i", "--replace", more, patched)
        verify(program, 2 * noise)
        run("strip", patched)
        verify(program, 2 * noise)


def can_link(*flags):
    command = [*CC, *flags, main, start, first, second, "-o", folder / "probe"]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode or done.stderr:
        print("skipped:", *flags)
    return not done.returncode and not done.stderr


# What fits stays where it is.
program = link("program", main, start, first, second)
small = patch(program, "mul => {}")
assert small.stat().st_size == program.stat().st_size and b"mul" not in read(run(small))[0][0].data

# Appended data stays at its offset, and at the end.
payload = b"an archive, and a cookie by which it is found"
with program.open("ab") as file:
    file.write(payload)
grown = patch(program, rule(200))
verify(grown, 200)
assert grown.read_bytes().endswith(payload)
assert grown.read_bytes()[: program.stat().st_size].endswith(payload)

for flags in (
    ["-pie"],
    ["-no-pie"],
    ["-static"],
    ["-pie", "-Wl,-z,pack-relative-relocs"],
    ["-pie", "-Wl,-z,noseparate-code,-z,max-page-size=0x200000"],
    ["-pie", "-fuse-ld=lld"],
    ["-no-pie", "-fuse-ld=lld"],
    ["-pie", "-fuse-ld=gold"],
):
    if can_link(*flags):
        try_linked(link("program", *flags, main, start, first, second), again=flags != ["-static"])
for flags in [], ["-Wl,--build-id=none"], ["-fuse-ld=lld"], ["-fuse-ld=gold"]:
    if can_link(*flags):
        try_linked(link("lib.so", "-shared", *flags, start, first, second), is_library=True)

# In the joined object, and in the archive, the second fatbin has to shift.
run("ar", "rcs", folder / "lib.a", first, second, start)
joined = link("joined.o", "-r", "-nostdlib", first, second)
for noise in 0, 200:
    verify(link("user", main, start, patch(first, rule(noise)), second), noise)
    verify(link("user", main, start, patch(joined, rule(noise))), noise)
    verify(link("user", main, patch(folder / "lib.a", rule(noise))), noise)

# Among other data, a fatbin moves alone.
among = compile_object(folder / "among.o", "first", changed, section=".rodata")
try_linked(link("program", main, start, among, second))

# One that has no wrapper stays where the code expects it, and cannot grow.
bare = compile_object(folder / "bare.o", "bare", untouched, version=None)
(folder / "peek.c").write_text("""#include <stdio.h>
extern unsigned long long bare_data[];
int main() { return !fwrite(bare_data, 16 + bare_data[1], 1, stdout); }""")
peek = patch(link("peek", folder / "peek.c", first, bare), rule(200))
run("strip", peek)
assert run(peek) == untouched
# Its copy in the moved section is the same fatbin: listed once, and patched in both places.
more = ["--replace", rule(200).replace("1234567", "7654321")]
for gone, growth in ("st", []), ("mov", more), ("ld", []):
    run(PTXFIX, "rewrite", "-i", peek, "--replace", f"{gone} => {{}}", *growth)
    assert run(PTXFIX, "info", peek).startswith(b"2 fatbins")
    assert f"\n{gone}.".encode() not in read(run(peek))[0][0].data
bare = compile_object(folder / "bare.o", "bare", changed, version=None)
command = [PTXFIX, "rewrite", "--replace", rule(200), "-i", link("peek", folder / "peek.c", bare)]
before = command[-1].read_bytes()
done = subprocess.run(command, capture_output=True, check=False)
assert done.returncode == 1 and b"no wrapper" in done.stderr and command[-1].read_bytes() == before
