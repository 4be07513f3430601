"""Opens Signet's pages in headless Chromium. With SIGNET_SCREENSHOTS=FOLDER, saves what they look like.

with chromium() as browser, opened(browser, Path("report.html")) as page:
    page.get_by_role("button", name="Class").click()
    check_layout(page, "report")
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser, Page, sync_playwright

# The last is how a page is opened.
LOOKS: list[tuple[str, int, Literal["light", "dark"]]] = [("narrow", 390, "dark"), ("wide", 1280, "light")]
HEIGHT = 900


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "Debian's package chromium is not installed"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def opened(browser: Browser, address: Path | str) -> Iterator[Page]:
    """Opens a file, or a local server's URL. Leaving fails if there was an error, a dialog, or a request elsewhere."""
    url = address.resolve().as_uri() if isinstance(address, Path) else address
    own = ("data:", "blob:", url)
    faults: list[str] = []
    with browser.new_page(viewport={"width": LOOKS[-1][1], "height": HEIGHT}) as page:
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("request", lambda request: None if request.url.startswith(own) else faults.append(request.url))
        page.add_init_script("window.alert = (text) => console.error(`a dialog: ${text}`)")
        page.goto(url)
        assert not faults, f"{address}: {faults}"
        yield page
    assert not faults, f"{address}: {faults}"


def check_layout(page: Page, name: str) -> None:
    """Narrow or wide, the page must not scroll sideways."""
    for look, width, scheme in LOOKS:
        page.set_viewport_size({"width": width, "height": HEIGHT})
        page.emulate_media(color_scheme=scheme)
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        if folder := os.environ.get("SIGNET_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{look}.png", full_page=True)
        needed = page.evaluate("document.documentElement.scrollWidth")
        assert needed <= width, f"{name} needs {needed} pixels in a window of {width}"
