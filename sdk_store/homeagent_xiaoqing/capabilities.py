"""What `context.capabilities` holds. The runtime makes the calls, and keeps the keys."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from homeagent.chatlink import ChatLink
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing.core.interfaces import AICompletionResult, AIModelInfo

# For each service, the member of `capabilities` that calls it.
_SERVICES = {
    "voice.synthesize_text": "voice_synthesis",
    "chat.reply": "chat_reply",
    "codex.enqueue_arxiv_summary": "codex_arxiv_summary",
}
_RESERVED = {"model", "messages", "stream", "temperature", "top_p", "max_tokens"}
_RESERVED |= {"tools", "tool_choice"}


class AI:
    def __init__(self, chat: ChatLink) -> None:
        self._chat = chat

    async def complete(
        self,
        route: str,
        messages: Sequence[Json],
        *,
        required_modalities: Sequence[str] = ("text",),
        pinned_model: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        max_tokens: int | None = None,
        timeout_seconds: float | None = None,
        total_timeout_seconds: float | None = None,
        max_retry: int | None = None,
        retry_interval_seconds: float | None = None,
        tools: Sequence[Json] | None = None,
        tool_choice: Any = None,
        extra_payload: Json | None = None,
    ) -> AICompletionResult:
        if taken := _RESERVED.intersection(extra_payload or ()):
            raise ValueError(f"extra_payload may not set {', '.join(sorted(taken))}")
        sampling = _given(temperature=temperature, top_p=top_p, max_tokens=max_tokens)
        timing = _given(
            timeout_seconds=timeout_seconds,
            total_timeout_seconds=total_timeout_seconds,
            max_retry=max_retry,
            retry_interval_seconds=retry_interval_seconds,
        )
        body = _given(messages=messages, tools=tools, tool_choice=tool_choice)
        call = x.ModelCall(
            route=route,
            body={**(extra_payload or {}), **body},
            modalities=list(required_modalities),
            overrides=sampling | timing,
        )
        if pinned_model:
            call["pinned_model"] = pinned_model
        answer = await self._chat.call(x.CALL_MODEL, call)
        return AICompletionResult(
            answer["text"],
            answer["response"]["choices"][0].get("finish_reason") or "",
            response=answer["response"],
            profile=answer["profile"],
            provider=answer["provider"],
            model=answer["model"],
            attempts=answer["attempts"],
        )

    def list_models(
        self, route: str, *, required_modalities: Sequence[str] = ("text",)
    ) -> tuple[AIModelInfo, ...]:
        models = self._chat.state.get("routes", {}).get(route)
        if models is None:
            raise ValueError(f"there is no AI route {route!r}")
        return tuple(
            AIModelInfo(each["name"], each["provider"], each["model"], tuple(each["modalities"]))
            for each in models
            if set(required_modalities) <= set(each["modalities"])
        )


def services(chat: ChatLink, names: Sequence[str], request_id: str) -> Json:
    """An object for each service, with one method: the part of its name after the dot."""

    def client(name: str) -> SimpleNamespace:
        async def call(*args: Any, **kwargs: Any) -> Any:
            arguments = {"args": args, "kwargs": kwargs}
            wanted = x.ServiceCall(name=name, arguments=arguments, request_id=request_id)
            return await chat.call(x.CALL_SERVICE, wanted)

        return SimpleNamespace(**{name.partition(".")[2]: call})

    return {_SERVICES[name]: client(name) for name in names if name in _SERVICES}


def _given(**values: Any) -> Json:
    return {name: value for name, value in values.items() if value is not None}
