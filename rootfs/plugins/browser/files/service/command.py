"""The `browser` command: the service's actions, from a shell."""

from __future__ import annotations

import argparse
import base64
import json
import os
import socket
import sys
from typing import Any

from actions import ACTIONS, FUNCTIONS
from calls import NUMBER_MAX, TEXT_MAX, bind, parameters_of
from failures import Failure

SOCKET = "/dev/sandbar/browser/actions.sock"
# A page must not drive the terminal.
CONTROLS = {code: "\ufffd" for code in (*range(9), *range(11, 32), *range(127, 160))}


def parse_arguments() -> argparse.Namespace:
    rows = [" ".join([function.__name__, *map(str.upper, parameters_of(function))])
            for function in FUNCTIONS]
    parser = argparse.ArgumentParser(
        prog="browser", formatter_class=argparse.RawDescriptionHelpFormatter,
        usage="browser [OPTIONS] [URL | ACTION [ARGUMENT...] | 'CALL(...)'... | -]",
        description="Acts on the sandbox's browser, then prints the page. - reads calls from "
                    "stdin.\nBID is an element's id in the accessibility tree.",
        epilog="actions:\n  " + "\n  ".join(rows))
    parser.add_argument("--screenshot", metavar="FILE", help="save a PNG of the window")
    parser.add_argument("--json", action="store_true", help="print the whole observation")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=0)
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not 0 <= arguments.timeout < NUMBER_MAX:
        parser.error("--timeout is out of range")
    return arguments


def value_of(name: str, kind: str, word: str) -> Any:
    if name in ("url", "file") and os.path.isfile(word):
        return os.path.abspath(word)
    try:
        return json.loads(word.lower()) if kind in ("int", "float", "bool") else word
    except ValueError:
        return word


def calls_of(words: list[str]) -> str:
    if words == ["-"]:
        return sys.stdin.buffer.read(4 * TEXT_MAX + 4).decode(errors="replace")
    if not words or ("(" in words[0] and words[0].partition("(")[0].strip().isidentifier()):
        return "\n".join(words)
    name, *rest = words
    if not rest and name not in ACTIONS and (set(name) & set(":./") or name == "localhost"):
        name, rest = "goto", [name]
    parameters = parameters_of(ACTIONS[name]) if name in ACTIONS else {}
    values = [value_of(key, kind, word) for (key, kind), word in zip(parameters.items(), rest)]
    if extra := rest[len(values):]:
        takes_many = list(parameters.values())[-1:] == ["Sequence[str]"]
        values = [*values[:-1], [values[-1], *extra]] if takes_many else values + extra
    bind(name, values, {})
    return f"{name}({', '.join(map(repr, values))})"


def request(calls: str, timeout: float) -> Any:
    message = {"action": "browse_interactive", "args": {"browser_actions": calls},
               "timeout_ms": int(timeout * 1000)}
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(SOCKET)
        except OSError as error:
            raise Failure(f"cannot reach the service at {SOCKET}: {error.strerror}") from None
        connection.settimeout(timeout + 1 if timeout else None)
        connection.sendall(json.dumps(message).encode() + b"\n")
        line = connection.makefile("rb").readline()
    if not line.endswith(b"\n"):
        raise Failure("the service ended before it answered")
    answer = json.loads(line)
    if "error" in answer:
        raise Failure(answer["error"])
    return answer


def main() -> int:
    arguments = parse_arguments()
    try:
        answer = request(calls_of(arguments.words), arguments.timeout)
        extras = answer["extras"]
        if arguments.screenshot and extras["screenshot"]:
            with open(arguments.screenshot, "wb") as file:
                file.write(base64.b64decode(extras["screenshot"]))
        text = json.dumps(answer) + "\n" if arguments.json else answer["content"]
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(text.translate(CONTROLS).encode())
        if extras["error"]:
            raise Failure(extras["last_browser_action_error"].translate(CONTROLS))
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        return 130
    except (Failure, OSError) as error:
        print(f"browser: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
