"""`context.capabilities.ai`. The runtime makes the calls, and keeps the keys."""

import re
from collections.abc import Sequence
from typing import Any

from homeagent import KernelError
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent.wire.settings.resolver import CONFIG
from homeagent_xiaoqing.capabilities import Client
from homeagent_xiaoqing.core import ai

_RESERVED = {"model", "messages", "stream", "temperature", "top_p", "max_tokens"}
_RESERVED |= {"tools", "tool_choice"}
# How the runtime words a failed call.
_FAILURE = re.compile(r"model call failed \((?P<category>\w+)\): (?:HTTP (?P<status>\d{3}))?")


class AI(Client):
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
    ) -> ai.AICompletionResult:
        if taken := _RESERVED.intersection(extra_payload or ()):
            raise ai.AIConfigError(f"extra_payload may not set {', '.join(sorted(taken))}")
        sampling = _given(temperature=temperature, top_p=top_p, max_tokens=max_tokens)
        timing = _given(
            timeout_seconds=timeout_seconds,
            total_timeout_seconds=total_timeout_seconds,
            max_retry=max_retry,
            retry_interval_seconds=retry_interval_seconds,
        )
        body = _given(messages=messages, tools=tools or None, tool_choice=tool_choice)
        call = x.ModelCall(
            route=route,
            body={**(extra_payload or {}), **body},
            modalities=list(required_modalities),
            request_id=self._request_id,
            overrides=self._defaults(route) | sampling | timing,
        )
        if pinned_model:
            call["pinned_model"] = pinned_model
        try:
            answer = await self._chat.call(x.CALL_MODEL, call)
        except KernelError as error:
            raise _as_ai_error(error) from error
        return ai.AICompletionResult(
            content=answer["text"].strip(),
            finish_reason=answer["response"]["choices"][0].get("finish_reason") or "",
            response=answer["response"],
            profile=answer["profile"],
            provider=answer["provider"],
            model=answer["response"].get("model") or answer["model"],
            attempts=answer["attempts"],
        )

    def _defaults(self, route: str) -> Json:
        owners = self._chat.state.get("settings", {}).get(CONFIG, {}).get("ai", {})
        taken = owners.get("routes", {}).get(route)
        taken = taken if isinstance(taken, dict) else {}  # A route may be only its models.
        return {k: v for k, v in ai.route_defaults.get(route, {}).items() if k not in taken}

    def list_models(
        self, route: str, *, required_modalities: Sequence[str] = ("text",)
    ) -> tuple[ai.AIModelInfo, ...]:
        models = tuple(
            ai.AIModelInfo(each["name"], each["provider"], each["model"], tuple(each["modalities"]))
            for each in self._chat.state.get("routes", {}).get(route, ())
            if set(required_modalities) <= set(each["modalities"])
        )
        if not models:
            wanted = " and ".join(required_modalities)
            raise ai.AIConfigError(f"there is no AI route {route!r} with a model for {wanted}")
        return models


def _as_ai_error(error: KernelError) -> ai.AIError:
    found = _FAILURE.search(str(error))
    if not found or found["category"] == "configuration":
        return ai.AIConfigError(str(error))
    status = int(found["status"]) if found["status"] else None
    return ai.AIRequestError(found["category"], status=status)


def _given(**values: Any) -> Json:
    return {name: value for name, value in values.items() if value is not None}
