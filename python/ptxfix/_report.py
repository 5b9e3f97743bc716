"""What a call has to say: diagnostics, and the exception and warning that carry them."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Sequence
from typing import NamedTuple

USAGE, UNAVAILABLE, NO_MEMORY = 2, 3, 4


class Diagnostic(NamedTuple):
    """One object of `ptxfix check --json`. A note on another has no code, repair or notes."""

    severity: str
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    code: str | None = None
    repair: str | None = None
    notes: Sequence[Diagnostic] = ()


class Error(Exception):
    """A refusal. Its text is the command's message, and `status` the command's exit status."""

    __module__ = "ptxfix"  # for tracebacks

    def __init__(self, text: str, diagnostics: Sequence[Diagnostic] = (), status: int = 1) -> None:
        super().__init__(text)
        self.diagnostics = list(diagnostics)
        self.status = status


class PtxWarning(UserWarning):
    """What the command would have warned of, in a call that succeeded."""


def refusal(message: str, code: str = "usage", status: int = USAGE) -> Error:
    """For what only the binding can see."""
    return Error(f"ptxfix: error: {message}", [Diagnostic("error", message, code=code)], status)


class Outcome(NamedTuple):
    """How a call of the library ended."""

    status: int
    output: bytes
    text: str
    document: str

    def diagnostics(self) -> list[Diagnostic]:
        found: list[Diagnostic] = json.loads(
            self.document,
            object_hook=lambda item: item["diagnostics"]
            if "diagnostics" in item
            else Diagnostic(**item),
        )
        return found

    def result(self) -> bytes:
        """Raises a refusal, or passes on what was said and gives the output."""
        if self.status == NO_MEMORY:
            raise MemoryError(self.text)
        if self.status:
            raise Error(self.text.rstrip("\n"), self.diagnostics(), self.status)
        if any(diagnostic.severity == "warning" for diagnostic in self.diagnostics()):
            warnings.warn(self.text.rstrip("\n"), PtxWarning, stacklevel=3)
        elif self.text:
            sys.stderr.write(self.text)
        return self.output
