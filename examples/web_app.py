"""Starts a web app, fills in its form in the browser, and saves the result as page.png."""

import asyncio
import re
from pathlib import Path

from sandbar import AsyncSandbox, Page

APP = """
import html, urllib.parse, wsgiref.simple_server

def app(request, respond):
    name = urllib.parse.parse_qs(request["QUERY_STRING"]).get("name")
    form = '<form><input name="name" aria-label="Name"><button>Greet</button></form>'
    respond("200 OK", [("Content-Type", "text/html; charset=utf-8")])
    return [(f"<h1>Hello, {html.escape(name[0])}!</h1>" if name else form).encode()]

server = wsgiref.simple_server.make_server("127.0.0.1", 8000, app)
print("listening", flush=True)
server.serve_forever()
"""


def element(page: Page, description: str) -> str:
    """The id that the page's accessibility tree gives it."""
    return str(re.findall(rf"\[(\d+)\] {description}", page.content)[0])


async def main() -> None:
    async with AsyncSandbox(plugins=["python", "browser"]) as s:
        await s.write("app.py", APP)
        server = await s.start("python app.py")
        await server.wait_for("listening", timeout=30)

        page = await s.browse("http://127.0.0.1:8000/")
        field, button = element(page, 'textbox "Name"'), element(page, 'button "Greet"')
        page = await s.browse_interactive(f'fill("{field}", "world")', f'click("{button}")')
        if "Hello, world!" not in page.content:
            raise SystemExit(page.error or page.content)
        Path("page.png").write_bytes(page.screenshot)
        print(page.url, "greets the world")
        print((await server.kill()).output)


asyncio.run(main())
