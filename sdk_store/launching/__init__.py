"""The parts of the launcher that a plain start does not need."""
