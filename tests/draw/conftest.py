import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.conftest import NO_BROWSER


@pytest.fixture(scope="module")
def browser(pytestconfig):
    """Module-scoped, because Playwright's blocking API keeps an event loop running, which async tests cannot share."""
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome") or playwright.chromium.executable_path
        if not Path(program).exists():
            give_up = pytest.fail if pytestconfig.getoption("require_browser") else pytest.skip
            give_up(NO_BROWSER)
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a file with the network off. Any request, dialog, script error or injected element fails the test."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(15_000)
    problems = []

    def visit(file, scheme="light"):
        page = context.new_page()
        page.emulate_media(color_scheme=scheme)
        page.on("request", lambda request: request.url == file.as_uri() or problems.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(file.as_uri())
        return page

    yield visit
    problems += ["an injected element" for page in context.pages if page.locator("#injected").count()]
    context.close()
    assert problems == []
