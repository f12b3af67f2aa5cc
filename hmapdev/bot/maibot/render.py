"""Draw a piece of HTML as a PNG."""

import asyncio
import base64
import struct
import time
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from hmapdev.bot.config import BotSettings
from hmapdev.bot.maibot import chromium
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.sandbox.policy import Sandbox
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json

MAX_PIXELS = 64_000_000
AT_ONCE = 2

_DEFAULT_MS = 25_000
_IDLE_SECONDS = 0.5
_Side = Annotated[float, Meta(ge=1, le=16_384)]
_Milliseconds = Annotated[float, Meta(ge=0, le=600_000)]

_UNTIL = """async (loaded, selector) => {
    const unfinished = loaded ? ["loading", "interactive"] : ["loading"];
    const isMissing = () => selector && !document.querySelector(selector);
    while (unfinished.includes(document.readyState) || isMissing())
        await new Promise(go => setTimeout(go, 10));
    if (loaded) await document.fonts.ready;
}"""
_BOX = """(selector, whole) => {
    const page = document.documentElement;
    if (whole) return {x: 0, y: 0, width: page.scrollWidth, height: page.scrollHeight};
    const box = document.querySelector(selector)?.getBoundingClientRect();
    return box && {x: box.x + scrollX, y: box.y + scrollY, width: box.width, height: box.height};
}"""


class Viewport(Struct):
    width: _Side = 900
    height: _Side = 500


class Job(Struct):
    html: str
    selector: str = "body"
    viewport: Viewport = field(default_factory=Viewport)
    device_scale_factor: Annotated[float, Meta(gt=0, le=10)] = 2
    full_page: bool = False
    omit_background: bool = False
    wait_until: Literal["commit", "domcontentloaded", "load", "networkidle"] = "load"
    wait_for_selector: str = ""
    wait_for_timeout_ms: _Milliseconds = 0
    render_timeout_ms: _Milliseconds = 0
    allow_network: bool = False


class Renderer:
    def __init__(self, settings: BotSettings, sandbox: Sandbox) -> None:
        self._settings = settings
        self._sandbox = sandbox
        self._places = asyncio.Semaphore(AT_ONCE)

    @method("render.png")
    async def render(self, params: Job) -> Json:
        program, began = chromium.find(self._settings.config.chromium), time.monotonic()
        seconds = (params.render_timeout_ms or _DEFAULT_MS) / 1000
        try:
            async with (
                asyncio.timeout(seconds),
                self._places,
                chromium.blank_page(
                    program, self._sandbox.system_rules, online=params.allow_network
                ) as page,
            ):
                await _load(page, params)
                image = await _capture(page, params)
        except TimeoutError:
            raise CallError(f"the page was not drawn in {seconds:g} s") from None
        width, height = struct.unpack(">II", base64.b64decode(image[:32])[16:])
        size = {"width": width, "height": height}
        spent = round((time.monotonic() - began) * 1000)
        return {"image_base64": image, "mime_type": "image/png", "render_ms": spent} | size


class _Traffic:
    def __init__(self) -> None:
        self._open: set[str] = set()
        self._last = time.monotonic()

    def note(self, event: str, params: Json) -> None:
        if event == "Network.requestWillBeSent":
            self._open.add(params["requestId"])
        elif event in ("Network.loadingFinished", "Network.loadingFailed"):
            self._open.discard(params["requestId"])
            self._last = time.monotonic()

    async def idle(self) -> None:
        while self._open or time.monotonic() - self._last < _IDLE_SECONDS:
            await asyncio.sleep(0.05)


async def _load(page: chromium.Browser, job: Job) -> None:
    await page.call(
        "Emulation.setDeviceMetricsOverride",
        width=round(job.viewport.width),
        height=round(job.viewport.height),
        deviceScaleFactor=job.device_scale_factor,
        mobile=False,
    )
    if job.omit_background:
        clear = dict.fromkeys("rgba", 0)
        await page.call("Emulation.setDefaultBackgroundColorOverride", color=clear)
    traffic = _Traffic()
    if job.wait_until == "networkidle":
        page.on_event = traffic.note
        await page.call("Network.enable")
    frame = (await page.call("Page.getFrameTree"))["frameTree"]["frame"]["id"]
    await page.call("Page.setDocumentContent", frameId=frame, html=job.html)
    await _run(page, _UNTIL, job.wait_until in ("load", "networkidle"), job.wait_for_selector)
    if job.wait_until == "networkidle":
        await traffic.idle()
    await asyncio.sleep(job.wait_for_timeout_ms / 1000)


async def _capture(page: chromium.Browser, job: Job) -> str:
    box = await _run(page, _BOX, job.selector or "body", job.full_page)
    if not (box and box["width"] >= 1 and box["height"] >= 1):
        raise CallError(f"nothing visible matches {job.selector!r}")
    if box["width"] * box["height"] * job.device_scale_factor**2 > MAX_PIXELS:
        raise CallError(f"the picture would have over {MAX_PIXELS:,} pixels")
    clip = box | {"scale": 1}
    shot = await page.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
    return str(shot["data"])


async def _run(page: chromium.Browser, function: str, *arguments: Any) -> Any:
    call = f"({function})(...{codec.as_text(arguments)})"
    done = await page.call(
        "Runtime.evaluate", expression=call, awaitPromise=True, returnByValue=True
    )
    if "exceptionDetails" in done:
        raise CallError(str(done["result"].get("description")).partition("\n")[0])
    return done["result"].get("value")
