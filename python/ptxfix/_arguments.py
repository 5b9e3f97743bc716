"""Python's values as a kernel's arguments. A buffer travels to the worker and back in a file."""

from __future__ import annotations

import ctypes
import numbers
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._report import refusal

STRIDED = 0x18  # PyBUF_STRIDES
# The letters of the struct module.
KINDS = {"f": "efd", "s": "bhilqn", "u": "BHILQN?"}


def address_of(view: memoryview) -> int:
    """Python itself tells this only of memory that is writable and contiguous."""
    description = (ctypes.c_size_t * 16)()  # room for a Py_buffer, which starts with the address
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), description, STRIDED)
    address: int = description[0]
    ctypes.pythonapi.PyBuffer_Release(description)
    return address


def memory(start: int, end: int) -> memoryview:
    return memoryview((ctypes.c_char * (end - start)).from_address(start)).cast("B")


@dataclass
class Loan:
    """The memory from a buffer's first element to its last, which `view` keeps in place."""

    name: str
    view: memoryview
    start: int
    end: int

    @classmethod
    def of(cls, name: str, view: memoryview) -> Loan:
        steps = [(count - 1) * step for count, step in zip(view.shape or (), view.strides or ())]
        if any(step < 0 for step in steps):
            raise refusal(f"argument {name} runs backwards in memory; pass a copy")
        if view.format == "O":
            raise refusal(f"argument {name} holds Python objects, not numbers")
        start = address_of(view)
        return cls(name, view, start, start + sum(steps) + view.itemsize)

    def typed(self, size: int) -> str:
        """TYPE:COUNT for that many bytes."""
        letter, width = self.view.format.lstrip("@=<"), self.view.itemsize
        for kind, letters in KINDS.items():
            if len(letter) == 1 and letter in letters and size % width == 0:
                return f"{kind}{8 * width}:{size // width}"
        return f"b8:{size}"


class Arguments:
    """`texts` has the command's spelling of each value, and `saves` the file of each buffer."""

    def __init__(self, values: dict[str, Any], folder: Path) -> None:
        self.folder = folder
        self.texts: dict[str, str] = {}
        self.saves: dict[str, Path] = {}
        self.loans: list[Loan] = []
        for name, value in values.items():
            self.texts[name] = self.spell(name, value)
        # Buffers that overlap must do so on the device too: the first holds them all.
        self.groups: list[list[Loan]] = []
        for loan in sorted(self.loans, key=lambda loan: (loan.start, loan.name.isdigit())):
            if self.groups and any(loan.start < other.end for other in self.groups[-1]):
                self.groups[-1].append(loan)
            else:
                self.groups.append([loan])
        for group in self.groups:
            self.lend(group)

    def write(self, contents: bytes | memoryview) -> Path:
        path = self.folder / f"{len(self.texts)}-{len(self.saves)}.bin"
        path.write_bytes(contents)
        return path

    def spell(self, name: str, value: Any) -> str:
        if value is None or isinstance(value, str):
            return "0" if value is None else value
        if isinstance(value, numbers.Real):
            return repr(int(value) if isinstance(value, numbers.Integral) else float(value))
        try:
            view = memoryview(value)
        except TypeError:
            raise TypeError(
                f"argument {name} is a {type(value).__name__}, not a number or a buffer"
            ) from None
        # A scalar or a structure, of ctypes or NumPy, goes by value. An array of no axes does not.
        if view.ndim == 0 and (view.readonly or not hasattr(value, "__len__")):
            return f"bytes=@{self.write(view.tobytes())}"
        if view.nbytes:
            self.loans.append(Loan.of(name, view))
        return "0"

    def lend(self, group: list[Loan]) -> None:
        first, end = group[0], max(loan.end for loan in group)
        path = self.write(memory(first.start, end))
        self.texts[first.name] = f"{first.typed(end - first.start)}=@{path}"
        self.saves[first.name] = path
        for loan in group[1:]:
            self.texts[loan.name] = f"&{first.name}+{loan.start - first.start}"

    def take_results(self) -> None:
        for group in self.groups:
            results = memoryview(self.saves[group[0].name].read_bytes())
            for loan in sorted(group, key=lambda loan: loan.view.readonly):
                result = results[loan.start - group[0].start : loan.end - group[0].start]
                if not loan.view.readonly:
                    memory(loan.start, loan.end)[:] = result
                elif memory(loan.start, loan.end).tobytes() != result.tobytes():
                    raise refusal(f"the kernel wrote to argument {loan.name}, which is read-only")
