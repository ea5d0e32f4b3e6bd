"""Writes a page's text and its accessibility tree, frames included, within a budget."""

from __future__ import annotations

import json

from devtools import Json
from failures import Refused
from tab import Tab

TEXT_MAX = 40_000
TREE_MAX = 60_000
NAME_MAX = 200
FRAMES_MAX = 32
INDENT_MAX = 30
CONTROLS_MAX = 200
# Past either, Chromium takes many seconds to build a tree.
ELEMENTS_MAX, PAGE_TEXT_MAX = 8000, 400_000

HIDDEN_ROLES = {"InlineTextBox", "LineBreak", "ListMarker"}
WRAPPER_ROLES = {"generic", "none", "MenuListPopup", "LabelText"}
TEXT_ROLES = {"StaticText", "RootWebArea"}
FLAGS = ("focused", "disabled", "readonly", "required", "selected", "modal")
STATES = ("checked", "pressed", "expanded")


def quote(value: object) -> str:
    text = str(value)
    return json.dumps(text[:NAME_MAX] + "..." * (len(text) > NAME_MAX), ensure_ascii=False)


def value_of(node: Json, key: str) -> str:
    return str(node.get(key, {}).get("value", ""))


def properties_of(node: Json) -> Json:
    return {item["name"]: item["value"].get("value") for item in node.get("properties", [])}


def details_of(node: Json) -> str:
    properties = properties_of(node)
    details = [f"value={quote(value_of(node, 'value'))}"] if value_of(node, "value") else []
    details += [flag for flag in FLAGS if properties.get(flag)]
    details += [f"{state}={str(properties[state]).lower()}" for state in STATES
                if state in properties]
    if properties.get("url"):
        details.append(f"url={quote(properties['url'])}")
    return "".join(f" {detail}" for detail in details)


class Outline:
    def __init__(self, tab: Tab):
        self.tab = tab
        self.ids = tab.page.ids
        self.texts: list[str] = []
        self.text_length = 0
        self.lines: list[str] = []
        self.size = 0
        self.frames = 0
        self.elements = 0
        self.partial = False
        self.summary = self._add_frame(tab.target, 0)
        if self.partial:
            self._add_controls()

    def text(self) -> str:
        text = "\n".join(self.texts)[:TEXT_MAX]
        left_out = self.text_length - TEXT_MAX
        return text + (f"\n[{left_out} more characters are left out]" if left_out > 0 else "")

    def _add_line(self, depth: int, text: str) -> None:
        self.lines.append("  " * min(depth, INDENT_MAX) + text)
        self.size += len(self.lines[-1]) + 1

    def _add_frame(self, frame: str, depth: int) -> Json:
        tab = self.tab
        summary: Json = tab.run("summary", TEXT_MAX, ELEMENTS_MAX,
                                executionContextId=tab.world(frame))
        self.frames += 1
        self.texts.append(summary["text"])
        self.text_length += summary["length"]
        self.elements += summary["elements"]
        if self.elements > ELEMENTS_MAX or self.text_length > PAGE_TEXT_MAX:
            self.partial = True
        elif nodes := tab.call("Accessibility.getFullAXTree", frameId=frame)["nodes"]:
            self._add_nodes(frame, nodes, depth)
        return summary

    def _add_nodes(self, frame: str, nodes: list[Json], depth: int) -> None:
        by_id = {node["nodeId"]: node for node in nodes}
        waiting = [(nodes[0], depth, "")]
        while waiting:
            if self.size > TREE_MAX:
                self.partial = True
                return
            node, depth, said = waiting.pop()
            role, name = value_of(node, "role"), value_of(node, "name")
            if role in HIDDEN_ROLES or (role == "StaticText" and name.strip() in ("", said)):
                continue
            children = [by_id[child] for child in node.get("childIds", []) if child in by_id]
            if self._is_shown(node, children):
                self._add_line(depth, self._describe(frame, node))
                depth, said = depth + 1, name.strip()
                if role.startswith("Iframe"):
                    self._add_iframe(node["backendDOMNodeId"], depth)
            # A text field's inner parts only repeat its value.
            if properties_of(node).get("editable") != "plaintext":
                waiting += [(child, depth, said) for child in reversed(children)]

    @staticmethod
    def _is_shown(node: Json, children: list[Json]) -> bool:
        if node["ignored"]:
            return False
        if value_of(node, "role") not in WRAPPER_ROLES or value_of(node, "name"):
            return True
        # One with text of its own may be a <div> that takes clicks.
        return bool(properties_of(node).get("focusable")) or any(
            value_of(child, "role") == "StaticText" for child in children)

    def _describe(self, frame: str, node: Json) -> str:
        role, name = value_of(node, "role"), value_of(node, "name")
        line = f"{role} {quote(name)}" if name else role
        if role in TEXT_ROLES or "backendDOMNodeId" not in node:
            return line
        return f"[{self.ids.assign(frame, node['backendDOMNodeId'])}] {line}{details_of(node)}"

    def _add_iframe(self, node: int, depth: int) -> None:
        if self.frames >= FRAMES_MAX:
            self._add_line(depth, f"[left out: the page has over {FRAMES_MAX} frames]")
            return
        try:
            owner = self.tab.call("DOM.describeNode", backendNodeId=node)["node"]
            self._add_frame(owner.get("frameId", ""), depth)
        except Refused:
            self._add_line(depth, "[this frame cannot be read]")

    def _add_controls(self) -> None:
        tab = self.tab
        self._add_line(0, "[The page is too large for a whole tree. These are its controls from "
                          "the window on; scroll for others.]")
        found = tab.run("controlsFromViewport", CONTROLS_MAX, by_value=False,
                        executionContextId=tab.world(tab.target))
        items = tab.call("Runtime.getProperties", objectId=found, ownProperties=True)["result"]
        asked = [tab.ask("DOM.describeNode", objectId=item["value"]["objectId"])
                 for item in items if item["name"].isdigit()]
        for number, (role, name) in zip(asked, tab.run("describeAll", objectId=found)):
            bid = self.ids.assign(tab.target, tab.result(number)["node"]["backendNodeId"])
            self._add_line(0, f"[{bid}] {role[:NAME_MAX]} {quote(name)}")
