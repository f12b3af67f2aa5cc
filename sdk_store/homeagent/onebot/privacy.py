"""NapCat posts a private message in the group that it names, if it cannot look the user up."""

from homeagent.onebot.results import Act
from homeagent.wire.frames import Json


def names_a_group(action: str, params: Json) -> bool:
    """Whether it is a private message that has a group, from which to open a temporary chat."""
    if not (params.get("group_id") and action.startswith("send_")):
        return False
    return "private" in action or (
        "group" not in action and params.get("message_type") == "private"
    )


async def kept_private(act: Act, action: str, params: Json) -> Json:
    """`params`, without the group unless the client finds the user in it."""
    if not names_a_group(action, params):
        return params
    ids = {key: params.get(key) for key in ("group_id", "user_id")}
    if (await act("get_group_member_info", ids)).get("data"):
        return params
    return {key: value for key, value in params.items() if key != "group_id"}
