"""The `browser` command: the service's actions, from a shell.

Imports are most of its time, so the table of actions is loaded only where it is needed.
"""

from __future__ import annotations

import argparse
import binascii
import json
import os
import socket
import sys

from failures import Failure
from limits import NUMBER_MAX, TEXT_MAX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from devtools import Json

SOCKET = "/dev/sandbar/browser/actions.sock"
# A page must not drive the terminal.
CONTROLS = {code: "\ufffd" for code in (*range(9), *range(11, 32), *range(127, 160))}


class Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        from words import synopses
        self.epilog = "\n  ".join(["actions:", *synopses()])
        return super().format_help()


def parse_arguments() -> argparse.Namespace:
    parser = Parser(
        prog="browser",
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=80),
        usage="browser [OPTIONS] [URL | ACTION [ARGUMENT...] | 'CALL(...)'... | -]",
        description="Acts on the sandbox's browser, then prints the page. - reads calls from "
                    "stdin.\nBID is an element's id in the accessibility tree.")
    parser.add_argument("--screenshot", metavar="FILE", help="save a PNG of the window")
    parser.add_argument("--json", action="store_true", help="print the whole observation")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=0)
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not 0 <= arguments.timeout < NUMBER_MAX:
        parser.error("--timeout is out of range")
    return arguments


def calls_of(words: list[str]) -> str:
    if words == ["-"]:
        return sys.stdin.buffer.read(4 * TEXT_MAX + 4).decode(errors="replace")
    if not words or ("(" in words[0] and words[0].partition("(")[0].strip().isidentifier()):
        return "\n".join(words)
    name, *rest = words
    if not rest and (set(name) & set(":./") or name == "localhost"):
        return f"goto({os.path.abspath(name) if os.path.isfile(name) else name!r})"
    from words import call_of
    return call_of(name, rest)


def request(calls: str, timeout: float) -> Json:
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
    answer: Json = json.loads(line)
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
                file.write(binascii.a2b_base64(extras["screenshot"]))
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
