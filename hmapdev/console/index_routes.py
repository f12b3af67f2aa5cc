"""Search indexes and install from them, through the management API."""

import asyncio
from collections.abc import Sequence

import msgspec
from aiohttp import web

from hmapdev.bundle.needs import unmet_need
from hmapdev.index.choosing import Choice, Chooser, present_in
from hmapdev.index.fetching import index_address
from hmapdev.index.searching import search
from hmapdev.index.subscriptions import Subscriptions
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.install.installer import Arrival
from hmapdev.runtime.manage.installing import install
from hmapdev.runtime.manage.replies import json_body
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.tasks import finished_in_thread


class _Subscription(msgspec.Struct):
    index: str


class _Wanted(msgspec.Struct):
    names: list[str] = []
    index: str = ""
    switch_index: bool = False
    accept_signer: bool = False
    dry_run: bool = False


class IndexRoutes:
    """Indexes are read in threads, since one may be slow or large."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._subscriptions = Subscriptions(runtime.home.path)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/indexes", self._list),
            web.post("/indexes", self._add),
            web.delete("/indexes", self._remove),
            web.get("/search", self._search),
            web.post("/{action:install|upgrade}", self._install),
        ]

    async def _list(self, _: web.Request) -> web.Response:
        return json_response(self._subscriptions.addresses())

    async def _add(self, request: web.Request) -> web.Response:
        body = await json_body(request, _Subscription)
        await asyncio.to_thread(self._subscriptions.add, body.index)
        return await self._list(request)

    async def _remove(self, request: web.Request) -> web.Response:
        body = await json_body(request, _Subscription)
        await asyncio.to_thread(self._subscriptions.remove, body.index)
        return await self._list(request)

    async def _search(self, request: web.Request) -> web.Response:
        only, words = request.query.get("index"), request.query.get("q", "")
        addresses = [index_address(only)] if only else self._subscriptions.addresses()
        return json_response(await asyncio.to_thread(search, addresses, [words]))

    async def _install(self, request: web.Request) -> web.Response:
        wanted = await json_body(request, _Wanted)
        supervisor = self._runtime.supervisor
        records = map(supervisor.describe, supervisor.slots)
        chooser = Chooser(
            self._subscriptions.addresses(),
            present_in(records, {}),
            unmet_need,
            only=wanted.index and index_address(wanted.index),
            may_switch=wanted.switch_index,
        )
        is_upgrade = request.match_info["action"] == "upgrade"
        choose = chooser.for_upgrade if is_upgrade else chooser.for_install
        choices = await asyncio.to_thread(choose, wanted.names)
        if wanted.dry_run:
            return json_response(chooser.summary(choices))
        return json_response(await self._deliver(choices, wanted.accept_signer))

    async def _deliver(self, choices: Sequence[Choice], accept_signer: bool) -> list[object]:
        """All are downloaded and checked before the first is installed."""
        async with self._runtime.home.scratch_folder() as scratch:
            arrivals: list[Arrival] = []
            for name, release, index in choices:
                bundle = scratch / f"{len(arrivals)}.hmap"
                await finished_in_thread(index.fetch, name, release, bundle, None)
                arrivals.append(
                    Arrival(bundle, accept_signer=accept_signer, from_index=index.address)
                )
            return [await install(self._runtime, arrival) for arrival in arrivals]
