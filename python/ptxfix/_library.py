"""include/ptxfix.h through ctypes, which releases the GIL for each call."""

from __future__ import annotations

import ctypes
import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p
from typing import Any, NamedTuple, Optional, Union

from ._report import Outcome

PLAIN, JSON = 0, 2

Setting = tuple[str, Optional[str]]  # an option's name, and its value unless it is a flag
Input = Union[bytes, str]  # contents, or a path


class Option(NamedTuple):
    name: str
    value: str | None
    help: str


class Buffer(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t)]

    def take(self) -> bytes:
        try:
            return (ctypes.c_char * self.size).from_address(self.data).raw if self.size else b""
        finally:
            library.ptxfix_buffer_free(byref(self))


library = ctypes.CDLL(os.path.join(os.path.dirname(os.path.abspath(__file__)), "libptxfix.so"))
library.ptxfix_version.restype = c_char_p
library.ptxfix_report_new.restype = library.ptxfix_options_new.restype = c_void_p
library.ptxfix_option_get.restype = POINTER(c_char_p * 3)


def options_of(command: str) -> Iterator[Option]:
    for index in itertools.count():
        row = library.ptxfix_option_get(command.encode(), c_size_t(index))
        if not row:
            return
        spelling, value, text = row.contents
        yield Option(spelling.decode().lstrip("-"), value and value.decode(), text.decode())


def string(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"embedded null character in {text!r}")
    return os.fsencode(text)


class Call:
    """The objects of one call. Its first failure stands, and later steps do nothing."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.status = 0
        self.report = c_void_p(library.ptxfix_report_new())
        self.options = c_void_p(library.ptxfix_options_new())
        cleanup.callback(library.ptxfix_report_free, self.report)
        cleanup.callback(library.ptxfix_options_free, self.options)
        if not self.report or not self.options:
            raise MemoryError

    def step(self, function: str, *arguments: Any) -> None:
        self.status = self.status or library[f"ptxfix_{function}"](*arguments, self.report)

    def open(self, source: Input) -> c_void_p:
        module = c_void_p()
        self.cleanup.callback(library.ptxfix_close, module)
        if isinstance(source, bytes):
            size = c_size_t(len(source))
            self.step("open", source, size, b"<string>", self.options, byref(module))
        else:
            self.step("open_file", string(source), self.options, byref(module))
        return module

    def said(self, style: int) -> str:
        text = Buffer()
        if library.ptxfix_report_format(self.report, style, byref(text)):
            raise MemoryError
        return text.take().decode(errors="replace")


def call(
    function: str, sources: Sequence[Input], settings: Sequence[Setting], folder: str = ""
) -> Outcome:
    """Opens the sources, and gives them to ptxfix_FUNCTION."""
    with ExitStack() as cleanup:
        work, output = Call(cleanup), Buffer()
        cleanup.callback(library.ptxfix_buffer_free, byref(output))
        for name, value in settings:
            work.step(
                "options_set", work.options, string(name), None if value is None else string(value)
            )
        counted = [byref(output), byref(c_size_t())]
        rest: dict[str, Sequence[Any]] = {
            "check": [],
            "extract": [string(folder)],
            "grep": counted,
            "diff": counted,
        }
        modules = [work.open(source) for source in sources]
        work.step(function, *modules, work.options, *rest.get(function, [byref(output)]))
        return Outcome(work.status, output.take(), work.said(PLAIN), work.said(JSON))
