"""From a shell's words, such as `fill 7 text`, to a call."""

from __future__ import annotations

import json
import os
from typing import Any

from actions import ACTIONS, FUNCTIONS
from calls import bind, parameters_of


def synopses() -> list[str]:
    return [" ".join([function.__name__, *map(str.upper, parameters_of(function))])
            for function in FUNCTIONS]


def value_of(name: str, kind: str, word: str) -> Any:
    if name in ("url", "file") and os.path.isfile(word):
        return os.path.abspath(word)
    try:
        return json.loads(word.lower()) if kind in ("int", "float", "bool") else word
    except ValueError:
        return word


def call_of(name: str, rest: list[str]) -> str:
    parameters = parameters_of(ACTIONS[name]) if name in ACTIONS else {}
    values = [value_of(key, kind, word) for (key, kind), word in zip(parameters.items(), rest)]
    if extra := rest[len(values):]:
        takes_many = list(parameters.values())[-1:] == ["Sequence[str]"]
        values = [*values[:-1], [values[-1], *extra]] if takes_many else values + extra
    bind(name, values, {})
    return f"{name}({', '.join(map(repr, values))})"
