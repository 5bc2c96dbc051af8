"""Keyword arguments as the command line's options, whose one list is the program's own."""

import difflib
import keyword
import numbers
import os
from collections.abc import Iterable

import numpy as np

from . import _core
from ._errors import InputError


def _keyword_for(option: str) -> str:
    name = option.replace("-", "_")
    return name + "_" if keyword.iskeyword(name) else name


def _texts(name: str, value: object) -> list[str]:
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return [str(value)]
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [text for item in value for text in _texts(name, item)]
    raise InputError(f"{name} takes text, a path or numbers, not {value!r}")


def option_texts(command: str, given: dict[str, object]) -> list[tuple[str, str]]:
    known = {_keyword_for(option[0]): option for option in _core.describe_options(command)}
    pairs: list[tuple[str, str]] = []
    for name, value in given.items():
        if name not in known:
            hint = "".join(
                f"; did you mean {n}?" for n in difflib.get_close_matches(name, known, 1)
            )
            raise TypeError(f"{command}() has no option {name}{hint}")
        option, form, _, repeats = known[name]
        if value is None:
            continue
        # Two numbers could be a range's ends, or two frames.
        if form == "A-B" and isinstance(value, tuple | range):
            raise InputError(f"{name} takes a range as text, such as '1-900'")
        if form:
            texts = _texts(name, value)
            pairs += [(option, text) for text in (texts if repeats else [",".join(texts)])]
        elif not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} takes True or False, not {value!r}")
        elif value:
            pairs.append((option, ""))
    return pairs


def option_help(command: str) -> str:
    return "".join(
        f"        {_keyword_for(option)}={form or True}: {text}\n"
        for option, form, text, _ in _core.describe_options(command)
    )
