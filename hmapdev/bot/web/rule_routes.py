"""The management API's routes for the owner's rules: access, limits and grants."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web
from cachetools import TTLCache
from msgspec import Struct

from hmapdev.bot.config import MODEL, ids_in, qualified, unqualified
from hmapdev.bot.core import Bot
from hmapdev.bot.messages.events import Speaker
from hmapdev.bot.rules.grants import change_grants
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.manage.replies import json_body
from hmapdev.runtime.net.serving import json_response
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

# A client that is slow to list its groups costs only their names.
_LISTING_SECONDS = 3


class _GrantChange(Struct, forbid_unknown_fields=True):
    add: list[str] = []
    remove: list[str] = []


class _Switch(Struct, forbid_unknown_fields=True):
    group: x.Id
    on: bool
    # Empty for the whole bot.
    plugin: str = ""


class _Block(Struct, forbid_unknown_fields=True):
    users: list[x.Id]
    blocked: bool


class RuleRoutes:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._settings = bot.settings
        self._editor = bot.access_editor
        self._listings = TTLCache[str, dict[x.Id, str]](maxsize=100, ttl=60)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/access", self._access),
            web.patch("/access", self._change_access),
            web.post("/access/block", self._block),
            web.post("/access/switch", self._switch),
            web.get("/groups", self._groups),
            web.get("/limits", self._limits),
            web.patch("/limits", self._change_limits),
            web.post("/plugins/{name}/grants", self._change_grants),
        ]

    async def _access(self, _: web.Request) -> web.Response:
        return json_response(msgspec.to_builtins(self._settings.config.access))

    async def _change_access(self, request: web.Request) -> web.Response:
        self._editor.patch(await json_body(request, Json))
        return await self._access(request)

    async def _block(self, request: web.Request) -> web.Response:
        change = await json_body(request, _Block)
        users = ids_in(change.users)
        for platform, user in map(unqualified, users if change.blocked else ()):
            if Speaker(platform, user, None) in self._bot.admins:
                raise CallError(f"{user} is an admin, and admins cannot be blocked")
        self._editor.block(users, change.blocked)
        return await self._access(request)

    async def _switch(self, request: web.Request) -> web.Response:
        change = await json_body(request, _Switch)
        if len(groups := ids_in([change.group])) != 1:
            raise CallError("name one group")
        if change.plugin not in ("", MODEL):
            self._bot.runtime.supervisor.slot(change.plugin)
        self._editor.switch(change.plugin, groups[0], change.on, by_owner=True)
        return json_response(self._group(groups[0]))

    async def _groups(self, _: web.Request) -> web.Response:
        listings = await asyncio.gather(*map(self._listing, self._bot.accounts.connected()))
        names = {group: name for listing in listings for group, name in listing.items()}
        heard = map(qualified, await self._bot.traffic.groups())
        known = {*names, *heard, *self._settings.config.access.named_groups()}
        rows = (self._group(each) | {"name": names.get(each, "")} for each in known)
        return json_response(sorted(rows, key=lambda row: (len(row["id"]), row["id"])))

    async def _listing(self, name: str) -> dict[x.Id, str]:
        """The names of an account's groups."""
        if (names := self._listings.get(name)) is None:
            (platform, _, account), listed = name.partition(":"), []
            with suppress(TimeoutError, CallError):
                async with asyncio.timeout(_LISTING_SECONDS):
                    listed = await self._bot.accounts.listing(account, "group_id")
            names = self._listings[name] = {
                qualified(str(each["group_id"]), platform): str(each.get("group_name") or "")
                for each in listed
            }
        return names

    def _group(self, group: x.Id) -> Json:
        platform, number = unqualified(group)
        plugins = self._settings.config.access.plugins
        return {
            "id": str(group),
            "served": not self._bot.access.refuses_group(platform, number),
            "off": sorted(self._bot.access.off_in(platform, number)),
            "opted_out": [name for name, rules in plugins.items() if group in rules.opted_out],
        }

    async def _limits(self, _: web.Request) -> web.Response:
        return json_response(self._settings.config.limits)

    async def _change_limits(self, request: web.Request) -> web.Response:
        self._editor.set_limits(await json_body(request, Json))
        return await self._limits(request)

    async def _change_grants(self, request: web.Request) -> web.Response:
        name, change = request.match_info["name"], await json_body(request, _GrantChange)
        grants = change_grants(self._bot.runtime.home, name, add=change.add, remove=change.remove)
        self._settings.reread("config")
        return json_response({"name": name, "grants": grants})
