"""The one client for OpenAI-compatible models, with routes, retries and fallback."""

import asyncio
import base64
from collections.abc import Callable
from typing import Any

import msgspec

from hmapdev.runtime import codec
from hmapdev.runtime.config import Model, Route
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.services.settings import CORE, Settings
from hmapdev.runtime.web import Clients, read_body
from homeagent.wire.extensions import ModelAnswer, ModelCall
from homeagent.wire.frames import Json

DEFAULT_ROUTE = "default"
MAX_ANSWER = 32 << 20

_SOURCE_KEY = "llm.source"
_PATHS = {"embedding": "/embeddings", "transcription": "/audio/transcriptions"}
_BY_STATUS = {
    401: "authentication",
    403: "authentication",
    404: "model_unavailable",
    408: "timeout",
    429: "rate_limit",
}
_PASSING = (
    "transport",
    "timeout",
    "rate_limit",
    "server_error",
    "model_unavailable",
    "invalid_response",
    "empty_response",
)


class ModelError(CallError):
    def __init__(self, category: str, detail: str) -> None:
        super().__init__(f"model call failed ({category}): {detail}")
        self.category = category


class Models:
    def __init__(self, settings: Settings, clients: Clients) -> None:
        # Told of each answer, with the name of the plugin that asked.
        self.watchers: list[Callable[[str, ModelCall, ModelAnswer], None]] = []
        self._settings = settings
        self._clients = clients

    @property
    def configured(self) -> bool:
        return bool(self._settings.config.ai.models)

    def default_route(self) -> Route:
        """`ai.routes.default`, or else the first model, with the chosen source in front."""
        registry = self._settings.config.ai
        if not registry.models:
            raise ModelError("configuration", "no model is configured under ai.models")
        route = registry.routes.get(DEFAULT_ROUTE) or Route(list(registry.models)[:1])
        chosen = self._settings.lookup(CORE, _SOURCE_KEY)
        if not (isinstance(chosen, str) and chosen in registry.models):
            return route
        return msgspec.structs.replace(route, models=list(dict.fromkeys([chosen, *route.models])))

    async def call(self, plugin: str, call: ModelCall) -> ModelAnswer:
        route = self._route(plugin, call)
        total = route.total_timeout_seconds or max(60, route.timeout_seconds)
        try:
            async with asyncio.timeout(total):
                answer = await self._try_in_turn(self._profiles(route, call), route, call)
        except TimeoutError:
            raise ModelError("timeout", f"no answer in {total:g} s") from None
        for watcher in self.watchers:
            watcher(plugin, call, answer)
        return answer

    def _route(self, plugin: str, call: ModelCall) -> Route:
        name = call["route"]
        route = self._settings.config.routes(plugin).get(name)
        shared = route is self._settings.config.ai.routes.get(name)
        if (shared and name == DEFAULT_ROUTE) or (not route and call.get("or_default")):
            route = self.default_route()
        if not route:
            raise ModelError("configuration", f"there is no plugins.{plugin}.ai.routes.{name}")
        overrides = {k: v for k, v in call.get("overrides", {}).items() if k != "models"}
        return codec.checked(msgspec.structs.asdict(route) | overrides, Route, "model call")

    def _profiles(self, route: Route, call: ModelCall) -> dict[str, Model]:
        known, pinned = self._settings.config.ai.models, call.get("pinned_model")
        if missing := [name for name in route.models if name not in known]:
            raise ModelError("configuration", f"there is no ai.models.{missing[0]}")
        needed = set(call.get("modalities", ()))
        usable = {
            name: known[name]
            for name in route.models
            if needed <= set(known[name].modalities) and pinned in (None, name)
        }
        if not usable:
            wanted = f"is {pinned}" if pinned else f"takes {' and '.join(sorted(needed))}"
            raise ModelError("configuration", f"no model of the route {call['route']} {wanted}")
        return usable

    async def _try_in_turn(
        self, profiles: dict[str, Model], route: Route, call: ModelCall
    ) -> ModelAnswer:
        failures: list[ModelError] = []
        fallback_on = _PASSING if route.fallback_on is None else route.fallback_on
        for name, model in profiles.items():
            if failures and failures[-1].category not in fallback_on:
                break
            for retry in range(route.max_retry + 1):
                if retry:
                    await asyncio.sleep(route.retry_interval_seconds * 2 ** (retry - 1))
                try:
                    response = await self._post(model, route, call)
                except ModelError as error:
                    if error.category not in _PASSING:
                        raise
                    failures.append(error)
                else:
                    return ModelAnswer(
                        response=response,
                        profile=name,
                        provider=model.provider,
                        model=model.model,
                        attempts=len(failures) + 1,
                    )
        raise failures[-1]

    async def _post(self, model: Model, route: Route, call: ModelCall) -> Json:
        import httpx

        kind = call.get("kind", "chat")
        provider = self._settings.config.ai.providers[model.provider]
        url = provider.api_base.rstrip("/") + _PATHS.get(kind, provider.endpoint_path)
        secret = self._settings.secrets.ai.providers.get(model.provider)
        headers = {"Authorization": f"Bearer {secret.api_key}"} if secret and secret.api_key else {}
        try:
            client = self._clients.to(url, provider.proxy)
            content = _content(kind, model, route, call["body"])
            async with (
                asyncio.timeout(route.timeout_seconds),
                client.stream("POST", url, headers=headers, timeout=None, **content) as response,
            ):
                body = await read_body(response, MAX_ANSWER)
        except TimeoutError:
            raise ModelError("timeout", f"no answer in {route.timeout_seconds:g} s") from None
        except (httpx.InvalidURL, httpx.LocalProtocolError, ValueError) as error:
            detail = f"check the URL, proxy and key of {model.provider} ({type(error).__name__})"
            raise ModelError("configuration", detail) from None
        except httpx.HTTPError as error:
            raise ModelError("transport", f"{model.provider}: {type(error).__name__}") from None
        return _response(kind, response.status_code, body)

    @method("llm.listSources")
    def sources(self) -> Json:
        return {"sources": list(self._settings.config.ai.models)}

    @method("llm.currentSource")
    def current_source(self) -> Json:
        return {"source": self.default_route().models[0] if self.configured else ""}

    @method("llm.setSource")
    def set_source(self, name: str) -> None:
        if name not in self._settings.config.ai.models:
            raise CallError(f"there is no model source {name!r}")
        self._settings.store(CORE, _SOURCE_KEY, name)


def _content(kind: str, model: Model, route: Route, body: Json) -> dict[str, Any]:
    fields = model.request_defaults | route.request_defaults
    if kind == "chat":
        sampling = {key: getattr(route, key) for key in ("temperature", "top_p", "max_tokens")}
        fields |= {key: value for key, value in sampling.items() if value is not None}
        body = body | {"stream": False}
    fields |= body | {"model": model.model}
    if kind != "transcription":
        return {"json": fields}
    audio = fields.pop("filename", "audio.wav"), base64.b64decode(fields.pop("file", ""))
    return {"files": {"file": audio}, "data": fields}


def _response(kind: str, status: int, body: bytes) -> Json:
    if status != 200:
        category = _BY_STATUS.get(status, "server_error" if status >= 500 else "invalid_request")
        # Providers quote parts of a key that they refuse.
        detail = "" if category == "authentication" else body[:500].decode("utf-8", "replace")
        raise ModelError(category, f"HTTP {status} {detail}".strip())
    try:
        response: Json = codec.loads(body)
        if kind == "chat":
            message = response["choices"][0]["message"]
            found = message.get("content") or message.get("tool_calls")
        else:
            found = response["data"] if kind == "embedding" else isinstance(response["text"], str)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ModelError("invalid_response", "the answer is not in OpenAI's form") from None
    if not found:
        raise ModelError("empty_response", "the model said nothing")
    return response
