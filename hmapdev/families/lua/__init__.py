"""Plugins in Lua."""
