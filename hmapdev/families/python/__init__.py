"""Plugins in Python, on the `homeagent` SDK."""
