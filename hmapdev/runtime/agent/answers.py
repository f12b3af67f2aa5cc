"""Read what an OpenAI-compatible provider answers, in each of the shapes that they use."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from homeagent.wire.frames import Json, shortened

if TYPE_CHECKING:
    import httpx

_LONGEST_QUOTE = 500
_CATEGORIES = {
    401: "authentication",
    402: "billing",
    403: "authentication",
    404: "model_unavailable",
    408: "timeout",
    429: "rate_limit",
}
_REASONING_KEYS = ("reasoning_content", "reasoning")
# In a stream these come in pieces. Any other text is repeated whole.
_STREAMED_TEXT = {"content", "refusal", "arguments", "text", *_REASONING_KEYS}


class ModelError(CallError):
    def __init__(self, category: str, detail: str, retry_after: float = 0, status: int = 0) -> None:
        super().__init__(f"model call failed ({category}): {detail}")
        self.category = category
        self.retry_after = retry_after
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether what the request holds may be the cause. Some filters answer 403."""
        return self.category == "invalid_request" or self.status == 403


def read_response(kind: str, response: "httpx.Response") -> Json:
    """The provider's answer whole, with a stream put together. Anything else is a `ModelError`."""
    if response.status_code != 200:
        raise _refusal(response.status_code, response.text, _retry_after(response))
    try:
        if "text/event-stream" in response.headers.get("content-type", ""):
            answer = _assemble(_chunks(response))
        else:
            answer = _unless_error(codec.loads_event(response.content))
        if kind == "chat":
            _complete_calls(answer["choices"][0]["message"])
        elif not isinstance(answer["data" if kind == "embedding" else "text"], list | str):
            raise TypeError(kind)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        detail = f"the answer is not in OpenAI's form: {_quote(response.text)}"
        raise ModelError("invalid_response", detail) from None
    return answer


def text_and_reasoning(message: Json) -> tuple[str, str]:
    """What a message says to its reader, and what the model only thought."""
    thoughts = [message[key] for key in _REASONING_KEYS if isinstance(message.get(key), str)]
    content = message.get("content") or message.get("refusal") or ""
    text = _joined(content, "text")
    if isinstance(content, list):
        thoughts.append(_joined(content, "thinking"))
    before, closed, after = text.partition("</think>")
    is_opened = before.lstrip().startswith("<think>")
    # Some templates put the opening tag in the prompt, and an answer that is cut has no end tag.
    if is_opened or (closed and "<think>" not in before):
        thoughts.append(before.strip().removeprefix("<think>").strip())
        text = after.lstrip()
    return text, next(filter(None, thoughts), "")


def arguments_of(call: Json) -> Json | None:
    """The arguments of a tool call, or None if they are not an object."""
    given = call["function"].get("arguments")
    try:
        if isinstance(given, str):
            given = codec.loads_event(given.strip() or "null")
    except (ValueError, RecursionError):
        return None
    if given is None:
        return {}
    return given if isinstance(given, dict) else None


def token_usage(response: Json) -> dict[str, int]:
    """Only the three counts that the kernel passes on. Go plugins refuse anything nested."""
    usage = response.get("usage")
    given = usage if isinstance(usage, dict) else {}
    return {
        key: int(given[key]) if isinstance(given.get(key), int | float) else 0
        for key in ("prompt_tokens", "completion_tokens", "total_tokens")
    }


def _joined(content: Any, key: str) -> str:
    """The text of the parts of one kind."""
    if not isinstance(content, list):
        return codec.as_text(content)
    texts = []
    for part in content:
        if isinstance(part, dict) and part.get(key):
            texts.append(_joined(part[key], "text"))
        elif isinstance(part, str) and key == "text":
            texts.append(part)
    return "".join(texts)


def _complete_calls(message: Json) -> None:
    """Each call needs a name, and an id of its own for its result to match."""
    seen = set()
    for call in message.get("tool_calls") or ():
        if not isinstance(call["function"]["name"], str):
            raise TypeError(call)
        if not isinstance(call.get("id"), str) or not call["id"] or call["id"] in seen:
            call["id"] = f"call_{os.urandom(8).hex()}"
        seen.add(call["id"])


def _unless_error(answer: Json) -> Json:
    """Some gateways send an error under HTTP 200, or in the middle of a stream."""
    error = answer.get("error")
    if not error:
        return answer
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        raise _refusal(int(code), codec.as_text(error))
    raise ModelError("invalid_response", _quote(codec.as_text(error)))


def _refusal(status: int, body: str, retry_after: float = 0) -> ModelError:
    category = _CATEGORIES.get(status, "server_error" if status >= 500 else "invalid_request")
    # Providers quote parts of a key that they refuse.
    words = "Check the provider's api_key in secrets.json" if status == 401 else _quote(body)
    if status == 404 and "api_base" not in words:
        words = f"{words} (check the model's name, and api_base, which usually ends in /v1)".strip()
    return ModelError(category, f"HTTP {status} {words}".strip(), retry_after, status)


def _quote(body: str) -> str:
    start = body.lstrip()[: 8 * _LONGEST_QUOTE]
    if start.startswith("<"):
        title = re.search(r"<title>([^<]*)", start, re.IGNORECASE)
        named = f' ("{title[1].strip()}")' if title else ""
        return f"a web page{named}. Check api_base, which usually ends in /v1"
    with suppress(ValueError, RecursionError):  # Chinese often comes escaped.
        start = codec.as_text(codec.loads(start))
    return shortened(" ".join(start.split()), _LONGEST_QUOTE)


def _retry_after(response: "httpx.Response") -> float:
    """The header holds seconds or a date."""
    from email.utils import parsedate_to_datetime

    header = response.headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    try:
        return float(parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0


def _chunks(response: "httpx.Response") -> Iterable[Json]:
    from httpx_sse import EventSource

    is_whole = False
    for event in EventSource(response).iter_sse():
        if event.data.strip() == "[DONE]":
            return
        if event.data:
            chunk = _unless_error(codec.loads_event(event.data))
            is_whole |= any(choice.get("finish_reason") for choice in chunk.get("choices") or ())
            yield chunk
    if not is_whole:
        raise ModelError("transport", "the stream ended before the answer did")


def _assemble(chunks: Iterable[Json]) -> Json:
    answer: Json = {}
    choices: list[Json] = []
    for chunk in chunks:
        deltas = [{"index": 0} | choice for choice in chunk.pop("choices", None) or ()]
        _merge_items(choices, deltas)
        answer |= {key: value for key, value in chunk.items() if value is not None}
    for choice in choices:
        choice["message"] = {"role": "assistant"} | _finished(choice.pop("delta", {}))
        for call in choice["message"].get("tool_calls", ()):
            call.pop("index", None)
    return answer | {"object": "chat.completion", "choices": choices}


class _Pieces(list[str]):
    """Text that is still arriving. Joining it once keeps a long stream linear."""


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            _merge_items(whole.setdefault(key, []), value)
        elif isinstance(value, str) and key in _STREAMED_TEXT:
            whole.setdefault(key, _Pieces()).append(value)
        elif value is not None and (value != "" or key not in whole):
            whole[key] = value


def _merge_items(items: list[Any], deltas: list[Any]) -> None:
    """A piece goes on the last item with its index, unless it brings an id of its own."""
    for delta in deltas:
        if not isinstance(delta, dict) or "index" not in delta:
            items.append(delta)
            continue
        same = (item for item in reversed(items) if item.get("index") == delta["index"])
        item = next(same, None)
        if item is None or (delta.get("id") and item.get("id") not in (None, "", delta["id"])):
            item = {}
            items.append(item)
        _merge(item, delta)


def _finished(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _finished(item) for key, item in value.items()}
    return [_finished(item) for item in value] if isinstance(value, list) else value
