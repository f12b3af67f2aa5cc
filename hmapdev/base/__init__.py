"""The few definitions that every other package shares."""
