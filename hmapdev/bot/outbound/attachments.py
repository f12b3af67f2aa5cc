"""Local files that a plugin names in an action: only those that it could read itself are sent."""

import asyncio
import base64
import os
from typing import Any
from urllib.parse import unquote

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.sandbox.access import Access
from homeagent.onebot import inline, media
from homeagent.onebot.places import CONTENT_KEYS, places
from homeagent.wire.frames import shortened

# As base64, this much still fits in the largest frame, for a client that takes no pieces.
MAX_ATTACHED = 37 << 20

_NOT_LOCAL = ("http://", "https://", "base64://", "data:")


def local_files(params: Any) -> set[str]:
    return {place.source for place in places(params) if _local_path(place.source)}


async def attach(params: Any, access: Access, *, by_content: bool) -> None:
    """Refuse what the plugin may not read. `by_content` puts each file in its name's place.

    A QQ client often runs in a container, where our paths mean nothing.
    """
    room = MAX_ATTACHED
    for place in list(places(params)):
        path = _local_path(place.source) or _own_file(place.source, access)
        if not path:
            continue
        if access.rules is None and not os.path.exists(access.folder / path):
            continue  # A plugin that may read anything may also name the QQ client's own files.
        if by_content and place.field in CONTENT_KEYS:
            content = await asyncio.to_thread(_read, access, path, room)
            room -= len(content)
            place.holder[place.key] = inline.PREFIX + base64.b64encode(content).decode()
            if place.segment_type == "file" and isinstance(place.holder, dict):
                place.holder.setdefault("name", os.path.basename(path))
        else:
            # Whoever gets the path must not be able to read it as another.
            access.open(path).close()
            real = (access.folder / path).resolve()
            is_uri = place.source.startswith("file:")
            place.holder[place.key] = real.as_uri() if is_uri else str(real)


def _local_path(source: str) -> str:
    """Empty for a URL, base64, or a bare name such as the id of a received picture."""
    if source.startswith("file:"):
        return unquote(source.removeprefix("file:").removeprefix("//"))
    if source.startswith(_NOT_LOCAL):
        if media.leads_out(source):
            raise CallError(f"cannot send {shortened(source)!r}, which has .. in it")
        return ""
    return source if "/" in source or "\\" in source else ""


def _own_file(source: str, access: Access) -> str:
    is_name = len(source) < 256 and not source.startswith(_NOT_LOCAL)
    return source if is_name and os.path.isfile(access.folder / source) else ""


def _read(access: Access, path: str, room: int) -> bytes:
    with access.open(path) as file:
        content = file.read(room + 1)
    if len(content) > room:
        raise CallError(
            f"cannot send {path}: a message's files may be {MAX_ATTACHED >> 20} MiB in all",
            hint="Give a URL for the QQ client to fetch.",
        )
    return content
