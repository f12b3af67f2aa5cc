"""Message segments, and the helpers that most plugins use."""

import asyncio
import base64
import io
import math
import re
from collections.abc import Awaitable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing import files, threads
from homeagent_xiaoqing.core import constants, interfaces
from homeagent_xiaoqing.limits import require_positive

Result = TypeVar("Result")

Event = Json
Segments = x.Segments
PluginContextProtocol = interfaces.PluginContextProtocol

atomic_write_bytes = files.atomic_write_bytes
atomic_write_text = files.atomic_write_text
ensure_dir = files.ensure_dir
load_json = files.load_json
write_json = files.write_json
run_sync = threads.run_sync
text = messages.text

_ANSI = r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|(?:\x1b\]|\x9d)[^\x07\x1b\x9c\x9d]*(?:\x07|\x1b\\|\x9c)"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def image(file_path: files.Place) -> Json:
    return image_url(_uri(file_path))


def image_url(url: str) -> Json:
    return messages.segment("image", file=url)


def record(file_path: files.Place) -> Json:
    return record_url(_uri(file_path))


def record_url(url: str) -> Json:
    return messages.segment("record", file=url)


def face(face_id: int | str) -> Json:
    return messages.segment("face", id=str(face_id))


def emoji(file_path: files.Place, *, summary: str = "") -> Json:
    caption = {"summary": summary} if summary else {}
    return messages.segment("emoji", file=_uri(file_path), **caption)


def qr_image(content: str) -> Json:
    import qrcode  # type: ignore[import-untyped, import-not-found, unused-ignore]

    png = io.BytesIO()
    qrcode.make(content, box_size=6).save(png, format="PNG")
    return image_url(f"base64://{base64.b64encode(png.getvalue()).decode()}")


def file_uri_to_path(value: str) -> Path | None:
    """None for any other kind of URI. It may come from a QQ client on Windows."""
    parts = urlsplit(str(value or "").strip())
    host, path = unquote(parts.netloc), unquote(parts.path)
    if host.lower() not in ("", "localhost"):
        is_share = path and not host.endswith(":")
        path = f"//{host}{path}" if is_share else host + path
    path = re.sub(r"^/(?=[A-Za-z]:)", "", path)
    return Path(path) if parts.scheme == "file" and path else None


def _uri(file_path: files.Place) -> str:
    return Path(file_path).resolve().as_uri()


def segments(payload: Any) -> Segments:
    if isinstance(payload, list):
        return payload
    return [text(payload)] if isinstance(payload, str) else []


def build_action(segs: Segments, user_id: x.Id | None, group_id: x.Id | None) -> Json | None:
    has_target = user_id is not None or group_id is not None
    return dict(x.message_to(user_id, group_id, segs)) if segs and has_target else None


def requester_user_id(context: Any, event: Mapping[str, Any]) -> int | None:
    user_id = getattr(context, "current_user_id", None) or event.get("user_id")
    return user_id if type(user_id) is int and user_id > 0 else None


def config_bool(value: object, default: bool) -> bool:
    return value if type(value) is bool else default


def config_int(value: object, default: int, *, minimum: int, maximum: int) -> int:
    return max(minimum, min(value, maximum)) if type(value) is int else default


def config_float(value: Any, default: float, *, minimum: float, maximum: float) -> float:
    return float(max(minimum, min(value, maximum))) if _is_number(value) else default


def _is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def resolve_bot_name(value: object) -> str:
    return str(value or "").strip() or constants.DEFAULT_BOT_NAME


def split_message_segments(segs: Segments, max_length: int = x.MAX_TEXT_LENGTH) -> list[Segments]:
    require_positive(max_length=max_length)
    return messages.split(segs, max_length)


def bounded_external_text(
    value: Any,
    *,
    max_chars: int,
    max_bytes: int | None = None,
    default: str = "",
    suffix: str = "…",
    strip_ansi: bool = True,
    strip: bool = True,
    truncate: bool = True,
) -> str:
    """Make a value from outside fit to show: no control characters, and within both limits."""
    require_positive(max_chars=max_chars)
    max_bytes = 4 * max_chars if max_bytes is None else max_bytes
    require_positive(max_bytes=max_bytes)
    if not (isinstance(default, str) and isinstance(suffix, str)):
        raise TypeError("default and suffix must be str")

    def cleaned(content: str) -> str:
        content = re.sub(r"\r\n?", "\n", re.sub(_ANSI, "", content) if strip_ansi else content)
        return re.sub(_CONTROL, " ", content).encode("utf-8", "replace").decode()

    def fits(content: str) -> bool:
        return _cut(content, max_chars, max_bytes) == content

    content = cleaned(str(value)) if _is_number(value) or isinstance(value, str) else ""
    content = content.strip() if strip else content
    if not content or not (truncate or fits(content)):
        content = cleaned(default)
    if fits(content):
        return content
    suffix = _cut(cleaned(suffix), max_chars, max_bytes)
    return _cut(content, max_chars - len(suffix), max_bytes - len(suffix.encode())) + suffix


def _cut(content: str, max_chars: int, max_bytes: int) -> str:
    return content[:max_chars].encode()[:max_bytes].decode("utf-8", "ignore")


def has_control_characters(
    value: str, *, allow_formatting_whitespace: bool = False, include_c1: bool = False
) -> bool:
    low = r"\x00-\x08\x0b\x0c\x0e-\x1f" if allow_formatting_whitespace else r"\x00-\x1f"
    high = r"\x7f-\x9f" if include_c1 else r"\x7f"
    return re.search(f"[{low}{high}]", value) is not None


def head_tail_preview(text: str, max_chars: int, *, marker: str) -> str:
    if len(text) <= max_chars:
        return text
    room = max_chars - len(marker)
    if room <= 0:
        return text[: max(0, max_chars)]
    return text[: room - room // 2] + marker + text[len(text) - room // 2 :]


async def gather_bounded(awaitables: Iterable[Awaitable[Result]], *, limit: int) -> list[Result]:
    require_positive(limit=limit)
    places = asyncio.Semaphore(limit)

    async def in_turn(work: Awaitable[Result]) -> Result:
        async with places:
            return await work

    return await asyncio.gather(*map(in_turn, awaitables))
