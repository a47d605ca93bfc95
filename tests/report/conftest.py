import shutil

import pytest


@pytest.fixture(scope="module")
def tab():
    """One offline page for a module's tests, and a list of what it should not have done."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page, problems = browser.new_context(offline=True).new_page(), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.is_navigation_request() or problems.append(r.url))
        yield page, problems
        browser.close()


@pytest.fixture
def open_page(tab):
    """Opens a file, and fails the test on any console message, dialog or request."""
    page, problems = tab
    problems.clear()

    def open_file(path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media="screen", color_scheme="light", forced_colors="none")
        page.goto(path.as_uri())
        return page

    yield open_file
    assert problems == []
