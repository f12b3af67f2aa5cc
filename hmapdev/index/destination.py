"""Install bundles in a runtime or a real kernel. For a kernel, do the checks that it leaves out."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import msgspec

from hmapdev.base.digests import split_checksum
from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.network import is_url, redact, require_url
from hmapdev.base.platforms import host_platform
from hmapdev.base.pythons import CARRY_ONE, in_prose, minors_in, service_has_python
from hmapdev.bundle.needs import HostNeeds, unmet_by_kernel, unmet_need
from hmapdev.bundle.reader import open_bundle
from hmapdev.bundle.source import Build, Built, HostFacts, Known
from hmapdev.index.choosing import Choice, Chooser
from hmapdev.index.delivering import Delivery, Downloading
from hmapdev.index.fetching import fetch_bundle
from hmapdev.index.sources import Record, Sources
from hmapdev.index.subscriptions import Origin, Subscriptions


class Host(Protocol):
    """A client of the management API."""

    url: str
    is_local: bool

    @property
    def is_kernel(self) -> bool: ...
    def request(self, method: str, path: str, body: Any = None) -> Any: ...
    def plugins(self) -> list[Record]: ...
    def install(self, bundle: Path, url: str = "", **options: object) -> Record: ...
    def start_in_kernel(self, installed: Record) -> Record: ...
    def roll_back(self, name: str, **options: bool) -> Record: ...


@dataclass
class Destination:
    host: Host
    subscriptions: Subscriptions
    downloading: Downloading
    options: Record
    """The terms of each install, as the management API takes them."""
    # What the user says that a kernel runs on.
    target: str | None
    python: str | None
    build: Build
    notify: Callable[[str], None]

    def delivery(
        self,
        only: str = "",
        *,
        may_switch: bool = False,
        dry_run: bool = False,
        apart: bool = False,
    ) -> Delivery:
        records = self.host.plugins()
        signers = {record["name"]: record.get("signer", "") for record in records}
        if self.host.is_kernel:
            origins = self.subscriptions.origins(self.host.url)
            signers = {name: origin.signer for name, origin in origins.items()}
            for record in records:
                if origin := origins.get(record["name"]):
                    record |= {"index": origin.index, "pinned": origin.pinned == record["version"]}
                    record["source"] = origin.source and origin.source.summary()
        addresses = self.subscriptions.addresses()
        chooser = Chooser(addresses, records, self._unmet, only=only, may_switch=may_switch)
        accept_signer = bool(self.options.get("accept_signer"))
        roll_back = None if self.host.is_kernel else partial(self.host.roll_back, with_data=True)
        return Delivery(
            chooser,
            self._put,
            signers,
            accept_signer,
            dry_run,
            self.downloading,
            roll_back=roll_back,
            sources=self.sources(may_switch=may_switch, dry_run=dry_run),
            apart=apart,
        )

    def sources(self, *, may_switch: bool = False, dry_run: bool = False) -> Sources:
        return Sources(
            self.build,
            self._facts,
            self._put_built,
            self._remove,
            partial(self.host.roll_back, snapshot=bool(self.options["snapshot"])),
            self.notify,
            may_switch,
            dry_run,
            self.python or "",
        )

    def _facts(self) -> HostFacts:
        if not self.host.is_kernel:
            try:
                return msgspec.convert(self.host.request("GET", "/sources"), HostFacts)
            except HmapError as error:
                if getattr(error, "status", None) != HTTPStatus.NOT_FOUND:
                    raise
                why = f"the runtime at {self.host.url} is of an earlier release"
                raise HmapError(why, hint="Restart it with this hmapdev first.") from None
        if not (self.host.is_local or (self.target and self.python)):
            hint = "Say it, as in: --target linux/amd64 --python 3.11"
            raise UsageError("a kernel does not say what it runs on", hint=hint)
        origins = self.subscriptions.origins(self.host.url)
        sources = {name: origin.source for name, origin in origins.items()}
        plugins = {
            r["name"]: Known(r["version"], sources.get(r["name"])) for r in self.host.plugins()
        }
        python = f"3.{sys.version_info.minor}"
        return HostFacts(self.target or str(host_platform()), python, plugins)

    def _put_built(self, built: Built) -> Record:
        if not self.host.is_kernel:
            return self.host.install(Path(built.path), **self.options, from_source=True)
        answer = self.install_file(Path(built.path))
        origin = Origin(built.source.index, signer="", source=built.source)
        self.subscriptions.set_origin(self.host.url, built.name, origin)
        return answer

    def _remove(self, name: str) -> Record:
        if self.host.is_kernel:
            hint = f"To accept that: hmapdev plugins remove {name} --purge"
            raise HmapError(f"a kernel would erase the settings of all of {name}", hint=hint)
        return dict(self.host.request("DELETE", f"/plugins/{name}"))

    def install_file(self, bundle: Path, url: str = "") -> Record:
        if bundle.is_dir():
            return self.sources().install_folder(bundle)
        if not self.host.is_kernel:
            return self.host.install(bundle, url, **self.options)
        with open_bundle(bundle) as opened:
            needs = opened.needs
        if self._knows_kernel and (unmet := self._unmet(needs, str(bundle))):
            raise unmet
        return self._start(self.host.install(bundle, url), needs)

    def install_url(self, url: str) -> Record:
        address, sha256 = split_checksum(url)
        require_url(address)
        if self.host.is_kernel and (sha256 or self._knows_kernel):
            with TemporaryDirectory() as folder:
                bundle = Path(folder, "bundle.hmap")
                try:
                    with self.downloading(redact(address)) as progress:
                        fetch_bundle(address, bundle, sha256, progress)
                except HmapError as error:
                    if sha256:
                        raise
                    # A kernel behind a tunnel may reach what we cannot.
                    self.notify(f"Leaving the download to the kernel, unchecked: {error.message}")
                else:
                    return self.install_file(bundle, address)
        source = {"url": url, "overwrite": True, **self.options}
        answer = dict(self.host.request("POST", "/plugins", source))
        return self._start(answer, HostNeeds()) if self.host.is_kernel else answer

    def _put(self, choice: Choice, bundle: Path) -> Record:
        name, release, index, pin = choice
        url = index.locate(release.file) if is_url(index.address) else ""
        answer = self.host.install(bundle, url, **self.options, index=index.address, pin=pin)
        if not self.host.is_kernel:
            return answer
        origin = Origin(index.address, release.signer, release.version if pin else "")
        self.subscriptions.set_origin(self.host.url, name, origin)
        if release.deprecated:
            answer["warnings"] = [f"{name} is deprecated"]
        return self._start(answer, release.needs())

    @property
    def _knows_kernel(self) -> bool:
        """Whether a bundle can be judged against the kernel's machine."""
        return bool(self.host.is_local or self.target or self.python)

    def _start(self, installed: Record, needs: HostNeeds) -> Record:
        """Of a kernel elsewhere, only a start shows that it has the Python."""
        doubt = ""
        if needs.python and not (self.host.is_local or self.python):
            doubt = f"{_needs_python(needs, installed['name'])}, which the kernel may not have"
        try:
            answer = self.host.start_in_kernel(installed)
        except HmapError as error:
            error.hint += f"\n{doubt}. {CARRY_ONE}" if doubt else ""
            raise
        if doubt and not answer.get("running_restored"):
            answer["warnings"] = [*answer.get("warnings", ()), f"{doubt}\n{CARRY_ONE}"]
        return answer

    def _unmet(self, needs: HostNeeds, subject: str) -> HmapError | None:
        if not self.host.is_kernel:
            answer = self.host.request("POST", "/fit", needs._asdict() | {"subject": subject})
            return None if answer["fits"] else HmapError(answer["reason"], hint=answer["hint"])
        if self.target or not self.host.is_local:
            return unmet_by_kernel(needs, subject, self.target, self.python)
        if unmet := unmet_need(needs._replace(python=()), subject):
            return unmet
        if self.python:
            return unmet_by_kernel(needs._replace(platforms=()), subject, None, self.python)
        if needs.python and not service_has_python(minors_in(needs.python)):
            return HmapError(
                f"{_needs_python(needs, subject)}, which a kernel that runs as a service "
                "would not find here",
                hint=f"{CARRY_ONE} If the kernel has another PATH, say --python 3.X.",
            )
        return None


def _needs_python(needs: HostNeeds, subject: str) -> str:
    return f"{subject} needs Python {in_prose(needs.python)}"
