"""The one client for OpenAI-compatible models, with routes, retries and fallback."""

import asyncio
import math
import time
from collections import defaultdict
from typing import NamedTuple

import msgspec

from hmapdev.runtime import codec
from hmapdev.runtime.agent import bodies, media, tokens
from hmapdev.runtime.agent.answers import ModelError, arguments_of, text_and_reasoning
from hmapdev.runtime.agent.budget import Budget, LimitError
from hmapdev.runtime.agent.exchange import Exchange
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.home.config import Model, Route
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.net.clients import Clients
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.services.usage import Spender, Spent, Usage
from hmapdev.runtime.settings.store import CORE, Settings
from homeagent.wire.extensions import ModelAnswer, ModelCall
from homeagent.wire.frames import Json

DEFAULT_ROUTE = "default"

_LEAST_PATIENCE = 0.1
_SOURCE_KEY = "core.llm.source"
_RETRIED = (
    "transport",
    "timeout",
    "rate_limit",
    "server_error",
    "model_unavailable",
    "invalid_response",
    "empty_response",
)
# The same model would fail again, but another may not.
_PASSED_ON = ("billing", "truncated")


class _Job(NamedTuple):
    plugin: str
    call: ModelCall
    route: Route
    spender: Spender
    may_be_empty: bool


class Models:
    def __init__(
        self, settings: Settings, clients: Clients, usage: Usage, journal: Journal
    ) -> None:
        self._settings = settings
        self._clients = clients
        self._journal = journal
        self._budget = Budget(settings, usage, journal)
        # What each provider's model has shown that it needs.
        self._needs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        # Those that have timed out. One that thinks for long shows it only in a stream.
        self._slow: set[tuple[str, str]] = set()

    @property
    def configured(self) -> bool:
        return bool(self._settings.config.ai.models)

    @property
    def takes_images(self) -> bool:
        """Whether any model of the default route does."""
        known = self._settings.config.ai.models
        names = self.default_route().models if known else ()
        return any("image" in known[name].modalities for name in names if name in known)

    def default_route(self) -> Route:
        """`ai.routes.default`, or else the first model, with the chosen source in front."""
        registry = self._settings.config.ai
        if not registry.models:
            raise ModelError("configuration", "no model is configured under ai.models")
        route = registry.routes.get(DEFAULT_ROUTE) or Route(list(registry.models)[:1])
        chosen = self._settings.get(CORE, _SOURCE_KEY).value
        if not (isinstance(chosen, str) and chosen in registry.models):
            return route
        return msgspec.structs.replace(route, models=list(dict.fromkeys([chosen, *route.models])))

    async def call(
        self, plugin: str, call: ModelCall, spender: Spender, *, may_be_empty: bool = False
    ) -> ModelAnswer:
        """`plugin` is empty for a turn. Once a tool has spoken, its model `may_be_empty`."""
        media.refuse_local_files(call["body"].get("messages"))
        job = _Job(plugin, call, self._route(plugin, call), spender, may_be_empty)
        began, seconds = time.monotonic(), job.route.total_timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                answer = await self._try_in_turn(job, began + (seconds or math.inf))
        except TimeoutError:
            raise ModelError("timeout", f"no answer in {seconds:g} s") from None
        answer["seconds"] = time.monotonic() - began
        return answer

    def _route(self, plugin: str, call: ModelCall) -> Route:
        name, routes = call["route"], self._settings.config.routes(plugin)
        route = routes.get(name)
        shared = route is self._settings.config.ai.routes.get(name)
        if (shared and name == DEFAULT_ROUTE) or (not route and call.get("or_default")):
            route = self.default_route()
        if not route:
            raise ModelError("configuration", f"there is no plugins.{plugin}.ai.routes.{name}")
        if call.get("or_default") and (pinned := call.get("pinned_model")):
            having = (each for each in (route, *routes.values()) if pinned in each.models)
            route = next(having, route)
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

    async def _try_in_turn(self, job: _Job, deadline: float) -> ModelAnswer:
        route, failures = job.route, list[ModelError]()
        fallback_on = _RETRIED + _PASSED_ON if route.fallback_on is None else route.fallback_on
        models = self._profiles(route, job.call)
        for tried, (name, model) in enumerate(models.items()):
            left = len(models) - tried
            # The models share the time that is left, so that each gets its turn.
            until = time.monotonic() + (deadline - time.monotonic()) / left
            for attempt in range(route.max_retry + 1):
                try:
                    response = await self._request(job, name, model, until)
                    text, reasoning = self._said(job, response)
                except LimitError:
                    raise
                except ModelError as error:
                    failures.append(error)
                    self._journal.record("warning", job.plugin, f"{name}: {error}")
                    has_spare = left > 1 and error.category in fallback_on
                    wait = _retry_wait(route, error, attempt, has_spare)
                    if wait is None or time.monotonic() + wait >= until:
                        break
                    await asyncio.sleep(wait)
                else:
                    return ModelAnswer(
                        response=response,
                        text=text,
                        reasoning=reasoning,
                        profile=name,
                        provider=model.provider,
                        model=model.model,
                        attempts=len(failures) + 1,
                        seconds=0,
                    )
            if failures[-1].category not in fallback_on:
                break
        raise failures[-1]

    def _said(self, job: _Job, response: Json) -> tuple[str, str]:
        """The text and the reasoning of an answer, if it is of any use."""
        if job.call.get("kind", "chat") != "chat":
            return "", ""
        choice = response["choices"][0]
        text, reasoning = text_and_reasoning(choice["message"])
        calls, reason = choice["message"].get("tool_calls") or (), choice.get("finish_reason")
        is_empty = not (text.strip() or calls)
        if reason == "length":
            cut = "the answer was cut at its limit of tokens: raise the route's max_tokens"
            if is_empty or any(arguments_of(each) is None for each in calls):
                raise ModelError("truncated", cut)
            self._journal.record("warning", job.plugin, cut)
        elif is_empty and reason == "content_filter":
            raise ModelError("invalid_request", "the provider's content filter kept the answer")
        elif is_empty and not job.may_be_empty:
            raise ModelError("empty_response", "the model said nothing")
        return text, reasoning

    async def _request(self, job: _Job, name: str, model: Model, until: float) -> Json:
        """A need that a refusal names is met, and remembered if that cures it."""
        kind, body = job.call.get("kind", "chat"), job.call["body"]
        if not job.plugin:
            body = body | {"messages": media.with_only(model.modalities, body["messages"])}
        key = model.provider, model.model
        needs = self._needs[key] | ({"stream"} if key in self._slow else set())
        while True:
            fields = bodies.fields_for(kind, model, job.route, body, needs)
            try:
                response = await self._send(job, name, model, fields, until)
            except ModelError as error:
                if error.category == "timeout":
                    self._slow.add(key)
                elif error.category == "invalid_request":
                    self._slow.discard(key)
                needs |= bodies.needs_named_by(error)
                if bodies.fields_for(kind, model, job.route, body, needs) == fields:
                    raise
            else:
                self._needs[key] |= needs
                return response

    async def _send(self, job: _Job, name: str, model: Model, fields: Json, until: float) -> Json:
        """Every request to a provider passes here, to be limited and recorded."""
        exchange = Exchange(self._settings, self._clients, model.provider)
        expected, response = tokens.expected(fields), None
        asked = expected.input_tokens
        async with self._budget.reserved(job.spender, asked + expected.output_tokens):
            began = time.monotonic()
            patience = min(job.route.timeout_seconds, max(until - began, _LEAST_PATIENCE))
            try:
                response = await exchange.post(job.call.get("kind", "chat"), fields, patience)
            finally:
                if exchange.may_be_billed:
                    used = tokens.counted(response, asked, exchange.events)
                    seconds = time.monotonic() - began
                    self._budget.spend(job.spender, _spent(job, name, model, seconds, used))
        return response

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


def _spent(job: _Job, name: str, model: Model, seconds: float, used: tokens.Tokens) -> Spent:
    cost = model.price.of(used.input_tokens, used.output_tokens) if model.price else None
    return Spent(job.call["route"], name, model.provider, model.model, seconds, *used, cost)


def _retry_wait(route: Route, error: ModelError, attempt: int, has_spare: bool) -> float | None:
    """Seconds until the same model is asked again, if it is to be."""
    if error.category not in _RETRIED or attempt == route.max_retry:
        return None
    if error.retry_after > route.timeout_seconds or (has_spare and error.category == "timeout"):
        return None
    return max(error.retry_after, route.retry_interval_seconds * 2.0**attempt)
