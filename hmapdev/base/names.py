"""The name of a plugin whose own framework or registry knows it by an id."""

import hashlib

_LONGEST_NAME = 40


def bundle_name(plugin_id: str) -> str:
    """An id as the kernel and model APIs can take it, with room left for a tool's name."""
    name = plugin_id.replace(".", "_").lstrip("_")
    if name[:1].isalnum() and len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.sha256(plugin_id.encode()).hexdigest()[:8]
    start = name.lstrip("-")[:31] or "plugin"
    return f"{start}_{digest}"
