"""Remember which chats have had a notice, so that a restart neither repeats it nor drops it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from homeagent.wire.extensions import Segments
from homeagent.wire.frames import Json
from homeagent_xiaoqing.files import AtomicJsonStore, Place, write_json

_VERSION = 1
_MOST_ITEMS = 1000
_LONGEST_EVENT_ID = 256


class DurableFanoutStateError(ValueError):
    pass


@dataclass(frozen=True)
class FanoutTarget:
    kind: str
    target_id: int

    def __post_init__(self) -> None:
        _require(self.kind in ("group", "private"), "a target's kind")
        _require(type(self.target_id) is int and self.target_id > 0, "a target's id")

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.target_id}"


@dataclass
class PendingFanout:
    event_id: str
    payload: Segments
    targets: tuple[FanoutTarget, ...]
    commit: Json
    # The keys of the targets that have had it.
    delivered: set[str] = field(default_factory=set)

    @property
    def complete(self) -> bool:
        return not self.pending_targets()

    def pending_targets(self) -> tuple[FanoutTarget, ...]:
        return tuple(target for target in self.targets if target.key not in self.delivered)


def default_group_targets(context: Any) -> tuple[FanoutTarget, ...]:
    texts = map(str, context.default_groups())
    ids = dict.fromkeys(int(text) for text in texts if re.fullmatch("[0-9]+", text))
    return tuple(FanoutTarget("group", group_id) for group_id in ids if group_id)


def create_pending(
    path: Place, *, event_id: str, payload: Segments, targets: Iterable[FanoutTarget], commit: Json
) -> PendingFanout:
    pending = PendingFanout(event_id, list(payload), tuple(targets), dict(commit))
    save_pending(path, pending)
    return pending


def load_pending(path: Place) -> PendingFanout | None:
    """The backup is never used, since it would have some chats told twice."""
    document = AtomicJsonStore(path).read({"version": _VERSION}, raise_on_error=True)
    _require(isinstance(document, dict) and document.get("version") == _VERSION, "the version")
    return None if document.get("pending") is None else _from_record(document["pending"])


def save_pending(path: Place, pending: PendingFanout) -> None:
    record = {
        "event_id": pending.event_id,
        "payload": pending.payload,
        "targets": [{"kind": target.kind, "id": target.target_id} for target in pending.targets],
        "delivered": sorted(pending.delivered),
        "commit": pending.commit,
    }
    _from_record(record)
    write_json(path, {"version": _VERSION, "pending": record})


def mark_delivered(path: Place, pending: PendingFanout, target: FanoutTarget) -> None:
    _require(target in pending.targets, "the target")
    pending.delivered.add(target.key)
    save_pending(path, pending)


def clear_pending(path: Place) -> None:
    write_json(path, {"version": _VERSION, "pending": None})


def _from_record(record: Any) -> PendingFanout:
    _require(isinstance(record, dict), "pending")
    event_id = record.get("event_id")
    _require(isinstance(event_id, str) and 0 < len(event_id) <= _LONGEST_EVENT_ID, "event_id")
    _require(isinstance(record.get("commit"), dict), "commit")
    given = _items(record, "targets", dict)
    targets = tuple(FanoutTarget(each.get("kind"), each.get("id")) for each in given)
    keys, delivered = {target.key for target in targets}, set(_items(record, "delivered", str))
    _require(0 < len(keys) == len(targets), "targets")
    _require(delivered <= keys, "delivered")
    payload = _items(record, "payload", dict)
    return PendingFanout(event_id, payload, targets, record["commit"], delivered)


def _items(record: Json, key: str, kind: type) -> list[Any]:
    items: Any = record.get(key)
    _require(isinstance(items, list) and len(items) <= _MOST_ITEMS, key)
    _require(all(isinstance(item, kind) for item in items), key)
    return list(items)


def _require(condition: bool, part: str) -> None:
    if not condition:
        raise DurableFanoutStateError(f"{part} of the notice's record is not valid")
