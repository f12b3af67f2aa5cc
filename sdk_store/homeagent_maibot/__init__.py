"""Hosts an unmodified MaiBot plugin, on the real maibot-plugin-sdk."""
