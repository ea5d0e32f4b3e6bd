"""What a tab's events say about its page."""

from __future__ import annotations

from devtools import Json

# What a page may still be drawing itself from after its load event.
AWAITED_REQUESTS = {"Document", "Fetch", "XHR", "Script", "Stylesheet"}
# Neither is a failure: a navigation gave way to another, or an error status had no body.
HARMLESS_ERRORS = {"net::ERR_ABORTED", "net::ERR_HTTP_RESPONSE_CODE_FAILURE"}


class ElementIds:
    """Numbers a document's elements from 1. An element keeps its number while it exists."""

    def __init__(self) -> None:
        self.by_node: dict[int, str] = {}
        self.nodes: dict[str, tuple[str, int]] = {}

    def assign(self, frame: str, node: int) -> str:
        bid = self.by_node.setdefault(node, str(len(self.by_node) + 1))
        self.nodes[bid] = (frame, node)
        return bid


class PageState:
    def __init__(self, frame: str):
        self.frame = frame
        self.url = "about:blank"
        self.status = 0
        self.ids = ElementIds()
        self.navigating = False  # the next document has not arrived
        self.responded = False  # its server has answered
        self.loading = False
        self.parsed = True
        self.crashed = False
        self.load_error = ""
        self.requests: set[str] = set()
        self.document_request = ""
        self.next_status = 0

    def expect_navigation(self) -> None:
        self.navigating = self.loading = True
        self.responded = False

    def handle(self, method: str, event: Json) -> None:
        main = event.get("frameId") == self.frame
        if method.startswith("Network."):
            self._handle_network(method, event, main)
        elif method == "Page.frameRequestedNavigation" and main:
            if event["disposition"] == "currentTab":
                self.expect_navigation()
        elif method == "Page.frameStartedLoading" and main:
            self.loading = True
        elif method == "Page.frameStoppedLoading" and main:
            self.navigating = self.loading = False
            self.parsed = True
        elif method == "Page.navigatedWithinDocument" and main:
            self.url = event["url"]
        elif method == "Page.frameNavigated" and event["frame"]["id"] == self.frame:
            self._enter(event["frame"])
        elif method == "Page.domContentEventFired":
            self.parsed = True
        elif method == "Inspector.targetCrashed":
            self.crashed = True
            self.navigating = self.loading = False
        elif method == "Inspector.targetReloadedAfterCrash":
            self.crashed = False

    def _handle_network(self, method: str, event: Json, main: bool) -> None:
        request = event.get("requestId", "")
        if method == "Network.requestWillBeSent" and event.get("type") in AWAITED_REQUESTS:
            self.requests.add(request)
            if main and event["type"] == "Document":
                self.document_request, self.next_status = request, 0
                self.expect_navigation()
        elif method == "Network.responseReceived" and main and event["type"] == "Document":
            self.document_request, self.next_status = request, event["response"]["status"]
            self.responded = True
        elif method in ("Network.loadingFinished", "Network.loadingFailed"):
            self.requests.discard(request)
            error = event.get("errorText")
            if request == self.document_request and error and error not in HARMLESS_ERRORS:
                self.load_error = error

    def _enter(self, frame: Json) -> None:
        self.url = frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", "")
        self.status = self.next_status if frame["loaderId"] == self.document_request else 0
        self.ids = ElementIds()
        self.navigating = self.responded = self.parsed = False
        self.requests.clear()
