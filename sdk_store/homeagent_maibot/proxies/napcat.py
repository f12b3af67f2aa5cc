"""The `adapter.napcat.*` APIs, served over the runtime's own OneBot link."""

from typing import Any, NamedTuple

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost, plain

_LONGEST_BAN = 30 * 24 * 3600


class Signature(NamedTuple):
    required: str = ""
    optional: Json = {}  # noqa: RUF012  # Never changed.
    # A query gives the response's `data`, or None if it fails. The rest give the whole response.
    is_query: bool = False


# The APIs that take their own arguments. The others take a dict, `params`.
_SIGNATURES = {
    "delete_msg": Signature("message_id"),
    "get_forward_msg": Signature("", {"message_id": "", "id": ""}, True),
    "get_friend_list": Signature("", {"no_cache": False}, True),
    "get_group_at_all_remain": Signature("group_id", {}, True),
    "get_group_detail_info": Signature("group_id", {}, True),
    "get_group_info": Signature("group_id", {}, True),
    "get_group_list": Signature("", {"no_cache": False}, True),
    "get_group_member_info": Signature("group_id user_id", {"no_cache": True}, True),
    "get_group_member_list": Signature("group_id", {"no_cache": False}, True),
    "get_login_info": Signature("", {}, True),
    "get_msg": Signature("message_id", {}, True),
    "get_record": Signature("", {"file": "", "file_id": "", "out_format": "wav"}, True),
    "get_stranger_info": Signature("user_id", {"no_cache": False}, True),
    "send_group_ai_record": Signature("group_id character text"),
    "send_poke": Signature("", dict.fromkeys(("user_id", "group_id", "target_id", "qq_id"))),
    "set_group_ban": Signature("group_id user_id duration"),
    "set_group_kick": Signature("group_id user_id", {"reject_add_request": False}),
    "set_group_kick_members": Signature("group_id user_id", {"reject_add_request": False}),
    "set_group_name": Signature("group_id group_name"),
    "set_group_whole_ban": Signature("group_id enable"),
    "set_msg_emoji_like": Signature("message_id emoji_id", {"set": True}),
    "set_qq_profile": Signature("nickname", {"personal_note": "", "sex": ""}),
}
# The APIs that are not named after their action.
_ACTIONS = {
    "ark_share_group": "ArkShareGroup",
    "ark_share_peer": "ArkSharePeer",
    "delete_group_notice": "_del_group_notice",
    "get_group_notice": "_get_group_notice",
    "get_model_show": "_get_model_show",
    "handle_quick_operation_internal": ".handle_quick_operation",
    "internal_ocr_image": ".ocr_image",
    "mark_all_as_read": "_mark_all_as_read",
    "send_group_notice": "_send_group_notice",
    "set_model_show": "_set_model_show",
    "unknown_action": "unknown",
}
_NUMBERS = ("group_id", "user_id", "target_id", "message_id", "emoji_id", "duration")
_RAW = Signature("", {"params": None})
_ANY_ACTION = Signature("action_name", {"params": None})


async def call(host: MaiBotHost, api_name: str, arguments: Json) -> Any:
    name = api_name.rpartition(".")[2]
    signature = _ANY_ACTION if name in ("call", "call_data") else _SIGNATURES.get(name, _RAW)
    given = _bound(name, signature, plain(arguments))
    params = _params(name, given) if name in _SIGNATURES else given.get("params", {})
    action = given.get("action_name") or _ACTIONS.get(name, name)
    sent = await host.service(
        "onebot.call", action=action, given=params, request_id=host.request_id
    )
    if signature.is_query:
        return sent.get("data")
    if sent["status"] != "sent":
        raise PluginError(f"{action} {sent['status']}: {sent.get('error')}")
    if name == "call_data":
        return sent.get("data")
    return {"status": "ok", "retcode": 0, "data": sent.get("data"), "message": "", "wording": ""}


def _bound(name: str, signature: Signature, arguments: Json) -> Json:
    required = signature.required.split()
    known = [*required, *signature.optional]
    if unknown := [key for key in arguments if key not in known]:
        raise PluginError(f"{name} takes no {unknown[0]}, only: {', '.join(known) or 'nothing'}")
    merged = signature.optional | arguments
    given = {key: value for key, value in merged.items() if value not in (None, "")}
    if missing := [key for key in required if key not in given]:
        raise PluginError(f"{name} needs {missing[0]}")
    return given


def _params(name: str, given: Json) -> Json:
    if "qq_id" in given:
        given.setdefault("user_id", given.pop("qq_id"))
    # A forward's id is too long for a number.
    numbers = () if name == "get_forward_msg" else _NUMBERS
    params = {key: _number(key, value) if key in numbers else value for key, value in given.items()}
    if not 0 <= params.get("duration", 0) <= _LONGEST_BAN:
        raise PluginError(f"duration must be from 0 to {_LONGEST_BAN} seconds")
    return params


def _number(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_number(key, item) for item in value]
    try:
        return int(value)
    except (TypeError, ValueError):
        raise PluginError(f"{key} must be a whole number, not {value!r}") from None
