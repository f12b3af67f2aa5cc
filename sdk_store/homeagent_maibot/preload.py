"""For a warm parent: the packages that every plugin imports before its own code runs."""

from importlib import import_module

for module in ("maibot_sdk", "maibot_sdk.context", "maibot_sdk.types"):
    import_module(module)
