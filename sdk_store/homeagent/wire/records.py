"""The JSON records that plugins and the kernel exchange."""

from typing import Any, Literal, TypedDict

ContextPolicy = Literal["none", "prune"]
Priority = Literal["L1", "L2", "L3"]
OutputKind = Literal["text", "file", "image", "audio", "structured"]
OUTPUT_CAPS: dict[OutputKind, int] = {
    "text": 1,
    "file": 2,
    "image": 4,
    "audio": 8,
    "structured": 16,
}


def is_failure(result: Any) -> bool:
    """The kernel's rule for a tool's result: `isError`, or an `error` that is not blank."""
    if not isinstance(result, dict):
        return False
    error = result.get("error")
    has_error = bool(error.strip()) if isinstance(error, str) else error is not None
    return has_error or result.get("isError") is True


def send_failure(result: Any) -> str:
    """Why an output channel's result says that it did not send; else nothing.

    The kernel would report any of these as sent, so they must become error answers.
    """
    if result is False:
        return "the send failed"
    if not isinstance(result, dict) or result.get("status") in ("unconfirmed", "queued"):
        return ""
    failed = (
        result.get("status") in ("error", "failed", "failure", "fail")
        or result.get("error")
        or result.get("isError")
        or result.get("success") is False
        or result.get("ok") is False
    )
    reason = result.get("error") or result.get("message") or result.get("content")
    return str(reason or "the send failed") if failed else ""


class Block(TypedDict, total=False):
    type: str
    text: str
    image_url: dict[str, str]
    audio_url: dict[str, str]


class ToolCall(TypedDict):
    id: str
    name: str
    plugin: str
    arguments: dict[str, Any]


class ToolResult(TypedDict):
    call_id: str
    name: str
    plugin: str
    success: bool
    result: Any


class _Statement(TypedDict):
    subject: str
    relation: str
    object: str


class Triple(_Statement, total=False):
    confidence: float
    subject_type: str
    object_type: str
    sentence_text: str
    media_digests: list[str]


class Entity(TypedDict):
    name: str
    type: str
    mention_count: int


class Relation(TypedDict):
    source_name: str
    target_name: str
    relation_type: str
    confidence: float


class Recall(TypedDict):
    entities: list[Entity]
    relations: list[Relation]


class Attachment(TypedDict, total=False):
    digest: str
    mime: str
    data: str
    name: str
    description: str


class Document(TypedDict, total=False):
    id: str
    title: str
    content: str
    score: float
    media_digests: list[str]
    attachments: list[Attachment]


class Knowledge(TypedDict):
    name: str
    content: str


class TextEvent(TypedDict, total=False):
    role: str
    content: str
    timestamp: int
    channel: str
    attachments: list[Attachment]


class Acquaintance(TypedDict):
    person: str
    relation: str


class Person(TypedDict):
    name: str
    traits: dict[str, str]
    relations: list[Acquaintance]
