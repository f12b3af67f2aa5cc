"""`hmapdev inspect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hmapdev.cli import output


def command(
    bundle: Annotated[Path, typer.Argument(help="A .hmap file.")],
    as_json: output.JsonOption = False,
) -> None:
    """Show a bundle's manifest, contents and sizes."""
    from hmapdev.bundle.reader import open_bundle
    from hmapdev.bundle.signing import signer_of

    with open_bundle(bundle) as opened:
        listed, signer = opened.file_list, signer_of(opened)
        violations = opened.violations()
        report = {
            "path": bundle,
            "size": bundle.stat().st_size,
            "unpacked_size": sum(member.size for member in opened.members.values()),
            "manifest": opened.manifest._asdict(),
            "targets": opened.targets(),
            "hmapdev": listed and listed.record.hmapdev,
            "sdk_digest": listed and listed.record.sdk_digest,
            "signed": opened.signature_data is not None,
            "signer": signer and signer.fingerprint,
            "problems": [violation._asdict() for violation in violations],
            "files": [
                {
                    "name": member.name,
                    "size": member.size,
                    "packed_size": member.packed_size,
                    "executable": member.executable,
                }
                for member in opened.members.values()
            ],
        }
    if as_json:
        output.result_json(report)
    else:
        output.result("\n".join(_lines(report)))
        for violation in violations:
            output.warning(str(violation), violation.hint)


def _lines(report: dict[str, Any]) -> list[str]:
    """Plain columns, since Rich takes seconds over a table of thousands of files."""
    from hmapdev.bundle.rules import human_size

    manifest, files = report["manifest"], report["files"]
    signature = f"key {report['signer']}" if report["signer"] else "invalid"
    facts = {
        "Plugin": f"{manifest['name']} {manifest['version']}",
        "About": manifest["description"],
        "Entry": manifest["entry"],
        "Runs on": ", ".join(report["targets"]) or "any platform",
        "Uses": ", ".join(manifest["capabilities"]),
        "SDK": manifest["sdk"],
        "Made by": f"hmapdev {report['hmapdev']}" if report["hmapdev"] else "another tool",
        "Signature": signature if report["signed"] else "none",
        "Size": f"{human_size(report['size'])}, "
        f"{human_size(report['unpacked_size'])} unpacked, {len(files):,} files",
    }
    rows = [("Size", "Packed", "File")] + [
        (human_size(f["size"]), human_size(f["packed_size"]), f["name"] + "*" * f["executable"])
        for f in files
    ]
    # A bundle's own text must not be able to add lines that look like ours.
    return [
        *(f"{label:<10} {' '.join(text.split())}" for label, text in facts.items() if text),
        "",
        *(f"{size:>10} {packed:>10}  {' '.join(name.splitlines())}" for size, packed, name in rows),
    ]
