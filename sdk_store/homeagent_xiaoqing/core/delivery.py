"""Let a plugin save its state only once a message has really gone out."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from homeagent.wire.extensions import Id, message_to
from homeagent.wire.frames import Json
from homeagent_xiaoqing.core.interfaces import DeliveryTarget

DELIVERY_RECEIPT_KEY = "_delivery_receipt"
SENSITIVE_ACTION_KEY = "_sensitive_action"

# Sent, not sent, or unknown.
_Outcome = bool | None
_Callback = Callable[[], object]

_log = logging.getLogger(__name__)


class DeliveryReceipt:
    """Runs at most one of its callbacks, once."""

    def __init__(
        self, *, expected_actions: int, commit: _Callback, rollback: _Callback, unknown: _Callback
    ) -> None:
        self.expected_actions = max(1, int(expected_actions))
        self.resolved = False
        self.outcome: _Outcome = None
        # Whether `commit` has run to its end.
        self.committed = False
        self.callback_error: Exception | None = None
        self.message_ids: tuple[Id, ...] = ()
        self._callbacks = {True: commit, False: rollback, None: unknown}
        self._confirmed = 0
        self._is_handed_off = False

    @property
    def handoff_pending(self) -> bool:
        return self._is_handed_off and not self.resolved

    def defer_to_transport(self) -> None:
        self._is_handed_off = True

    def add_expected_actions(self, count: int) -> None:
        if not self.resolved:
            self.expected_actions += max(0, count)

    def add_message_id(self, message_id: Id | None) -> None:
        if not self.resolved and message_id is not None and message_id != "":
            self.message_ids += (message_id,)

    async def record(self, delivered: _Outcome) -> None:
        """Take the outcome of one action. Any but True settles the receipt at once."""
        if self.resolved:
            return
        if not isinstance(delivered, bool | None):
            raise TypeError("an outcome is True, False or None")
        if delivered:
            self._confirmed += 1
            if self._confirmed < self.expected_actions:
                return
        self.resolved, self.outcome = True, delivered
        try:
            result = self._callbacks[delivered]()
            if inspect.isawaitable(result):
                await result
        except Exception as error:
            self.callback_error = error
            _log.exception("the callback of a delivery receipt failed")
        else:
            self.committed = delivered is True


@dataclass(frozen=True)
class CommandOutcome:
    """How a command ended. Only a plugin that runs commands for a user reads it."""

    state: str
    next_command: str = ""
    result_text: str = ""
    has_more: bool | None = None
    page: int | None = None
    confirmation_command: str = ""


class DeliverySegments(list[Json]):
    """A reply whose receipt is settled when it has been sent."""

    def __init__(
        self,
        values: Iterable[Json],
        receipt: DeliveryReceipt | None = None,
        *,
        outcome: CommandOutcome | None = None,
    ) -> None:
        super().__init__(values)
        self.delivery_receipt = receipt
        self.command_outcome = outcome


@dataclass(frozen=True)
class ScheduledDelivery:
    """One of the messages that a `targeted` job returns."""

    target: DeliveryTarget
    message: tuple[Json, ...]
    receipt: DeliveryReceipt | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.target, DeliveryTarget):
            raise TypeError("the target must be a DeliveryTarget")
        if not self.message or not all(isinstance(segment, dict) for segment in self.message):
            raise ValueError("the message must be one or more segments")

    @classmethod
    def group(
        cls, group_id: int, message: Iterable[Json], *, receipt: DeliveryReceipt | None = None
    ) -> "ScheduledDelivery":
        return cls(DeliveryTarget("group", group_id), tuple(message), receipt)

    @classmethod
    def private(
        cls, user_id: int, message: Iterable[Json], *, receipt: DeliveryReceipt | None = None
    ) -> "ScheduledDelivery":
        return cls(DeliveryTarget("private", user_id), tuple(message), receipt)


def attach_receipt(action: Json, receipt: DeliveryReceipt) -> Json:
    action[DELIVERY_RECEIPT_KEY] = receipt
    return action


def receipt_from_action(action: Json) -> DeliveryReceipt | None:
    receipt = action.get(DELIVERY_RECEIPT_KEY)
    return receipt if isinstance(receipt, DeliveryReceipt) else None


async def send_with_receipt(
    send_action: Callable[[Json], Awaitable[_Outcome]], action: Json, receipt: DeliveryReceipt
) -> _Outcome:
    outcome = await send_action(attach_receipt(action, receipt))
    if not receipt.handoff_pending:
        await receipt.record(outcome)
    return outcome


async def send_sensitive_private(context: Any, recipient: int, message: list[Json]) -> _Outcome:
    """Send what other plugins must not remember, such as a code to log in with."""
    action = {**message_to(recipient, None, message), SENSITIVE_ACTION_KEY: True}
    outcome: _Outcome = await context.send_action(action)
    return outcome


def merge_delivery_outcomes(outcomes: Iterable[_Outcome]) -> _Outcome:
    """A whole was sent if every part was, and was not if any part was not."""
    seen = set(outcomes)
    if False in seen:
        return False
    return None if None in seen else True
