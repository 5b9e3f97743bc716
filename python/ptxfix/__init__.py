"""Repair, patch, assemble and verify PTX.

A source is PTX in a `str` or `bytes`, or a `Path` to text or to a binary. Keywords are the options
of the `ptxfix` command: `prune=True` is a flag, a list repeats an option, and a dict gives its
NAME=VALUE pairs. A refusal raises `Error`.

    text = ptxfix.rewrite(source, shared="tile", replace=["div.rn => div.approx"])
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union, overload

from ._arguments import Arguments
from ._keywords import documented, settings_of
from ._library import Input, call, library
from ._report import Diagnostic, Error, PtxWarning
from ._worker import run_apart

__all__ = [
    "Diagnostic",
    "Error",
    "Match",
    "PtxWarning",
    "Source",
    "assemble",
    "bind",
    "check",
    "diff",
    "extract",
    "grep",
    "info",
    "replay",
    "rewrite",
    "run",
]
__version__: str = library.ptxfix_version().decode()

Source = Union[str, bytes, bytearray, memoryview, "os.PathLike[str]"]


@dataclass(frozen=True)
class Match:
    """An instruction that `grep` found; with `totals=True`, how many a function has."""

    file: str
    function: str
    line: int | None = None
    text: str | None = None
    count: int = 1


def _input(source: Source) -> Input:
    if isinstance(source, os.PathLike):
        path = os.fsdecode(source)
        return "./-" if path == "-" else path  # which the library takes for standard input
    if isinstance(source, str):
        if "\n" not in source and os.path.isfile(source):
            raise TypeError(f"a str is PTX itself; for the file, pass Path({source!r})")
        return source.encode(errors="surrogateescape")
    if isinstance(source, (bytes, bytearray, memoryview)):
        return bytes(source)
    raise TypeError(f"a source is a str, bytes or a Path, not {type(source).__name__}")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


@overload
def rewrite(source: str, **options: Any) -> str: ...
@overload
def rewrite(source: Source, **options: Any) -> Any: ...
@documented
def rewrite(source: Source, **options: Any) -> str | bytes:
    """Gives the PTX with the chosen changes, as a `str`. A binary comes back as `bytes`."""
    output = call("rewrite", [_input(source)], settings_of("rewrite", options)).result()
    return output if b"\0" in output.rstrip(b"\0") else _text(output)


@documented
def assemble(source: Source, **options: Any) -> bytes:
    """Rewrites and runs ptxas. Gives a cubin, or a template for `bind` if an address is "late"."""
    return call("assemble", [_input(source)], settings_of("assemble", options)).result()


@documented
def bind(template: Source, **options: Any) -> bytes:
    """Makes a cubin from a template without ptxas: `bind(template, address={"table": pointer})`."""
    return call("bind", [_input(template)], settings_of("bind", options)).result()


@documented
def check(source: Source, **options: Any) -> list[Diagnostic]:
    """Gives the faults that it finds, a syntax error included, rather than raising them."""
    outcome = call("check", [_input(source)], settings_of("check", options))
    if outcome.status > 1:
        outcome.result()
    return outcome.diagnostics()


@documented
def info(source: Source, **options: Any) -> dict[str, Any]:
    """Gives the header, kernels, variables and externs, with the keys of `ptxfix info --json`."""
    settings = [*settings_of("info", options), ("json", None)]
    found: dict[str, Any] = json.loads(call("describe", [_input(source)], settings).result())
    return found


@documented
def grep(pattern: str | Iterable[str], source: Source, **options: Any) -> list[Match]:
    """Gives the instructions that match the pattern, or any of several."""
    settings = [*settings_of("grep", {"pattern": pattern, **options}), ("json", None)]
    found = json.loads(call("grep", [_input(source)], settings).result())
    return [Match(**item) for item in found]


@documented
def diff(old: Source, new: Source, **options: Any) -> str:
    """Gives the changes, function by function, or "" if the code is the same."""
    return _text(call("diff", [_input(old), _input(new)], settings_of("diff", options)).result())


@documented
def extract(binary: Source, folder: str | os.PathLike[str], **options: Any) -> None:
    """Writes each PTX module of a binary to a file in the folder."""
    call("extract", [_input(binary)], settings_of("extract", options), os.fspath(folder)).result()


@documented
def run(
    source: Source,
    *,
    args: Iterable[Any] = (),
    bind: Mapping[str, Any] | None = None,
    **options: Any,
) -> str:
    """Rewrites, launches a kernel, and gives what it and `ptxfix run` print.

    `args` has one value for each parameter: a number, None for a null pointer, a ctypes structure,
    a `str` as for --arg, or any buffer, such as a NumPy array. `bind` maps symbols to buffers.
    Results land in the buffers, which stay as they were after a fault or Ctrl-C.
    """
    given, settings = _input(source), settings_of("run", options)
    values = {str(index): value for index, value in enumerate(args)}
    with tempfile.TemporaryDirectory(prefix="ptxfix-") as folder:
        arguments = Arguments({**values, **(bind or {})}, Path(folder))
        for name, text in arguments.texts.items():
            settings.append(("arg", text) if name in values else ("bind", f"{name}={text}"))
        settings += [("save", f"{name}={path}") for name, path in arguments.saves.items()]
        output = run_apart("run", given, settings, Path(folder)).result()
        arguments.take_results()
    return _text(output)


@documented
def replay(record: str | os.PathLike[str], **options: Any) -> list[dict[str, Any]]:
    """Launches a record's kernels again, after the passes, and raises `Error` on a mismatch.

    Gives a dict for each kernel, with the keys of `ptxfix replay --json`.
    """
    settings = settings_of("replay", options)
    with tempfile.TemporaryDirectory(prefix="ptxfix-") as folder:
        outcome = run_apart(
            "replay", _input(Path(record)), [*settings, ("json", None)], Path(folder)
        )
    output = outcome.result()
    return [] if options.get("export") else list(json.loads(output)["kernels"])
