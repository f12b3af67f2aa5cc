"""Plugins in Go."""
