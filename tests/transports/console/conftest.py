from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import program

WIDTHS = {"desktop": 1280, "phone": 390}
expect.set_options(timeout=20_000)


class Console:
    """A page, which fails the test if it throws, calls another site, or is wider than the screen."""

    def __init__(self, page):
        self.page, self.addresses, self.faults = page, (), []
        page.on("pageerror", self.faults.append)
        page.on("dialog", self.faults.append)
        page.on("request", self._check_request)

    def _check_request(self, request):
        """A page's polls may be reported after it has been left, so an address stays ours once it was opened."""
        if self.addresses and not request.url.startswith(self.addresses):
            self.faults.append(request.url)

    def open(self, address, screen="health", teacher="ann"):
        address = address if isinstance(address, str) else f"http://127.0.0.1:{address.port}/"
        self.addresses += (address,)
        if teacher:
            self.page.add_init_script(f"localStorage.teacher = {teacher!r}")
        self.page.goto(f"{address}#{screen}")
        return self.page

    def go(self, screen):
        self.check()
        self.page.locator("nav").get_by_role("link", name=screen).click()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def shows(self, text):
        expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)

    def lacks(self, text):
        expect(self.page.locator("body")).not_to_contain_text(text, use_inner_text=True)

    def paste(self, text):
        self.page.get_by_label("Message", exact=True).fill(text)

    def label(self, label, within=None):
        box = (within or self.page).get_by_label("Label", exact=True)
        box.fill(label)
        box.press("Enter")

    def sign_in(self, token):
        self.page.get_by_label("Token").fill(token)
        self.button("Sign in").click()

    def check(self):
        assert not self.faults
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "chromium"))


@contextmanager
def _console(browser, width):
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        console = Console(context.new_page())
        yield console
        console.check()


@pytest.fixture(params=WIDTHS)
def console(browser, request):
    with _console(browser, WIDTHS[request.param]) as console:
        yield console


@pytest.fixture
def colleague(browser, console):
    """Another person's browser, of the same width."""
    with _console(browser, console.page.viewport_size["width"]) as other:
        yield other
