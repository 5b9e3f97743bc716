"""Builds and reads fatbins, and the files that hold them, without nvcc and without ptxfix."""

import ctypes
import os
import random
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

PTX, CUBIN, LTO = 1, 2, 8
CODECS = {"none": 0, "lz4": 0x2000, "zstd": 0x8000}
SUFFIX_A = 0x100000
MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
HEADER = struct.Struct("<HHIQIIHHIIIQQQ")
CC = os.environ.get("CC", "cc").split()

# Prints the fatbin that each wrapper points to, as the CUDA runtime would find it.
MAIN = """
#include <stdio.h>
struct wrapper { int magic, version; const unsigned long long *fatbin; void *unused; };
int show(const struct wrapper *w) { return !fwrite(w->fatbin, 16 + w->fatbin[1], 1, stdout); }
extern const struct wrapper first, second;
int start(void) { return show(&first) || show(&second); }
"""


def module(kernel="k", factor=1234567, sm=80, version="7.8"):
    return f"""
.version {version}
.target sm_{sm}
.address_size 64
.global .u32 {kernel}_registered;
.global .u32 {kernel}_private;
.visible .entry {kernel}(.param .u64 out)
{{
.reg .b32 %r<2>;
.reg .b64 %rd<2>;
ld.param.u64 %rd1, [out];
mov.u32 %r1, %tid.x;
mul.lo.s32 %r1, %r1, {factor};
st.global.u32 [%rd1], %r1;
ret;
}}
""".encode()


def rule(noise=0):
    """Noise changes no result, and no codec can shrink it."""
    numbers = random.Random(1).sample(range(1 << 31), noise)
    padding = "".join(f"xor.b32 ?d, ?d, {n}; xor.b32 ?d, ?d, {n}; " for n in numbers)
    return f"mul.lo.s32 ?d, ?a, 1234567 => {{ mul.lo.s32 ?d, ?a, 7654321; {padding}}}"


def convert(codec, data, size=None):
    """Compresses, or expands to `size` bytes."""
    out = ctypes.create_string_buffer(size or 2 * len(data) + 64)
    if codec == "lz4":
        lz4 = ctypes.CDLL("liblz4.so.1")
        call = lz4.LZ4_decompress_safe if size else lz4.LZ4_compress_default
        length = call(data, out, len(data), len(out))
    else:
        zstd, sizes = ctypes.CDLL("libzstd.so.1"), map(ctypes.c_size_t, (len(out), len(data)))
        call = zstd.ZSTD_decompress if size else zstd.ZSTD_compress
        length = call(out, next(sizes), data, next(sizes), 3)
    assert length > 0 and size in (None, length)
    return out.raw[:length]


def padded(data):
    return data + bytes(-len(data) % 8)


def entry(kind, data, sm=80, codec="none", version=None, options=b"", flags=0):
    version = version or ((7, 8) if kind == PTX else (1, data[8] if data[:4] == b"\x7fELF" else 7))
    data += b"\0" * (kind == PTX)
    payload = data if codec == "none" else convert(codec, data)
    extra = padded(struct.pack("<II", 72, len(options)) + options + b"\0") if kind == PTX else b""
    sizes = (0, 0) if codec == "none" else (len(payload), len(data))
    start = kind, 0x101, 64 + len(extra), len(padded(payload)), sizes[0], 64 * bool(extra)
    rest = version[1], version[0], sm, 0, 0, 0x11 | flags | CODECS[codec], 0, sizes[1]
    return HEADER.pack(*start, *rest) + extra + padded(payload)


def fatbin(*entries):
    return MAGIC + struct.pack("<Q", sum(map(len, entries))) + b"".join(entries)


@dataclass
class Entry:
    kind: int
    sm: int
    version: tuple
    codec: str
    data: bytes
    stored: bytes


def read(data):
    """The entries of each of the fatbins that `data` consists of."""
    fatbins = []
    while data:
        assert data.startswith(MAGIC)
        end = 16 + struct.unpack_from("<Q", data, 8)[0]
        rest, data = data[16:end], data[end:]
        fatbins.append([])
        while rest:
            kind, _, head, size, packed, _, minor, major, sm, _, _, flags, _, full = (
                HEADER.unpack_from(rest)
            )
            codec = next(name for name, flag in CODECS.items() if flags & 0xA000 == flag)
            payload = rest[head : head + size]
            payload = payload if codec == "none" else convert(codec, payload[:packed], full)
            fatbins[-1].append(Entry(kind, sm, (major, minor), codec, payload, rest[: head + size]))
            rest = rest[head + size :]
    return fatbins


def run(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    assert done.returncode == 0, (done.stderr.decode(), command)
    return done.stdout


def compile_object(path: Path, name, data, section=".nv_fatbin", version=1):
    """An object with the fatbin `data`, and a wrapper called `name` unless `version` is None."""
    words = ",".join(f"{word}ULL" for (word,) in struct.iter_unpack("<Q", data))
    source = f'const char {name}_name[] = "k_registered";\n'
    source += f'__attribute__((section("{section}"), used)) {"static" if version else ""}\n'
    source += f"const unsigned long long {name}_data[] = {{{words}}};\n"
    if version:
        source += '__attribute__((section(".nvFatBinSegment")))\n'
        source += "struct { int magic, version; const void *fatbin, *unused; }\n"
        source += f"{name} = {{0x466243b1, {version}, {name}_data, 0}};\n"
    path.with_suffix(".c").write_text(source)
    run(*CC, "-fPIC", "-c", path.with_suffix(".c"), "-o", path)
    return path


def compile_hosts(folder: Path):
    """The objects that define start() and main()."""
    for name, text in ("start", MAIN), ("main", "int start(void); int main() { return start(); }"):
        (folder / f"{name}.c").write_text(text)
        run(*CC, "-fPIC", "-c", folder / f"{name}.c", "-o", folder / f"{name}.o")
    return folder / "start.o", folder / "main.o"
