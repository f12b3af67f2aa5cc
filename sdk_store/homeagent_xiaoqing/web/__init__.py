"""The parts of `core.bounded_http` and `core.safe_http`."""
