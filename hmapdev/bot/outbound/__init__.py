"""The way out, for replies and pushes."""
