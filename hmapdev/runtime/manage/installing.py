"""The routes that install, roll back and remove plugins."""

import asyncio
import sys
import time
from collections.abc import AsyncIterable
from pathlib import Path

import msgspec
from aiohttp import web

from hmapdev.base.digests import require_digest, sha256_of, split_checksum
from hmapdev.base.downloads import TooLargeError, download
from hmapdev.base.errors import HmapError
from hmapdev.base.network import redact, require_url
from hmapdev.base.platforms import host_platform
from hmapdev.bundle.needs import HostNeeds, unmet_need
from hmapdev.bundle.rules import MAX_BUNDLE_SIZE
from hmapdev.bundle.signing import SignerChangedError
from hmapdev.bundle.source import HostFacts
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import StartError
from hmapdev.runtime.home.trust import trusted_keys
from hmapdev.runtime.install.arrivals import AlreadyInstalledError, Arrival, DowngradeError
from hmapdev.runtime.install.copies import SnapshotError
from hmapdev.runtime.install.installer import Installed
from hmapdev.runtime.manage.replies import RefusalError, flag, json_body
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.tasks import finished_in_thread
from homeagent.wire.frames import Json

DOWNLOAD_SECONDS = 300


class _Source(msgspec.Struct):
    url: str = ""
    path: str = ""
    overwrite: bool = False
    accept_signer: bool = False
    index: str = ""
    pin: bool = False
    snapshot: bool = True
    from_source: bool = False


async def install(runtime: Runtime, arrival: Arrival) -> Json:
    """Give the answer of HomeAgent's plugin manager, or raise `RefusalError`."""
    try:
        installed = await runtime.installer.install(arrival)
    except AlreadyInstalledError as error:
        raise RefusalError(
            409,
            "plugin already exists",
            name=error.offered.name,
            version=error.offered.version,
            current=error.current,
            action="remove_first",
            hint="Ask for overwrite to replace it.",
        ) from None
    except SignerChangedError as error:
        raise RefusalError(409, error.message, action="accept_signer", details=error.hint) from None
    except DowngradeError as error:
        raise RefusalError(409, error.message, details=error.hint) from None
    except SnapshotError as error:
        raise RefusalError(507, error.message, action="no_snapshot", details=error.hint) from None
    except StartError as error:
        kept = {"installed": error.installed} if error.installed else {}
        raise RefusalError(422, "start failed", details=str(error), **kept) from None
    except HmapError as error:
        details = str(error).replace(str(arrival.bundle), arrival.bundle.name)
        raise RefusalError(400, "invalid package", details=details) from None
    checksum = await asyncio.to_thread(sha256_of, arrival.bundle)
    return _answer(runtime, installed) | {"checksum": checksum}


async def roll_back(runtime: Runtime, name: str, **terms: bool) -> Json:
    return _answer(runtime, await runtime.installer.roll_back(name, **terms))


def host_facts(runtime: Runtime) -> HostFacts:
    python, takes_unsigned = f"3.{sys.version_info.minor}", not trusted_keys(runtime.home)
    return HostFacts(
        str(host_platform()), python, runtime.installer.known(), takes_unsigned, takes_large=True
    )


def _answer(runtime: Runtime, installed: Installed) -> Json:
    manifest, slot = installed.manifest, runtime.supervisor.slot(installed.manifest.name)
    answer: Json = {"status": "installed", "action": installed.action, "reload_required": False}
    answer |= {"name": manifest.name, "version": manifest.version, "entry": manifest.entry}
    if installed.previous_version is not None:
        answer |= {"previous_version": installed.previous_version, "config_kept": True}
    answer |= runtime.supervisor.state(manifest.name).record()
    retired = [f"{manifest.name} is deprecated"] if manifest.deprecated else []
    notes = {"waiting_for": slot.waiting_for, "warnings": installed.warnings + retired}
    return answer | {key: value for key, value in notes.items() if value}


class InstallRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/plugins", self._install),
            web.post("/plugins/{name}/rollback", self._roll_back),
            web.delete("/plugins/{name}", self._remove),
            web.post("/fit", self._fit),
            web.get("/sources", self._sources),
        ]

    async def _remove(self, request: web.Request) -> web.Response:
        name, purge = request.match_info["name"], flag(request, "purge")
        warnings = await self._runtime.installer.remove(name, purge=purge)
        answer: Json = {"status": "removed", "name": name}
        answer |= {"reload_required": False, "data_kept": not purge}
        return json_response(answer | ({"warnings": warnings} if warnings else {}))

    async def _roll_back(self, request: web.Request) -> web.Response:
        terms = {"with_data": flag(request, "with_data"), "snapshot": _wants_snapshot(request)}
        return json_response(await roll_back(self._runtime, request.match_info["name"], **terms))

    async def _sources(self, _: web.Request) -> web.Response:
        return json_response(msgspec.to_builtins(host_facts(self._runtime)))

    async def _fit(self, request: web.Request) -> web.Response:
        body = await json_body(request, Json)
        needs, subject = HostNeeds.parse(body, "the body"), body.get("subject", "it")
        if unmet := await asyncio.to_thread(unmet_need, needs, subject):
            return json_response({"fits": False, "reason": unmet.message, "hint": unmet.hint})
        return json_response({"fits": True})

    async def _install(self, request: web.Request) -> web.Response:
        source = _Source(
            overwrite=flag(request, "overwrite"),
            accept_signer=flag(request, "accept_signer"),
            index=request.query.get("index", ""),
            pin=flag(request, "pin"),
            snapshot=_wants_snapshot(request),
            from_source=flag(request, "from_source"),
        )
        async with self._runtime.home.scratch_folder() as scratch:
            bundle = scratch / "the bundle"
            if request.content_type != "application/json":
                await _save(request.content.iter_any(), bundle)
            elif (source := await json_body(request, _Source)).url:
                address, sha256 = split_checksum(source.url)
                require_url(address)
                await finished_in_thread(_download, address, bundle)
                await asyncio.to_thread(require_digest, bundle, sha256, redact(address))
            elif not source.path:
                raise RefusalError(400, "the body needs a url or a path")
            elif not (bundle := Path(source.path)).is_file():
                raise RefusalError(400, f"{source.path} is not a file")
            arrival = Arrival(
                bundle,
                source.overwrite,
                source.accept_signer,
                from_index=source.index,
                pin=source.pin,
                snapshot=source.snapshot,
                from_source=source.from_source,
            )
            answer = await install(self._runtime, arrival)
        return json_response(answer | ({"source": "url"} if source.url else {}))


def _download(url: str, path: Path) -> None:
    deadline = time.monotonic() + DOWNLOAD_SECONDS

    def watch(*_: int) -> None:
        if time.monotonic() > deadline:
            raise HmapError("timed out")

    try:
        with path.open("wb") as file:
            download(url, file, watch, limit=MAX_BUNDLE_SIZE, logs_in=True)
    except HmapError as error:
        status = 413 if isinstance(error, TooLargeError) else 502
        raise RefusalError(
            status, f"download failed: {error.message}", details=error.hint
        ) from None


def _wants_snapshot(request: web.Request) -> bool:
    return request.query.get("snapshot") != "false"


async def _save(chunks: AsyncIterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        async for chunk in chunks:
            file.write(chunk)
            if file.tell() > MAX_BUNDLE_SIZE:
                raise RefusalError(413, f"a bundle may be at most {MAX_BUNDLE_SIZE >> 20} MiB")
