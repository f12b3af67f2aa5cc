"""Change `access` and `limits` in config.json, for the API and for the commands in chat."""

from collections.abc import Callable

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.bot.config import AccessRules, BotSettings, ids_in
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.home.config import Limits
from hmapdev.runtime.home.folder import Home
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class AccessEditor:
    def __init__(self, home: Home, settings: BotSettings) -> None:
        self._home = home
        self._settings = settings

    def patch(self, changes: Json) -> None:
        """As a JSON merge patch. A list is replaced whole, and null removes a key."""
        self._edit(lambda rules: _merge(rules, changes))

    def set_limits(self, limits: Json) -> None:
        """Here null is a value, which lifts a limit."""
        self._edit(lambda stored: stored.update(limits), "limits", Limits)

    def block(self, users: list[x.Id], is_blocked: bool) -> None:
        def edit(rules: Json) -> None:
            for user in users:
                _mark(rules, "blocked_users", user, is_blocked)

        self._edit(edit)

    def switch(self, plugin: str, group: x.Id, is_on: bool, *, by_owner: bool) -> None:
        """A group's own admins have a list of their own, so they cannot undo the owner's word.

        With no `plugin`, the owner switches the whole bot.
        """

        def edit(rules: Json) -> None:
            own = rules.setdefault("plugins", {}).setdefault(plugin, {}) if plugin else rules
            if is_on or not by_owner:
                _mark(own, "opted_out", group, not is_on)
            if by_owner:
                _mark(own, "blocked_groups", group, not is_on)
                if is_on and own.get("groups") is not None:
                    _mark(own, "groups", group, True)
            if plugin and not own:
                del rules["plugins"][plugin]

        self._edit(edit)

    def _edit(
        self, edit: Callable[[Json], None], key: str = "access", kind: type = AccessRules
    ) -> None:
        def edit_config(config: Json) -> None:
            config[key] = rules = config.get(key) or {}
            edit(rules)
            try:
                msgspec.convert(rules, kind, strict=False)
            except msgspec.ValidationError as error:
                raise CallError(f"{key}: {error}") from None

        # The owner may be halfway through an edit, which must not be built upon.
        try:
            self._settings.reread("config")
            self._home.edit_config(edit_config)
        except (HmapError, OSError) as error:
            raise CallError(str(error)) from None
        self._settings.reread("config")


def _merge(document: Json, changes: Json) -> None:
    for key, value in changes.items():
        if value is None:
            document.pop(key, None)
        elif isinstance(value, dict):
            if not isinstance(document.get(key), dict):
                document[key] = {}
            _merge(document[key], value)
        else:
            document[key] = value


def _mark(rules: Json, key: str, name: x.Id, is_listed: bool) -> None:
    listed = [each for each in ids_in(rules.get(key, ())) if each != name]
    rules[key] = [*listed, name] if is_listed else listed
    if not rules[key]:
        del rules[key]
