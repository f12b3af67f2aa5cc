"""In a real Chromium."""

import base64
import io
import os
import shutil

import pytest
from PIL import Image

from hmapdev.confinement import landlock
from hmapdev.testing import Harness
from tests.families.maibot.helpers import folder, run
from tests.support import write_tree

RED, BLUE = (255, 0, 0, 255), (0, 0, 255, 255)
PAGE = (
    "<style>body { margin: 0 } p { margin: 0; width: 30px; height: 20px; background: red }</style>"
)

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    root = folder(tmp_path_factory.mktemp("render"), capabilities=["render.html2png"])
    with Harness(root) as harness:
        yield harness


def render(bot, html, **options):
    return run(bot, "c.render.html2png(html, **options)", html=PAGE + html, options=options)


def picture(result):
    image = Image.open(io.BytesIO(base64.b64decode(result["image_base64"]))).convert("RGBA")
    assert image.size == (result["width"], result["height"])
    return image


@needs_chromium
def test_an_element_is_drawn_once_it_appears(bot):
    late = "<body><script>setTimeout(() => document.body.innerHTML = '<p>', 200)</script>"
    image = picture(render(bot, late, selector="p", wait_for_selector="p"))
    assert (image.size, image.getpixel((5, 5))) == ((60, 40), RED)


@needs_chromium
def test_a_full_page_can_be_transparent(bot):
    options = {"viewport": {"width": 100, "height": 50}, "device_scale_factor": 1}
    tall = "<p style='height: 300px'>"
    image = picture(render(bot, tall, full_page=True, omit_background=True, **options))
    assert (image.size, image.getpixel((5, 290)), image.getpixel((90, 5))[3]) == (
        (100, 300),
        RED,
        0,
    )


@needs_chromium
def test_the_network_is_off_unless_allowed(bot, server):
    server.content = b"p { background: blue }"
    address = f"127.0.0.1:{server.server_port}"
    page = f"<link rel=stylesheet href='http://{address}/a.css'><p>"
    socket = f"<script>new WebSocket('ws://{address}/socket')</script>"
    assert picture(render(bot, page + socket, selector="p")).getpixel((5, 5)) == RED
    assert server.asked == []
    allowed = render(bot, page, selector="p", allow_network=True, wait_until="networkidle")
    assert picture(allowed).getpixel((5, 5)) == BLUE


@needs_chromium
def test_local_files_cannot_be_read(bot, tmp_path):
    Image.new("RGB", (30, 20), "blue").save(file := tmp_path / "private.png")
    url = file.as_uri()
    page = f"<p style='background-image: url({url})'></p>"
    page += f"<img src='{url}'><iframe src='{url}'></iframe>"
    page += f"<script>location = '{url}'</script>"
    image = picture(render(bot, page, full_page=True, wait_for_timeout_ms=200))
    colours = [colour for _, colour in image.getcolors(1 << 20)]
    assert RED in colours
    assert BLUE not in colours


@needs_chromium
def test_a_page_that_hangs_or_is_huge_is_refused(bot):
    stuck = render(bot, "<script>while (true);</script>", render_timeout_ms=1500)
    assert "not drawn in 1.5 s" in stuck["error"]
    assert "pixels" in render(bot, "<p style='height: 9000000px'>", selector="p")["error"]


@pytest.mark.skipif(os.geteuid() != 0 or not landlock.version(), reason="needs root and Landlock")
def test_under_root_the_browser_gets_neither_files_nor_variables(bot, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "the owner's")
    script = f'#!/bin/sh\necho "key=$MODEL_KEY." "$(cat {tmp_path}/notes 2>&1)"'
    browser = write_tree(tmp_path, {"notes": "mine", "bin/browser": script}) / "bin/browser"
    browser.chmod(0o755)
    bot.configure({"chromium": str(browser)})
    error = render(bot, "<p>")["error"]
    bot.configure({"chromium": ""})
    assert "key=." in error
    assert "notes: Permission denied" in error


def test_without_a_browser_the_error_says_how_to_get_one(bot):
    bot.configure({"chromium": "/nowhere/chromium"})
    error = render(bot, "<p>")["error"]
    bot.configure({"chromium": ""})
    assert "no browser at /nowhere/chromium" in error
    assert "apt install chromium" in error
