"""Python's values as a kernel's arguments. A buffer travels to the worker and back in a file."""

from __future__ import annotations

import ctypes
import numbers
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._report import refusal
from ._tensors import Tensor, copy_with_gpu, tensor_of

STRIDED = 0x18  # PyBUF_STRIDES
IN_ORDER = ctypes.c_char(b"C")
# The letters of the struct module.
KINDS = {"f": "efd", "s": "bhilqn", "u": "BHILQN?"}


@contextmanager
def described(view: memoryview) -> Iterator[ctypes.Array[ctypes.c_size_t]]:
    """A Py_buffer, which starts with the address. Python itself tells that only of memory that is
    writable and contiguous."""
    description = (ctypes.c_size_t * 16)()
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), description, STRIDED)
    try:
        yield description
    finally:
        ctypes.pythonapi.PyBuffer_Release(description)


def address_of(buffer: memoryview | bytearray) -> int:
    with described(memoryview(buffer)) as description:
        return int(description[0])


def memory(start: int, end: int) -> memoryview:
    return memoryview((ctypes.c_char * (end - start)).from_address(start)).cast("B")


def npy_header(element: str, width: int, count: int) -> bytes:
    """A buffer travels as .npy, since raw bytes that happen to spell numbers count as text."""
    kind = {"f": "f", "s": "i"}.get(element[0], "u")
    fields = f"{{'descr': '<{kind}{width}', 'fortran_order': False, 'shape': ({count},), }}"
    return b"\x93NUMPY\1\0\x76\0" + fields.ljust(117).encode() + b"\n"


def goes_by_value(value: Any, tensor: Tensor) -> bool:
    """A scalar or a structure, of ctypes or NumPy, does. An array of no axes does not."""
    return tensor.view.ndim == 0 and not isinstance(value, Iterable)


@dataclass
class Loan:
    """The memory from a buffer's first element to its last, which `tensor` keeps in place."""

    name: str
    tensor: Tensor
    view: memoryview
    start: int
    end: int

    @classmethod
    def of(cls, name: str, tensor: Tensor) -> Loan:
        view = tensor.view
        steps = [(count - 1) * step for count, step in zip(view.shape or (), view.strides or ())]
        if any(step < 0 for step in steps):
            raise refusal(f"argument {name} runs backwards in memory; pass a copy")
        if "O" in re.sub(":.*?:", "", view.format):  # a field's name stands between colons
            raise refusal(f"argument {name} holds Python objects, not numbers")
        start = address_of(view)
        return cls(name, tensor, view, start, start + sum(steps) + view.itemsize)

    def copy(self, source: int, target: int) -> None:
        """Copies the elements of this layout from one address to another, and nothing between."""
        if self.view.contiguous:
            ctypes.memmove(target, source, self.view.nbytes)
            return
        size = ctypes.c_ssize_t(self.view.nbytes)
        packed = ctypes.create_string_buffer(size.value)
        with described(self.view) as layout:
            layout[0] = source
            ctypes.pythonapi.PyBuffer_ToContiguous(packed, layout, size, IN_ORDER)
            layout[0] = target
            ctypes.pythonapi.PyBuffer_FromContiguous(layout, packed, size, IN_ORDER)

    def element(self, size: int) -> tuple[str, int]:
        """The name and the width of the type for a buffer of that many bytes."""
        letter, width = self.view.format.lstrip("@=<"), self.view.itemsize
        kinds = [kind for kind, letters in KINDS.items() if len(letter) == 1 and letter in letters]
        name = self.tensor.element or (f"{kinds[0]}{8 * width}" if kinds else "b8")
        return ("b8", 1) if name == "b8" or size % width else (name, width)

    def read(self, end: int) -> bytes | memoryview:
        if self.tensor.gpu is None:
            return memory(self.start, end)
        staged = bytearray(end - self.start)
        copy_with_gpu(self.tensor.gpu, address_of(staged), self.start, len(staged))
        return memoryview(staged)

    def write(self, source: int) -> None:
        if self.tensor.gpu is None:
            self.copy(source, self.start)
        else:
            copy_with_gpu(self.tensor.gpu, self.start, source, self.end - self.start)


class Arguments:
    """`texts` has the command's spelling of each value, and `saves` the file of each buffer."""

    def __init__(self, values: dict[str, Any], folder: Path) -> None:
        self.folder = folder
        self.texts: dict[str, str] = {}
        self.saves: dict[str, Path] = {}
        self.originals: dict[str, Path] = {}
        self.loans: list[Loan] = []
        self.lists: dict[str, list[str]] = {}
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
        for name, members in self.lists.items():
            pointers = [self.texts.pop(member) for member in members]
            if any(pointer.startswith("&") for pointer in pointers):
                raise refusal(f"a buffer in argument {name} overlaps another; pass a copy")
            self.texts[name] = "&{" + ",".join("u64=0" if p == "0" else p for p in pointers) + "}"

    def write(self, *pieces: bytes | memoryview) -> Path:
        path = self.folder / f"{len(self.texts)}-{len(self.saves)}.bin"
        with path.open("wb") as file:
            file.writelines(pieces)
        return path

    def spell_list(self, name: str, buffers: list[Any]) -> str:
        """A list becomes a pointer to an array of pointers, such as `float **`."""
        members = [f"{name}.{index}" for index in range(len(buffers))]
        for member, buffer in zip(members, buffers):
            self.texts[member] = "0"
            if buffer is not None:
                tensor = tensor_of(member, buffer)
                if goes_by_value(buffer, tensor):
                    raise TypeError(f"argument {member} is a scalar; pass numbers as one array")
                self.borrow(member, tensor)
        if members:
            self.lists[name] = members
        return "0"

    def borrow(self, name: str, tensor: Tensor) -> None:
        if tensor.view.nbytes:
            self.loans.append(Loan.of(name, tensor))

    def spell(self, name: str, value: Any) -> str:
        if value is None or isinstance(value, str):
            return "0" if value is None else value
        if isinstance(value, numbers.Real):
            return repr(int(value) if isinstance(value, numbers.Integral) else float(value))
        if isinstance(value, (list, tuple)):
            return self.spell_list(name, list(value))
        tensor = tensor_of(name, value)
        if goes_by_value(value, tensor):
            return f"bytes=@{self.write(tensor.view.tobytes())}"
        self.borrow(name, tensor)
        return "0"

    def lend(self, group: list[Loan]) -> None:
        first, end = group[0], max(loan.end for loan in group)
        element, width = first.element(end - first.start)
        count = (end - first.start) // width
        path = self.write(npy_header(element, width, count), first.read(end))
        self.texts[first.name] = f"{element}:{count}=@{path}"
        self.originals[first.name], self.saves[first.name] = path, path.with_suffix(".out")
        for loan in group[1:]:
            self.texts[loan.name] = f"&{first.name}+{loan.start - first.start}"

    def results_of(self, group: list[Loan]) -> bytearray:
        """Refuses a change to any byte but those of a writable element."""
        first = group[0]
        results = bytearray(self.saves[first.name].read_bytes())
        if any(loan.view.readonly or not loan.view.contiguous for loan in group):
            allowed = bytearray(self.originals[first.name].read_bytes()[-len(results) :])
            for loan in group:
                offset = loan.start - first.start
                if not loan.view.readonly:
                    loan.copy(address_of(results) + offset, address_of(allowed) + offset)
            for loan in sorted(group, key=lambda loan: not loan.view.readonly):
                span = slice(loan.start - first.start, loan.end - first.start)
                if results[span] != allowed[span]:
                    why = "which is read-only" if loan.view.readonly else "between its elements"
                    raise refusal(f"the kernel wrote to argument {loan.name}, {why}")
        return results

    def take_results(self) -> None:
        """All of them, or none."""
        for group, results in [(group, self.results_of(group)) for group in self.groups]:
            for loan in group:
                if not loan.view.readonly:
                    loan.write(address_of(results) + loan.start - group[0].start)
