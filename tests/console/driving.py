"""The console in a browser, used as a person would: by what its controls are called."""

import base64
import itertools
from contextlib import contextmanager

from playwright.sync_api import expect

from hmapdev.bot.messages.simulated import FIRST_ID
from tests.console import demos
from tests.support import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)

# Tests share a runtime and its transcript, so each has chats of its own.
_chat_numbers = itertools.count(500)

_DROP = """(element, [name, content]) => {
    const dataTransfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], name));
    element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@contextmanager
def opened(browser, url, **options):
    """A tab in a new profile. On leaving, fails if a script has, or has met the policy."""
    settings = {"locale": "en-US", "reduced_motion": "reduce"} | options
    with browser.new_context(**settings) as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab = Tab(context.new_page())
        tab.page.goto(url)
        yield tab
    assert tab.faults == []


class Tab:
    def __init__(self, page):
        self.page, self.faults, self.requested = page, [], []
        self.replies = page.locator(".messages > .message:not(.mine)")
        self.mine = page.locator(".messages > .mine")
        self.dialog = page.get_by_role("dialog")
        self.result = page.locator(".card + .outcome")
        self.toasts = page.locator(".toasts .notice")
        self.state = page.locator(".heading .badge")
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", self._note_violation)
        page.on("request", lambda request: self.requested.append(request.url))

    def _note_violation(self, message):
        if "Content Security Policy" in message.text.replace("-", " "):
            self.faults.append(message.text)

    def log_in(self, service):
        self.page.locator("input").fill(service.secrets["manage_token"])
        self.page.keyboard.press("Enter")
        self.page.locator(".tabs [data-key=chat]").click()
        self.page.wait_for_selector(".composer")
        return self

    def attach_picture(self):
        picture = {"name": "a.png", "mimeType": "image/png", "buffer": demos.picture()}
        self.page.locator("[type=file]").set_input_files(picture)
        expect(self.page.locator(".thumbnail")).to_be_visible()

    def go(self, path):
        self.page.goto(f"{self.page.url.partition('#')[0]}#/{path}")

    def new_chat(self, kind="user"):
        """Gives the id that plugins see."""
        chat_id = FIRST_ID + next(_chat_numbers)
        self.go(f"chat/{kind}/{chat_id}")
        expect(self.page.locator(".conversation > header")).to_contain_text(str(chat_id))
        return chat_id

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def beside(self, label):
        """The row that holds a field."""
        return self.page.locator(".field", has=self.field(label))

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def enter(self, label, text):
        self.field(label).fill(text)
        self.field(label).press("Enter")

    def say(self, text):
        """Gives the first reply."""
        reply = self.replies.nth(self.replies.count())
        self.enter("Message", text)
        expect(reply).to_be_visible()
        return reply

    def drop(self, path):
        content = base64.b64encode(path.read_bytes()).decode()
        self.page.locator(".drop").evaluate(_DROP, [path.name, content])

    def is_told(self, text):
        """Gives the outcome of an action that has this text."""
        expect(toast := self.toasts.filter(has_text=text).first).to_be_visible()
        return toast

    def shows(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()
