"""What a bundle is, what it needs and what takes its room, as plain data."""

from collections.abc import Iterable
from typing import Any

from hmapdev.bundle.launcher import INTERPRETER
from hmapdev.bundle.packages import packages_in
from hmapdev.bundle.reader import Bundle
from hmapdev.bundle.signing import signer_of


def summarise(bundle: Bundle) -> dict[str, Any]:
    def sizes(names: Iterable[str]) -> dict[str, int]:
        members = [bundle.members[name] for name in names]
        size, packed_size = sum(m.size for m in members), sum(m.packed_size for m in members)
        return {"size": size, "packed_size": packed_size}

    listed, signer, packages = bundle.file_list, signer_of(bundle), packages_in(bundle)
    others = bundle.members.keys() - {name for package in packages for name in package.files}
    own = {name for name in others if not name.startswith(".hmap/")}
    carried = {name for name in others if name.startswith(f"{INTERPRETER}-")}
    version = bundle.launch.interpreter if bundle.launch else ""
    return {
        "path": bundle.path,
        "size": bundle.path.stat().st_size,
        "unpacked_size": sizes(bundle.members)["size"],
        "manifest": bundle.manifest._asdict(),
        "targets": bundle.targets(),
        "needs": bundle.needs._asdict(),
        "hmapdev": listed and listed.record.hmapdev,
        "sdk_digest": listed and listed.record.sdk_digest,
        "signed": bundle.signature_data is not None,
        "signer": signer and signer.fingerprint,
        "own_files": sizes(own),
        "interpreter": {"version": version, **sizes(carried)} if version else None,
        "support_files": sizes(others - own - (carried if version else set())),
        "packages": [
            {"name": name, "version": version, "needed_by": needed_by, **sizes(files)}
            for name, version, needed_by, files in packages
        ],
        "files": [
            {"name": name, **sizes([name]), "executable": member.executable}
            for name, member in bundle.members.items()
        ],
    }
