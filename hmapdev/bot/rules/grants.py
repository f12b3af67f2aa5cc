"""What the owner may allow a plugin, and the editing of that in config.json."""

import os
import shlex
from collections.abc import Collection, Sequence

from hmapdev.base.errors import HmapError
from hmapdev.bot.config import BotConfig
from hmapdev.runtime.errors import NotFoundError
from hmapdev.runtime.home.folder import Home
from homeagent.wire import dotted

MODERATE = "moderate"
CREDENTIALS = "credentials"
GATEWAY = "gateway"
SECRET_ADMIN = "secret_admin"
GRANTS = (MODERATE, CREDENTIALS, GATEWAY, SECRET_ADMIN)


def grant_command(plugin: str, grants: Sequence[str]) -> str:
    return shlex.join(["hmapdev", "plugins", "grant", plugin, *grants])


def change_grants(
    home: Home, plugin: str, *, add: Sequence[str] = (), remove: Collection[str] = ()
) -> list[str]:
    """Gives the plugin's grants afterwards."""
    held = home.read(BotConfig).grants.get(plugin, [])
    if unknown := [grant for grant in (*add, *remove) if grant not in (*GRANTS, *held)]:
        raise HmapError(f"there is no grant {unknown[0]!r}", hint=f"Grants: {', '.join(GRANTS)}")
    installed = sorted(os.listdir(home.plugins)) if home.plugins.is_dir() else []
    # What a removed plugin still holds can be revoked.
    if plugin not in installed and (add or not held):
        known = ", ".join(installed) or "none"
        raise NotFoundError(f"{home.path} has no plugin {plugin!r}", hint=f"Installed: {known}")
    grants = [grant for grant in dict.fromkeys([*held, *add]) if grant not in remove]
    home.edit_config(lambda config: dotted.write(config, ["grants", plugin], grants or None))
    return grants
