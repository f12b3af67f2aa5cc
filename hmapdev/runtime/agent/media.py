"""Pictures and sounds in messages."""

import os
from collections.abc import Collection
from typing import Any

from hmapdev.runtime.agent.answers import ModelError
from homeagent.wire.frames import Json, shortened

_MODALITIES = {"image_url": "image", "audio_url": "audio", "input_audio": "audio"}
# Beside those that end in `url`, the keys under which servers take an address or a path.
_MEDIA_KEYS = ("image", "audio", "video")
_LONGEST_PATH = 4096


def modality_of(block: Json) -> str | None:
    return next((modality for key, modality in _MODALITIES.items() if block.get(key)), None)


def with_only(modalities: Collection[str], messages: list[Json]) -> list[Json]:
    """The messages, with a placeholder for each block of another modality."""
    return [
        message | {"content": _with_only(modalities, message["content"])}
        if isinstance(message.get("content"), list)
        else message
        for message in messages
    ]


def _with_only(modalities: Collection[str], blocks: list[Any]) -> list[Any] | str:
    kinds = [modality_of(block) if isinstance(block, dict) else None for block in blocks]
    if all(kind is None or kind in modalities for kind in kinds):
        return blocks
    shown = [
        {"type": "text", "text": f"[{kind} not shown]"}
        if kind and kind not in modalities
        else block
        for kind, block in zip(kinds, blocks, strict=True)
    ]
    texts = [block.get("text") if isinstance(block, dict) else block for block in shown]
    # A provider of text alone may refuse any list.
    return shown if None in texts else "\n".join(map(str, texts))


def refuse_local_files(value: Any, key: str = "") -> None:
    """A server on this machine would read the file, whatever the plugin's sandbox says."""
    if isinstance(value, dict):
        for inner_key, item in value.items():
            refuse_local_files(item, inner_key)
    elif isinstance(value, list):
        for item in value:
            refuse_local_files(item, key)
    elif isinstance(value, str) and (key in _MEDIA_KEYS or key.endswith("url")):
        source = value[:_LONGEST_PATH].strip()
        if source.lower().startswith("file:") or os.path.isfile(source):
            detail = f"{shortened(source)} is a local file; give its content as a data: URL"
            raise ModelError("invalid_request", detail)
