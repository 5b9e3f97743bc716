"""Keywords as the command's options: shared_bytes=16 is --shared-bytes 16."""

from __future__ import annotations

import difflib
import functools
import keyword
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Callable, TypeVar

from ._library import Option, Setting, options_of
from ._report import refusal

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def keywords_of(command: str) -> dict[str, Option]:
    """Without `json`: results are Python's own values."""
    return {
        option.name.replace("-", "_") + "_" * keyword.iskeyword(option.name): option
        for option in options_of(command)
        if option.name != "json"
    }


def documented(function: Function) -> Function:
    """Adds the keywords of the command of that name to the docstring."""
    lines = [
        f"{name}={option.value or True}: {' '.join(option.help.split())}"
        for name, option in keywords_of(function.__name__).items()
    ]
    summary = (function.__doc__ or "").rstrip()
    indent = "    " if "\n    " in summary else ""
    function.__doc__ = f"\n{indent}    ".join([f"{summary}\n\n{indent}Keywords:", *lines])
    return function


def is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def spell(value: Any) -> str:
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsdecode(value)
    return ",".join(map(spell, value)) if is_several(value) else str(value)


def occurrences(option: Option, value: Any) -> Iterator[str | None]:
    if value is None or value is False:
        return
    if value is True:
        yield None
    elif isinstance(value, Mapping):
        for name, item in value.items():
            is_read = isinstance(item, os.PathLike) and "@FILE" in str(option.value)
            # A list gives the start of a buffer even if it has one item; a number stands for all.
            rest = ",..." if option.name == "expect" and is_several(item) else ""
            yield f"{name}={'@' * is_read}{spell(item)}{rest}"
    elif is_several(value) and not str(option.value).startswith("X[,Y"):
        yield from map(spell, value)
    else:
        yield spell(value)


def settings_of(command: str, keywords: Mapping[str, Any]) -> list[Setting]:
    known = keywords_of(command)
    for name in keywords:
        if name not in known:
            hints = [
                f"; did you mean '{near}'?" for near in difflib.get_close_matches(name, known, 1)
            ]
            raise refusal(f"{command}() has no option '{name}'{''.join(hints)}")
    return [
        (known[name].name, text)
        for name, value in keywords.items()
        for text in occurrences(known[name], value)
    ]
