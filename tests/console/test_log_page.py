import itertools
import time
from datetime import datetime

import pytest
from playwright.sync_api import expect

from hmapdev.runtime.logs.files import LogLine, append

TRACEBACK = [
    "ERROR Traceback (most recent call last):",
    'ERROR   File "main.py", line 7, in handle',
    "ERROR KeyError: \x1b[31m'city'\x1b[0m",
]


@pytest.fixture
def print_lines(service):
    """Writes the log of a plugin that has since been removed."""
    numbers = itertools.count()

    def write(count):
        texts = (f"step {next(numbers)}" for _ in range(count))
        append(service.home / "logs", (LogLine(time.time(), "info", "gone", t) for t in texts))

    yield write
    (service.home / "logs/plugins/gone.log").unlink()


def test_an_old_error_is_found_with_its_plugin_date_and_traceback(new_tab, service, print_lines):
    tab, then = new_tab, time.time() - 3 * 24 * 3600
    append(service.home / "logs", [LogLine(then, "error", "gone", text) for text in TRACEBACK])
    print_lines(3000)
    tab.go("logs")
    rows = tab.page.locator(".log-line")
    tab.shows("step 2999")
    tab.field("Search the logs").fill("keyerror: 'CITY'")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(f"{datetime.fromtimestamp(then):%Y-%m-%d %H:%M:%S}ERRORgone Trace")
    expect(rows).to_contain_text("line 7, in handle\nKeyError: 'city'")
    tab.go("tools")
    tab.go("logs")
    expect(rows).to_have_count(1)
    tab.field("Source").select_option("py")
    tab.shows("No entry matches")
    tab.field("Source").select_option(label="All sources")
    tab.field("Search the logs").fill("step")
    expect(rows).to_have_count(200)
    tab.field("Level").select_option(label="Errors")
    tab.shows("No entry matches")


def test_nothing_moves_under_a_reader_who_has_scrolled_up(new_tab, print_lines):
    tab, rows = new_tab, new_tab.page.locator(".log-text")
    tab.go("logs")
    tab.field("Search the logs").fill("step")
    tab.shows("No entry matches")
    print_lines(300)
    expect(rows.first).to_have_text("gone step 100")
    tab.press("Show earlier entries")
    expect(rows).to_have_text([f"gone step {number}" for number in range(300)])
    print_lines(1500)
    latest = tab.page.get_by_role("button", name="Go to the latest")
    expect(latest).to_be_visible()
    expect(rows).to_have_count(300)
    expect(rows.nth(100)).to_be_in_viewport()
    latest.click()
    expect(rows.last).to_have_text("gone step 1799")
    print_lines(1)
    expect(rows).to_have_text([f"gone step {number}" for number in range(1601, 1801)])
    expect(rows.last).to_be_in_viewport()
