"""Key events, as a US keyboard sends them."""

from __future__ import annotations

from devtools import Json
from failures import Failure
from tab import Tab

MODIFIERS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}
VIRTUAL_KEYS = {
    "Backspace": 8, "Tab": 9, "Enter": 13, "Shift": 16, "Control": 17, "Alt": 18, "CapsLock": 20,
    "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36, "ArrowLeft": 37,
    "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46, "Meta": 91,
    **{f"F{n}": 111 + n for n in range(1, 13)},
}
# A key's code, its virtual key, and its characters without and with Shift.
CHARACTER_KEYS = [
    ("Space", 32, "  "), ("Semicolon", 186, ";:"), ("Equal", 187, "=+"), ("Comma", 188, ",<"),
    ("Minus", 189, "-_"), ("Period", 190, ".>"), ("Slash", 191, "/?"), ("Backquote", 192, "`~"),
    ("BracketLeft", 219, "[{"), ("Backslash", 220, "\\|"), ("BracketRight", 221, "]}"),
    ("Quote", 222, "'\""),
    *((f"Digit{n}", 48 + n, f"{n}{shifted}") for n, shifted in enumerate(")!@#$%^&*(")),
    *((f"Key{chr(n)}", n, chr(n).lower() + chr(n)) for n in range(65, 91)),
]
NAMES = {
    **{name.lower(): name for name in VIRTUAL_KEYS},
    **{code.lower(): characters[0] for code, _, characters in CHARACTER_KEYS},
    "controlormeta": "Control", "ctrl": "Control", "esc": "Escape", "return": "Enter",
    "\n": "Enter", "\t": "Tab",
}


def key_named(name: str) -> str:
    key = NAMES.get(name.lower(), name)
    if len(key) != 1 and key not in VIRTUAL_KEYS:
        raise Failure(f"there is no key {name!r}")
    return key


def modifier_bits(names: list[str]) -> int:
    keys = {key_named(name) for name in names}
    if others := keys - MODIFIERS.keys():
        raise Failure(f"{min(others)!r} is not one of {', '.join(MODIFIERS)}")
    return sum(MODIFIERS[key] for key in keys)


def event_for(key: str, modifiers: int) -> Json:
    code, virtual, text = key, VIRTUAL_KEYS.get(key, 0), "\r" * (key == "Enter")
    if key in MODIFIERS:
        code += "Left"
    elif len(key) == 1:
        code, virtual, characters = next((row for row in CHARACTER_KEYS if key in row[2]),
                                         ("", 0, key * 2))
        key = text = characters[1] if modifiers & MODIFIERS["Shift"] else key
    return {"key": key, "code": code, "windowsVirtualKeyCode": virtual, "modifiers": modifiers,
            "text": "" if modifiers & ~MODIFIERS["Shift"] else text}


def press(tab: Tab, combination: str) -> None:
    """Such as "Enter", "Control+a" or "Shift++"."""
    *held, last = combination[:-1].split("+")
    names = [*held, last + combination[-1:]]
    downs = [event_for(key_named(name), modifier_bits(
        held[:n + 1] if n < len(held) else held)) for n, name in enumerate(names)]
    asked = [tab.ask("Input.dispatchKeyEvent", type="keyDown" if event["text"] else "rawKeyDown",
                     **event) for event in downs]
    asked += [tab.ask("Input.dispatchKeyEvent", type="keyUp", **{**event, "text": ""})
              for event in reversed(downs)]
    for number in asked:
        tab.result(number)
