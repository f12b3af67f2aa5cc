"""What MaiBot's plugin registry asks about, though MaiBot itself would load the plugin."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from hmapdev.families.maibot.code import GUIDES_CAPABILITY
from hmapdev.families.maibot.model import FILE
from hmapdev.families.maibot.reader import PluginSummary
from hmapdev.project.problems import Report

_CALLS = {
    "api": "call get list replace_dynamic",
    "chat": "get_all_streams get_avatar get_group_streams get_private_streams open_session "
    "get_stream_by_group_id get_stream_by_user_id",
    "component": "disable enable get_all_plugins get_plugin_config_schema get_plugin_info "
    "list_loaded_plugins list_registered_plugins load_plugin reload_plugin unload_plugin "
    "update_plugin_config",
    "config": "get get_all get_plugin",
    "database": "count delete get query save",
    "emoji": "delete get_all get_by_description get_count get_emotions get_info get_random "
    "register",
    "frequency": "get_adjust get_current_talk_value set_adjust",
    "knowledge": "search",
    "llm": "embed generate generate_with_tools get_available_models transcribe_audio",
    "maisaka": "context.append context.resolve_image proactive.trigger reply.generate",
    "market": "get_detail get_readme search",
    "message": "build_readable count_new get_by_id get_by_time get_by_time_in_chat get_recent",
    "person": "get_id get_id_by_name get_value",
    "render": "html2png",
    "send": "command custom emoji forward hybrid image text",
    "statistics.local": "message_trend model_trend models online_time_trend token_distribution "
    "token_trend tool_trend",
    "tool": "get_definitions",
    "webui": "claim_upload",
}
CAPABILITIES = {f"{proxy}.{call}" for proxy, calls in _CALLS.items() for call in calls.split()}

# Those of our skeleton, and of the one in MaiBot's guide.
_PLACEHOLDER = re.compile(r"Your name$|(local|com\.example)\.|https?://example\.com(/|$)")


def check_listing(plugin: PluginSummary, files: Iterable[str], report: Report) -> None:
    fields = {"id": plugin.id, "author.name": plugin.author, "author.url": plugin.author_url}
    for field, value in (fields | {"urls.repository": plugin.repository}).items():
        if _PLACEHOLDER.match(value):
            report.warning("placeholder", f"{value!r} is a placeholder", file=FILE, field=field)
    if not any(re.fullmatch(r"(?i)(LICEN[CS]E|COPYING)[^/]*", name) for name in files):
        why = "there is no LICENSE file, which MaiBot's registry requires"
        report.warning("license-missing", why, hint=f"Add the text of {plugin.license}.")
    for name in plugin.capabilities:
        if name not in CAPABILITIES and name != GUIDES_CAPABILITY:
            near = get_close_matches(name, CAPABILITIES, n=1, cutoff=0.8)
            hint = f"Did you mean {near[0]}?" if near else "Remove it: it grants nothing."
            why = f"MaiBot has no capability {name}"
            report.warning("capability-unknown", why, file=FILE, field="capabilities", hint=hint)
