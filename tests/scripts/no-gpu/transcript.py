"""Makes the CUDA calls of a .calls file, and compares their answers with those that it holds.

    transcript.py FILE [--update]

The answers are those of driver 580 on an sm_90 GPU: run it there with --update after adding lines.
A line is Python:

    cuMemAlloc_v2(out.p, 64)                                 must succeed
    cuMemFree_v2(p + 8)  => CUDA_ERROR_INVALID_VALUE         must give this
    let box = pack("QQ", p, 4)                               a statement

`out.p` is the address of 8 zero bytes, and `p` is then their value. Each `## section` runs in a
process of its own, after the lines that come before the first section.
"""

import ctypes
import os
import struct
import sys
import threading
from pathlib import Path

RUNTIME = os.environ.get("CUDART", "libcudart.so.13")
kept = []


class Status(str):
    """The name of a call's result."""


def address(value):
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        kept.append(ctypes.create_string_buffer(value))
        return ctypes.addressof(kept[-1])
    return value


def pack(layout, *values):
    """The address of a C structure, with zeros after it."""
    return address(struct.pack(layout, *map(address, values)) + bytes(256))


def read(layout, at):
    values = struct.unpack(layout, ctypes.string_at(at, struct.calcsize(layout)))
    return values if len(values) > 1 else values[0]


def callback(function):
    kept.append(ctypes.CFUNCTYPE(None, ctypes.c_uint64)(function))
    return ctypes.cast(kept[-1], ctypes.c_void_p).value


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def cuda_function(name):
    library = ctypes.CDLL(RUNTIME if name.startswith("cuda") else "libcuda.so.1")

    def call(*arguments):
        code = library[name](*(ctypes.c_uint64(address(value)) for value in arguments))
        text = ctypes.c_char_p()
        if name.startswith("cuda"):
            library.cudaGetErrorName.restype = ctypes.c_char_p
            return Status(library.cudaGetErrorName(code).decode())
        library.cuGetErrorName(code, ctypes.byref(text))
        return Status(text.value.decode())

    return call


class Names(dict):
    def __missing__(self, name):
        if name in out.cells:
            return out.cells[name].value
        if name.startswith("cu"):
            return cuda_function(name)
        raise KeyError(name)


class Outputs:
    def __init__(self):
        self.cells = {}

    def __getattr__(self, name):
        self.cells[name] = ctypes.c_uint64()
        return ctypes.addressof(self.cells[name])


out = Outputs()


def answer(code, names):
    if code.startswith("let "):
        exec(code[4:], names)
        return ""
    result = eval(code, names)
    return "" if result in ("CUDA_SUCCESS", "cudaSuccess") else str(result)


def answers_of(lines, folder):
    """Of the lines in a new process. Those after a crash are missing."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        names = Names(out=out, pack=pack, read=read, callback=callback, in_thread=in_thread)
        names.update(text=ctypes.string_at, ptx=(folder / "kernels.ptx").read_text())
        for line in lines:
            code = line.split("  => ")[0].strip()
            said = answer(code, names) if code and code[0] != "#" else ""
            os.write(writer, f"{said}\n".encode())
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        found = pipe.read().splitlines()
    os.wait()
    return found + ["(crashed)"] * (len(lines) - len(found))


def main():
    path = Path(sys.argv[1])
    prelude, *sections = (part.splitlines() for part in path.read_text().split("\n## "))
    updated, wrong = [], 0
    for title, *body in sections:
        lines = [*prelude, "", f"## {title}", *body]
        found = answers_of(lines, path.parent)
        new = [
            line.split("  => ")[0] + f"  => {said}" * bool(said) for line, said in zip(lines, found)
        ]
        for line, said, now in zip(lines, found, new):
            if line != now:
                wrong += 1
                print(f"{path.name}, {title}: {line}\n    but here: {said or 'success'}")
        updated += new[len(prelude) if updated else 0 :]
    if "--update" in sys.argv:
        path.write_text("\n".join(updated) + "\n")
    sys.exit(wrong > 0)


main()
