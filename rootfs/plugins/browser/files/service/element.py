"""An element, found by its id in the accessibility tree."""

from __future__ import annotations

from typing import Any

from browser import Browser
from failures import Failure, Refused
from tree import Outline


class Element:
    def __init__(self, browser: Browser, bid: str):
        self.tab = tab = browser.tab
        # A page that is loaded again gets the same ids. On any other, an id would be a guess.
        if not tab.page.ids.nodes:
            if tab.page.url not in browser.shown_urls:
                raise Failure("the page has changed; take an id from its new tree")
            Outline(tab)
        if bid not in tab.page.ids.nodes:
            raise Failure("no element has that id")
        frame, self.node = tab.page.ids.nodes[bid]
        try:
            self.object = tab.call("DOM.resolveNode", backendNodeId=self.node,
                                   executionContextId=tab.world(frame),
                                   objectGroup="sandbar")["object"]["objectId"]
        except Refused:
            raise Failure("it is no longer in the page") from None

    def run(self, function: str, *arguments: Any) -> Any:
        return self.tab.run(function, *arguments, objectId=self.object)

    def point(self, needs_enabled: bool) -> tuple[float, float]:
        """Scrolls it into view, and gives a point of the window at which the mouse reaches it."""
        across, down = self.run("aim", needs_enabled)
        for quad in self.tab.call("DOM.getContentQuads", objectId=self.object)["quads"]:
            xs, ys = quad[0::2], quad[1::2]
            width, height = max(xs) - min(xs), max(ys) - min(ys)
            if width and height:
                return min(xs) + across * width, min(ys) + down * height
        raise Failure("it is not visible")
