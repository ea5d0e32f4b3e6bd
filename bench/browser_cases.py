"""The time to a first page, against the plugin's own Chromium started on the host."""

from plugin_cases import PREFIX, show_on_host, with_store
from stage import IMAGE, Stage
from timing import Command

PAGE = "data:text/html,<h1>Hello</h1><input><script>document.write(6 * 7)</script>"


def first_page(stage: Stage) -> tuple[Command, Command]:
    """Each side starts Chromium, loads a page, takes a screenshot and ends."""
    show_on_host(stage, "browser")
    return ([*with_store(stage), "run", "--rm", "--with", "browser", IMAGE,
             "browser", "--screenshot", "/tmp/page.png", PAGE],
            ["env", f"HOME={stage.folder}", PREFIX / "bin/chromium", "--window-size=1280,720",
             f"--screenshot={stage.folder}/page.png", PAGE])
