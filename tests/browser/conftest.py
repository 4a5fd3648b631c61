"""The dashboard in the system's Chromium. Playwright's own browsers are not needed."""

import shutil
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """One for each module: while Playwright runs, no asyncio test can."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tolerated():
    """Chromium logs each failed request as an error. A test that causes some names them here."""
    return []


@pytest.fixture
def requests():
    """The URL of every request that the page has made."""
    return []


@pytest.fixture
def page(browser, requests, tolerated):
    """Fails its test on a console error, a dialog, or a request that leaves the page's origin."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    faults = []
    page.on("console", lambda m: m.type in ("error", "warning") and faults.append(m.text))
    page.on("pageerror", lambda error: faults.append(f"uncaught: {error}"))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.unroute_all(behavior="ignoreErrors")
    page.context.close()
    assert [fault for fault in faults if not any(text in fault for text in tolerated)] == []
    assert len({url.split("/")[2] for url in requests}) == 1


@pytest.fixture
def visit(page, cluster):
    """Opens the shared cluster's dashboard, with these fields in the hash."""

    def visit(**fields):
        page.goto(f"{cluster.url}/#{urlencode(fields)}")
        expect(page.locator("#explorer")).to_have_attribute("aria-busy", "false")

    return visit


@pytest.fixture
def alter(page):
    """Passes the real answers to a route through a function, for states that are slow to cause."""

    def alter(path, change):
        def handle(route):
            response = route.fetch()
            route.fulfill(response=response, json=change(response.json()))

        page.route(lambda url: urlsplit(url).path == path, handle)

    return alter
