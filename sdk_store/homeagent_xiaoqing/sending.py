"""Send what has a receipt, and settle that by how it went.

A plain reply goes back to the runtime as a handler's outcome. One with a receipt is sent from
here instead, since the plugin must hear what became of it.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from homeagent import KernelError
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing.core import delivery
from homeagent_xiaoqing.core.constants import MESSAGE_SPLIT_DELAY
from homeagent_xiaoqing.core.interfaces import ACTION_RESULT_MESSAGE_ID_KEY, PluginPrincipal

Send = Callable[[Json], Awaitable[bool | None]]

log = logging.getLogger(__name__)


def receipt_of(result: object) -> delivery.DeliveryReceipt | None:
    return getattr(result, "delivery_receipt", None)


async def send_and_settle(send: Send, action: Json) -> bool | None:
    receipt = delivery.receipt_from_action(action)
    if not receipt:
        return await send(action)
    parts, outcomes = _parts(action), list[bool | None]()
    receipt.defer_to_transport()
    receipt.add_expected_actions(len(parts) - 1)
    for part in parts:
        try:
            if outcomes:
                await asyncio.sleep(MESSAGE_SPLIT_DELAY)
            outcomes.append(await send(part))
        except BaseException as error:
            # A send that is cancelled may have gone out. One that is refused has not.
            none_went = isinstance(error, KernelError | TypeError) and not outcomes
            await asyncio.shield(receipt.record(False if none_went else None))
            raise
        receipt.add_message_id(part.get(ACTION_RESULT_MESSAGE_ID_KEY))
        await asyncio.shield(receipt.record(outcomes[-1]))
        if outcomes[-1] is False:
            break
    return delivery.merge_delivery_outcomes(outcomes)


def _parts(action: Json) -> list[Json]:
    """The runtime would split a long message too, but give only the last part's id."""
    params = action.get("params", {})
    if not isinstance(params.get("message"), list):
        return [action]
    chunks = messages.split(params["message"], x.MAX_TEXT_LENGTH)
    return [action | {"params": params | {"message": chunk}} for chunk in chunks]


async def send_all(
    send: Send, actions: Sequence[x.Send], receipt: delivery.DeliveryReceipt
) -> None:
    """The actions share the receipt. Without any, it is rolled back."""
    if not actions:
        await receipt.record(False)
    receipt.add_expected_actions(len(actions) - 1)
    for action in actions:
        await send(delivery.attach_receipt(dict(action), receipt))


async def send_targeted(send: Send, result: Any) -> None:
    """Send what a `targeted` job has returned."""
    items: Iterable[Any] = result if isinstance(result, list | tuple) else [result]
    waiting = deque(() if result is None else items)
    if not all(isinstance(item, delivery.ScheduledDelivery) for item in waiting):
        log.error("nothing was sent: a targeted job must return ScheduledDelivery, or a list of it")
        return
    try:
        while waiting:
            item = waiting.popleft()
            action = x.message_to(item.target.user_id, item.target.group_id, list(item.message))
            await send({**action, delivery.DELIVERY_RECEIPT_KEY: item.receipt})
    finally:
        for untried in waiting:
            if untried.receipt:
                await asyncio.shield(untried.receipt.record(False))


def job_may_send(job: PluginPrincipal, action: Json) -> bool:
    """Only a job whose manifest states its `delivery` is limited, as older ones were not."""
    if job.schedule_delivery is None:
        return True
    if action["action"] == "send_group_msg":
        return ("group", action.get("params", {}).get("group_id")) in job.delivery_targets
    return action["action"] == "send_private_msg" and job.schedule_delivery == "targeted"
