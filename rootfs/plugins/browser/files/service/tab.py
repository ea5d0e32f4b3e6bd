"""One tab: commands to a page that may be stuck, and waiting until it has settled."""

from __future__ import annotations

import os
from time import monotonic
from typing import Any, Callable

from chromium import HEIGHT, WIDTH
from devtools import DevTools, Json
from failures import Failure, Refused, TimedOut
from page_state import PageState

SCRIPT_SECONDS = 5  # of a script that never yields
DRAW_SECONDS = 5
LATE_RESOURCE_SECONDS = 3  # from the parsed document to its load event
LATE_REQUEST_SECONDS = 2  # for requests that follow a load or an input

with open(os.path.join(os.path.dirname(__file__), "page.js"), encoding="utf-8") as source:
    PAGE_FUNCTIONS = source.read().rstrip(";\n")


class Tab:
    def __init__(self, devtools: DevTools, target: str, session: str, note: Callable[[str], None]):
        self.devtools, self.target, self.session, self.note = devtools, target, session, note
        self.page = PageState(target)
        self.closed = False
        self.scripts_off = False
        self.mouse: tuple[float, float] = (WIDTH / 2, HEIGHT / 2)
        self.tell("Page.enable")
        self.tell("Inspector.enable")
        self.tell("Network.enable", maxTotalBufferSize=1, maxResourceBufferSize=1,
                  maxPostDataSize=1)
        self.tell("Emulation.setFocusEmulationEnabled", enabled=True)
        self.tell("Runtime.runIfWaitingForDebugger")

    def tell(self, method: str, **params: Any) -> None:
        self.devtools.tell(method, self.session, **params)

    def ask(self, method: str, **params: Any) -> int:
        return self.devtools.ask(method, self.session, **params)

    def call(self, method: str, **params: Any) -> Json:
        return self.result(self.ask(method, **params))

    def _wait(self, done: Callable[[], object], seconds: float) -> bool:
        return self.devtools.wait(lambda: done() or self.closed or self.page.crashed, seconds)

    def _free_navigation(self) -> None:
        """Once the server has answered, only a script of the old page holds the new one back."""
        page = self.page
        if page.responded and not self._wait(lambda: not page.navigating, 2):
            self.tell("Runtime.terminateExecution")

    def result(self, number: int) -> Json:
        """A script that keeps the answer back is stopped; the second time, all scripts are."""
        stops = 0
        patience = max(min(SCRIPT_SECONDS, self.devtools.remaining() / 2), 0.5)
        while not self._wait(lambda: self.devtools.answered(number), patience):
            # Chromium holds commands back until the next document arrives.
            if self.page.navigating:
                self._free_navigation()
                continue
            if stops:
                self.scripts_off = True
                self.tell("Emulation.setScriptExecutionDisabled", value=True)
            self.tell("Runtime.terminateExecution")
            self.note("The page was not responding, so its script was stopped.")
            stops, patience = stops + 1, max(patience / 2, 0.5)
        if not self.devtools.answered(number):
            raise Failure("the tab was closed" if self.closed else "the page crashed")
        return self.devtools.result(number)

    def picture(self, number: int) -> str:
        """The screenshot that was asked for. Chromium draws nothing while a stylesheet is on its
        way, nor ever a document that was cut off before its body."""
        def arrives() -> bool:
            return self._wait(lambda: self.devtools.answered(number),
                              min(DRAW_SECONDS, self.devtools.remaining() / 3))

        if not arrives():
            self.call("Page.getFrameTree")  # finds a script that holds the drawing up
            self.stop_loading()
            if not arrives():
                self.note("The page has not been drawn, so there is no screenshot.")
                return ""
        return str(self.result(number)["data"])

    def responds(self, seconds: float) -> bool:
        number = self.ask("Page.getFrameTree")
        self._wait(lambda: self.devtools.answered(number), seconds)
        return self.devtools.answered(number) and not self.page.crashed

    def world(self, frame: str) -> int:
        """A context that shares the frame's DOM, and nothing that its scripts have redefined."""
        return int(self.call("Page.createIsolatedWorld", frameId=frame,
                             worldName="sandbar")["executionContextId"])

    def run(self, function: str, *arguments: Any, by_value: bool = True, **on: Any) -> Any:
        """Calls a function of page.js on an objectId, or in an executionContextId."""
        answer = self.call(
            "Runtime.callFunctionOn", awaitPromise=True, returnByValue=by_value,
            functionDeclaration=f"function(...a) {{ return (\n{PAGE_FUNCTIONS}\n)"
                                f".{function}.apply(this, a); }}",
            arguments=[{"value": value} for value in arguments], objectGroup="sandbar", **on)
        if details := answer.get("exceptionDetails"):
            thrown = details.get("exception", {})
            if "value" in thrown:
                raise Failure(thrown["value"])
            raise Refused(thrown.get("description", details["text"]))
        return answer["result"].get("value" if by_value else "objectId")

    def stop_loading(self) -> None:
        self.tell("Page.stopLoading")
        self.page.navigating = self.page.loading = False

    def _await_load(self) -> None:
        page = self.page
        while page.loading and not self.closed:
            if page.navigating:
                if not self._wait(lambda: not page.navigating, 1):
                    self._free_navigation()
            elif not page.parsed:
                if not self._wait(lambda: page.parsed, 0.25):
                    self.call("Page.getFrameTree")  # finds a script that holds the parser up
            elif not self._wait(lambda: not page.loading or page.navigating,
                                min(LATE_RESOURCE_SECONDS, self.devtools.remaining() / 2)):
                self.note("Parts of the page are still loading.")
                page.loading = False
                page.requests.clear()

    def _await_frame(self) -> None:
        try:
            if not self.scripts_off:
                self.run("nextFrame", executionContextId=self.world(self.target))
        except Refused:
            pass  # the document gave way to another

    def settle(self) -> None:
        """Waits for what the last input began: handlers, navigations and their requests."""
        page = self.page
        end = None
        try:
            while not self.closed:
                self._await_load()
                self._await_frame()
                if page.loading:
                    continue
                end = end or monotonic() + min(LATE_REQUEST_SECONDS, self.devtools.remaining() / 2)
                if not page.requests or monotonic() >= end:
                    break
                self._wait(lambda: not page.requests or page.loading, end - monotonic())
        except TimedOut:
            if page.loading:
                raise TimedOut("timed out while the page was loading") from None
            raise
        except Failure:
            if not self.closed:
                raise
        finally:
            page.requests.clear()
        if error := page.load_error:
            page.load_error = ""
            raise Failure(f"{error} at {page.url}")
