"""The built-in commands that change `access`: `/block`, `/unblock` and `/plugin`."""

import unicodedata
from collections.abc import Awaitable, Callable
from functools import partial

from hmapdev.bot.config import MODEL, QQ, qualified
from hmapdev.bot.inbound.builtin import builtin, group_node, node
from hmapdev.bot.inbound.triggers import Command
from hmapdev.bot.pipeline import Heard
from hmapdev.bot.plugins.directory import Directory
from hmapdev.bot.rules.access import Access
from hmapdev.bot.rules.admins import Admins
from hmapdev.bot.rules.editing import AccessEditor
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.logs.journal import Journal
from homeagent.wire.commands import CommandNode, first_word

_Answer = Callable[[Heard, str], Awaitable[str]]

_SWITCHES = {"on": True, "开": True, "off": False, "关": False}


class Moderation:
    def __init__(
        self,
        access: Access,
        editor: AccessEditor,
        admins: Admins,
        directory: Directory,
        journal: Journal,
    ) -> None:
        self._journal = journal
        self._access = access
        self._editor = editor
        self._admins = admins
        self._directory = directory

    def all(self) -> list[Command]:
        commands: list[tuple[CommandNode, _Answer]] = [
            (node("block", "@用户", "不再理会此人", "bot_admin"), partial(self._block, True)),
            (node("unblock", "@用户", "解除屏蔽", "bot_admin"), partial(self._block, False)),
            (group_node("plugin", "on|off 插件", "在本群开关插件", "group_admin"), self._switch),
        ]
        return [builtin(about, partial(self._attempt, answer)) for about, answer in commands]

    async def _attempt(self, answer: _Answer, heard: Heard, args: str) -> str:
        try:
            return await answer(heard, args)
        except CallError as error:
            self._journal.record("error", "", str(error))
            return "未作更改：config.json 有误或无法写入，详情见日志"

    async def _block(self, is_blocked: bool, heard: Heard, args: str) -> str:
        message, speaker = heard.message, heard.message.speaker
        mentioned = [each["data"].get("qq") for each in message.segments if each["type"] == "at"]
        named = [str(each) for each in mentioned if str(each) not in ("all", str(message.self_id))]
        typed = unicodedata.normalize("NFKC", args).split()
        if not (named or typed) or (speaker.platform == QQ and not all(map(str.isdecimal, typed))):
            return "请 @ 此人，或给出其 QQ 号"
        if named and typed:  # People add a number of minutes, which is somebody's QQ number.
            return "请只 @ 此人，或只给出 QQ 号。屏蔽不能设时长"
        users = named or typed
        if is_blocked and any(speaker._replace(user_id=user) in self._admins for user in users):
            return "不能屏蔽管理员"
        names = {user: qualified(user, speaker.platform) for user in users}
        if not is_blocked and not (users := [u for u in users if self._access.blocks(names[u])]):
            return f"{'、'.join(names)} 不在屏蔽名单里"
        self._editor.block([names[user] for user in users], is_blocked)
        self._log(heard, f"{'blocked' if is_blocked else 'unblocked'} {', '.join(users)}")
        return f"{'已屏蔽' if is_blocked else '已解除屏蔽'} {'、'.join(users)}"

    async def _switch(self, heard: Heard, args: str) -> str:
        (word, wanted), (platform, _, group_id) = first_word(args), heard.message.speaker
        if word.lower() not in _SWITCHES or not wanted:
            return "请给出 on 或 off，和插件的名字"
        names = {title: name for name, title in self._directory.titles().items()}
        names |= {each["name"]: each["name"] for each in self._directory.plugins()}
        if not (plugin := (names | {MODEL: MODEL}).get(wanted)):
            return "没有这个插件"
        is_on, by_owner = _SWITCHES[word.lower()], heard.request.context["is_admin"]
        self._editor.switch(plugin, qualified(group_id or "", platform), is_on, by_owner=by_owner)
        if is_on and plugin in self._access.off_in(platform, group_id):
            return f"{plugin} 在本群已被机器人管理员关闭"
        self._log(heard, f"turned {plugin} {'on' if is_on else 'off'} in the group {group_id}")
        return f"已在本群{'开启' if is_on else '关闭'} {plugin}"

    def _log(self, heard: Heard, deed: str) -> None:
        speaker = heard.message.speaker
        user = qualified(speaker.user_id, speaker.platform)
        self._journal.record("status", "", f"the user {user} {deed}")
