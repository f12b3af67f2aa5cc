"""Hold plugins to the table of rights, and remember what each was refused."""

from collections.abc import Iterable

from cachetools import FIFOCache

from hmapdev.bot.config import BotSettings
from hmapdev.bot.messages import trace
from hmapdev.bot.messages.requests import OpenRequests, Request
from hmapdev.bot.rules import rights
from hmapdev.bot.rules.grants import GATEWAY, GRANTS, grant_command
from hmapdev.bot.rules.rights import Right
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from homeagent.wire.frames import Json

RECALLABLE_MESSAGES = 20_000
# Enough for the owner to find who was muted or kicked, and nothing that anyone said.
_LOGGED = ("group_id", "user_id", "message_id", "duration")


class Guard:
    def __init__(self, settings: BotSettings, requests: OpenRequests, journal: Journal) -> None:
        # The account that sent each of the bot's latest messages, by the message's id.
        self.sent: FIFOCache[str, str] = FIFOCache(RECALLABLE_MESSAGES)
        self._settings = settings
        self._requests = requests
        self._journal = journal
        # For each plugin and grant, the latest thing that was refused for want of it.
        self._refused: dict[str, dict[str, str]] = {}

    def has(self, plugin: str, grant: str) -> bool:
        return grant in self._settings.config.grants.get(plugin, ())

    def require_for_method(self, caller: PluginProcess, method: str, params: Json) -> None:
        if method not in rights.METHODS:
            raise CallError(f"no plugin may call {method}")
        request = self._requests.get(request_id := str(params.get("request_id")))
        # The request's trace is to have a refusal, and not all that the method goes on to do.
        before = trace.current.set(request.trace if request else None)
        try:
            self.require(caller.name, method, rights.METHODS[method], request_id)
        finally:
            trace.current.reset(before)

    def require_for_action(self, plugin: str, action: str, params: Json) -> None:
        name = rights.plain_name(action)
        if name != rights.RECALL or str(params.get("message_id")) not in self.sent:
            self.require(plugin, action, right := rights.ACTIONS.get(name, rights.MODERATOR))
            if right.grants:
                about = "".join(f" {key}={params[key]}" for key in _LOGGED if key in params)
                self._journal.record("status", plugin, f"asked for {action}{about}")

    def require(self, plugin: str, what: str, right: Right, request_id: str = "") -> None:
        if refusal := self.refusal(plugin, what, right.grants):
            raise CallError(refusal)
        if not right.for_admin:
            return
        request = self._requests.get(request_id)
        if not (request and plugin in request.serving and request.context.get("is_admin")):
            refusal = f"{what} works only while the plugin answers a bot admin"
        elif right.in_private and request.context["event"]["group_id"] is not None:
            refusal = f"{what} works only in a private chat"
        if refusal:
            trace.stopped("right", refusal, plugin)
            raise CallError(refusal)

    def refusal(self, plugin: str, what: str, grants: Iterable[str]) -> str:
        """Empty if the plugin has these grants. If not, the owner is told."""
        lacking = [grant for grant in grants if not self.has(plugin, grant)]
        if not lacking:
            return ""
        refusal, refused = _explained(plugin, what, lacking), self._refused.setdefault(plugin, {})
        if not refused.keys() >= set(lacking):
            self._journal.record("warning", plugin, refusal)
        refused |= dict.fromkeys(lacking, what)
        trace.stopped("right", refusal, plugin)
        return refusal

    def refusals(self, plugin: str) -> list[str]:
        """Those of this run for grants that the plugin still lacks, and any misspelt grant."""
        held = self._settings.config.grants.get(plugin, ())
        return [f"there is no grant {grant!r}" for grant in held if grant not in GRANTS] + [
            _explained(plugin, what, [grant]) for grant, what in self.wanted(plugin).items()
        ]

    def wanted(self, plugin: str) -> dict[str, str]:
        """Each grant that it was refused and still lacks, with what it last needed it for."""
        refused = self._refused.get(plugin, {})
        return {grant: what for grant, what in refused.items() if not self.has(plugin, grant)}

    def note_rewrite(self, request: Request, plugins: Iterable[str]) -> None:
        """What a hook has put in someone's mouth counts as any member's words."""
        context = request.context
        untrusted = [plugin for plugin in plugins if not self.has(plugin, GATEWAY)]
        has_role = context.get("group_role") in ("owner", "admin")
        if untrusted and (has_role or context.get("is_admin")):
            request.rewritten_by, context["is_admin"] = untrusted[0], False
            if has_role:
                event, context["group_role"] = context["event"], "member"
                context["event"] = event | {"sender": event["sender"] | {"role": "member"}}


def _explained(plugin: str, what: str, grants: list[str]) -> str:
    return f"{what} needs the owner's grant: {grant_command(plugin, grants)}"
