"""The parts of `core.bounded_http`."""
