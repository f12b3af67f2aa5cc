"""Run a plugin from plain, synchronous tests."""
