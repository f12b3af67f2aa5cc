"""Search indexes and install from them, through the management API."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from hmapdev.base.errors import HmapError
from hmapdev.bundle.needs import unmet_need
from hmapdev.bundle.source import Built
from hmapdev.index.choosing import Choice, Chooser
from hmapdev.index.delivering import Delivery, OtherSignerError
from hmapdev.index.fetching import index_address
from hmapdev.index.registries import KNOWN
from hmapdev.index.searching import search
from hmapdev.index.sources import Sources
from hmapdev.index.subscriptions import Subscriptions
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.install.arrivals import Arrival
from hmapdev.runtime.manage.installing import host_facts, install, roll_back
from hmapdev.runtime.manage.replies import RefusalError, json_body
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.tasks import Tasks
from hmapdev.workbench.confined_build import build_confined
from homeagent.wire.frames import Json


class _Subscription(msgspec.Struct):
    index: str


class _Wanted(msgspec.Struct):
    names: list[str] = []
    index: str = ""
    switch_index: bool = False
    accept_signer: bool = False
    dry_run: bool = False
    apart: bool = False
    snapshot: bool = True


class IndexRoutes:
    """Indexes are read in threads of their own, so that one that hangs holds up no plugin."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._subscriptions = Subscriptions(runtime.home.path)
        self._in_thread = partial(
            asyncio.get_running_loop().run_in_executor, ThreadPoolExecutor(32)
        )

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/indexes", self._list),
            web.post("/indexes", self._add),
            web.delete("/indexes", self._remove),
            web.get("/registries", self._registries),
            web.get("/search", self._search, name="search"),
            web.post("/{action:install|upgrade|remove|rollback}", self._install),
        ]

    async def _list(self, _: web.Request) -> web.Response:
        return json_response(self._subscriptions.addresses())

    async def _registries(self, _: web.Request) -> web.Response:
        return json_response(KNOWN)

    async def _add(self, request: web.Request) -> web.Response:
        body = await json_body(request, _Subscription)
        await self._in_thread(self._subscriptions.add, body.index)
        return await self._list(request)

    async def _remove(self, request: web.Request) -> web.Response:
        body = await json_body(request, _Subscription)
        await self._in_thread(self._subscriptions.remove, body.index)
        return await self._list(request)

    async def _search(self, request: web.Request) -> web.Response:
        only, words = request.query.get("index"), request.query.get("q", "")
        addresses = [index_address(only)] if only else self._subscriptions.addresses()
        found, failures = await self._in_thread(search, addresses, [words])
        return _answer(found, failures)

    async def _install(self, request: web.Request) -> web.Response:
        wanted = await json_body(request, _Wanted)
        runtime, loop = self._runtime, asyncio.get_running_loop()
        records = list(map(runtime.supervisor.describe, runtime.supervisor.slots))
        chooser = Chooser(
            self._subscriptions.addresses(),
            records,
            unmet_need,
            only=wanted.index and index_address(wanted.index),
            may_switch=wanted.switch_index,
        )

        installs, is_over = Tasks(), asyncio.Event()

        async def unless_over(change: Callable[[], Coroutine[Any, Any, Json]]) -> Json:
            if is_over.is_set():
                raise asyncio.CancelledError
            return await installs.finish(change())

        def on_loop(change: Callable[[], Coroutine[Any, Any, Json]]) -> Json:
            return asyncio.run_coroutine_threadsafe(unless_over(change), loop).result()

        def put(choice: Choice, bundle: Path) -> Json:
            arrival = Arrival(
                bundle,
                accept_signer=wanted.accept_signer,
                from_index=choice.source.address,
                pin=choice.pin,
                snapshot=wanted.snapshot,
            )
            return on_loop(lambda: install(runtime, arrival))

        def put_built(built: Built) -> Json:
            arrival = Arrival(
                Path(built.path),
                accept_signer=wanted.accept_signer,
                snapshot=wanted.snapshot,
                from_source=True,
            )
            return on_loop(lambda: install(runtime, arrival))

        async def facts() -> Json:
            return {"facts": host_facts(runtime)}

        async def remove(name: str) -> Json:
            return {"warnings": await runtime.installer.remove(name)}

        sources = Sources(
            build_confined,
            lambda: on_loop(facts)["facts"],
            put_built,
            lambda name: on_loop(partial(remove, name)),
            lambda name: on_loop(partial(roll_back, runtime, name, snapshot=wanted.snapshot)),
            may_switch=wanted.switch_index,
            dry_run=wanted.dry_run,
        )
        delivery = Delivery(
            chooser,
            put,
            {record["name"]: record.get("signer", "") for record in records},
            wanted.accept_signer,
            wanted.dry_run,
            scratch=runtime.home.scratch,
            roll_back=lambda name: on_loop(lambda: roll_back(runtime, name, with_data=True)),
            sources=sources,
            apart=wanted.apart,
        )
        work = {
            "install": delivery.install,
            "upgrade": delivery.upgrade,
            "remove": delivery.remove,
            "rollback": delivery.return_to_previous,
        }[request.match_info["action"]]
        try:
            results = await self._in_thread(lambda: list(work(wanted.names)))
        finally:
            # The thread cannot be cancelled when the runtime stops, but what it installs can.
            is_over.set()
            await installs.cancel()
        return _answer(results, list(delivery.failures.values()))


def _answer(results: list[Json], failures: list[HmapError]) -> web.Response:
    """After any failure, what was done all the same is in `results`."""
    if not failures:
        return json_response(results)
    first = failures[0]
    status, body = (first.status, first.body) if isinstance(first, RefusalError) else (400, {})
    if isinstance(first, OtherSignerError):
        status, body = 409, {"action": "accept_signer"}
    error = "\n".join(dict.fromkeys(failure.message for failure in failures))
    return json_response(body | {"error": error, "details": first.hint, "results": results}, status)
