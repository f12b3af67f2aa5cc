"""Plugins' settings in a home. `homeagent.wire.settings.resolver` decides each value."""
