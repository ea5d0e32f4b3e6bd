"""Parses browser_actions: calls with literal arguments, in Python's syntax. Nothing is run."""

from __future__ import annotations

import ast
import warnings
from typing import Any, Callable, NamedTuple

from actions import ACTIONS
from failures import Failure
from limits import NUMBER_MAX, TEXT_MAX

CALLS_MAX = 1000
SHOWN_MAX = 120

KINDS = {"str": "a string", "float": "a number", "int": "a whole number", "bool": "True or False",
         "Sequence[str]": "a string or a list of strings"}


class Call(NamedTuple):
    label: str
    function: Callable[..., None]
    arguments: dict[str, Any]


def shorten(text: str) -> str:
    return text[:SHOWN_MAX] + "..." * (len(text) > SHOWN_MAX)


def parameters_of(function: Callable[..., None]) -> dict[str, str]:
    return {name: kind for name, kind in function.__annotations__.items()
            if name not in ("browser", "return")}


def literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, (ast.List, ast.Tuple)):
        return [literal(item) for item in node.elts]
    if (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
            and isinstance(node.operand, ast.Constant)
            and isinstance(node.operand.value, (int, float))):
        return -node.operand.value
    raise Failure("arguments must be literals")


def convert(name: str, kind: str, value: Any) -> Any:
    found = type(value).__name__
    if found in ("int", "float") and abs(value) > NUMBER_MAX:
        raise Failure(f"{name} is out of range")
    if name == "bid" and found == "int":
        return str(value)
    if kind == "Sequence[str]":
        items = value if found == "list" else [value]
        if all(isinstance(item, str) for item in items):
            return items
    elif found == kind or (found, kind) == ("int", "float"):
        return value
    raise Failure(f"{name} must be {KINDS[kind]}")


def bind(name: str, positional: list[Any], named: dict[str, Any]) -> Call:
    if name not in ACTIONS:
        raise Failure(f"there is no action {shorten(name)}; there are {', '.join(ACTIONS)}")
    function = ACTIONS[name]
    parameters = parameters_of(function)
    given = {**dict(zip(parameters, positional)), **named}
    required = list(parameters)[:len(parameters) - len(function.__defaults__ or ())]
    if (len(given) != len(positional) + len(named) or given.keys() - parameters.keys()
            or set(required) - given.keys()):
        raise Failure(f"expected {name}({', '.join(parameters)})")
    arguments = {key: convert(key, parameters[key], value) for key, value in given.items()}
    shown = ", ".join(repr(value) for value in arguments.values())
    return Call(f"{name}({shorten(shown)})", function, arguments)


def to_call(statement: ast.stmt) -> Call:
    node = statement.value if isinstance(statement, ast.Expr) else None
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise Failure('expected a call, such as click("12")')
    return bind(node.func.id, [literal(item) for item in node.args],
                {item.arg or "": literal(item.value) for item in node.keywords})


def statements_of(text: str) -> list[ast.stmt]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text).body
        except IndentationError:
            return ast.parse("\n".join(line.lstrip() for line in text.split("\n"))).body


def parse(text: str) -> list[Call]:
    if len(text) > TEXT_MAX:
        raise Failure(f"browser_actions is over {TEXT_MAX} characters")
    try:
        statements = statements_of(text.lstrip("\ufeff"))
    except SyntaxError as error:
        raise Failure(f"line {error.lineno or 1}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Failure(f"browser_actions cannot be parsed: {error}") from None
    if len(statements) > CALLS_MAX:
        raise Failure(f"browser_actions has over {CALLS_MAX} calls")
    calls = []
    for statement in statements:
        try:
            calls.append(to_call(statement))
        except Failure as failure:
            raise Failure(f"line {statement.lineno}: {failure}") from None
    return calls
