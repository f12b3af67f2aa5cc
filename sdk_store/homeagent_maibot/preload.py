"""For a warm parent: what every plugin imports before its own code runs."""

from importlib import import_module

for module in ("maibot_sdk", "maibot_sdk.context", "maibot_sdk.types", "encodings.utf_8_sig"):
    import_module(module)
