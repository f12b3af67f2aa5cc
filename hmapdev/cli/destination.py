"""Where `install` and `plugins upgrade` send bundles: a runtime, or a real kernel."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.cli import output
from hmapdev.cli.index import subscriptions
from hmapdev.cli.progress import progress_bar
from hmapdev.cli.remote import connect
from hmapdev.runtime.manage.client import Record

if TYPE_CHECKING:
    from hmapdev.bundle.needs import HostNeeds
    from hmapdev.index.choosing import Choice, Chooser

AcceptSignerOption = Annotated[
    bool, typer.Option("--accept-signer", help="Upgrade although another key, or none, signed it.")
]
TargetOption = Annotated[
    str | None, typer.Option(metavar="OS/ARCH", help="The platform of a kernel on another machine.")
]
PythonOption = Annotated[
    str | None, typer.Option(metavar="3.X", help="The Python of a kernel on another machine.")
]


class Destination:
    def __init__(
        self,
        url: str | None,
        home: Path | None,
        *,
        accept_signer: bool,
        target: str | None,
        python: str | None,
    ) -> None:
        self._client = connect(url, home)
        self._home = home
        self._accept_signer = accept_signer
        self._target, self._python = target, python

    def chooser(self, only: str = "", *, may_switch: bool = False) -> "Chooser":
        from hmapdev.index.choosing import Chooser, present_in

        client, known = self._client, subscriptions(self._home)
        bound = {name: origin.index for name, origin in known.origins(client.url).items()}
        installed = present_in(client.plugins(), bound)
        unmet = self._unmet_by_kernel if client.is_kernel else self._unmet_by_runtime
        return Chooser(known.addresses(), installed, unmet, only=only, may_switch=may_switch)

    def install_file(self, bundle: Path, url: str = "") -> Record:
        if bundle.is_dir():
            hint = "Run `hmapdev build` in it, and give a .hmap from dist/."
            raise HmapError(f"{bundle} is a folder, not a bundle", hint=hint)
        if self._client.is_kernel and (self._client.is_local or self._target or self._python):
            from hmapdev.bundle.reader import open_bundle

            with open_bundle(bundle) as opened:
                if unmet := self._unmet_by_kernel(opened.needs, str(bundle)):
                    raise unmet
        return self._client.install(bundle, url, accept_signer=self._accept_signer)

    def install_url(self, url: str) -> Record:
        from hmapdev.base.digests import split_checksum

        address, sha256 = split_checksum(url)
        if not (sha256 and self._client.is_kernel):
            source = {"url": url, "overwrite": True, "accept_signer": self._accept_signer}
            return dict(self._client.request("POST", "/plugins", source))
        from hmapdev.index.fetching import fetch_bundle

        # A kernel would install it unchecked.
        with tempfile.TemporaryDirectory() as folder:
            with progress_bar(address) as progress:
                fetch_bundle(address, bundle := Path(folder, "bundle.hmap"), sha256, progress)
            return _with_checksum(self.install_file(_shared(bundle), address), sha256)

    def install_choices(self, choices: Sequence["Choice"]) -> Iterator[Record]:
        """All are downloaded and checked before the first is installed."""
        from hmapdev.index.fetching import is_url
        from hmapdev.index.subscriptions import Origin

        client, known = self._client, subscriptions(self._home)
        with tempfile.TemporaryDirectory() as folder:
            bundles = [Path(folder, f"{number}.hmap") for number in range(len(choices))]
            for (name, release, index), bundle in zip(choices, bundles, strict=True):
                self._require_same_signer(name, release.signer)
                with progress_bar(f"{name} {release.version}") as progress:
                    index.fetch(name, release, bundle, progress)
            for (name, release, index), bundle in zip(choices, bundles, strict=True):
                answer = client.install(
                    _shared(bundle),
                    index.locate(release.file) if is_url(index.address) else "",
                    accept_signer=self._accept_signer,
                    index=index.address,
                )
                if client.is_kernel:
                    known.set_origin(client.url, name, Origin(index.address, release.signer))
                yield _with_checksum(answer, release.sha256)

    def _require_same_signer(self, name: str, signer: str) -> None:
        """A runtime sees to this itself."""
        from hmapdev.runtime.errors import SignerChangedError

        origin = subscriptions(self._home).origins(self._client.url).get(name)
        if origin and origin.signer not in ("", signer) and not self._accept_signer:
            raise SignerChangedError(name, origin.signer, signer)

    def _unmet_by_runtime(self, needs: "HostNeeds", subject: str) -> HmapError | None:
        answer = self._client.request("POST", "/fit", needs._asdict() | {"subject": subject})
        return None if answer["fits"] else HmapError(answer["reason"], hint=answer["hint"])

    def _unmet_by_kernel(self, needs: "HostNeeds", subject: str) -> HmapError | None:
        from hmapdev.base import pythons
        from hmapdev.bundle.needs import unmet_need

        target, python = self._target, self._python
        if self._client.is_local and not (target or python):
            return unmet_need(needs, subject)
        minors = pythons.minors_in(needs.python) or pythons.ALL_MINORS
        if (needs.platforms and not target) or (minors != pythons.ALL_MINORS and not python):
            raise UsageError(
                f"{subject} does not run everywhere, and a kernel does not say what it runs on",
                hint="Say it, as in: --target linux/amd64 --python 3.11",
            )
        if needs.platforms and target not in needs.platforms:
            return HmapError(f"{subject} is built for {', '.join(needs.platforms)}, not {target}")
        if python and python not in (f"3.{minor}" for minor in minors):
            return HmapError(f"{subject} needs Python {pythons.in_prose(needs.python)}")
        return None


def show(answers: Iterable[Record], *, as_json: bool, single: bool = False) -> None:
    """Say what became of each bundle as it happens, since a later one may fail."""
    shown = []
    for answer in answers:
        if not as_json:
            action = answer.get("action") if answer.get("previous_version") else "installed"
            output.result(f"{action} {answer.get('name')} {answer.get('version')}")
        show_notes(answer)
        shown.append(answer)
    if as_json:
        output.result_json(shown[0] if single else shown)


def show_notes(answer: Record) -> None:
    for warning in answer.get("warnings", ()):
        output.warning(warning)
    needs_reload = answer.get("reload_required") or answer.get("action") == "reload_required"
    if answer.get("reason"):
        output.warning(answer["reason"], answer["hint"])
    elif needs_reload and not answer.get("running_restored"):
        output.note("It is not running yet: ask the agent to run plgreload, or use the WebUI.")


def _shared(bundle: Path) -> Path:
    """A kernel on this machine reads the file itself, perhaps as another user."""
    bundle.parent.chmod(0o711)
    return bundle


def _with_checksum(answer: Record, sha256: str) -> Record:
    """A kernel on another machine downloads an upgrade for itself."""
    if answer.get("checksum", sha256) != sha256:
        raise HmapError(
            f"the kernel installed other bytes as {answer.get('name')} than were checked",
            hint="The file changed between two downloads. Remove the plugin, or install it again.",
        )
    return answer
