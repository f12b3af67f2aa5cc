"""Read the outline, of any format."""

import json
from pathlib import Path

from homeagent.wire.frames import Json

_MEMBERS = {
    "voice.synthesize_text": "voice_synthesis",
    "chat.reply": "chat_reply",
    "codex.enqueue_arxiv_summary": "codex_arxiv_summary",
}


def outline_of(root: Path) -> Json:
    """A home gives an old bundle today's adapter, so the outline may be of an earlier format."""
    outline: Json = json.loads((root / ".hmap/xiaoqing.json").read_bytes())
    if outline.pop("format", 1) == 1:
        _from_format_1(root, outline)
    return outline


def _from_format_1(root: Path, outline: Json) -> None:
    manifest = json.loads((root / "plugins" / outline["name"] / "plugin.json").read_bytes())
    services = [_MEMBERS.get(name, name) for name in outline.pop("uses_services")]
    outline["capabilities"] = services + (manifest.get("capabilities") or [])
    jobs = {f"schedule[{n}]": job for n, job in enumerate(manifest.get("schedule") or ())}
    for job in outline["declaration"]["schedules"]:
        del job["broadcast"]
        job["delivery"] = jobs[job["handler"]].get("delivery")
