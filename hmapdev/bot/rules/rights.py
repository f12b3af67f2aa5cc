"""The table of who may call each `x.` method and each OneBot action.

The actions are NapCat's, of August 2026, and a few that only OneBot 11 itself has.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from hmapdev.bot.rules.grants import CREDENTIALS, GATEWAY, MODERATE
from hmapdev.runtime.errors import CallError
from homeagent.wire import extensions as x
from homeagent.wire import health


class Right(NamedTuple):
    grants: tuple[str, ...] = ()
    # Only while the plugin answers a message from a bot admin, and perhaps only a private one.
    for_admin: bool = False
    in_private: bool = False


ANYONE = Right()
FOR_ADMIN = Right(for_admin=True)
MODERATOR = Right((MODERATE,))

# A method that is not here is refused.
METHODS = {
    x.JOIN.name: ANYONE,
    x.DECLARE.name: ANYONE,
    x.CALL_MODEL.name: ANYONE,
    x.WITHDRAW_OUTPUT.name: ANYONE,
    health.METHOD: ANYONE,
    # These reach only what is the caller's own.
    x.READ_SESSION.name: ANYONE,
    x.WRITE_SESSION.name: ANYONE,
    x.WRITE_SECRET.name: ANYONE,
    # Of the chats where the caller is on.
    x.READ_HISTORY.name: ANYONE,
    x.READ_MESSAGE.name: ANYONE,
    x.READ_PICTURE.name: ANYONE,
    # Each action and each service has a right of its own.
    x.SEND.name: ANYONE,
    x.CALL_SERVICE.name: ANYONE,
    x.RECEIVE.name: Right((GATEWAY,)),
    x.MUTE.name: FOR_ADMIN,
    x.RELOAD.name: FOR_ADMIN,
}

# Anyone may recall what the bot sent.
RECALL = "delete_msg"

_SENDING = """
    send_msg send_private_msg send_group_msg send_forward_msg send_private_forward_msg
    send_group_forward_msg forward_friend_single_msg forward_group_single_msg send_group_ai_record
    upload_group_file upload_private_file upload_image_to_qun_album send_flash_msg
    cancel_online_file
"""
# The client opens these files itself, by when the plugin may have swapped one for a link to any.
_SENDING_BY_PATH = "create_flash_task send_online_file send_online_folder"
_REACTING = """
    send_like send_poke friend_poke group_poke set_msg_emoji_like set_input_status
    mark_msg_as_read mark_private_msg_as_read mark_group_msg_as_read mark_all_as_read
    set_group_sign send_group_sign click_inline_keyboard_button do_group_album_comment
    set_group_album_media_like cancel_group_album_media_like
"""
_READING = """
    get_login_info get_status get_version_info get_online_clients get_model_show
    nc_get_packet_status nc_get_user_status can_send_image can_send_record get_robot_uin_range
    get_stranger_info get_friend_list get_friends_with_category get_unidirectional_friend_list
    get_doubt_friends_add_request get_recent_contact get_profile_like get_collection_list
    get_group_list get_group_info get_group_info_ex get_group_detail_info get_group_member_info
    get_group_member_list get_group_honor_info get_group_shut_list get_group_signed_list
    get_group_at_all_remain get_group_notice get_essence_msg_list get_group_system_msg
    get_group_ignore_add_request get_group_ignored_notifies get_guild_list
    get_guild_service_profile get_msg get_forward_msg get_group_msg_history get_friend_msg_history
    fetch_emoji_like get_emoji_likes fetch_custom_face fetch_custom_face_detail fetch_ptt_text
    get_file get_image get_record download_file_stream download_file_image_stream
    download_file_record_stream get_group_file_system_info get_group_root_files
    get_group_files_by_folder get_group_file_url get_private_file_url get_qun_album_list
    get_group_album_media_list get_share_link get_fileset_id get_fileset_info get_flash_file_list
    get_flash_file_url get_online_file_msg get_ai_characters get_ai_record get_mini_app_ark
    arksharepeer arksharegroup send_ark_share send_group_ark_share ocr_image translate_en2zh
    get_word_slices check_url_safely
"""
_CHANGING_GROUPS = """
    delete_msg set_group_kick set_group_kick_members set_group_ban set_group_whole_ban
    set_group_anonymous set_group_anonymous_ban set_group_admin set_group_card
    set_group_special_title set_group_name set_group_portrait set_group_remark set_group_leave
    set_group_search set_group_add_option set_group_robot_add_option set_group_member_permissions
    set_group_member_invite_policy set_group_new_member_history_visibility set_essence_msg
    delete_essence_msg send_group_notice del_group_notice set_group_todo complete_group_todo
    cancel_group_todo delete_group_file create_group_file_folder delete_group_folder
    move_group_file trans_group_file rename_group_file del_group_album_media
"""
_CHANGING_THE_ACCOUNT = """
    set_qq_profile set_qq_avatar set_self_longnick set_online_status set_diy_online_status
    set_model_show set_friend_remark delete_friend create_collection add_custom_face
    delete_custom_face set_custom_face_desc send_qzone_msg delete_qzone_msg
"""
# A quick operation can also ban, kick and recall.
_ANSWERING_REQUESTS = """
    set_friend_add_request set_doubt_friends_add_request set_group_add_request
    receive_online_file refuse_online_file handle_quick_operation
"""
# Two of these write to the QQ client's disk, under any name that the caller gives.
_CHANGING_THE_CLIENT = """
    download_file upload_file_stream download_fileset clean_cache clean_stream_temp_file
    set_restart bot_exit
"""
_READING_CREDENTIALS = """
    get_cookies get_csrf_token get_credentials get_clientkey get_rkey get_rkey_server nc_get_rkey
"""
_SPEAKING = frozenset(f"{_SENDING} {_SENDING_BY_PATH} send_poke friend_poke group_poke".split())
# Nothing else is let through, since a client might read it as another action.
_ACTION = re.compile(r"[._]?([a-z]\w{0,79}?)(?:_async|_rate_limited)?", re.ASCII | re.IGNORECASE)


@lru_cache(maxsize=1024)
def plain_name(action: str) -> str:
    """The action's name as `ACTIONS` has it."""
    if not (match := _ACTION.fullmatch(action)):
        raise CallError(f"{action[:80]!r} is not the name of an action")
    return match[1].lower()


def speaks(action: str) -> bool:
    """Whether people in a chat see it as something that the bot has said."""
    return plain_name(action) in _SPEAKING


def _each(right: Right, *groups: str) -> dict[str, Right]:
    return {action: right for group in groups for action in group.split()}


# In lower case, and without a leading `.` or `_`. An action that is not here needs `moderate`.
ACTIONS = {
    **_each(ANYONE, _SENDING, _REACTING, _READING),
    **_each(MODERATOR, _CHANGING_GROUPS, _CHANGING_THE_ACCOUNT),
    **_each(MODERATOR, _ANSWERING_REQUESTS, _CHANGING_THE_CLIENT, _SENDING_BY_PATH),
    **_each(Right((CREDENTIALS,)), _READING_CREDENTIALS),
    # A raw packet can do anything.
    "send_packet": Right((MODERATE, CREDENTIALS)),
}
