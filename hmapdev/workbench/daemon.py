"""The runtime as a service: its listeners, and following the home's two JSON files."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial

from aiohttp import web

from hmapdev.base.errors import HmapError, UsageError, explained
from hmapdev.base.files import write_atomic
from hmapdev.base.found import stamp_at
from hmapdev.bot.links.dialer import Dialer
from hmapdev.bot.web.endpoint import Endpoint
from hmapdev.bot.web.routes import BotRoutes
from hmapdev.runtime.logs.keeping import keeping_logs
from hmapdev.runtime.manage.server import Management
from hmapdev.runtime.net.address import HostPort
from hmapdev.runtime.net.serving import listening
from hmapdev.runtime.tasks import Tasks
from hmapdev.workbench.bench import Workbench
from homeagent.onebot.auth import is_loopback

_CHECK_FILES_SECONDS = 1


def management_app(bench: Workbench, *, needs_token: bool) -> web.Application:
    app = Management(bench.runtime, needs_token=needs_token).app()
    BotRoutes(bench.bot).add_to(app)
    return app


class Daemon:
    def __init__(self, bench: Workbench, stack: AsyncExitStack) -> None:
        """All that is started here stops when `stack` closes."""
        self._bench = bench
        self._runtime = bench.runtime
        self._stack = stack
        self._tasks = Tasks()
        # The keys of secrets.json without which a listener lets nobody in.
        self._tokens: list[str] = []
        # From now, so that an edit is not missed while the plugins start.
        self._seen = self._stamps()
        stack.push_async_callback(self._tasks.cancel)

    async def manage(
        self, address: HostPort, extend: Callable[[web.Application], None], *, needs_token: bool
    ) -> str:
        """Give the API's URL. `extend` adds the routes of what lies above the workbench."""
        runtime = self._runtime
        if needs_token:
            self._require_token("manage_token")
        elif not is_loopback(address.host):
            raise UsageError(f"--no-auth would let anyone who can reach {address} run code here")
        if runtime.home.is_temporary:
            # It has kept none so far, and the API serves them from its files.
            self._stack.enter_context(keeping_logs(runtime.journal, runtime.home.logs))
        extend(app := management_app(self._bench, needs_token=needs_token))
        bound = await self._stack.enter_async_context(listening(app, address))
        reachable = bound._replace(host="127.0.0.1") if bound.host in ("0.0.0.0", "::") else bound
        address_file = runtime.home.address_file
        url = f"http://{reachable}"
        write_atomic(address_file, url.encode())
        self._stack.callback(address_file.unlink, missing_ok=True)
        self._announce(f"management API on http://{bound}")
        return url

    def expect_client(self, address: HostPort | None) -> None:
        """From now on, what plugins send waits for a QQ client, if `chat` will bring one."""
        if self._has_client(address):
            self._bench.bot.links.expect("")

    async def chat(self, address: HostPort | None) -> None:
        """Listen at `address`, or else where the config says, and connect out if it says to."""
        runtime, bot, config = self._runtime, self._bench.bot, self._bench.bot.settings.config
        self.expect_client(address)
        if address := self._listening_address(address):
            if not (is_loopback(address.host) or config.inbound_trusted_tls_proxy):
                raise HmapError(
                    f"on {address}, the chat token would cross the network in clear text",
                    hint="Behind a TLS proxy or on a private network, set "
                    f'"inbound_trusted_tls_proxy": true in {runtime.home.config_file}.',
                )
            self._require_token("inbound_token")
            endpoint = Endpoint(bot)
            bound = await self._stack.enter_async_context(endpoint.listening(address))
            self._announce(f"OneBot endpoint on http://{bound}")
        if self._dials:
            dialer = Dialer(bot.settings, bot.inbox, bot.links, runtime.journal)
            self._tasks.keep(partial(dialer.stay_connected, config.onebot_ws_uri))
        if self._has_client(address):
            bot.qq_channel.offer()

    def start(self) -> None:
        """Begin the work that nobody asks for: turns, schedules and following the config."""
        self._runtime.agent.start()
        self._bench.bot.scheduler.start()
        self._tasks.keep(self._follow_config)
        self._runtime.configurer.warn_of_files()
        if self._runtime.is_short_of_room:
            text = f"the disk of {self._runtime.home.path} is full. Free some room on it"
            self._runtime.journal.record("warning", "", text)
        self._announce("ready")

    def _has_client(self, address: HostPort | None) -> bool:
        posts = self._bench.bot.settings.config.onebot_http_base
        return bool(self._listening_address(address) or self._dials or posts)

    def _listening_address(self, given: HostPort | None) -> HostPort | None:
        config = self._bench.bot.settings.config
        if not given and config.enable_inbound_server and config.inbound_http_base:
            return HostPort.parse(config.inbound_http_base)
        return given

    @property
    def _dials(self) -> bool:
        config = self._bench.bot.settings.config
        return config.enable_ws_client and bool(config.onebot_ws_uri)

    async def _follow_config(self) -> None:
        """Two `stat` calls a second also see through links and bind mounts, as a watcher cannot."""
        runtime = self._runtime
        while True:
            await asyncio.sleep(_CHECK_FILES_SECONDS)
            if (stamps := self._stamps()) == self._seen:
                continue
            self._seen = stamps
            try:
                runtime.settings.reread()
                self._announce("settings reloaded")
                runtime.configurer.warn_of_files()
                runtime.configurer.warn_of_values()
            except (HmapError, OSError) as error:
                runtime.journal.record("error", "", f"{error}\nThe last good settings stay.")
            else:
                self._replace_lost_tokens()

    def _replace_lost_tokens(self) -> None:
        """With new ones, as a restart would: the owner may have deleted one that leaked."""
        runtime = self._runtime
        for key in self._tokens:
            if getattr(runtime.settings.secrets, key):
                continue
            lost = f"secrets.json has lost {key}, so whatever uses the old one is refused"
            runtime.journal.record("warning", "", lost)
            try:
                # A missing file may be one that an editor is replacing.
                if runtime.home.secrets_file.exists():
                    self._ensure_token(key)
            except (HmapError, OSError) as error:
                runtime.journal.record("error", "", str(error))

    def _stamps(self) -> list[object]:
        home = self._runtime.home
        return [stamp_at(home.config_file), stamp_at(home.secrets_file)]

    def _require_token(self, key: str) -> None:
        self._tokens.append(key)
        self._ensure_token(key)

    def _ensure_token(self, key: str) -> None:
        runtime = self._runtime
        if not getattr(runtime.settings.secrets, key):
            token = {key: secrets.token_urlsafe(32)}
            try:
                runtime.home.edit_secrets(lambda file: file.update(token))
            except OSError as error:
                failure = explained(error)
                hint = f'{failure.hint}\nOr put a long random "{key}" in that file yourself.'
                raise HmapError(
                    f"cannot make {key}: {failure.message}", hint=hint.strip()
                ) from None
            self._seen = self._stamps()
            runtime.settings.reread()
            self._announce(f"made {key} in {runtime.home.secrets_file}")

    def _announce(self, text: str) -> None:
        self._runtime.journal.record("status", "", text)
