"""The page in Chromium, by keyboard alone."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.review.page import allowed, event
from tests.worker.rig import PATIENCE

TOKEN = "0123456789abcdef"
# Each emoji is two UTF-16 units, which would shift a mark that was placed by JavaScript's offsets.
MARKUP = "😀😀 <script>window.ran = 1</script><img src=x onerror='window.ran = 1'> you fool"
HOSTILE = "\u202e" + "W" * 20_000 + "\n" * 500 + "a" + "\u0301" * 150_000 + " fool " + "word " * 10_000


def marking(text, **fields):
    start = text.index("fool")
    return event(text, spans=[{"start": start, "end": start + 4}], **fields)


def aside(call, *arguments):
    """Playwright keeps an event loop on this thread, and the Kafka clients cannot start on one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call, *arguments).result()


@pytest.fixture
def tab():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser.new_page(http_credentials={"username": "", "password": TOKEN})


def test_a_moderator_judges_hostile_posts_by_keyboard(pipeline, tab):
    aside(
        pipeline.write,
        "flagged",
        [
            marking(MARKUP, post_id="1", risk=0.99, author="<b>x</b>"),
            marking(MARKUP, post_id="2"),
            marking(HOSTILE, post_id="3", author="\u202e" + "a" * 5000),
        ],
    )
    page = pipeline.start(http_token=TOKEN, review_sample=1)
    page.until_waiting(2)
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    text, message = tab.locator("#text"), tab.locator("#message")
    tab.goto(page.url)
    expect(tab.locator("#name")).to_be_focused()
    tab.keyboard.type("dasu\n")

    expect(text).to_have_text(MARKUP)
    assert text.locator("p *").all_text_contents() == ["fool"]
    expect(tab.locator("#origin")).to_contain_text("1 by <b>x</b>")
    expect(tab.locator("#copies")).to_have_text("2 copies")

    # A key that is held down gives one verdict.
    tab.keyboard.down("a")
    expect(tab.locator("#long")).to_be_visible()
    tab.keyboard.down("a")
    tab.keyboard.up("a")
    for part in ("mark", "#agree", "#undo"):
        expect(tab.locator(part)).to_be_in_viewport(ratio=1)
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert "\u202e" not in tab.locator("dl").text_content()

    tab.keyboard.press("u")
    expect(text).to_have_text(MARKUP)
    tab.reload()
    expect(text).to_have_text(MARKUP)
    tab.keyboard.press("d")
    expect(message).to_have_text("Sent: fine.")
    tab.keyboard.press("s")
    expect(tab.locator("#empty")).to_be_visible()

    aside(pipeline.write, "labelled", [allowed("what a turnip")])
    expect(tab.locator("#disagree")).to_contain_text("abusive")
    expect(text).to_have_text("what a turnip")
    tab.keyboard.press("d")
    expect(message).to_have_text("Sent: abusive.")
    assert [(each.post_id, each.moderator, each.labels.flagged) for each in aside(pipeline.feedback)] == [
        ("1", "dasu", True),
        ("1", "dasu", None),
        ("1", "dasu", False),
        ("what a turnip", "dasu", True),
    ]

    page.kill()
    tab.keyboard.press("u")
    expect(message).to_contain_text("the server does not answer")
    assert (tab.evaluate("window.ran"), errors) == (None, [])
